"""Turning runbooks, code and states into HTML."""
