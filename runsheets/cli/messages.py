"""What every command says in the same way."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import click

from runsheets.escapes import visible

if TYPE_CHECKING:
    from runsheets.session.session import Session


def one_line(text: str) -> str:
    return visible(" ".join(text.strip().split("\n")))


def complain(text: str) -> None:
    with contextlib.suppress(OSError):  # With stderr gone there is nobody left to tell.
        click.echo(f"runsheets: {one_line(text)}", err=True)


def warn(text: str) -> None:
    complain(f"warning: {text}")


def closing_lines(session: Session) -> list[str]:
    """Where each record of an ended session is, with the digest that belongs in the ticket."""
    lines = []
    for run in session.runs:
        lines.append(f"Record: {run.record.dir} ({run.record.status})")
        lines.append(
            f"Digest: {run.digest or 'none; the record could not be closed, and the next start will try'}"
        )
    if session.storage_warning:
        lines.append(f"Warning: {session.storage_warning}")
    return [one_line(line) for line in lines]
