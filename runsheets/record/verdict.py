"""How a run went, together with the runs that it resumes: the one rule behind every verdict."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from runsheets import humanize
from runsheets.record.grid import grids_of
from runsheets.record.people import Approval
from runsheets.record.tracked import WRONG, Attempt, TrackedStep, pairs
from runsheets.record.tracker import ROLLBACK, Tracker
from runsheets.record.undoing import nothing_to_undo, targets_missed
from runsheets.runbook import LANDING
from runsheets.targets import fold

State = Literal["rolled_back", "failed", "unknown", "incomplete", "succeeded"]  # The first that applies wins.

VERDICTS: tuple[State, ...] = get_args(State)
_MOST_REASONS = 20

# A reason that does not keep a run from succeeding has that state.
Finding = tuple[State, str]


class Verdict(NamedTuple):
    state: State
    reasons: list[str]  # The weightiest first.

    @property
    def label(self) -> str:
        return self.state.replace("_", " ")

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.label, "; ".join(self.reasons))))


def verdict_of(tracker: Tracker, status: str) -> Verdict:
    """`status` is from `run.json`. It counts only for the gem, whose records leave out untouched steps."""
    findings: list[Finding] = [("unknown", gap) for gap in tracker.gaps]
    findings += _setbacks(tracker)
    if tracker.run.is_test:
        findings += _test(tracker)
    elif tracker.run.is_blank:
        findings += _blank(tracker, status)
    elif rollback := _rollback_that_came_last(tracker):
        findings += _rollback(tracker, rollback)
    else:
        findings += _steps(tracker, status)
    findings += _branches(tracker)
    findings += _commands_and_refusals(tracker)
    findings += _corrections(tracker)
    if tracker.limit is not None:
        findings.append(("succeeded", f"the run was limited to {fold(tracker.limit)}"))
    for step in (step for step in tracker.all_steps if step.skipped):
        findings.append(("succeeded", f"step {step.slug} was skipped on {fold(step.skipped)}"))
    findings.sort(key=lambda finding: VERDICTS.index(finding[0]))
    reasons = list(dict.fromkeys(reason for _, reason in findings))
    if (more := len(reasons) - _MOST_REASONS) > 0:
        reasons[_MOST_REASONS:] = [f"and {more:,} more"]
    reasons += dict.fromkeys(  # After the cut, as no reader may miss one.
        _overridden(tracker, each) for each in tracker.people.approvals if each.state == "overridden"
    )
    return Verdict(findings[0][0] if findings else "succeeded", reasons)


def _overridden(tracker: Tracker, override: Approval) -> str:
    refusal = tracker.people.refusal_before(override)
    after = f", after {refusal.name} had refused it" if refusal else ""
    return (
        f"the approval of step {override.step.slug} was overridden by {override.name}{after}: {override.note}"
    )


def _setbacks(tracker: Tracker) -> Iterator[Finding]:
    for block in (block for step in tracker.all_steps for block in step.all_blocks):
        alike: dict[tuple[State, str], list[str]] = {}  # One reason serves for many targets.
        for attempt, cleared_by in block.setbacks():
            if cleared_by:
                finding: Finding = "succeeded", f" passed after an edit; before it: {attempt.outcome}"
            else:
                finding = "failed" if attempt.result in WRONG else "unknown", _describe(tracker, attempt)
            alike.setdefault(finding, []).extend(filter(None, [attempt.target]))
        for (state, text), names in alike.items():
            yield state, f"block {block.id}{f' on {fold(dict.fromkeys(names))}' if names else ''}{text}"


def describe(tracker: Tracker, setback: Attempt) -> str:
    """One setback, in the words of a verdict's reason."""
    target = f" on {setback.target}" if setback.target else ""
    return f"block {setback.block.id}{target}{_describe(tracker, setback)}"


def _describe(tracker: Tracker, setback: Attempt) -> str:
    """An unresolved failure or unknown outcome, and why what has happened since does not clear it."""
    block = setback.block
    where = "" if setback.run is tracker.run else f" in run {setback.run.id}"
    text = f"{where}: {setback.outcome}"
    if not block.present:
        return f"{text}, and it has since been removed"
    if (
        (last := block.last_on(setback.target))
        and last.passed
        and (names := setback.differs_from(last.values))
    ):
        return (
            f"{text} with {pairs(setback.values, names)}, and it passed only with {pairs(last.values, names)}"
        )
    return text


