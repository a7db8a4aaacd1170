test -n "$PASS" || echo "port in use"
