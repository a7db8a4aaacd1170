echo waiting; sleep 99