def _test(tracker: Tracker) -> Iterator[Finding]:
    blocks = tracker.blocks.values()
    yield from (("failed", f"lint: {problem}") for problem in tracker.run.lint or ())
    if tracker.run.lint is None:
        yield "incomplete", "the test did not get to its end"
    elif not any(block.attempts for block in blocks):
        has_checks = any(block.left_out for block in blocks)
        yield ("incomplete", "no check ran") if has_checks else ("succeeded", "it has no checks")
    for block in blocks:
        if (entry := block.left_out) and entry.get("failed"):
            yield "failed", f"block {block.id}: {entry['reason']}"
        elif entry:
            yield "succeeded", f"block {block.id} was skipped: {entry['reason']}"


def _blank(tracker: Tracker, status: str) -> Iterator[Finding]:
    """Nothing says what a run with no runbook was to achieve, so its last command speaks for it."""
    if tracker.run.cut_short:
        yield "incomplete", tracker.run.cut_short
    if not tracker.unplanned.blocks:
        yield "incomplete", "nothing was done"
        return
    for last in (each for each in tracker.unplanned.blocks[-1].attempts if not each.passed):
        state: State = "failed" if last.result in WRONG else "unknown" if last.is_setback else "incomplete"
        yield state, f"the last command, {last.block.id}: {last.outcome}"
    if not (tracker.run.ended or tracker.run.live):
        yield "incomplete", "the run was interrupted" if status == "interrupted" else "the run is not closed"


def _commands_and_refusals(tracker: Tracker) -> Iterator[Finding]:
    """An unplanned command is often only a look, so its failure fails no step, and its pass clears none."""
    if commands := tracker.unplanned.blocks:
        text = f"{humanize.count(len(commands), 'unplanned command')} ran"
        unpassed = {
            each.block.id: f"{each.block.id} ({each.outcome})"
            for block in commands
            for each in block.attempts
            if not (each.passed or each.result == "running")
        }
        yield "succeeded", text + (f"; not ok: {humanize.some([*unpassed.values()], 5)}" if unpassed else "")
    for approval in {each.step: each for each in tracker.people.approvals}.values():
        if approval.state == "refused":
            yield "succeeded", f"the approval of step {approval.step.slug} was {approval.summary}"
    for step in (step for step in tracker.all_steps if step.needed_approval):
        if not (step.present and step.needs_approval):
            what = "took that off" if step.present else "removed or rewrote it"
            yield "succeeded", f"step {step.slug} needed approval, and an edit {what}"


def _corrections(tracker: Tracker) -> Iterator[Finding]:
    """What was done with an adopted block other than to run its script here."""
    for block in tracker.blocks.values():
        if not ((last := block.last) and any("review" in each.entry for each in block.attempts)):
            continue
        how = _corrected(last)
        if "set" in last.entry or "unedited" in last.entry:
            yield "succeeded", f"block {block.id} ran {how}, as chosen at review"
        for each in (each for each in block.attempts if last.passed and each.is_setback):
            if _corrected(each) != how and last.execution:
                yield "succeeded", f"block {block.id} passed {how}; {_corrected(each)}: {each.outcome}"


def _corrected(attempt: Attempt) -> str:
    return f"on {attempt.entry.get('set', 'this machine')}" + " with an edited script" * (
        "unedited" in attempt.entry
    )


def _branches(tracker: Tracker) -> Iterator[Finding]:
    """What a reader should know of conditions and clean-ups."""
    for step in tracker.steps.values():
        tested, did_not_apply = step.tested or {}, step.mark and step.mark.when
        basis = tracker.standing_of_all(step.tested_basis)
        is_current = (tested.get("condition"), step.tested_basis) == (step.when, basis)
        if tested.get("override"):
            yield "succeeded", f"the condition of step {step.slug} was overridden: {tested.get('note')}"
        elif "problem" in tested and is_current and not (step.mark or tracker.run.is_test):
            yield "failed", f"the condition of step {step.slug} could not be decided: {tested['problem']}"
        if did_not_apply and step.last:
            yield "succeeded", f"step {step.slug} does not apply, but had been worked on"
        if step.mark and step.mark.is_cleanup and step.mark.status == "done":
            yield "succeeded", f"step {step.slug} cleaned up"
    for block in tracker.blocks.values():
        if block in tracker.run.undoes_anyway:
            yield "succeeded", f"block {block.id} was allowed to run, whatever it would undo"
        if (entry := block.left_out) and entry.get("failed") and not (tracker.run.is_test or block.attempts):
            yield "incomplete", f"block {block.id} could not be started: {entry['reason']}"
    if tracker.run.undoes_all:
        yield "succeeded", "the rollback was allowed to undo steps that had not started"


