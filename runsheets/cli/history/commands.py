"""The `runsheets history` commands. Each calls `History`, and prints the report as JSON or text."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from runsheets.cli import options, output
from runsheets.cli.history import formatting
from runsheets.cli.options import F, example
from runsheets.history import FORMATS, STATUSES, TIMELINE_FORMATS, History, Named, locate
from runsheets.record import VERDICTS

_EPILOG = example(
    "history list --failed --since 7d",
    "history show latest",
    "history export latest incident.html",
)

_page_option = click.option(
    "--page", type=int, default=1, metavar="N", help="Which page of 1,000 to show [1]."
)
_raw_option = click.option("--raw", is_flag=True, help="The exact bytes, all of them, and nothing else.")
_since_option = click.option(
    "--since", metavar="DATE", help="Only runs begun since 2026-01-31, 2026-01-31T09:00, 12h or 7d."
)
_until_option = click.option("--until", metavar="DATE", help="Only runs begun by then. A day counts whole.")


def _history() -> History:
    return History(options.runs_dir())


def _run_arguments(usage: str = "RUN") -> Callable[[F], F]:
    """Add the positional arguments as `args`, and `--dir`, which can replace RUN, as `dirs`."""
    args = click.argument("args", nargs=-1, metavar=usage)
    dirs = click.option(
        "--dir",
        "dirs",
        multiple=True,
        type=click.Path(readable=False, path_type=Path),
        metavar="PATH",
        help="Read the run directory at PATH, in place of RUN.",
    )
    return lambda function: args(dirs(options.records_options(function)))


def _one_run(args: tuple[str, ...], dirs: tuple[Path, ...]) -> Named:
    run, extra = _run_and_argument(args, dirs)
    if extra is not None:
        raise click.UsageError(f"unexpected argument {extra!r}")
    return run


def _run_and_argument(args: tuple[str, ...], dirs: tuple[Path, ...]) -> tuple[Named, str | None]:
    runs: list[Named] = [*dirs, *args]
    if not runs:
        raise click.UsageError("which run? Give SLUG/ID, an ID, `latest`, or --dir PATH")
    if len(runs) > 2 or len(dirs) > 1:
        raise click.UsageError(f"unexpected argument {str(runs[-1])!r}")
    return runs[0], args[-1] if len(runs) == 2 else None


def _write_raw(chunks: Iterable[bytes], as_json: bool) -> None:
    if as_json:
        raise click.UsageError("--raw and --json cannot be used together")
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)


@click.group(epilog=_EPILOG)
@options.records_options
def command() -> None:
    """Read the records. Nothing is changed, and no session is started.

    RUN is SLUG/ID or an ID, a unique prefix of either, or `latest`. Inside a block it may be `current` or
    `previous`. It is never a path: --dir reads a run directory that was copied elsewhere.
    """


@command.command("list", epilog=example("history list", "history list db/failover --failed --since 30d"))
@click.argument("runbook", required=False)
@click.option("--verdict", metavar="VERDICT", help=f"One of {', '.join(VERDICTS)}.")
@click.option("--status", metavar="STATUS", help=f"One of {', '.join(STATUSES)}.")
@click.option("-e", "--engineer", metavar="NAME", help="Only runs in which this person acted.")
@click.option("-w", "--why", metavar="TEXT", help="Only runs whose reason has these words, such as INC-206.")
@_since_option
@_until_option
@click.option("--env", "environment", metavar="NAME", help="Only runs in this environment.")
@click.option("--failed", is_flag=True, help="Only runs that failed, or in which any block did.")
@click.option("-n", "--limit", type=int, default=20, metavar="N", help="How many to show, up to 1,000 [20].")
@click.option("--cursor", metavar="CURSOR", help="Go on from where an earlier listing stopped.")
@output.json_option
@options.records_options
def list_runs(runbook: str | None, as_json: bool, **filters: Any) -> None:
    """The newest runs, of one runbook or of all."""
    history = _history()
    if output.as_text(report := history.list(runbook, **filters), as_json):
        formatting.print_list(report, history.root)


@command.command(epilog=example("history stats", "history stats db/failover --json"))
@click.argument("runbook", required=False)
@output.json_option
@options.records_options
def stats(runbook: str | None, as_json: bool) -> None:
    """Verdicts by runbook, and failure rates and times by step."""
    history = _history()
    if output.as_text(report := history.stats(runbook), as_json):
        formatting.print_stats(report, history.root)


@command.command(epilog=example("history diff db/failover/20260114 latest", "history diff previous current"))
@_run_arguments("RUN RUN")
@output.json_option
def diff(args: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """What differed between two runs.

    Verdicts, inputs, marks, and the code, outcome and output of each block's latest execution.
    A --dir comes first.
    """
    if len(dirs) + len(args) != 2:
        raise click.UsageError("diff takes two runs")
    if output.as_text(report := _history().diff(*dirs, *args), as_json):
        formatting.print_diff(report)


@command.command(epilog=example("history show latest", "history show --dir ./copied-run --json"))
@_run_arguments()
@output.json_option
def show(args: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """A run's verdict, facts, steps and executions."""
    if output.as_text(report := _history().show(_one_run(args, dirs)), as_json):
        formatting.print_run(report)


