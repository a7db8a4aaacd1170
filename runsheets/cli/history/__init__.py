"""`runsheets history`: read, verify, compare and export the records."""

from runsheets.cli.history.commands import command

__all__ = ["command"]
