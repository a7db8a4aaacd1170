"""What one run was asked to do, and what it did."""

from collections import Counter

from runsheets import limits
from runsheets.history import words
from runsheets.history.answer import Answer, Row, bounded, clipped, tally
from runsheets.history.listing import overview
from runsheets.history.stored import StoredRun, StoredStep, seconds
from runsheets.record import clock


def show(run: StoredRun) -> Answer:
    steps, executions = [_step(run, step) for step in run.steps], execution_rows(run)
    data: Row = clipped(overview(run)) | {
        "host": run.host,
        "dir": str(run.record.dir),
        "inputs": _inputs(run.record.inputs),
        "steps": bounded(steps),
        "executions": bounded(executions[-limits.ROWS :]),  # How it ended matters most.
    }
    shown = len(data["steps"]) + len(data["executions"])
    return Answer(data, tally(len(steps) + len(executions), shown), run.warnings)


def checklist(run: StoredRun) -> Answer:
    evidence: dict[str, list[Row]] = {step.slug: [] for step in run.steps}
    for row in execution_rows(run):
        evidence[row["step"]].append(row)
    rows: list[Row] = []
    room, counted, shown = limits.ROWS, len(run.steps), 0
    for step in run.steps:
        executions = evidence[step.slug]
        acks = [{"block": ack["block"], "at": ack["at"], "note": ack.get("note")} for ack in step.acks]
        counted += len(executions) + len(acks)
        if len(rows) < limits.ROWS:
            # Each step has its share of the rows, so that one that was retried for hours hides no other.
            share = max(room // (len(run.steps) - len(rows)), 1)
            kept = {"executions": bounded(executions[-share:]), "confirmations": bounded(acks[-share:])}
            rows.append(clipped(_step(run, step)) | kept)
            used = sum(map(len, kept.values()))
            room, shown = room - used, shown + used + 1
    return Answer(rows, tally(counted, shown, run=run.name), run.warnings)


def request(run: StoredRun) -> Answer:
    record, opening = run.record, run.opening
    changes = [event for event in record.events if event["type"] == "inputs"]
    versions = [entry["version"] for entry in run.entries if entry["type"] == "version"]
    warnings = run.warnings
    if not opening and changes:
        warnings.append("these are the last inputs: a record with no journal does not keep the first")
    data: Row = {
        "run": run.name,
        "title": record.title,
        "engineer": run.engineer,
        "why": run.why,
        "host": run.host,
        "session": record.session,
        "started_at": clock.stamp(record.started_at),
        **{key: opening.get(key) for key in ("resumes", "path", "version", "commit")},
        "later_versions": versions[: limits.ROWS],
        "inputs": _inputs(opening.get("inputs", record.inputs)),
        "secrets": [str(name) for name in opening.get("secrets") or ()],
        "changes": [{"at": each["at"], "inputs": _inputs(each["inputs"])} for each in changes[: limits.ROWS]],
    }
    shown = len(data["changes"]) + len(data["later_versions"])
    return Answer(clipped(data), tally(len(changes) + len(versions), shown), warnings)


def _inputs(inputs: Row) -> dict[str, str]:
    return {name: words.clip(str(value)) for name, value in inputs.items()}


def _step(run: StoredRun, step: StoredStep) -> Row:
    mark = step.mark or {}
    return {
        "step": step.slug,
        "title": step.title,
        "position": step.position,
        "state": run.state(step),
        "went_wrong": run.went_wrong(step),
        "mark": mark.get("status"),
        "marked_at": mark.get("at"),
        "note": mark.get("note"),
    }


def execution_rows(run: StoredRun) -> list[Row]:
    record, attempts, rows = run.record, Counter[str](), []
    confirmed = {
        each["execution"] for each in record.events if each["type"] == "execute" and each.get("confirmed")
    }
    for execution in record.execution_records():
        attempts[execution.block_id] += 1
        rows.append(
            {
                "id": execution.id,
                "step": execution.step,
                "block": execution.block_id,
                "attempt": attempts[execution.block_id],
                "started_at": execution.started_at and clock.stamp(execution.started_at),
                "duration": seconds(execution.duration),
                "state": execution.state,
                "exit_status": execution.exit_status,
                "result": run.result(execution),
                "outcome": run.outcome(execution),
                "expect": record.remarks.matched.get(execution.id),
                "confirmed": execution.id in confirmed,
                "background": bool(execution.background),
            }
        )
    return rows
