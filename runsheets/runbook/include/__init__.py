"""Put the steps of one runbook into another."""
