"""Reading from an earlier run's record how its steps read then, and how far each got."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runsheets.record.journal import Entry
from runsheets.record.run_record import RunRecord
from runsheets.runbook.model import Block, Step
from runsheets.runbook.steps import LANDING, ROLES
from runsheets.session.past_step import PastStep, block_number, pair

Timeline = tuple[list[PastStep], list[tuple[Entry, PastStep]]]  # The steps, and each action with its step.


def past_steps(record: RunRecord, entries: list[Entry], preamble: Step) -> list[PastStep]:
    steps, actions = _from_journal(entries) if entries else _from_gem(record)
    for past in steps:
        if past.slug == LANDING and _got_through(record, preamble, past):  # Nobody marks a preamble.
            past.mark = "done"
    marked_as: dict[PastStep, str] = {}
    for action, past in actions:
        if action["type"] == "step":
            past.mark, past.worry, marked_as[past] = action["status"], None, action["step"]
        elif past.slug == "rollback":
            for undone in (each for each in steps if each.mark == "done"):
                undone.worry = "the rollback ran after it was done"
        elif action["type"] == "execute" and (execution := record.execution(action["execution"])):
            past.latest[block_number(execution.block_id)] = execution
            past.block_ids.add(execution.block_id)
            if marked_as.get(past, execution.step) != execution.step:  # Where it stood unmarked.
                past.worry = f"it was marked {past.mark}, and then moved and run again"
    return [past for past in steps if past.slug not in ROLES]


def _got_through(record: RunRecord, preamble: Step, past: PastStep) -> bool:
    latest = record.latest_executions()

    def held(block: Block) -> bool:
        execution = latest.get(block.id)
        if execution is None:
            return block.id in record.acks
        return execution.background or (execution.success and not record.went_wrong(execution))

    # A block that was added since makes it a finished step that has changed, not an unfinished one.
    known = (
        block for block in preamble.blocks if past.digests is None or block_number(block.id) in past.digests
    )
    work = [block for block in known if block.executable or block.kind == "terminal"]
    return bool(work) and all(map(held, work))


def _from_journal(entries: list[Entry]) -> Timeline:
    versions = {
        entry["version"]: entry["outline"] for entry in entries if entry["type"] in ("open", "version")
    }
    version = entries[0]["version"]
    readings, by_slug = _readings(versions[version]), _readings(versions[version])
    _inherit(entries, by_slug)
    steps, actions = list(by_slug.values()), []
    for entry in (entry for entry in entries if entry["type"] in ("execute", "ack", "step")):
        if entry["version"] != version:  # The runbook was edited, and its steps may have moved.
            readings = _readings(versions[version := entry["version"]])
            by_slug = pair(readings, steps, _reads_alike, _titled_alike, _coded_alike)
        reading = readings[entry["step"]]
        past = by_slug.setdefault(reading.slug, PastStep(reading.slug))
        if past.title is None:
            steps.append(past)
        past.slug, past.title, past.digests = reading.slug, reading.title, dict(reading.digests or {})
        actions.append((entry, past))
    for entry, past in actions:
        # A block edited between its run and the step's mark was done as it read before.
        if "block" in entry and past.digests and block_number(entry["block"]) in past.digests:
            past.digests[block_number(entry["block"])] = entry["digest"]
    return steps, actions


def _readings(outline: list[dict[str, Any]]) -> dict[str, PastStep]:
    return {
        step["slug"]: PastStep(
            step["slug"],
            step["title"] if step["position"] else f"({step['slug']})",
            {block_number(block_id): digest for block_id, digest in step["blocks"].items()},
        )
        for step in outline
    }


def _titled_alike(past: PastStep, reading: PastStep) -> bool:
    return past.title == reading.title


def _coded_alike(past: PastStep, reading: PastStep) -> bool:
    return bool(past.digests) and past.digests == reading.digests


def _reads_alike(past: PastStep, reading: PastStep) -> bool:
    return past.title == reading.title and past.digests == reading.digests


def _inherit(entries: list[Entry], steps: Mapping[str, PastStep]) -> None:
    """What a resumed run took over: its first entry has it all, in case it died before making its marks."""
    opening = entries[0]
    decided = {entry["step"] for entry in entries if entry["type"] == "decision"}
    for slug in opening.get("carried", ()):
        steps[slug].mark = "skipped" if slug in opening.get("skipped", ()) else "done"
    for slug, reason in opening.get("undecided", {}).items():
        steps[slug].worry = None if slug in decided else reason
    for block_id in opening.get("ran_before", ()):
        steps[block_id.rpartition("-")[0]].block_ids.add(block_id)


def _from_gem(record: RunRecord) -> Timeline:
    events = [event for event in record.events if event["type"] in ("execute", "ack", "step")]
    steps = {event["step"]: PastStep(event["step"]) for event in events}
    for block_id, execution in record.latest_executions().items():
        steps.setdefault(execution.step, PastStep(execution.step)).code[block_number(block_id)] = (
            execution.code()
        )
    return list(steps.values()), [(event, steps[event["step"]]) for event in events]
