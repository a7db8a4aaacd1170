echo "port in use"; exit 1
