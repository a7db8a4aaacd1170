"""`runsheets run --json`: one event a line, in place of the text."""

import json
from collections.abc import Mapping, Sequence

from runsheets.cli.terminal.console import Console
from runsheets.engine import (
    Event,
    MissingValues,
    Plan,
    Run,
    Session,
    Update,
    Walk,
    WalkResult,
    confirmation_of,
    events,
)


def emit(console: Console, event: Event) -> None:
    """A program must get every line, so this waits for a slow reader. The running block does not."""
    console.screen.write(f"{json.dumps(event)}\n")
    if event["event"] != "output" or not console.screen.has_room:
        console.screen.flush(however_long=True)


def show_plan(console: Console, plan: Plan, needs: Sequence[str], missing: MissingValues) -> None:
    for planned in (planned for planned in plan.steps if not planned.only_text):
        blocks = [
            {
                "block": each.id,
                "code": each.code,
                "set": each.on and each.on.text,
                "targets": each.on and missing.targets.lists[each.on],
                "confirm": confirmation_of(each, missing.digest) if each.destructive else None,
                "confirm_any_values": confirmation_of(each) if each.destructive else None,
            }
            for each in planned.blocks
        ]
        step = {"step": planned.step.slug, "title": planned.step.title, "blocks": blocks}
        emit(console, {"event": "step_planned", **step, "skip": planned.skip, "carried": planned.inherited})
    emit(console, {"event": "plan_ended", "needs": list(needs)})


def follow(console: Console, run: Run, walk: Walk, *, quiet: bool) -> WalkResult:
    signals, screen = console.signals, console.screen

    def advance() -> Update:
        if signals.received and not walk.stopping:
            walk.stop()
        return walk.advance()

    def wants_output() -> bool:
        return not (quiet or signals.received or screen.closed)

    emit(
        console,
        {"event": "run_started", "runbook": run.slug, "run": run.record.id, "dir": str(run.record.dir)},
    )
    try:
        with signals.unsuspended():
            for event in events(advance, signals.pause, wants_output):
                emit(console, event)
    finally:
        result = walk.abandon()
    if result.outcome == "stopped":
        signals.check()
    return result


def show_ending(console: Console, session: Session, result: WalkResult, ways_on: Mapping[str, str]) -> None:
    run = session.runs[0]
    event = {
        "event": "run_ended",
        "verdict": run.verdict.state,
        "reasons": run.verdict.reasons,
        "outcome": result.outcome,
        "detail": result.detail,
        "exit_status": result.exit_status,
        "status": run.record.status if run.digest else "running",
        "dir": str(run.record.dir),
        "digest": run.digest,
        "warning": session.storage_warning,
        "resume": ways_on.get("resume"),
        "rollback": ways_on.get("rollback"),
    }
    emit(console, event)
