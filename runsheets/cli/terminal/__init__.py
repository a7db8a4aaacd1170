"""Working through a runbook at the terminal: the parts of `runsheets run` and `--run`."""
