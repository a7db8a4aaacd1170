"""Start, watch and end a process, and redact what it prints."""
