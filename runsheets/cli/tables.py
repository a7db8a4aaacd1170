"""Stored text on a terminal: aligned, clipped, and unable to move the cursor."""

import json
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import click

from runsheets.cli.messages import one_line, warn
from runsheets.escapes import visible
from runsheets.history import words
from runsheets.history.answer import Answer
from runsheets.record import clock

_CELL = 120
_COLOURS = {
    **dict.fromkeys(("ok", "done", "completed", "intact"), "green"),
    **dict.fromkeys(("exit", "failed", "timed", "crashed", "unavailable", "altered"), "red"),
    **dict.fromkeys(("output", "outcome", "interrupted", "unfinished", "skipped", "unsealed"), "yellow"),
    "running": "cyan",
}
_JUDGED = ("STATUS", "STATE", "RESULT")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def say(text: str = "") -> None:
    click.echo(visible(text))


def notice(text: str) -> None:
    """What was left out goes to stderr, so that a pipe gets the answer alone."""
    click.echo(click.style(one_line(text), dim=True), err=True)


def judged(text: str) -> str:
    return click.style(text, fg=_COLOURS.get(text.partition(" ")[0].rstrip(",:")))


def when(stamp: str | None) -> str:
    return f"{clock.parse(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""


def cell(value: object, most: int = _CELL) -> str:
    return words.clip(one_line("" if value is None else str(value)).replace("\t", " "), most)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, fit: bool = False) -> None:
    """The first column is a name to copy, so it is whole. With `fit`, the last fits the terminal."""
    most = [words.CELL, *[_CELL] * (len(headings) - 2), words.CELL]
    lines = [list(headings), *([*map(cell, row, most)] for row in rows)]
    widths = [max(map(_width, column)) + 2 for column in zip(*lines, strict=True)][:-1]
    room = shutil.get_terminal_size().columns - sum(widths) if fit and sys.stdout.isatty() else words.CELL
    for number, line in enumerate(lines):
        line[-1] = words.clip(line[-1], max(room, 16))
        gaps = [" " * (width - _width(text)) for text, width in zip(line, widths, strict=False)]
        texts = [
            judged(text) if name in _JUDGED and number else text
            for text, name in zip(line, headings, strict=True)
        ]
        joined = "".join(text + gap for text, gap in zip(texts, [*gaps, ""], strict=True)).rstrip()
        click.echo(joined if number else click.style(joined, bold=True))


def fields(values: Mapping[str, object]) -> None:
    shown = {name: cell(value, words.CELL) for name, value in values.items() if value}
    width = max(map(len, shown)) + 2
    for name, text in shown.items():
        click.echo(
            click.style(f"{name}:".ljust(width), bold=True) + (judged(text) if name == "Status" else text)
        )


def as_text(answer: Answer, as_json: bool) -> bool:
    """Print the answer if JSON was asked for; else print its warnings, and leave the rest to the caller."""
    if as_json:
        click.echo(json.dumps(answer.to_dict(), indent=2))
    else:
        for warning in answer.warnings:
            warn(warning)
    return not as_json


def note_omitted(answer: Answer, noun: str, hint: str = "") -> None:
    summary = answer.summary
    if summary.get("pages", 1) > 1:
        onward = f"; --page {summary['page'] + 1} goes on" if summary["page"] < summary["pages"] else ""
        total = words.count(summary["counted"], noun)
        notice(f"Page {summary['page']:,} of {summary['pages']:,} ({total}){onward}")
    elif summary["omitted"]:
        notice(f"{words.count(summary['omitted'], noun)} left out{hint and '; '}{hint}")


def changes(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(click.style(f"    {visible(line)}", fg={"-": "red", "+": "green"}.get(line[:1])))
