"""Markdown in, frozen model out."""
