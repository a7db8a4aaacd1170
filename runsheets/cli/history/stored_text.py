"""`history output`, `record`, `log` and `grep`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from runsheets.ansi import strip_escapes
from runsheets.cli import output as tables
from runsheets.cli.history.arguments import history, page_option, run_and_one_more, takes_run, the_run
from runsheets.cli.options import example
from runsheets.cli.output import warn
from runsheets.history.result import Report

_raw_option = click.option("--raw", is_flag=True, help="The exact bytes, all of them, and nothing else.")


def _pour(chunks: Iterable[bytes], as_json: bool) -> None:
    if as_json:
        raise click.UsageError("--raw and --json cannot be used together")
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)


def _page(answer: Report, as_json: bool) -> None:
    if tables.as_text(answer, as_json):
        for row in answer.data:
            tables.say(strip_escapes(row["text"]))
        if not answer.data:
            tables.notice("The file is empty.")
        tables.note_omitted(answer, "line")


@click.command(epilog=example("history output latest", "history output latest 020-dump-1 --raw > dump.sql"))
@takes_run("RUN [BLOCK]")
@click.option("--attempt", type=int, metavar="N", help="The block's Nth execution, not its latest.")
@_raw_option
@tables.json_option
def output(
    given: tuple[str, ...], dirs: tuple[Path, ...], attempt: int | None, raw: bool, as_json: bool
) -> None:
    """What the latest execution, or BLOCK's, printed."""
    run, block = run_and_one_more(given, dirs)
    if raw:
        _pour(history().raw_output(run, block, attempt=attempt), as_json)
    elif tables.as_text(answer := history().output(run, block, attempt=attempt), as_json):
        if answer.summary["counted"]:
            tables.say(answer.data["text"].removesuffix("\n"))
        else:
            tables.notice(f"{answer.data['block']} printed nothing ({answer.data['outcome']})")
        tables.note_omitted(answer, "earlier byte", "--raw gives them all")


@click.command(epilog=example("history record latest --raw | jq .type"))
@takes_run()
@_raw_option
@page_option
@tables.json_option
def record(given: tuple[str, ...], dirs: tuple[Path, ...], raw: bool, page: int, as_json: bool) -> None:
    """The stored journal (run.json for a run of the gem's)."""
    source, run = history(), the_run(given, dirs)
    if raw:
        _pour(source.raw_record(run), as_json)
        for warning in filter(lambda warning: "torn" in warning, source.record(run).warnings):
            warn(warning)
    else:
        _page(source.record(run, page=page), as_json)


@click.command(epilog=example("history log latest", "history log latest --page 2"))
@takes_run()
@page_option
@tables.json_option
def log(given: tuple[str, ...], dirs: tuple[Path, ...], page: int, as_json: bool) -> None:
    """The log of the run's session, in pages."""
    _page(history().log(the_run(given, dirs), page=page), as_json)


@click.command(epilog=example("history grep 'permission denied'", "history grep timeout latest"))
@click.argument("text")
@takes_run("[RUN]")
@tables.json_option
def grep(text: str, given: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> int:
    """Find TEXT in the log of a run's session, or of all.

    TEXT is literal, and case is ignored. The newest session comes first. Exits 1 if there is no match.
    """
    answer = history().grep(text, the_run(given, dirs) if given or dirs else None)
    if tables.as_text(answer, as_json):
        for row in answer.data:
            tables.say(f"{tables.cell(row['session'])}:{row['line']}: {strip_escapes(row['text'])}")
        if answer.summary["more"]:
            tables.notice(f"Stopped after {len(answer.data)} matches; give more of the text, or name a run")
        elif not answer.data:
            tables.notice(f"No match for {text!r}")
    return 0 if answer.data else 1


COMMANDS = (output, record, log, grep)
