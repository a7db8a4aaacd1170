echo "undraining $HOST"
