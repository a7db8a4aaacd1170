"""Working out what an earlier run got done, so that a new run can go on from there or roll it back."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from runsheets import clock
from runsheets.engine import inputs
from runsheets.engine.environments import describe_environment, environment_to_resume
from runsheets.engine.plan import Progress, Selection
from runsheets.engine.variables import Variables
from runsheets.errors import InputError, RecordError, RunError
from runsheets.record import finding, layout
from runsheets.record.entries import Origin, VariableChanges
from runsheets.record.outline import outline_of
from runsheets.record.people import names_in
from runsheets.record.run import RunRecord
from runsheets.record.session import SessionRecord, run_is_live
from runsheets.record.state import RunState
from runsheets.record.tracked import Mark, TrackedStep, changed, pairs
from runsheets.record.tracker import ROLLBACK, Tracker
from runsheets.redact import Secrets
from runsheets.runbook import Block, Runbook, Step
from runsheets.targets import fold


@dataclass(frozen=True)
class Resumption:
    """Steps go by their slugs in the runbook as it is now. The preamble may be among them."""

    record: RunRecord
    runs: finding.Listing  # For the next look at the same runs, which is then quicker.
    state: RunState  # Of that run, against the runbook and the inputs of the new one.
    people: list[str]  # Who acted in it.
    inputs: dict[str, str]  # The plain ones that come back.
    secrets: list[str]  # Inputs that must be given again.
    values: dict[str, str] = field(repr=False)  # All the inputs of the new run.
    inherited: dict[str, str] = field(default_factory=dict)  # Not to be repeated: done or skipped.
    undecided: dict[str, str] = field(default_factory=dict)  # With the reason.
    to_repeat: list[Block] = field(default_factory=list)  # Of inherited steps: background, or gave a secret.
    ran_before: list[str] = field(default_factory=list)  # Ids of blocks, in inherited and undecided steps.
    variables: VariableChanges = field(default_factory=VariableChanges)
    answered: Collection[str] = ()  # Inputs that a step asks for, and whose answers come back.

    @property
    def age(self) -> timedelta:
        return clock.now() - self.record.last_activity()

    def origin(self, slug: str, secrets: Secrets) -> Origin:
        """For the first journal entry of the new run, which has this slug."""
        origin: Origin = {
            "resumes": self.record.id,
            "carried": list(self.inherited),
            "skipped": [slug for slug, mark in self.inherited.items() if mark == "skipped"],
            "undecided": {slug: secrets.redact(reason) for slug, reason in self.undecided.items()},
            "ran_before": self.ran_before,
        }
        return origin if slug == self.record.runbook else origin | {"resumes_runbook": self.record.runbook}

    @property
    def progress(self) -> Progress:
        return Progress(self.inherited, self.undecided, self.to_repeat)

    def repeating(self, slugs: Collection[str]) -> Resumption:
        """With these steps not inherited, so that one which now fails is not left marked as done."""
        return replace(
            self,
            inherited={slug: mark for slug, mark in self.inherited.items() if slug not in slugs},
            to_repeat=[block for block in self.to_repeat if block.step not in slugs],
        )


def command_for(verb: str, record: RunRecord, *options: str) -> str:
    """The command that resumes or rolls back this run."""
    return _command(verb, f"{record.runbook}/{record.id}", *options)


def _command(verb: str, name: str, *options: str) -> str:
    words = [*options, "--", name] if name.startswith("-") else [name, *options]
    return shlex.join(["runsheets", verb, *words])


def plan_resumption(
    root: Path,
    runbook: Runbook,
    record: RunRecord | None = None,
    given: Mapping[str, object] | None = None,
    *,
    rollback: bool = False,
    runs: finding.Listing | None = None,
) -> Resumption:
    """Raise RunError, saying why, if the run cannot be gone on with. Without `record`, it is the last one."""
    runbook = environment_to_resume(runbook, record, None)
    runs = runs or finding.Listing(root)
    try:
        record = record or _last_unfinished(runs, runbook)
        require_resumable(root, runbook, record, rollback=rollback, runs=runs)
    except RecordError as error:
        raise RunError(f"cannot {'roll back' if rollback else 'resume'} {runbook.slug}: {error}") from error
    try:
        return _plan(runs, runbook, record, given or {}, rollback=rollback)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RecordError(f"{record.dir / layout.JOURNAL} does not add up to a run: {error!r}") from error


def _last_unfinished(runs: finding.Listing, runbook: Runbook) -> RunRecord:
    if (record := finding.last_worked(runs, runbook)) is None:
        for other in runs.newest_first([runbook.slug]):
            if not other.is_of(runbook):
                raise _namesake(runbook, other)
        name = f"{runbook.slug} in {runbook.environment.name}" if runbook.environment else runbook.slug
        raise RunError(f"nothing to resume: no run of {name} under {runs.root} has done anything")
    if record.status == "completed" and not record.damage():
        hint = "to resume an earlier one, name it: `runsheets resume RUN`"
        if (verdict := record.state.verdict).state != "succeeded":
            hint = f"its verdict is {verdict.label}, so to go on with it: `{command_for('resume', record)}`"
        raise RunError(f"nothing to resume: the last run of {runbook.slug}, {record.id}, completed; {hint}")
    return record


def _namesake(runbook: Runbook, run: finding.Found) -> RunError:
    """Staging's steps are not production's, however alike they read."""
    return RunError(
        f"cannot resume {runbook.path}: run {run.dir.name} was of {run.path}, another runbook "
        "of the same name; resume it from there"
    )


def require_resumable(
    root: Path,
    runbook: Runbook,
    record: RunRecord,
    *,
    rollback: bool = False,
    runs: finding.Listing | None = None,
) -> None:
    name, verb = f"run {record.id} of {record.runbook}", "rollback" if rollback else "resume"
    if run_is_live(root, record):
        raise RunError(
            f"{name} cannot be {'rolled back' if rollback else 'resumed'}: its session is still live"
        )
    if damage := record.damage():
        raise RecordError(f"what run {record.id} did is unknown: {damage}")
    if record.is_blank:
        raise RunError(f"{name} has no runbook, so there is nothing to go on with or to undo")
    if record.is_test:
        raise RunError(f"{name} is a test, so there is nothing to go on with or to undo")
    if record.environment != runbook.environment_name:
        then, now = map(describe_environment, (record.environment, runbook.environment_name))
        raise RunError(f"{name} is {then}, so it cannot be taken up {now}")
    found = finding.read_opening(record.dir, runbook.slug)
    if found and not found.is_of(runbook):
        raise _namesake(runbook, found)
    if later := finding.last_to_resume(runs or finding.Listing(root), runbook, record):
        command = _command(verb, f"{later.slug}/{later.dir.name}")
        raise RunError(f"{name} has been resumed already; go on from the run that did so: `{command}`")
    if rollback and not runbook.rollback:
        raise RunError(f"{runbook.slug} has no rollback")
    if not rollback and record.state.verdict.state == "succeeded":
        raise RunError(f"nothing to resume: {name} succeeded")


def _values(runbook: Runbook, restored: Mapping[str, str], given: Mapping[str, object]) -> dict[str, str]:
    """An input that the operator empties is blank. It gets neither its old value nor, unseen, a default."""
    emptied = [name for name, value in given.items() if value == "" and restored.get(name)]
    values = inputs.resolve_inputs(
        runbook, given, {name: restored[name] for name in restored if name not in emptied}
    )
    if filled := [name for name in emptied if values[name]]:
        raise InputError(
            f"{filled[0]} cannot be blank, as it has a default or is set in the environment; give it a value"
        )
    return values


def _plan(
    runs: finding.Listing, runbook: Runbook, record: RunRecord, given: Mapping[str, object], *, rollback: bool
) -> Resumption:
    variables, withheld = Variables(Secrets()), []
    for entry in record.journal.entries if record.journal else ():
        if entry["type"] == "variables":
            variables.restore(entry)
        elif entry["type"] == "inputs":
            variables.forget(entry.get("forgotten", ()))
        if entry["type"] == "open" or entry["type"] == "inputs":
            withheld = entry["secrets"]
    declared = [each.name for each in runbook.inputs]
    secret = inputs.secret_names(runbook) | set(withheld)
    restored = {
        name: str(record.inputs[name]) for name in declared if name in record.inputs and name not in secret
    }
    # A rollback undoes what was done with the values of that time. A resume asks their sources again.
    fetched = set() if rollback else _fetched(record)
    refetched = [each.name for each in runbook.inputs if each.fetch and each.name in fetched]
    chosen = () if rollback or not runbook.environment else runbook.environment.inputs.keys()
    dropped = {*refetched, *record.state.tracker.unanswered, *(set(chosen) - set(record.state.overrides))}
    restored = {name: value for name, value in restored.items() if name not in dropped}
    values = _values(runbook, restored, given)
    variables.forget([name for name, value in restored.items() if values[name] != value])

    state = record.read_state()
    known = {block for step in state.tracker.all_steps for block in step.all_blocks}
    tracker = state.tracker
    tracker.follow(outline_of(runbook), runbook.version)
    tracker.run.undoes_all, tracker.run.undoes_anyway = False, frozenset()  # Those were for one run.
    plain = inputs.storable_before_a_run(runbook, values)
    fills = {name: str(given[name]) for name in runbook.placeholder_names if given.get(name)}
    filled = Variables(Secrets()).fill_fields(fills, runbook.secret_placeholders)["filled"]
    unknown = {*secret, *refetched}
    tracker.set_values({name: value for name, value in plain.items() if value or name not in unknown}, filled)
    undone_by = _rolled_back_apart(runs, runbook, record, tracker)
    _mark_preamble(tracker, tracker.steps[runbook.landing.slug], known if record.journal else None)

    if record.journal:
        people = names_in(record.journal.entries)
    else:
        people = [session.engineer] if (session := SessionRecord.find(runs.root, record.session)) else []
    secrets = [name for name in declared if name in secret]
    plan = Resumption(record, runs, state, people, restored, secrets, values)
    _drop_values_of_other_inputs(tracker, variables)
    for step in (runbook.landing, *runbook.steps):
        tracked = tracker.steps[step.slug]
        mark = tracker.standing_mark(tracked)
        undone = (
            undone_by
            and mark
            and mark.status == "done"
            and not step.only_asks
            and f"run {undone_by} ran the rollback after it was done"
        )
        if reason := _why_undecided(tracker, tracked, step, runbook) or undone:
            plan.undecided[step.slug] = reason
        elif mark:
            plan.inherited[step.slug] = mark.status
        ran = [
            block.id
            for block in tracked.blocks
            if block.ran_before or any(a.execution for a in block.attempts)
        ]
        plan.ran_before.extend(ran if reason or mark else ())
        if plan.inherited.get(step.slug) == "done":
            needed = (
                b
                for b in step.blocks
                if b.id in variables.lost.values() or (b.kind == "background" and b.executable)
            )
            plan.to_repeat.extend(block for block in needed if block.id in ran)
    plan.variables.update(variables.snapshot())
    answered = (name for name in runbook.asked if name in restored)
    return replace(
        plan, answered=[name for name in answered if inputs.value_of(runbook, values, name) is not None]
    )


def _fetched(record: RunRecord) -> set[str]:
    """The inputs whose present values came from their commands, in this run or in one that it resumes."""
    fetched: dict[str, str | None] = {}
    for each in (*record.earlier, record):
        for entry in each.journal.entries if each.journal else ():
            if entry["type"] == "open" or entry["type"] == "inputs":
                now = entry["inputs"]
                fetched = {name: value for name, value in fetched.items() if now.get(name) == value}
            if entry["type"] == "inputs":
                fetched |= {name: entry["inputs"].get(name) for name in entry.get("fetched", ())}
    return set(fetched)


def _rolled_back_apart(
    runs: finding.Listing, runbook: Runbook, record: RunRecord, tracker: Tracker
) -> str | None:
    """The id of a later run that ran the rollback with this run's values, though it did not resume it."""
    if (rollback := tracker.steps.get(ROLLBACK)) is None:
        return None
    for found in finding.begun_after(runs, runbook, record):
        with contextlib.suppress(RecordError):
            later = RunRecord.load(found.dir)
            alike = not changed(record.inputs, later.inputs, rollback.uses or ())
            if alike and any(event.get("step") == ROLLBACK for event in later.events):
                return later.id
    return None


