"""The reports on one run: what it was asked to do, and what it did."""

from collections import Counter

from runsheets import clock, humanize, limits
from runsheets.history.listing import overview
from runsheets.history.people import approval_row, handover_rows
from runsheets.history.result import Report, Row, bounded, clipped, tally
from runsheets.history.sets import command_text, limit_of, result_rows, set_rows
from runsheets.history.stored import StoredRun, StoredStep, seconds


def show(run: StoredRun) -> Report:
    steps, executions = [_step(run, step) for step in _own_steps(run)], execution_rows(run)
    later = [{"run": each.found.name, "verdict": each.verdict, "status": each.status} for each in run.later]
    data: Row = clipped(overview(run)) | {
        "resumed_by": later[0]["run"] if later else None,
        "later": bounded(later),
        "host": run.host,
        "dir": str(run.record.dir),
        "inputs": _inputs(run.record.inputs),
        "limit": limit_of(run),
        "handovers": bounded(handover_rows(run)),
        "approvals": bounded([*map(approval_row, run.state.approvals)]),
        "steps": bounded(steps),
        "executions": _most_telling(executions, limits.ROWS),
    }
    shown = len(data["steps"]) + len(data["executions"])
    return Report(data, tally(len(steps) + len(executions), shown), run.warnings)


def _own_steps(run: StoredRun) -> list[StoredStep]:
    """With no row for unplanned commands if they were all in a run that this one resumes."""
    return [step for step in run.steps if step.executions or not step.unplanned]


def _most_telling(executions: list[Row], room: int) -> list[Row]:
    """How it ended matters most. Passes on targets go first, as the step's `results` has them in brief."""

    def weight(index: int) -> int:
        return 2 if executions[index]["target"] is None else executions[index]["result"] != "ok"

    kept = sorted(range(len(executions)), key=weight)[-room:]
    return bounded([executions[index] for index in sorted(kept)])


def checklist(run: StoredRun) -> Report:
    steps = _own_steps(run)
    evidence: dict[str, list[Row]] = {step.slug: [] for step in steps}
    for row in execution_rows(run):
        evidence[row["step"]].append(row)
    rows: list[Row] = []
    room, counted, shown = limits.ROWS, len(steps), 0
    for step in steps:
        executions = evidence[step.slug]
        acks = [
            {
                "block": run.block_ids[ack.block],
                "target": ack.target,
                "at": ack.entry["at"],
                "note": ack.entry.get("note"),
                "by": run.author(ack.entry),
            }
            for ack in step.acks
        ]
        counted += len(executions) + len(acks)
        if len(rows) < limits.ROWS:
            # Each step has its share of the rows, so that one that was retried for hours hides no other.
            share = max(room // (len(steps) - len(rows)), 1)
            kept = {"executions": _most_telling(executions, share), "confirmations": bounded(acks[-share:])}
            rows.append(clipped(_step(run, step)) | kept)
            used = sum(map(len, kept.values()))
            room, shown = room - used, shown + used + 1
    summary = tally(counted, shown, run=run.name, people=run.people[: limits.ROWS], assisted=run.assisted)
    return Report(rows, summary, run.warnings)


def request(run: StoredRun) -> Report:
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
        "people": run.people[: limits.ROWS],
        "blank": record.is_blank,
        "why": run.why,
        "host": run.host,
        "session": record.session,
        "environment": run.state.environment,
        "protected": bool(opening.get("protected")),
        "overrides": opening.get("overrides", []),
        "started_at": clock.stamp(record.started_at),
        **{key: opening.get(key) for key in ("resumes", "path", "version", "commit")},
        **({"path": None, "version": None} if record.is_blank else {}),
        "later_versions": versions[: limits.ROWS],
        "inputs": _inputs(opening.get("inputs", record.inputs)),
        "secrets": [str(name) for name in opening.get("secrets") or ()],
        "limit": limit_of(run),
        "sets": bounded([{"set": name, **each["list"]} for name, each in run.state.tracker.lists.items()]),
        "changes": [{"at": each["at"], "inputs": _inputs(each["inputs"])} for each in changes[: limits.ROWS]],
    }
    shown = len(data["changes"]) + len(data["later_versions"])
    return Report(clipped(data), tally(len(changes) + len(versions), shown), warnings)


def _inputs(inputs: Row) -> dict[str, str]:
    return {name: humanize.clip(str(value)) for name, value in inputs.items()}


def _step(run: StoredRun, step: StoredStep) -> Row:
    mark, approvals = step.mark or {}, run.state.approvals
    return {
        "step": step.slug,
        "title": step.title,
        "position": step.position,
        "state": run.state_of(step),
        "unplanned": step.unplanned,
        "not_applicable": step.tracked.mark and step.tracked.mark.when,
        "cleanup": bool(step.tracked.mark and step.tracked.mark.is_cleanup),
        "went_wrong": bool(step.tracked.failures()),
        "out_of_date": run.state.tracker.stale(step.tracked) if step.mark else None,
        "removed": not step.tracked.present,
        "carried": step.carried,
        "mark": mark.get("status"),
        "marked_at": mark.get("at"),
        "marked_by": run.author(mark) if mark and not step.carried else None,
        "note": mark.get("note"),
        "approvals": bounded([approval_row(each) for each in approvals if each.step is step.tracked]),
        "sets": set_rows(run, step),
        "results": result_rows(run, step),
    }


def execution_rows(run: StoredRun) -> list[Row]:
    record, attempts, rows = run.record, Counter[tuple[str, str | None]](), []
    confirmed = {
        each["execution"] for each in record.events if each["type"] == "execute" and each.get("confirmed")
    }
    slugs = {execution.id: step.slug for step in run.steps for execution in step.executions}
    for execution in record.execution_records():
        block = run.block_of(execution)
        attempts[block, execution.target] += 1
        rows.append(
            {
                "id": execution.id,
                "step": slugs[execution.id],
                "block": block,
                "ran_as": None if block == execution.block_id else execution.block_id,
                "target": execution.target,
                "attempt": attempts[block, execution.target],
                "started_at": execution.started_at and clock.stamp(execution.started_at),
                "duration": seconds(execution.duration),
                "state": execution.state,
                "exit_status": execution.exit_status,
                "result": run.state.result(execution),
                "outcome": run.state.outcome(execution),
                "expect": execution.details.matched,
                "filled": _inputs(execution.details.filled),
                "omitted": execution.details.omitted,
                "confirmed": execution.id in confirmed,
                "background": bool(execution.background),
                "by": execution.details.by or run.author({}),
                "unplanned": execution.unplanned,
                "code": command_text(execution),
            }
        )
    return rows
