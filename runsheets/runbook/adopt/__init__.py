"""Blocks that nobody marked as runnable: what each would run, and whether it may run here."""
