echo "draining $HOST"