def _rollback_that_came_last(tracker: Tracker) -> TrackedStep | None:
    """Checks and clean-ups may follow a rollback. Any other work takes the procedure up again."""
    since = tracker.rolled_back_at
    for step in (step for step in tracker.all_steps if step.numbered and not step.always):
        marked = step.mark and step.mark.status == "done" and step.mark.order > since
        if marked or (step.kind != "verify" and (last := step.last) and last.order > since):
            return None
    return next((step for step in tracker.all_steps if since and step.slug == ROLLBACK), None)


def _rollback(tracker: Tracker, step: TrackedStep) -> Iterator[Finding]:
    # A sign-off is the operator's word that what was left out was not needed.
    signed = (
        step.mark and step.mark.status == "done" and not any(block.unresolved() for block in step.all_blocks)
    )
    missed = {block: names for block in step.blocks if (names := targets_missed(tracker, block))}
    for block, names in missed.items():
        yield "incomplete", f"block {block.id} did not undo {fold(names)}, which left its set of targets"
    doubts = (doubt for doubt in tracker.doubts(step).values() if not doubt.startswith("out of date"))
    if not signed and (missed or any(doubts)):
        yield "incomplete", "the rollback did not get to its end"
    else:
        yield "rolled_back", "the rollback was run"
    for block, doubt in tracker.doubts(step).items():
        if not block.unresolved():
            yield "incomplete", f"block {block.id}: {doubt}"
    for block in (block for block in step.blocks if not block.attempts):
        if reason := nothing_to_undo(tracker, block):
            yield "succeeded", f"block {block.id} had nothing to undo: {reason}"
    for cleanup in filter(tracker.is_cleanup_due, tracker.cleanups):
        yield "incomplete", f"step {cleanup.slug} has not cleaned up"


def _steps(tracker: Tracker, status: str) -> Iterator[Finding]:
    steps = [step for step in tracker.steps.values() if step.numbered]
    if tracker.rolled_back_at:
        yield "succeeded", "work went on after the rollback"
    if not any(step.mark or step.last for step in tracker.all_steps):
        yield "incomplete", "nothing was done"
        return
    if unmarked := [step.slug for step in steps if not step.mark]:
        yield "incomplete", f"{_named(unmarked)} not marked done or skipped"
    elif status != "completed" and any(step.title is None for step in tracker.all_steps):
        yield "incomplete", "not every step was marked done or skipped"
    marks = {slug: step.mark for slug, step in tracker.steps.items() if step.mark}
    inapplicable = [
        slug for slug, mark in marks.items() if mark.when and not tracker.stale(tracker.steps[slug])
    ]
    if skipped := [slug for slug, mark in marks.items() if mark.status == "skipped" and not mark.when]:
        nothing_done = steps and all(step.slug in (*skipped, *inapplicable) for step in steps)
        yield "incomplete" if nothing_done else "succeeded", f"{_named(skipped)} skipped"
    if inapplicable:
        yield "succeeded", f"{_named(inapplicable)} not applicable"
    for step in tracker.steps.values():
        is_said = unmarked and tracker.cleaned_up_after(step)  # The clean-up has a reason of its own.
        if (step.slug != ROLLBACK or step.numbered) and not is_said:
            yield from _step(tracker, step, alone=not steps)


def _named(slugs: list[str]) -> str:
    return f"steps {humanize.some(slugs, 5)} were" if len(slugs) > 1 else f"step {slugs[0]} was"


def _step(tracker: Tracker, step: TrackedStep, *, alone: bool) -> Iterator[Finding]:
    """Verify and the preamble can have no mark, so their blocks speak for them."""
    if stale := tracker.stale(step):
        yield "incomplete", f"step {step.slug} is out of date: {stale}"
        return
    if step.mark.status != "done" if step.mark else step.numbered:
        for grid in () if step.mark else grids_of(tracker, step):
            left = (f"{state}: {text}" for state, text in grid.recap() if state in ("partway", "not started"))
            yield from (("incomplete", f"step {step.slug}, {text}") for text in left if step.last)
        return
    doubts = {block: doubt for block, doubt in tracker.doubts(step).items() if not block.unresolved()}
    for block, doubt in doubts.items():
        why = block.last and block.last.passed and tracker.out_of_date(block.last)
        text = f"block {block.id}: {doubt}{f' ({why})' if why else ''}"
        # A preamble often holds set-up that this machine has had already.
        spare = step.slug == LANDING and not (step.numbered or alone or block.attempts)
        yield (
            "succeeded" if spare else "incomplete",
            f"{text}, though its step is marked done" if step.mark else text,
        )