def _drop_values_of_other_inputs(tracker: Tracker, variables: Variables) -> None:
    """The name of staging's backup must not reach production's blocks, so they wait for a new one."""
    held = {*variables.captured, *variables.shell.variables}
    givers = {name: tracker.givers[name] for name in held | set(variables.lost) if name in tracker.givers}
    outdated = [
        name for name, (block, then) in givers.items() if changed(then, tracker.values, block.uses or ())
    ]
    lost = {*variables.lost, *outdated}
    variables.forget(outdated)
    variables.lost = {name: block.id for name, (block, _) in givers.items() if name in lost and block.present}


def _mark_preamble(tracker: Tracker, preamble: TrackedStep, known: Collection[object] | None) -> None:
    """Nobody marks a preamble. It is done if those of its blocks that the run had, all passed."""
    had = [block for block in preamble.blocks if block.kind and (known is None or block in known)]
    passes = [block.last for block in had if block.last and block.last.passed]
    if passes and len(passes) == len(had):
        last = max(passes, key=lambda each: each.order)
        codes = [block.code for block in preamble.blocks if known is None or block in known]
        preamble.mark = Mark("done", last.order, codes, last.values, None)
    elif preamble.mark and (preamble.last or preamble.mark.status != "done"):
        preamble.mark = None


