"""`history list`, `stats` and `diff`."""

import shlex
from pathlib import Path
from typing import Any

import click

from runsheets import humanize
from runsheets.cli import options, output
from runsheets.cli.history.arguments import history, takes_run
from runsheets.cli.options import example
from runsheets.history.listing import STATUSES
from runsheets.history.result import Row


@click.command("list", epilog=example("history list", "history list db/failover --failed --since 30d"))
@click.argument("runbook", required=False)
@click.option("--status", metavar="STATUS", help=f"One of {', '.join(STATUSES)}.")
@click.option("-e", "--engineer", metavar="NAME", help="Only this engineer's runs.")
@click.option(
    "--since", metavar="DATE", help="Only runs begun since 2026-01-31, 2026-01-31T09:00, 12h or 7d."
)
@click.option("--failed", is_flag=True, help="Only runs in which a block failed or did not match its expect.")
@click.option("-n", "--limit", type=int, default=20, metavar="N", help="How many to show, up to 1,000 [20].")
@click.option("--cursor", metavar="CURSOR", help="Go on from where an earlier listing stopped.")
@output.json_option
@options.where
def list_runs(runbook: str | None, as_json: bool, **wanted: Any) -> None:
    """The newest runs, of one runbook or of all."""
    source = history()
    answer = source.list(runbook, **wanted)
    if not output.as_text(answer, as_json):
        return
    if answer.data:
        output.table(
            ("RUN", "STARTED", "STATUS", "TOOK", "ENGINEER", "WHY"), map(_listed, answer.data), fit=True
        )
        output.note_omitted(
            answer, "older run", f"add --cursor {shlex.quote(answer.summary['cursor'] or '')}"
        )
    elif stored := answer.summary["stored"]:
        output.say(f"No match among {humanize.count(stored, 'run')}.")
    else:
        output.say(f"No runs in {source.root}")


def _listed(row: Row) -> tuple[object, ...]:
    if "error" in row:
        return row["run"], "", row["status"], "", "", row["error"]
    wrong = row["unresolved"] + row["mismatches"]
    status = f"{row['status']}, {wrong} unresolved" if wrong else row["status"]
    started = output.when(row["started_at"])[:-3]
    return row["run"], started, status, humanize.span(row["duration"]), row["engineer"], row["why"]


@click.command(epilog=example("history stats", "history stats db/failover --json"))
@click.argument("runbook", required=False)
@output.json_option
@options.where
def stats(runbook: str | None, as_json: bool) -> None:
    """Failure rates and times by step, and stale runbooks."""
    source = history()
    answer = source.stats(runbook)
    if not output.as_text(answer, as_json):
        return
    if not answer.data["runbooks"]:
        output.say(f"No runs in {source.root}")
        return
    output.table(
        ("RUNBOOK", "STEP", "RUNS", "FAILED", "MEDIAN", "LAST SUCCESS"), map(_step, answer.data["steps"])
    )
    output.say("\nLongest without completing, first:")
    output.table(
        ("RUNBOOK", "RUNS", "COMPLETED", "LAST COMPLETED", "LAST RUN"), map(_book, answer.data["runbooks"])
    )
    output.note_omitted(answer, "row", "name a runbook to see its own")


def _step(row: Row) -> tuple[object, ...]:
    rate = f"{row['failure_rate']:.0%}" if row["runs"] else ""
    success = output.when(row["last_success"]) or "never"
    return row["runbook"], row["step"], row["runs"], rate, humanize.span(row["median_duration"]), success


def _book(row: Row) -> tuple[object, ...]:
    completed = output.when(row["last_completed"]) or "never"
    return row["runbook"], row["runs"], row["completed"], completed, output.when(row["last_run"])


@click.command(epilog=example("history diff db/failover/20260114 latest", "history diff previous current"))
@takes_run("RUN RUN")
@output.json_option
def diff(given: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """What differed between two runs.

    Inputs, marks, and the code, outcome and output of each block's latest execution. A --dir comes first.
    """
    if len(dirs) + len(given) != 2:
        raise click.UsageError("diff takes two runs")
    answer = history().diff(*dirs, *given)
    if not output.as_text(answer, as_json):
        return
    output.say(f"--- {answer.summary['first']}\n+++ {answer.summary['second']}")
    for row in answer.data:
        click.echo(
            click.style(output.cell(f"{row['kind']} {row['name']}:", humanize.CELL), bold=True),
            nl="lines" in row,
        )
        if "lines" in row:
            output.changes(row["lines"])
        else:
            old, new = (
                "(none)" if row[side] is None else output.cell(row[side]) for side in ("first", "second")
            )
            output.say(f" {old or '(blank)'} -> {new or '(blank)'}")
    if not answer.data:
        output.say("No differences.")
    output.note_omitted(answer, "more difference")


COMMANDS = (list_runs, stats, diff)
