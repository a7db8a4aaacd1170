"""Working out what an unfinished run got done, so that a new run can go on from there."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from runsheets import clock
from runsheets.engine import inputs
from runsheets.engine.plan import Progress
from runsheets.engine.step_matching import PastStep, pair, past_steps
from runsheets.engine.variables import Variables
from runsheets.errors import RecordError, RunError
from runsheets.record import layout
from runsheets.record.entries import Entry, Origin, VariableChanges
from runsheets.record.run import RunRecord, newest_worked_run
from runsheets.record.session import SessionRecord, run_is_live
from runsheets.redact import Secrets
from runsheets.runbook import Block, Runbook


@dataclass(frozen=True)
class Resumption:
    """Steps go by their slugs in the runbook as it is now. The preamble may be among them."""

    record: RunRecord
    engineer: str | None
    inputs: dict[str, str]  # The plain ones that come back.
    secrets: list[str]  # Inputs that must be given again.
    inherited: dict[str, str] = field(default_factory=dict)  # Not to be repeated: done or skipped.
    undecided: dict[str, str] = field(default_factory=dict)  # With the reason.
    to_repeat: list[Block] = field(default_factory=list)  # Of inherited steps: background, or gave a secret.
    ran_before: list[str] = field(default_factory=list)  # Ids of blocks, in inherited and undecided steps.
    variables: VariableChanges = field(default_factory=VariableChanges)

    @property
    def age(self) -> timedelta:
        return clock.now() - self.record.last_activity()

    @property
    def origin(self) -> Origin:
        """For the new run's first journal entry."""
        return {
            "resumes": self.record.id,
            "carried": list(self.inherited),
            "skipped": [slug for slug, mark in self.inherited.items() if mark == "skipped"],
            "undecided": self.undecided,
            "ran_before": self.ran_before,
        }

    @property
    def progress(self) -> Progress:
        return Progress(self.inherited, self.undecided, self.to_repeat)

    def repeating(self, slugs: Collection[str]) -> Resumption:
        """With these steps not inherited over, so that one which now fails is not left marked as done."""
        return replace(
            self,
            inherited={slug: mark for slug, mark in self.inherited.items() if slug not in slugs},
            to_repeat=[block for block in self.to_repeat if block.step not in slugs],
        )


def plan_resumption(root: Path, runbook: Runbook, record: RunRecord | None = None) -> Resumption:
    """Raise RunError, saying why, if there is nothing to resume. The caller may have found `record`."""
    record = record or newest_worked_run(root, runbook.slug)
    _refuse_if_a_later_run_is_damaged(root, runbook.slug, record.id if record else "")
    if record is None:
        raise RunError(f"nothing to resume: no run of {runbook.slug} under {root} has done anything")
    if run_is_live(root, record):
        raise RunError(f"run {record.id} of {runbook.slug} cannot be resumed: its session is still live")
    if record.status == "completed":
        raise RunError(f"nothing to resume: the last run of {runbook.slug}, {record.id}, completed")
    try:
        if record.journal and record.journal.opening:  # The gem does not record where the runbook was.
            _refuse_a_namesake(runbook, record, Path(record.journal.opening["path"]))
        return _plan(root, runbook, record, record.journal.entries if record.journal else [])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RecordError(f"{record.dir / layout.JOURNAL} does not add up to a run: {error!r}") from error


def _refuse_if_a_later_run_is_damaged(root: Path, slug: str, run_id: str) -> None:
    """Going on from the run before it would repeat whatever that one did."""
    for directory in layout.subdirectories(layout.runbook_dir(root, slug)):
        if directory.name > run_id and os.path.lexists(directory / layout.RUN_JSON):
            try:
                RunRecord.load(directory)
            except RecordError as error:
                raise RunError(
                    f"cannot resume {slug}: what run {directory.name} did is unknown: {error}"
                ) from error


def _refuse_a_namesake(runbook: Runbook, record: RunRecord, then: Path) -> None:
    """Staging's steps are not production's, however alike they read. A runbook that has moved is gone."""
    with contextlib.suppress(OSError):
        if not then.samefile(runbook.path):
            raise RunError(
                f"cannot resume {runbook.path}: run {record.id} was of {then}, another runbook "
                "of the same name; resume it from there"
            )


def _plan(root: Path, runbook: Runbook, record: RunRecord, entries: list[Entry]) -> Resumption:
    variables, withheld = Variables(Secrets()), []
    for entry in entries:
        if entry["type"] == "variables":
            variables.restore(entry)
        elif entry["type"] == "inputs":
            variables.forget(entry.get("forgotten", ()))
        if entry["type"] == "open" or entry["type"] == "inputs":
            withheld = entry["secrets"]
    declared = dict.fromkeys(each.name for each in runbook.inputs)
    secret = inputs.secret_names(runbook) | set(withheld)
    session = SessionRecord.find(root, record.session)
    plan = Resumption(
        record,
        session.engineer if session else None,
        {
            name: str(value)
            for name, value in record.inputs.items()
            if name in declared and name not in secret
        },
        [name for name in declared if name in secret],
    )
    steps = {step.slug: step for step in (runbook.landing, *runbook.steps)}
    pasts = past_steps(record, entries, runbook.landing)
    # By title and code, then by title alone, then by code alone; never by position.
    pairs = pair(steps, pasts, PastStep.is_same, PastStep.has_title, PastStep.has_code)
    moved: dict[str, str] = {}  # The ids of blocks that ran: then, and now.
    for step, past in ((step, pairs[slug]) for slug, step in steps.items() if slug in pairs):
        if reason := past.why_undecided(step):
            plan.undecided[step.slug] = reason
        elif past.mark:
            plan.inherited[step.slug] = past.mark
        if reason or past.mark:
            moved |= past.block_ids_now(step)
    plan.ran_before.extend(sorted(set(moved.values())))
    variables.lost = {name: moved[block] for name, block in variables.lost.items() if block in moved}
    for slug in (slug for slug, mark in plan.inherited.items() if mark == "done"):
        for block in (block for block in steps[slug].blocks if block.id in plan.ran_before):
            if block.id in variables.lost.values() or (block.kind == "background" and block.executable):
                plan.to_repeat.append(block)
    plan.variables.update(variables.snapshot())
    return plan
