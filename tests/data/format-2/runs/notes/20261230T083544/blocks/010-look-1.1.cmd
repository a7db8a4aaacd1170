echo "port in use"; false
