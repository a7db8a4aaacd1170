"""Taking a set's targets through some blocks, a batch at a time."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from runsheets.engine import questions
from runsheets.engine.identity import Operator
from runsheets.engine.plan import PlannedStep
from runsheets.engine.progress import (
    BlockFailed,
    BlockLeftOut,
    BlockStarting,
    RollEnded,
    RollStarted,
    Running,
    TargetsResolved,
)
from runsheets.engine.questions import Answer, Question
from runsheets.engine.target_lists import Choice
from runsheets.engine.walk_approval import AwaitingApproval
from runsheets.engine.walk_control import DoneByHand, Failure, Skipped, Stopped, Updates
from runsheets.errors import ConfirmationRequired, RunError, TargetError, TargetsChanged
from runsheets.record.grid import grids_of
from runsheets.record.undoing import nothing_to_undo, steps_named
from runsheets.runbook import Block, Step
from runsheets.targets import TargetList, TargetSet, fold


@dataclass
class _Roll:
    planned: PlannedStep
    blocks: Sequence[Block]
    on: TargetSet
    since: int  # Work up to this point is to be done again.
    worked_at: dict[str | None, int]  # When an earlier step last worked on each target.
    decided: bool = False  # The operator has chosen to try lost targets again.
    by: Operator | None = None
    failures: dict[str, Failure] = field(default_factory=dict)
    ending: Exception | None = None  # What no further target may start after.


class Rolling(AwaitingApproval):
    _rolling: _Roll | None = None  # While its targets are being started.

    def is_starting(self, block_id: str) -> bool:
        """Whether this block is one that the walk is taking targets through."""
        roll = self._rolling
        return bool(roll and any(block.id == block_id for block in roll.blocks))

    def _check_earlier_lists(self) -> Updates[None]:
        """Before anything runs: steps that were done in one cluster say nothing of another."""
        tracker, sets = self._state.tracker, (block.on for block in self.plan.runbook.blocks.values())
        for on in dict.fromkeys(on for on in sets if on and on.text in tracker.lists and self.plan.steps):
            try:
                yield from self._resolve(self.plan.steps[0], on)
            except TargetError:
                continue  # A step that needs the list will say so.
            except Failure as failure:
                raise Stopped(str(failure).partition(": ")[2]) from None

    def _show_list(self, planned: PlannedStep) -> Updates[None]:
        """Ahead of the question that starts the step, so that the operator answers it knowing the targets."""
        if planned.blocks and (on := planned.blocks[0].on):
            with contextlib.suppress(TargetError):
                yield from self._announce_list(planned, on)
                if self._policy.terminal:
                    self._lists_seen.add(on)

    def _announce_list(self, planned: PlannedStep, on: TargetSet) -> Updates[list[str]]:
        found = yield from self._resolve(planned, on)
        names = list(filter(self._state.tracker.is_within_limit, found["names"]))
        if self._list_shown != (planned.step.slug, on, found):
            self._list_shown = planned.step.slug, on, found
            yield TargetsResolved(planned, on, found, names)
        if not found["names"]:
            raise TargetError(f"the set {on.text} is empty")
        return names

    def _resolve(self, planned: PlannedStep, on: TargetSet) -> Updates[TargetList]:
        try:
            return (yield from self._resolve_aside(planned, on, self._policy.changed_targets))
        except TargetsChanged as changed:
            question = Question("targets_changed", planned, ("recorded", "current"), reason=str(changed))
        answer = yield from self._ask(question)
        return (yield from self._resolve_aside(planned, on, cast(Choice, answer.choice), answer.by))

    def _resolve_aside(
        self, planned: PlannedStep, on: TargetSet, use: Choice | None, by: Operator | None = None
    ) -> Updates[TargetList]:
        return self._run.resolved(on) or (
            yield from self._aside(planned, lambda: self._run.resolve(on, use=use, by=by or self._by))
        )

    def _since(self, planned: PlannedStep) -> int:
        """A step that is asked for again, when all its targets are through, is done again on them all."""
        tracker, slug = self._state.tracker, planned.step.slug
        lists = {block.id: tracker.names_in(block.on.text) for block in planned.blocks if block.on}
        skipped, chosen = tracker.steps[slug].skipped, self.plan.selection.targets
        due = (
            tracker.blocks[block_id].last_on(name)
            for block_id, names in lists.items()
            for name in chosen or filter(tracker.is_within_limit, names)
            if name not in skipped and not nothing_to_undo(tracker, tracker.blocks[block_id], name)
        )
        again = slug in self._repeat and all(
            each and each.passed and not tracker.out_of_date(each) for each in due
        )
        return tracker.now if again or self.plan.selection.checks else 0

    def _worked_at(self, planned: PlannedStep) -> dict[str | None, int]:
        """A host that has been deployed again has not passed the check that follows."""
        above = self._steps_above(planned)
        blocks = (block for step in above if step.kind != "verify" for block in step.actions if block.on)
        # A resume repeats these two kinds of block only to get back what it had.
        work = (block for block in blocks if block.kind != "background" and not block.capture_secret)
        attempts = (each for block in work for each in self._state.tracker.blocks[block.id].latest())
        return {each.target: each.order for each in sorted(attempts, key=lambda each: each.order)}

    def _roll(self, planned: PlannedStep, blocks: Sequence[Block], since: int) -> Updates[Failure | None]:
        """Until all are through, or the walk is to go on without some. Then return why."""
        assert blocks[0].on
        roll = _Roll(planned, blocks, blocks[0].on, since, self._worked_at(planned))
        while True:
            try:
                try:
                    tolerated = yield from self._roll_once(roll)
                except RunError as error:
                    failure = self._refused(planned, blocks[0], error)
                except Failure as error:
                    failure = error
                else:
                    self._first_failure = self._first_failure or tolerated
                    return tolerated
                yield BlockFailed(str(failure))
                choices = (*self._failure_choices(planned), *(["skip_targets"] if roll.failures else []))
                question = Question("failure", planned, choices, None, str(failure), [*roll.failures])
                answer = yield from self._ask(question)
            except DoneByHand:
                continue
            if answer.choice == "skip_targets":
                self._run.skip_targets(planned.step.slug, [*roll.failures], answer.text, by=answer.by)
            elif self._give_up(answer, failure):
                return failure
            roll.decided = True

    def _roll_once(self, roll: _Roll) -> Updates[Failure | None]:
        """Return the failure if it is within `max_failures`, and raise it if not."""
        planned, step, tracker = roll.planned, roll.planned.step, self._state.tracker
        roll.failures, roll.ending = {}, None
        yield from self._checkpoint(planned)
        self._notice_changes(planned)
        yield from self._ask_for_values(roll)
        names = yield from self._announce_list(planned, roll.on)
        if chosen := set(self.plan.selection.targets):
            names = [name for name in names if name in chosen]
        yield from self._report_needless_undoing(roll, names)
        due = [name for name in names if self._blocks_left(roll, name)]
        unsafe = {} if chosen else self._unsafe_targets(planned)
        left_out = None
        if behind := [name for name in due if name in unsafe]:
            why = f"left out, as this step is destructive and step {unsafe[behind[0]]} did not pass there"
            left_out = Failure(f"{step.slug} on {fold(behind)}", why)
            yield BlockFailed(str(left_out))
        if not (waiting := deque(name for name in due if name not in unsafe)):
            return left_out
        try:
            yield from self._ask_to_start(roll, list(waiting))
        except Exception:
            self._run.revoke_confirmations()
            raise
        one_by_one = any(block.interactive or block.kind == "terminal" for block in roll.blocks)
        size = 1 if one_by_one else max(step.batch.of(len(names)), 1)
        allowed = len(names) if self.plan.selection.checks else step.max_failures.of(len(names))
        allowed -= sum(self._is_held_back(roll, name) for name in names)
        inputs = tracker.inputs
        self._rolling = roll
        yield RollStarted(planned, roll.blocks, len(waiting), size)
        try:
            while waiting and not roll.ending and len(roll.failures) <= allowed:
                yield from self._checkpoint(planned)
                if tracker.inputs != inputs:  # In a pause. The list and the confirmation were for the old.
                    raise DoneByHand
                batch = deque(waiting.popleft() for _ in range(min(size, len(waiting))))
                yield from self._take_batch(roll, batch, allowed)
                waiting.extendleft(reversed(batch))
        except Exception as error:
            roll.ending = error
        self._rolling = None
        self._run.revoke_confirmations()
        grids = grids_of(tracker, tracker.steps[step.slug]) if step.slug in tracker.steps else []
        for grid in (grid for grid in grids if roll.blocks[0].id in [block.id for block in grid.blocks]):
            yield RollEnded(planned, grid)
        if roll.ending:
            raise roll.ending
        if not roll.failures:
            return left_out
        name, first = next(iter(roll.failures.items()))
        others = f"; {fold(list(roll.failures)[1:])} did not pass either" if len(roll.failures) > 1 else ""
        failure = Failure(f"{first.what} on {name}", first.why + others, first.exit_status)
        if len(roll.failures) > allowed:
            raise failure
        return failure

    def _report_needless_undoing(self, roll: _Roll, names: list[str]) -> Updates[None]:
        for block in (block for block in roll.blocks if block.undoes and not roll.decided):
            if spared := [name for name in names if self._run.nothing_to_undo(block, name)]:
                reason = f"on {fold(spared)}, which {steps_named(block.undoes)} had not reached"
                self._run.leave_out(block, reason, by=self._by)
                yield BlockLeftOut(block, reason)

    def _unsafe_targets(self, planned: PlannedStep) -> dict[str | None, str]:
        """For a destructive step: each target with a failure above that nobody has decided on, and where."""
        runbook = self.plan.runbook
        is_spared = planned.step is runbook.rollback or planned.step.always
        if is_spared or not any(block.destructive for block in planned.blocks):
            return {}
        above = (step for step in self._steps_above(planned) if step is not runbook.rollback)
        return {
            attempt.target: step.slug
            for step in (self._state.tracker.steps[each.slug] for each in above)
            for block in (() if step.mark else step.blocks)
            for attempt in block.unresolved()
            if attempt.target not in step.skipped
        }

    def _steps_above(self, planned: PlannedStep) -> Iterator[Step]:
        return itertools.takewhile(
            lambda step: step is not planned.step, self.plan.runbook.documents.values()
        )

    def _blocks_left(self, roll: _Roll, name: str) -> Sequence[Block]:
        if self._is_held_back(roll, name):
            return []
        return [block for block in self._left_in_step(roll, name) if block in roll.blocks]

    def _is_held_back(self, roll: _Roll, name: str) -> bool:
        """It failed, and that was tolerated, above a block that has other targets."""
        above = roll.planned.blocks[: roll.planned.blocks.index(roll.blocks[0])]
        return bool(above) and any(block in above for block in self._left_in_step(roll, name))

    def _left_in_step(self, roll: _Roll, name: str) -> Sequence[Block]:
        """A target that a resumed run left partway starts again from the first block, as a step does."""
        tracker = self._state.tracker
        if name in tracker.steps[roll.planned.step.slug].skipped and not self.plan.selection.targets:
            return []
        blocks = (
            roll.blocks
            if roll.planned.inherited
            else [each for each in roll.planned.blocks if each.on == roll.on]
        )
        blocks = [block for block in blocks if not self._run.nothing_to_undo(block, name)]
        passes, since = [], max(roll.since, roll.worked_at.get(name, 0))
        for last in (tracker.blocks[block.id].last_on(name) for block in blocks):
            if not (last and last.passed and last.order > since) or tracker.out_of_date(last):
                break
            passes.append(last)
            since = since if last.background else last.order
        if len(passes) == len(blocks):  # But background blocks ended with the run that started them.
            pairs = zip(blocks, passes, strict=True)
            return [block for block, each in pairs if each.background and each.run is not tracker.run]
        return blocks[len([*itertools.takewhile(lambda each: each.run is tracker.run, passes)]) :]

    def _ask_for_values(self, roll: _Roll) -> Updates[None]:
        for block in (block for block in roll.blocks if block.executable):
            yield from self._fetch_for(roll.planned, block)
            if self._policy.attended and (names := self._run.preview(block).missing):
                yield from self._ask(Question("values", roll.planned, ("continue",), block, names=names))
            (preview := self._run.preview(block)).refuse_if_unready()
            if preview.warnings:
                question = Question("blank", roll.planned, ("yes", "no"), block, "; ".join(preview.warnings))
                if (yield from self._ask(question)).choice == "no":
                    raise Failure(block.id, "not confirmed")

    def _ask_to_start(self, roll: _Roll, names: list[str]) -> Updates[None]:
        """All that needs a person comes first, so that no target is left waiting partway."""
        planned, tracker = roll.planned, self._state.tracker
        attempts = (tracker.blocks[block.id].last_on(name) for name in names for block in roll.blocks)
        lost = [
            each.target or ""
            for each in attempts
            if each and each.result == "lost" and each.run is tracker.run
        ]
        asked = []
        if lost and not roll.decided:
            reason = f"the connection to {fold(lost)} was lost, so nobody knows how its block ended"
            asked.append(Question("decide", planned, ("run", "skip"), reason=reason))
        if roll.on not in self._lists_seen:
            asked.append(Question("targets", planned, ("start", "skip"), names=names, reason=roll.on.text))
        for question in asked:
            if (answer := (yield from self._ask(question))).choice == "skip":
                raise Skipped(answer)
        self._lists_seen.add(roll.on)
        if self._run.runbook.needs_approval(planned.step):
            left = {name: self._blocks_left(roll, name) for name in names}
            work = {block: [name for name in names if block in left[name]] for block in roll.blocks}
            yield from self._get_approval(planned, work)
        for block in (block for block in roll.blocks if block.destructive):
            if due := [name for name in names if block in self._blocks_left(roll, name)]:
                yield from self._confirm(roll, block, due)
        self._notice_changes(planned)

    def _confirm(self, roll: _Roll, block: Block, names: list[str]) -> Updates[None]:
        question = questions.confirming(roll.planned, block, self._run.challenge(block.id, names))
        question = replace(
            question, names=names, values_digest=self._run.values_digest, repeated=block.id in self._tried
        )
        while True:
            answer = yield from self._ask(question)
            flagged = answer.choice == "preconfirmed"
            if not (flagged or (answer.choice == "confirm" and answer.text.strip())):
                raise Failure(block.id, "not confirmed")
            try:
                digest, by = answer.text if flagged else None, answer.by or self._by
                self._run.confirm_for(block.id, names, answer.text, preconfirmed=digest, by=by)
            except ConfirmationRequired as required:
                question = questions.confirming_again(question, answer.text, required.challenge)
            else:
                self._tried.add(block.id)
                roll.by = answer.by
                return

    def _take_batch(self, roll: _Roll, batch: deque[str], allowed: int) -> Updates[None]:
        """Those that it never starts are left in `batch`. Whatever happens, those under way are seen out."""
        under_way: dict[str, Updates[None]] = {}
        with self._run.holding_still(roll.planned.step):
            while True:
                while batch and len(under_way) < self._context.fanout:
                    if roll.ending or len(roll.failures) > allowed or self.pausing:
                        break
                    name = batch.popleft()
                    under_way[name] = self._take_target(roll, name)
                if not under_way:
                    return
                timeouts, moved = [], False
                for name, updates in list(under_way.items()):
                    for update in updates:
                        if isinstance(update, Running):
                            timeouts += [update.timeout] if update.timeout else []
                            break
                        moved = True
                        yield update
                    else:
                        del under_way[name]
                        moved = True
                # Only after a round with no news, as reporting one target's uses up the others' wake-ups.
                if not moved:
                    yield Running(None, min(timeouts, default=None))

    def _take_target(self, roll: _Roll, name: str) -> Updates[None]:
        step = self._state.tracker.steps[roll.planned.step.slug]
        was_skipped = step.skipped.get(name)
        try:
            for block in self._blocks_left(roll, name):
                if self.stopping or self._run.ending:
                    self._check(roll.planned)
                if step.skipped.get(name, was_skipped) is not was_skipped:
                    return
                try:
                    yield from self._take_block(roll, block, name)
                except RunError as error:
                    raise Failure(block.id, str(error)) from None
        except Failure as failure:
            roll.failures[name] = failure
        except Exception as error:
            roll.ending = roll.ending or error

    def _take_block(self, roll: _Roll, block: Block, name: str) -> Updates[None]:
        if block.kind == "terminal":
            return (yield from self._by_hand(roll, block, name))
        execution = self._run.latest(block.id, name)
        if not (execution and execution.active):
            if block.interactive:
                yield from self._ask(Question("interactive", roll.planned, ("start",), block, names=[name]))
                yield BlockStarting(block, True, False)
            execution = self._run.execute(block.id, target=name, window=self.window, by=roll.by or self._by)
        elif reason := self._state.out_of_date(execution):
            raise Failure(block.id, f"it is running, but {reason}")
        yield from self._follow(execution)
        return None

    def _by_hand(self, roll: _Roll, block: Block, name: str) -> Updates[None]:
        tracked = self._state.tracker.blocks[block.id]
        before = tracked.last_on(name)
        while tracked.last_on(name) is before:
            with contextlib.suppress(DoneByHand):
                answer: Answer = yield from self._ask(
                    Question("by_hand", roll.planned, ("yes", "no"), block, names=[name])
                )
                if answer.choice == "no":
                    raise Failure(block.id, "not confirmed")
                self._run.acknowledge(block.id, answer.text, target=name, by=answer.by)
