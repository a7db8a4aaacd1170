"""What `--check --strict` finds beyond the warnings. It runs nothing from the runbook."""
