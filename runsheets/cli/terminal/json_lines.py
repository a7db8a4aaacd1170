"""`runsheets run --json`: one event a line, in place of the text."""

import json
from collections.abc import Mapping, Sequence

from runsheets import clock
from runsheets.cli.terminal.console import Console
from runsheets.cli.terminal.dry_run import Forecast
from runsheets.cli.terminal.ending import WaysOn
from runsheets.engine import (
    Event,
    PlannedStep,
    Run,
    Session,
    Update,
    Walk,
    WalkResult,
    confirmation_of,
    events,
    overrides,
    to_fetch,
)
from runsheets.errors import FetchError
from runsheets.runbook import Block, Runbook


def emit(console: Console, event: Event) -> None:
    """A program must get every line, so this waits for a slow reader. The running block does not."""
    console.screen.write(f"{json.dumps(event)}\n")
    if event["event"] != "output" or not console.screen.has_room:
        console.screen.flush(however_long=True)


def _environment(runbook: Runbook, values: Mapping[str, str]) -> Event:
    return {
        "environment": runbook.environment_name,
        "protected": bool(runbook.environment and runbook.environment.protected),
        "overrides": overrides(runbook, values),
    }


def show_plan(console: Console, forecast: Forecast, needs: Sequence[str]) -> None:
    runbook, values = forecast.plan.runbook, forecast.missing.values
    for planned in forecast.steps:
        emit(console, {"event": "step_planned", **_planned_step(forecast, planned)})
    ending = {"needs": list(needs), **_environment(runbook, values), "fetch": to_fetch(runbook, values)}
    emit(console, {"event": "plan_ended", **ending})


def _planned_step(forecast: Forecast, planned: PlannedStep) -> Event:
    step, missing = planned.step, forecast.missing
    found = None if planned.inherited else missing.applicability.get(step.slug)
    blocks = () if missing.is_inapplicable(planned) else planned.blocks
    return {
        "step": step.slug,
        "title": step.title,
        "blocks": [_planned_block(forecast, block) for block in blocks],
        "skip": planned.skip,
        "carried": planned.inherited,
        "when": found and {"condition": found.condition, "state": found.state, "reason": found.reason},
        "not_applicable": missing.is_inapplicable(planned) or forecast.did_not_apply(planned),
        "ask": list(step.ask),
        "always": step.always,
        "approval": forecast.plan.runbook.needs_approval(step),
        "on_failure": planned is forecast.plan.rollback,
        "included_from": list(dict.fromkeys(str(text.path) for text in step.texts if text.home)),
    }


def _planned_block(forecast: Forecast, block: Block) -> Event:
    environment = forecast.plan.runbook.environment
    takes_any_values = block.destructive and not (environment and environment.protected)
    return {
        "block": block.id,
        "code": block.code,
        "set": block.on and block.on.text,
        "targets": block.on and forecast.missing.targets.lists[block.on],
        "confirm": confirmation_of(block, forecast.missing.digest) if block.destructive else None,
        "confirm_any_values": confirmation_of(block) if takes_any_values else None,
        "undoes": list(block.undoes),
        "left_out": forecast.missing.nothing_to_undo(block),
        "targets_left_out": forecast.targets_left_out(block),
    }


def show_start(console: Console, run: Run) -> None:
    place = {"runbook": run.slug, "run": run.record.id, "dir": str(run.record.dir)}
    setting = {**_environment(run.runbook, run.values), "fetch": to_fetch(run.runbook, run.values)}
    others = [{"name": each.name, "run": each.run, "since": clock.stamp(each.since)} for each in run.others]
    emit(console, {"event": "run_started", **place, **setting, "others": others})


def fetch(console: Console, run: Run) -> None:
    while run.unfetched:
        name = run.unfetched[0]
        command = to_fetch(run.runbook, run.values)[name]
        emit(console, {"event": "fetch_started", "input": name, "command": command})
        console.signals.check()
        try:
            with console.signals.unsuspended():
                run.fetch([name], wait=console.signals.wait)
        except FetchError as error:
            emit(console, {"event": "fetch_ended", "input": name, "error": str(error)})
            raise
        emit(console, {"event": "fetch_ended", "input": name, "error": None})


def follow(console: Console, walk: Walk, *, quiet: bool) -> WalkResult:
    signals, screen = console.signals, console.screen

    def advance() -> Update:
        if signals.received and not walk.stopping:
            walk.stop()
        return walk.advance()

    def wants_output() -> bool:
        return not (quiet or signals.received or screen.closed)

    try:
        with signals.unsuspended():
            for event in events(advance, signals.pause, wants_output):
                emit(console, event)
    finally:
        result = walk.abandon()
    if not result.ok:
        signals.check()
    return result


def show_ending(console: Console, session: Session, result: WalkResult, ways: WaysOn) -> None:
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
        "resume": ways.commands.get("resume"),
        "rollback": ways.commands.get("rollback"),
        "cleanups_due": ways.cleanups_due,
        "clean_up": ways.clean_up,
        **_environment(run.runbook, run.values),
    }
    emit(console, event)
