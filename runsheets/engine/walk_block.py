"""Taking one block that has no targets: its questions, its attempts, and what follows a failure."""

from dataclasses import replace

from runsheets.engine import questions
from runsheets.engine.actions import Actions
from runsheets.engine.context import Context
from runsheets.engine.execution import Execution
from runsheets.engine.giving_up import GivingUp
from runsheets.engine.identity import Operator
from runsheets.engine.plan import Plan, PlannedStep
from runsheets.engine.progress import (
    BlockFailed,
    BlockLeftOut,
    BlockStarting,
)
from runsheets.engine.questions import Answer, Policy, Question
from runsheets.engine.walk_control import (
    DoneByHand,
    Failure,
    Updates,
)
from runsheets.errors import ConfirmationRequired, RunError
from runsheets.record.entries import Review
from runsheets.record.tracked import WRONG
from runsheets.runbook import Block


class BlockWalk(GivingUp):
    def __init__(
        self, run: Actions, context: Context, plan: Plan, policy: Policy, by: Operator | None
    ) -> None:
        super().__init__(run, context, plan, policy, by)
        self._seen = {block.id: self._last_work(block) for block in plan.blocks}  # Later work is by hand.
        self._checks = plan.runbook.runnable_checks  # It does no harm to repeat these.

    def _persist(self, planned: PlannedStep, block: Block) -> Updates[bool | Failure]:
        """Try a block until it is done (True), is left out (False), or fails and the policy goes on."""
        choices = self._failure_choices(planned)
        attempt = self._block(planned, block)
        while True:
            try:
                try:
                    return (yield from attempt)
                except (Failure, RunError) as error:
                    failure = error if isinstance(error, Failure) else self._refused(planned, block, error)
                self._tried.add(block.id)
                self._seen[block.id] = self._last_work(block)
                yield BlockFailed(str(failure))
                answer = yield from self._ask(Question("failure", planned, choices, block, str(failure)))
            except DoneByHand:
                attempt = self._accept(block)
                continue
            if self._give_up(answer, failure):
                return failure
            attempt = self._block(planned, block)

    def _block(self, planned: PlannedStep, block: Block) -> Updates[bool]:
        yield from self._checkpoint(planned)
        self._notice_changes(planned)
        if (yield from self._is_kept(planned, block)):
            return True
        yield from self._fetch_for(planned, block)
        yield from self._get_approval(planned, {block: [None]})
        answers: dict[str, Answer] = {}
        if reason := self._policy.review and self._run.is_needless(block):
            self._run.leave_out(block, reason, by=self._by)
            yield BlockLeftOut(block, reason)
            return True
        written, block = block, self._reviewed(block)
        item, standing = block.adoption and block.adoption.item, self._corrections(written)
        pending = list(questions.before_block(planned, block, self._policy))
        while pending:
            question = replace(pending.pop(0), repeated=block.id in self._tried, item=item)
            if question.kind == "values":
                question = replace(question, names=self._run.preview(block).missing)
                if not (question.names and self._policy.attended):
                    continue
            elif question.kind == "blank":
                question = replace(question, reason="; ".join(self._run.preview(block).warnings))
                if not question.reason:
                    continue
            elif question.kind == "confirm":
                self._run.preview(block).refuse_if_unready()
                digest = self._run.values_digest
                question = replace(question, challenge=self._run.challenge(block.id), values_digest=digest)
            answer = yield from self._ask(question, settled=lambda: self._corrections(written) != standing)
            answers[question.kind] = answer
            if answer.choice == "skip":
                return False
            if question.kind != "by_hand" or answer.choice != "yes":  # What they ran by hand goes on record.
                if self._corrections(written) != standing:
                    return (yield from self._block(planned, written))
                self._notice_changes(planned)
            if answer.choice == "no":
                raise Failure(block.id, "not confirmed")
            if question.kind == "values":
                yield from self._fetch_for(planned, block)
            if answer.choice == "run":
                pending = list(questions.before_block(planned, block, self._policy, here=True))
            elif question.kind == "by_hand":
                self._run.acknowledge(block.id, answer.text, by=answer.by)
                self._tried.add(block.id)
                return True
        while True:
            try:
                execution = yield from self._start(planned, block, answers)
            except ConfirmationRequired as required:
                if not (typed := answers["confirm"].text.strip()):
                    raise Failure(block.id, "not confirmed") from None
                question = questions.confirming_again(question, typed, required.challenge)
                answers["confirm"] = yield from self._ask(question)
                if answers["confirm"].choice == "no":
                    raise Failure(block.id, "not confirmed") from None
            else:
                return (yield from self._follow(execution))

    def _reviewed(self, block: Block) -> Block:
        return self._run.reviewed(block) if self._policy.review else block

    def _corrections(self, block: Block) -> tuple[Block, str | None]:
        """When this changes, what was asked about the block no longer holds."""
        return self._reviewed(block), self._run.is_needless(block)

    def _is_kept(self, planned: PlannedStep, block: Block) -> Updates[bool]:
        """If a block has passed already, neither repeating it nor passing over it is safe to do unasked."""
        last, latest = self._last_work(block), self._run.latest(block.id)
        is_new = last is not self._seen.get(block.id, last)
        if (latest and latest.active) or (last and is_new and last.result in WRONG):
            raise DoneByHand
        if last is None or last.result != "ok" or block.id in self._tried or block in self._checks:
            return False
        if planned.inherited or (planned.step.slug in self._repeat and not is_new):
            return False

        def why_not_kept() -> str:
            return self._state.tracker.out_of_date(last) or self._run.ran_otherwise(block) or ""

        while True:
            choices = ("run",) if (reason := why_not_kept()) else ("keep", "run")
            if (yield from self._ask(Question("again", planned, choices, block, reason))).choice == "run":
                return False
            if not why_not_kept():  # There may be a reason by now.
                return True

    def _start(self, planned: PlannedStep, block: Block, answers: dict[str, Answer]) -> Updates[Execution]:
        confirm, choice = answers.get("confirm", Answer("")), answers.get("review", Answer("")).choice
        here, flagged = "by_hand" in answers, confirm.choice == "preconfirmed"
        review: Review = "here" if here else "waived" if choice == "waived" else "agreed"
        interactive = here or block.interactive or choice == "terminal"
        by = next((answer.by for answer in reversed(answers.values()) if answer.by), self._by)
        before = self._last_work(block)
        yield BlockStarting(block, interactive, flagged)
        self._check(planned)
        if self._policy.notice_broken_edits:
            self._run.refuse_after_broken_edit(take_up=False)
        if self._last_work(block) != before:
            raise DoneByHand
        if self._reviewed(block) != block:
            raise RunError("its script or its place was changed after it had been reviewed")
        if here and not block.adoption:
            return self._run.execute_at_terminal(block.id, self.window, by=by)
        return self._run.execute(
            block.id,
            confirm.text,
            preconfirmed=confirm.text if flagged else None,
            review=review if block.adoption else None,
            window=self.window if interactive else None,
            by=by,
        )

    def _accept(self, block: Block) -> Updates[bool]:
        """Take the operator's own run or confirmation of a block in place of the walk's."""
        last, latest = self._last_work(block), self._run.latest(block.id)
        self._tried.add(block.id)
        if last and (reason := self._state.tracker.out_of_date(last)):
            raise Failure(
                block.id, f"it {'is running' if latest and latest.active else 'was run'}, but {reason}"
            )
        if latest is None or (last and not last.execution and not latest.active):
            return True
        return (yield from self._follow(latest))
