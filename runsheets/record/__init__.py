"""The files that a session leaves on disk, and reading them back."""