@command.command(epilog=example("history checklist latest"))
@_run_arguments()
@output.json_option
def checklist(args: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """Each step's mark, note and evidence."""
    if output.as_text(report := _history().checklist(_one_run(args, dirs)), as_json):
        formatting.print_checklist(report)


@command.command(epilog=example("history request latest"))
@_run_arguments()
@output.json_option
def request(args: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """Who, why, the inputs and the runbook's version."""
    if output.as_text(report := _history().request(_one_run(args, dirs)), as_json):
        formatting.print_request(report)


@command.command(epilog=example("history events latest", "history events latest --follow --json"))
@_run_arguments()
@click.option(
    "-f", "--follow", is_flag=True, help="Keep printing until the run ends; JSON is one event a line."
)
@_page_option
@output.json_option
def events(args: tuple[str, ...], dirs: tuple[Path, ...], follow: bool, page: int, as_json: bool) -> None:
    """Everything that happened in a run, in order."""
    history, run = _history(), _one_run(args, dirs)
    if follow:
        run = history.find(run).dir  # `latest` may be another run by the end.
        for row in history.follow(run):
            click.echo(json.dumps(row) if as_json else formatting.format_event(row))
        for warning in history.events(run).warnings:
            output.warn(warning)
    elif output.as_text(report := history.events(run, page=page), as_json):
        formatting.print_events(report)


@command.command(epilog=example("history inspect latest", "history inspect latest result=failed"))
@_run_arguments("RUN [QUERY]")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the answer is always JSON.")
def inspect(args: tuple[str, ...], dirs: tuple[Path, ...]) -> None:
    """A small JSON view, safe to hand to an assistant.

    The first 8 and last 16 events, or 20 that hold QUERY. Code, output, notes, input values and error text
    are withheld, and cannot be matched.
    """
    output.as_text(_history().inspect(*_run_and_argument(args, dirs)), as_json=True)


@command.command(
    "output", epilog=example("history output latest", "history output latest 020-dump-1 --raw > dump.sql")
)
@_run_arguments("RUN [BLOCK]")
@click.option("--target", metavar="NAME", help="The host, pod or item, if the block ran on several.")
@click.option("--attempt", type=int, metavar="N", help="The block's Nth execution, not its latest.")
@_raw_option
@output.json_option
def block_output(
    args: tuple[str, ...],
    dirs: tuple[Path, ...],
    target: str | None,
    attempt: int | None,
    raw: bool,
    as_json: bool,
) -> None:
    """What the latest execution, or BLOCK's, printed."""
    run, block = _run_and_argument(args, dirs)
    if raw:
        _write_raw(_history().raw_output(run, block, attempt=attempt, target=target), as_json)
    elif output.as_text(report := _history().output(run, block, attempt=attempt, target=target), as_json):
        formatting.print_output(report)


@command.command(epilog=example("history record latest --raw | jq .type"))
@_run_arguments()
@_raw_option
@_page_option
@output.json_option
def record(args: tuple[str, ...], dirs: tuple[Path, ...], raw: bool, page: int, as_json: bool) -> None:
    """The stored journal (run.json for a run of the gem's)."""
    history, run = _history(), _one_run(args, dirs)
    if raw:
        _write_raw(history.raw_record(run), as_json)
        for warning in filter(lambda warning: "torn" in warning, history.record(run).warnings):
            output.warn(warning)
    elif output.as_text(report := history.record(run, page=page), as_json):
        formatting.print_page(report)


@command.command(epilog=example("history log latest", "history log latest --page 2"))
@_run_arguments()
@_page_option
@output.json_option
def log(args: tuple[str, ...], dirs: tuple[Path, ...], page: int, as_json: bool) -> None:
    """The log of the run's session, in pages."""
    if output.as_text(report := _history().log(_one_run(args, dirs), page=page), as_json):
        formatting.print_page(report)


@command.command(epilog=example("history grep 'permission denied'", "history grep timeout latest"))
@click.argument("text")
@_run_arguments("[RUN]")
@output.json_option
def grep(text: str, args: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> int:
    """Find TEXT in the log of a run's session, or of all.

    TEXT is literal, and case is ignored. The newest session comes first. Exits 1 if there is no match.
    """
    report = _history().grep(text, _one_run(args, dirs) if args or dirs else None)
    if output.as_text(report, as_json):
        formatting.print_matches(report, text)
    return 0 if report.data else 1


@command.command(
    epilog=example("history verify latest", 'history verify db/failover/20260114 --digest "$DIGEST"')
)
@_run_arguments()
@click.option("--digest", metavar="HEX", help="The digest that was printed when the session ended.")
@output.json_option
def verify(args: tuple[str, ...], dirs: tuple[Path, ...], digest: str | None, as_json: bool) -> int:
    """Check that a record has not been altered.

    Says intact, unsealed (the gem's, or not closed yet) or altered, which exits 1. It checks the signatures
    of approvals too. Without --digest, a record that was rewritten as a whole cannot be told from a true one.
    """
    history = _history()
    directory = locate(history.root, _one_run(args, dirs))
    found = history.verify(directory, digest)
    if as_json:
        click.echo(json.dumps({"dir": str(directory), **asdict(found)}, indent=2))
    else:
        click.echo(f"{output.colour_status(found.state)}: {output.one_line(found.message)}")
        output.fields({"Record": directory, "Digest": found.digest})
    return int(found.state == "altered")


@command.command(
    epilog=example(
        "history export latest incident.html",
        "history export latest --format trace",
        "history export latest draft.md --format runbook",
    )
)
@_run_arguments("RUN [PATH]")
@click.option("--format", type=click.Choice(FORMATS), help="By default what PATH's suffix says, else md.")
def export(args: tuple[str, ...], dirs: tuple[Path, ...], format: str | None) -> None:
    """Write a run as markdown, HTML, a trace or a draft runbook.

    It goes to PATH, which must not exist, or to standard output. Equal runs give equal traces. A draft
    has the commands and blocks that passed, in order.
    """
    run, path = _run_and_argument(args, dirs)
    _deliver(_history().export(run, None if path == "-" else path, format=format), path)


@command.command(
    epilog=example(
        "history timeline --why INC-206", "history timeline --why INC-206 --zone Europe/Berlin INC-206.html"
    )
)
@click.argument("path", required=False)
@click.option("-w", "--why", metavar="TEXT", required=True, help="The words in the runs' reason.")
@click.option("--zone", metavar="ZONE", default="UTC", help="UTC, local, Europe/Berlin or +05:30 [UTC].")
@_since_option
@_until_option
@click.option(
    "--format", type=click.Choice(TIMELINE_FORMATS), help="By default what PATH's suffix says, else md."
)
@options.records_options
def timeline(path: str | None, why: str, **choices: Any) -> None:
    """Merge an incident's runs into one timeline.

    It has every run whose reason has TEXT, of any runbook and by anyone. It goes to PATH, which must not
    exist, or to standard output.
    """
    _deliver(_history().timeline(why, None if path == "-" else path, **choices), path)


def _deliver(text: str, path: str | None) -> None:
    if path not in (None, "-"):
        output.say(f"Wrote {path}")
    elif sys.stdout.isatty():
        output.say(text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())