def _why_undecided(tracker: Tracker, tracked: TrackedStep, step: Step, runbook: Runbook) -> str | None:
    """Why nobody but the operator can say whether this step is to be done again."""
    latest = [
        each for block in tracked.all_blocks for each in block.latest(tracker.run) if not each.background
    ]
    # Even in a step that was marked done meanwhile: nobody saw how the block ended.
    passed_over = (
        each for block in tracked.blocks for each in block.latest() if each.target and not tracked.mark
    )
    unseen = [each for each in dict.fromkeys([*latest, *passed_over]) if each.target not in tracked.skipped]
    if cut := [each for each in unseen if each.result == "unknown" and not each.background]:
        where = f" on {fold(each.target or '' for each in cut)}" if cut[0].target else ""
        return f"block {cut[0].block.id} was running{where} when the process died, so its outcome is unknown"
    if lost := [each.target or "" for each in unseen if each.result == "lost"]:
        return f"the connection to {fold(lost)} was lost, so nobody knows how its block ended"
    if tracked.undecided or tracker.is_due_again(tracked):
        return tracked.undecided
    if undone := tracker.undone_on_targets(tracked):
        return undone
    if mark := tracker.standing_mark(tracked):
        # A block that was edited between its run and the mark was done as it read before.
        done = mark.status == "done" and (
            tracked.numbered is False or any(each.order < mark.order for each in latest)
        )
        return tracker.stale(tracked) or (tracker.outdated_work(tracked) if done else None)
    last = max(latest, key=lambda each: each.order, default=None)
    only_checks = step.kind == "verify" and all(block in runbook.runnable_checks for block in step.actions)
    if last and last.passed and not (tracker.run.ended or only_checks):
        return f"block {last.block.id} had passed when the process died, and the step had no mark yet"
    return None


