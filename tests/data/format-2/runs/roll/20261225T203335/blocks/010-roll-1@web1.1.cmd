echo drained
