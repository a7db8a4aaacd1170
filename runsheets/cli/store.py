"""`runsheets store`: see the disk that records use, and free some."""

import sys

import click

from runsheets import humanize
from runsheets.cli import options, output
from runsheets.cli.options import example
from runsheets.store import CleanupPlan, Store


@click.group(invoke_without_command=True, epilog=example("store", "store sweep 90d", "store compact --yes"))
@output.json_option
@options.records_options
def command(as_json: bool) -> None:
    """Show the disk used, by session and by runbook, or free some.

    Each command shows what it will do and asks first. A live session is never touched, and nothing is ever
    removed on its own.
    """
    if click.get_current_context().invoked_subcommand:
        return
    store = Store(options.runs_dir())
    if not output.as_text(report := store.usage(), as_json):
        return
    if not report.data["sessions"]:
        output.say(f"No runs in {store.root}")
        return
    sessions = (
        (row["session"], humanize.size(row["size"]), row["runs"], row["status"], row["engineer"])
        for row in report.data["sessions"]
    )
    output.table(("SESSION", "SIZE", "RUNS", "STATUS", "ENGINEER"), sessions)
    if runbooks := [
        (row["runbook"], humanize.size(row["size"]), row["runs"]) for row in report.data["runbooks"]
    ]:
        output.say()
        output.table(("RUNBOOK", "SIZE", "RUNS"), runbooks)
    output.say(f"\n{humanize.size(report.summary['size'])} in all, under {store.root}")
    output.note_omitted(report, "smaller row")


@command.command(epilog=example("store rm 20260114T091500"))
@click.argument("session")
@options.yes_option
@options.records_options
def rm(session: str, yes: bool) -> int:
    """Remove one session, by its whole id, with its runs."""
    return _remove(Store(options.runs_dir()).remove(session), yes)


@command.command(epilog=example("store sweep 2026-01-01", "store sweep 90d --yes"))
@click.argument("date")
@options.yes_option
@options.records_options
def sweep(date: str, yes: bool) -> int:
    """Remove the sessions begun before DATE.

    DATE is 2026-01-31, 2026-01-31T09:00, or an age such as 90d. A runbook's latest run is kept, with its
    session, if it was interrupted and could be resumed. So is a run that a resume joins to one that stays.
    """
    return _remove(Store(options.runs_dir()).sweep(date), yes)


@command.command(epilog=example("store compact"))
@options.yes_option
@options.records_options
def compact(yes: bool) -> int:
    """Gzip the large outputs, logs and saved files of ended sessions."""
    plan = Store(options.runs_dir()).compact()
    if not _preview(plan, "compact"):
        return 0
    output.warn("runsheets reads and verifies compacted files as before, but the Ruby gem cannot read them")
    return _confirm_and_apply(
        plan, f"Compact {humanize.count(len(plan.items), 'file')} ({_total(plan)})?", yes
    )


def _remove(plan: CleanupPlan, yes: bool) -> int:
    if not _preview(plan, "remove"):
        return 0
    directories = humanize.count(len(plan.items), "directory", "directories")
    return _confirm_and_apply(plan, f"Remove {directories} ({_total(plan)}) for good?", yes)


def _total(plan: CleanupPlan) -> str:
    return humanize.size(sum(item.size for item in plan.items))


def _preview(plan: CleanupPlan, verb: str) -> bool:
    """Print the whole plan, however long, and return whether it has anything to do."""
    if plan.items:
        output.table(
            (f"TO {verb.upper()}", "SIZE"), ((item.path, humanize.size(item.size)) for item in plan.items)
        )
    for session, reason in plan.kept.items():
        output.say(output.cell(f"Keeping session {session}: {reason}", humanize.CELL))
    for warning in plan.warnings:
        output.warn(warning)
    if not plan.items:
        output.say(f"Nothing to {verb}.")
    return bool(plan.items)


def _confirm_and_apply(plan: CleanupPlan, question: str, yes: bool) -> int:
    if not options.confirm(question, yes):
        return 1
    with click.progressbar(
        length=len(plan.items),
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_pos=True,
    ) as bar:
        freed = plan.apply(lambda item: bar.update(1))
    output.say(f"Freed {humanize.size(freed)} ({freed:,} bytes).")
    return 0