def fresh_progress(root: Path, runbook: Runbook, selection: Selection, given: Mapping[str, str]) -> Progress:
    """Where a run that resumes no other starts from."""
    named = [step for name in selection.steps if not name.isdigit() for step in runbook.steps_named(name)]
    if runbook.rollback not in named or any(step.position for step in named):
        return Progress({}, {}, ())
    values, failed = (
        inputs.resolve_inputs(runbook, given),
        last_failed(root, runbook) if runbook.inputs else None,
    )
    doubt = rollback_doubt(failed, runbook, values, inputs.given_plainly(runbook, given)) or undoing_doubt(
        runbook
    )
    return Progress({}, {ROLLBACK: doubt} if doubt else {}, ())


def undoing_doubt(runbook: Runbook) -> str | None:
    """Why a fresh run's rollback cannot go by `undoes`."""
    if not (runbook.rollback and any(block.undoes for block in runbook.rollback.actions)):
        return None
    return (
        "no step has started in this run, so it would undo them all; "
        "to undo only what an earlier run did: `runsheets rollback RUN`"
    )


def rollback_doubt(
    failed: RunRecord | None, runbook: Runbook, values: Mapping[str, str], given: Collection[str]
) -> str | None:
    """Why a fresh run's rollback may have the wrong aim: only a default sets it apart from `failed`."""
    if failed is None or runbook.rollback is None:
        return None
    uses = next(each["uses"] for each in outline_of(runbook) if each["slug"] == runbook.rollback.slug)
    now, then = inputs.storable_before_a_run(runbook, values), failed.state.tracker.inputs
    if names := [name for name in changed(then, now, uses) if name not in given and not os.environ.get(name)]:
        return (
            f"it would use {pairs(now, names)} by default, but the last run had {pairs(then, names)}; "
            f"to roll that run back: `{command_for('rollback', failed)}`"
        )
    return None


def last_failed(root: Path, runbook: Runbook, but: Path | None = None) -> RunRecord | None:
    """The file's last run, unless it succeeded or was rolled back. Damage must not hold up a rollback."""
    try:
        record = finding.last_worked(finding.Listing(root), runbook, but)
        return record if record and record.state.verdict.state not in ("succeeded", "rolled_back") else None
    except RecordError:
        return None
