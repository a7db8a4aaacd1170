"""Markdown runbooks, run with a true record."""
