"""Reading shell code without running it."""
