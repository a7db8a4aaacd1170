echo "port in use"
