"""Printing messages, tables and reports, in the same way for every command."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from runsheets import clock, humanize
from runsheets.ansi import visible

if TYPE_CHECKING:
    from runsheets.engine import Session
    from runsheets.history import Report

_CELL_WIDTH = 120
_COLOURS = {"good": "green", "bad": "red", "warn": "yellow", "skip": "yellow", "busy": "cyan"}
_STATUS_COLUMNS = ("VERDICT", "STATUS", "STATE", "RESULT")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def one_line(text: str) -> str:
    return visible(" ".join(text.strip().split("\n")))


def complain(text: str) -> None:
    with contextlib.suppress(OSError):  # stderr may be closed.
        click.echo(f"runsheets: {one_line(text)}", err=True)


def warn(text: str) -> None:
    complain(f"warning: {text}")


def closing_lines(session: Session) -> list[str]:
    """Return the path and digest of each record of an ended session."""
    lines = []
    for run in session.runs:
        lines.append(f"Record: {run.record.dir} ({run.record.status if run.digest else 'not sealed'})")
        lines.append(f"Digest: {run.digest or 'none'}")
    if session.storage_warning:
        lines.append(f"Warning: {session.storage_warning}")
    return [one_line(line) for line in lines]


def say(text: str = "") -> None:
    click.echo(visible(text))


def notice(text: str) -> None:
    """Print a remark on stderr, so that a pipe receives only the data."""
    click.echo(click.style(one_line(text), dim=True), err=True)


def colour_of(state: str) -> str | None:
    return _COLOURS.get(humanize.tone(state))


def colour_status(text: str) -> str:
    return click.style(text, fg=colour_of(text))


def local_time(stamp: str | None) -> str:
    return f"{clock.parse(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""


def cell(value: object, most: int = _CELL_WIDTH) -> str:
    return humanize.clip(one_line("" if value is None else str(value)).replace("\t", " "), most)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, fit: bool = False, under: Sequence[str] = ()
) -> None:
    """The first column has room for a whole name, to copy. `fit` clips the last one to the terminal.

    `under` has a remark for each row, which goes on a line of its own unless it is blank.
    """
    most = [humanize.CELL, *[_CELL_WIDTH] * (len(headings) - 2), humanize.CELL]
    lines = [list(headings), *([*map(cell, row, most)] for row in rows)]
    widths = [max(map(_width, column)) + 2 for column in zip(*lines, strict=True)][:-1]
    room = shutil.get_terminal_size().columns - sum(widths) if fit and sys.stdout.isatty() else humanize.CELL
    for number, line in enumerate(lines):
        line[-1] = humanize.clip(line[-1], max(room, 16))
        gaps = [" " * (width - _width(text)) for text, width in zip(line, widths, strict=False)]
        texts = [
            colour_status(text) if name in _STATUS_COLUMNS and number else text
            for text, name in zip(line, headings, strict=True)
        ]
        joined = "".join(text + gap for text, gap in zip(texts, [*gaps, ""], strict=True)).rstrip()
        click.echo(joined if number else click.style(joined, bold=True))
        if number and under and under[number - 1]:
            click.echo(click.style(f"  {cell(under[number - 1], 2 * _CELL_WIDTH)}", dim=True))


def fields(values: Mapping[str, object]) -> None:
    shown = {name: cell(value, humanize.CELL) for name, value in values.items() if value}
    width = max(map(len, shown)) + 2
    for name, text in shown.items():
        click.echo(
            click.style(f"{name}:".ljust(width), bold=True)
            + (colour_status(text) if name == "Verdict" else text)
        )


def as_text(report: Report, as_json: bool) -> bool:
    """Print the report as JSON, or else print its warnings and return True: the caller prints the text."""
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=2))
    else:
        for warning in report.warnings:
            warn(warning)
    return not as_json


def note_omitted(report: Report, noun: str, hint: str = "") -> None:
    summary = report.summary
    if summary.get("pages", 1) > 1:
        onward = f"; --page {summary['page'] + 1} goes on" if summary["page"] < summary["pages"] else ""
        total = humanize.count(summary["counted"], noun)
        notice(f"Page {summary['page']:,} of {summary['pages']:,} ({total}){onward}")
    elif summary["omitted"]:
        notice(f"{humanize.count(summary['omitted'], noun)} left out{hint and '; '}{hint}")


def changes(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(click.style(f"    {visible(line)}", fg={"-": "red", "+": "green"}.get(line[:1])))
