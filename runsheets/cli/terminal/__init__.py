"""The terminal's side of `runsheets run` and `--run`."""
