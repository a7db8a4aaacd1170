"""`runsheets store`: see the disk that records use, and free some."""

import click

from runsheets.cli import records, tables
from runsheets.cli.messages import warn
from runsheets.cli.records import example
from runsheets.history import words
from runsheets.history.store.plan import Plan
from runsheets.history.store.store import Store


@click.group(invoke_without_command=True, epilog=example("store", "store sweep 90d", "store compact --yes"))
@tables.json_option
@records.where
def command(as_json: bool) -> None:
    """Show the disk used, by session and by runbook, or free some.

    Each command shows what it will do and asks first. A live session is never touched, and nothing is ever
    removed on its own.
    """
    if click.get_current_context().invoked_subcommand:
        return
    store = Store(records.root())
    if not tables.as_text(answer := store.usage(), as_json):
        return
    if not answer.data["sessions"]:
        tables.say(f"No runs in {store.root}")
        return
    sessions = (
        (row["session"], words.size(row["size"]), row["runs"], row["status"], row["engineer"])
        for row in answer.data["sessions"]
    )
    tables.table(("SESSION", "SIZE", "RUNS", "STATUS", "ENGINEER"), sessions)
    if runbooks := [
        (row["runbook"], words.size(row["size"]), row["runs"]) for row in answer.data["runbooks"]
    ]:
        tables.say()
        tables.table(("RUNBOOK", "SIZE", "RUNS"), runbooks)
    tables.say(f"\n{words.size(answer.summary['size'])} in all, under {store.root}")
    tables.note_omitted(answer, "smaller row")


@command.command(epilog=example("store rm 20260114T091500"))
@click.argument("session")
@records.yes_option
@records.where
def rm(session: str, yes: bool) -> int:
    """Remove one session, by its whole id, with its runs."""
    return _remove(Store(records.root()).remove(session), yes)


@command.command(epilog=example("store sweep 2026-01-01", "store sweep 90d --yes"))
@click.argument("date")
@records.yes_option
@records.where
def sweep(date: str, yes: bool) -> int:
    """Remove the sessions begun before DATE.

    DATE is 2026-01-31, 2026-01-31T09:00, or an age such as 90d. A runbook's latest run is kept, with its
    session, if it was interrupted and could be resumed.
    """
    return _remove(Store(records.root()).sweep(date), yes)


@command.command(epilog=example("store compact"))
@records.yes_option
@records.where
def compact(yes: bool) -> int:
    """Gzip the large outputs and logs of ended sessions."""
    plan = Store(records.root()).compact()
    if not _preview(plan, "compact"):
        return 0
    warn("runsheets reads and verifies compacted files as before, but the Ruby gem cannot read them")
    return _carry_out(plan, f"Compact {words.count(len(plan.items), 'file')} ({_total(plan)})?", yes)


def _remove(plan: Plan, yes: bool) -> int:
    if not _preview(plan, "remove"):
        return 0
    directories = words.count(len(plan.items), "directory", "directories")
    return _carry_out(plan, f"Remove {directories} ({_total(plan)}) for good?", yes)


def _total(plan: Plan) -> str:
    return words.size(sum(item.size for item in plan.items))


def _preview(plan: Plan, verb: str) -> bool:
    """Never cut short: nothing is done that was not shown."""
    if plan.items:
        tables.table(
            (f"TO {verb.upper()}", "SIZE"), ((item.path, words.size(item.size)) for item in plan.items)
        )
    for session, reason in plan.kept.items():
        tables.say(tables.cell(f"Keeping session {session}: {reason}", words.CELL))
    if not plan.items:
        tables.say(f"Nothing to {verb}.")
    return bool(plan.items)


def _carry_out(plan: Plan, question: str, yes: bool) -> int:
    if not records.agreed(question, yes):
        return 1
    freed = plan.apply()
    tables.say(f"Freed {words.size(freed)} ({freed:,} bytes).")
    return 0
