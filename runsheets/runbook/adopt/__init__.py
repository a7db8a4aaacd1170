"""Adopt plain markdown: work out what each unflagged block would run, and whether it may run here."""
