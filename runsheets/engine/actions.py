"""What can be done in a run, one block or step at a time. Every action passes through here."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from functools import cached_property

from runsheets.engine import assistant, consent, inputs, launch
from runsheets.engine.context import clean_text, recording
from runsheets.engine.execution import Execution
from runsheets.engine.executor import Attempt
from runsheets.engine.identity import Operator, clean_name
from runsheets.engine.missing import values_digest
from runsheets.engine.resume import last_failed, rollback_doubt, undoing_doubt
from runsheets.engine.reviews import Reviews
from runsheets.errors import ConfirmationRequired, InputError, RunError, ValuesNeeded
from runsheets.process import Target, WindowSize
from runsheets.record.entries import Ack, Consent, Marked, Note, Review, Tested
from runsheets.record.people import author_of, same_person
from runsheets.record.run import RunRecord
from runsheets.record.tracker import ROLLBACK
from runsheets.runbook import Block, Step


class Actions(Reviews):
    """An action's `by` is who takes it. None means whoever opened the session."""

    def execute(
        self,
        id: str,
        confirm: str | None = None,
        *,
        digest: str | None = None,
        preconfirmed: str | None = None,
        review: Review | None = None,
        target: str | None = None,
        window: WindowSize | None = None,
        by: Operator | None = None,
    ) -> Execution:
        """Start a block and return at once.

        `digest` is the block as the caller showed it; `preconfirmed` is its digest, in place of the code,
        with any digest of the values after a dot.
        `window` sizes an interactive block's PTY, and gives an adopted block one.
        """
        self._resolve_for(id, by)
        with self._acting(digest):
            block, by = self._block(id, digest), by or self._context.operator
            block, review = self._as_reviewed(block, review, digest)
            consent.require_executable(block, review)
            self._require_fit_for_its_place(block)
            target = self._target_for(block, target)
            given = self._require_ready(block, target)
            consent.require_review(block, review, by)
            if review and block.adoption:
                given["review"] = review
            if block.destructive:
                granted = self._codes.take_grant(block, target)
                given["confirmed"] = granted or self._confirm(
                    block, confirm, preconfirmed, by, [target] if target and not block.adoption else []
                )
            if block.interactive:
                window = window or launch.DEFAULT_WINDOW
            return self._start(
                block, window if block.interactive or block.adoption else None, given, by, target
            )

    def _as_reviewed(
        self, block: Block, review: Review | None, digest: str | None
    ) -> tuple[Block, Review | None]:
        if not block.adoption:
            return block, review
        if review == "waived":
            return consent.without_review(self.runbook, block, self.variables.filled), review
        if self.reviewed(block) != block:
            self._require_as_reviewed(block, digest)
        now = self.reviewed(block, here=review == "here")
        is_brought_here = review == "agreed" and block.kind == "terminal" and now.executable and not now.on
        return now, "here" if is_brought_here else review

    def challenge(self, id: str, targets: Sequence[str] = ()) -> str:
        """A destructive block's code, to ask for before the block is tried."""
        with self._acting():
            return self._codes.challenge(self._block(id, None).id, targets)

    def confirm_for(
        self, id: str, targets: Sequence[str], typed: str, *, preconfirmed: str | None, by: Operator | None
    ) -> None:
        """Let a destructive block run once on each of these targets, in the roll that is about to start."""
        with self._acting():
            block = self._block(id, None)
            self._codes.grant(
                block,
                targets,
                self._confirm(block, typed, preconfirmed, by or self._context.operator, targets),
            )

    def revoke_confirmations(self) -> None:
        self._codes.revoke_grants()

    def execute_at_terminal(self, id: str, window: WindowSize, *, by: Operator | None = None) -> Execution:
        """Run an author's `terminal` block for an operator whose own terminal is passed through to it."""
        with self._acting():
            block = self._block(id, None)
            consent.require_terminal(block)
            if block.adoption or block.on or not block.command:
                raise RunError(f"block {id} cannot be run on the spot")
            given = self._require_ready(block) | {"review": "here"}
            return self._start(block, window, given, by or self._context.operator)

    def acknowledge(
        self,
        id: str,
        note: str | None = None,
        *,
        digest: str | None = None,
        target: str | None = None,
        by: Operator | None = None,
    ) -> dict[str, str]:
        """Record that the operator ran a terminal block by hand."""
        self._resolve_for(id, by)
        with self._acting(digest):
            block = self._block(id, digest)
            consent.require_terminal(block if block.kind == "terminal" else self.reviewed(block))
            target = self._target_for(block, target)
            self._require_wanted(block, target)
            approval = self._require_approval(block, target)
            self._begin_work(self.runbook.documents[block.step], by)
            about = self._line(by)
            entry: Ack = {
                **about,
                "type": "ack",
                "block": id,
                "step": block.step,
                "digest": block.digest,
                "version": self.runbook.version,
            }
            if target:
                entry["target"] = target
            if approval:
                entry["approval"] = approval
            where = f" for {target}" if target else ""
            self._write_with_note(entry, note, f"confirmed terminal block {id} run by hand{where}")
            return self.record.acks[self.record.events[-1]["block"]] | {"block_id": id}

    def mark_step(
        self,
        slug: str,
        status: str = "done",
        note: str | None = None,
        *,
        digest: str | None = None,
        by: Operator | None = None,
    ) -> None:
        with self._acting(digest):
            consent.require_markable(self._as_seen(digest), slug, status, digest)
            self._mark(slug, status, *self._before_marking(self.runbook.numbered[slug], status, note, by), by)

    def _before_marking(
        self, step: Step, status: str, note: str | None, by: Operator | None
    ) -> tuple[Tested | None, str | None]:
        """A branch that was not taken is never on record as done."""
        if status == "skipped":
            return self._why_skipped(step, note)
        for name in (name for name in step.ask if name in self.unanswered):
            if inputs.value_of(self.runbook, self.values, name) is None:
                raise ValuesNeeded(f"step {step.slug} asks for {name}; answer that first", [name])
            self.answer(name, by=by)
        self._require_applicable(step)
        self._require_approval_to_finish(step)
        self._begin_work(step, by)
        return None, note

    def _mark(
        self, slug: str, status: str, when: Tested | None, note: str | None, by: Operator | None
    ) -> None:
        about = self._line(by)
        entry: Marked = {
            **about,
            "type": "step",
            "step": slug,
            "status": status,
            "version": self.runbook.version,
        }
        if when:
            entry["when"] = when
        self._write_with_note(entry, note, f"marked {status}")
        self._step_marked(slug, status, by)

    def note(self, text: str, *, by: Operator | None = None) -> None:
        """Add a note to this run's record."""
        with self._acting():
            self._write_note({**self._line(by), "type": "note", "note": text})

    def sign_off(
        self,
        slug: str,
        status: str,
        note: str | None,
        *,
        digest: str | None = None,
        by: Operator | None = None,
    ) -> None:
        """Record that the preamble, Verify or the rollback is done or skipped. They can have no mark."""
        with self._acting(digest):
            consent.require_signable(self._as_seen(digest), slug, status, digest)
            when, note = self._before_marking(self.runbook.documents[slug], status, note, by)
            what = (
                f"confirmed {slug} of {self.slug} done"
                if status == "done"
                else f"skipped {slug} of {self.slug}"
            )
            text = f"{what}: {note}" if note else what
            entry: Note = {**self._line(by), "type": "note", "note": text, "step": slug, "status": status}
            if when:
                entry["when"] = when
            self._write_note(entry)
            self._step_marked(slug, status, by)

    def hand_over(self, to: str, note: str, *, by: Operator | None = None) -> None:
        """Say on the record who has the run from now on. Its blocks go on running."""
        with self._acting():
            secrets, people = self._context.secrets, self.state.tracker.people
            to, note = clean_name(secrets.redact(to)), clean_text(note, "the note", secrets)
            if same_person(to, people.holder):
                raise InputError(f"{people.holder} has this run already")
            if not note:
                raise InputError(f"say where things stand, for {to} and for the record")
            self._write({**self._line(by), "type": "handover", "to": to, "note": note})
            self._log("info", f"handed over to {to}: {note}", by=by or self._context.operator)

    def fill(self, values: Mapping[str, str], *, by: Operator | None = None) -> None:
        """Give values to placeholders, by name, for the rest of the run."""
        with self._acting():
            if unknown := [name for name in values if name not in self.runbook.placeholder_names]:
                raise InputError(f"{self.slug} has no placeholder {', '.join(unknown)}")
            cleaned = {name: inputs.clean_value(name, value) for name, value in values.items()}
            fields = self.variables.fill_fields(cleaned, self.runbook.secret_placeholders)
            self._write({**self._line(by), "type": "variables", **fields})
            self.variables.filled = self.variables.filled | cleaned
            self._values_changed()

    def reset_carried(self, *, by: Operator | None = None) -> None:
        with self._acting():
            captures = self.runbook.captured_by
            # These are named, or a resumed run would repeat the blocks that gave them.
            unstored = [
                name for name in self.variables.withheld | self.variables.lost if name not in captures
            ]
            self._write({**self._line(by), "type": "variables", "reset": True, "forgotten": unstored})
            self.variables.forget(unstored)
            self.variables.reset()
            self._values_changed()
            self._log("info", "carried state reset", by=by)

    def decide_to_repeat(self, slug: str, *, by: Operator | None = None, by_name: bool = True) -> None:
        """In a resumed run, choose to do an undecided step again. Marking it is the other way to decide.

        `by_name` is false for a rollback that follows a failure, where it is known that no step had started.
        """
        with self._acting():
            if self.decision_for(slug):
                if slug == ROLLBACK and by_name and self._is_fresh and undoing_doubt(self.runbook):
                    self.undo_all("no step had started in this run", by=by)
                self._write({**self._line(by), "type": "decision", "step": slug})
                self._log("info", "decided to run this step again", slug, by=by)

    @property
    def undecided(self) -> dict[str, str]:
        """In a resumed run: the steps whose blocks wait for a decision, and why."""
        return {slug: step.undecided for slug, step in self.state.tracker.steps.items() if step.undecided}

    @property
    def to_repeat(self) -> list[str]:
        """In a resumed run: the ids of inherited steps' blocks that must run again."""
        return [block.id for block in self._to_repeat if block.present and not block.latest(self.state.run)]

    def decision_for(self, slug: str) -> str | None:
        """Why a walk must ask before it runs this step, or passes over it."""
        step = self.state.tracker.steps.get(slug)
        is_due_again = step and self.state.tracker.is_due_again(step)
        undone = self.state.tracker.undone_on_targets(step) if step else None
        return self.blocked_by_decision(slug) or undone or (None if is_due_again else self.state.stale(slug))

    def blocked_by_decision(self, slug: str) -> str | None:
        """Why no block of this step runs until the operator has decided."""
        tracker = self.state.tracker
        if slug == ROLLBACK and self._is_fresh and not tracker.run.rollback_decided:
            doubt = rollback_doubt(self.failed_before, self.runbook, self.values, self._given)
            is_settled = tracker.run.undoes_all or any(step.was_done for step in tracker.all_steps)
            return doubt or (None if is_settled else undoing_doubt(self.runbook))
        return step.undecided if (step := tracker.steps.get(slug)) else None

    @property
    def _is_fresh(self) -> bool:
        """Whether it resumes no other run, and no block of a numbered step has been tried."""
        return not (self._resumes or any(step.last for step in self.state.tracker.all_steps if step.numbered))

    @property
    def values_digest(self) -> str:
        """What a confirmation that is given ahead of time covers, besides the code."""
        values, limit = self.values_before_fetching, self.state.tracker.limit
        return values_digest(self.runbook, values, self.variables.filled, limit)

    @cached_property
    def failed_before(self) -> RunRecord | None:
        """The run that a doubt about the rollback is about."""
        return (
            last_failed(self._context.root, self.runbook, but=self.record.dir)
            if self.runbook.inputs
            else None
        )

    def _resolve_for(self, block_id: str, by: Operator | None) -> None:
        """Ahead of the lock, as it may run a program."""
        if (block := self.runbook.find_block(block_id)) and block.on and not block.disabled:
            self.resolve(block.on, by=by)

    def _confirm(
        self, block: Block, typed: str | None, digest: str | None, by: Operator, targets: Sequence[str]
    ) -> consent.Confirmed:
        if digest is not None:
            consent.require_confirmed_values(self.runbook, block, digest, self.values_digest)
        try:
            return self._codes.confirm(block, typed, digest, by, targets)
        except ConfirmationRequired:
            problem = "wrong" if typed and typed.strip() else "needs"
            self._log(
                "warn",
                f"destructive block {block.id} refused: {problem} confirmation code",
                block.step,
                by=by,
            )
            raise

    def _require_ready(self, block: Block, target: str | None = None) -> Consent:
        if reason := self.blocked_by_decision(block.step):
            raise RunError(f"step {block.step} needs a decision first: {reason}")
        self._require_wanted(block, target)
        self.preview(block, target).refuse_if_unready()
        inputs.check_inputs(self.runbook, self.values)  # An edit may have narrowed what is accepted.
        return {"approval": approval} if (approval := self._require_approval(block, target)) else {}

    def _start(
        self, block: Block, window: WindowSize | None, given: Consent, by: Operator, name: str | None = None
    ) -> Execution:
        assistant.require_may_run(self.runbook, block, by)
        latest = self.latest(block.id, None if block.adoption else name)
        if latest and latest.active and latest.details.by != author_of(by.to_dict()):
            raise RunError(f"{latest.details.by} has started block {latest.label}, and it is still running")
        prepared = self._launch(block, window, name)
        self._begin_work(self.runbook.documents[block.step], by)
        self._keep_version(block)
        return self._executor.start(Attempt(prepared, given, by))

    def _keep_version(self, block: Block) -> None:
        with recording(f"block {block.id}", self._context.root):
            self._writer.keep(self.runbook)

    def _launch(self, block: Block, window: WindowSize | None, name: str | None) -> launch.Launch:
        ids = {
            "RUNSHEETS_SESSION_ID": self._context.files.record.id,
            "RUNSHEETS_RUN_ID": self.record.id,
            "RUNSHEETS_RUN_DIR": str(self.record.dir),
            "RUNSHEETS_RUNBOOK": self.slug,
            "RUNSHEETS_STEP": block.step,
            "RUNSHEETS_BLOCK": block.id,
            **self._environment_variable,
        }
        found = block.on and self.resolved(block.on)
        target = (
            Target(name, block.on, found, self.set_values(block.on), self.runbook.dir)
            if name and block.on and found
            else None
        )
        return launch.prepare(self.runbook, block, self.values, self.variables, window, ids, target)

    def _write_note(self, entry: Note) -> None:
        if not (text := clean_text(entry["note"], "the note", self._context.secrets)):
            raise RunError("a note needs some text")
        self._write(entry | {"note": text})
        self.notes = self.notes | {(entry["at"], text): (by := Operator.from_dict(entry["by"]))}
        with contextlib.suppress(RunError):  # A copy for the log, and for the gem, which reads no journal.
            self._context.note(text, entry["at"], by)
