echo "port in use"; exit 3
