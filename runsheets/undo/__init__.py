"""Putting back the files that a run backed up."""
