"""What can be done in a run, one block or step at a time. Every action passes through here."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from runsheets import clock
from runsheets.engine import consent, identity, inputs, launch
from runsheets.engine.context import Change, Context, Given, clean_text, recording
from runsheets.engine.execution import Execution
from runsheets.engine.executor import Attempt, Executor
from runsheets.engine.identity import Operator
from runsheets.engine.inputs import match_ahead
from runsheets.engine.resume import Resumption, last_failed, rollback_doubt
from runsheets.engine.variables import Variables
from runsheets.errors import ConfirmationRequired, InputError, RunError
from runsheets.process import WindowSize
from runsheets.record.entries import Ack, Consent, Entry, Line, Marked, Note, Opening, Origin, Review
from runsheets.record.outline import outline_of
from runsheets.record.run import RunRecord
from runsheets.record.tracked import TrackedBlock
from runsheets.record.tracker import ROLLBACK, Tracker
from runsheets.record.verdict import Verdict
from runsheets.record.writer import RunWriter
from runsheets.runbook import Block, Reloader, Runbook, Step
from runsheets.version import VERSION


class Actions:
    """An action's `by` is who takes it. None means whoever opened the session."""

    def __init__(
        self,
        context: Context,
        runbook: Runbook,
        directory: Path,
        values: dict[str, str],
        given: Collection[str],
        resumption: Resumption | None,
    ) -> None:
        self._context, self.runbook, self.slug = context, runbook, runbook.slug
        self.values = values  # Secrets included; `record.inputs` is what may be shown.
        self.variables = Variables(context.secrets)
        self.ending = False  # It is being finished, or has been.
        self._given = set(given)  # The inputs that did not come from a default.
        self._to_repeat: list[TrackedBlock] = []
        self._rollback_decided = resumption is not None
        self.digest: str | None = None  # The final digest, once sealed.
        self._reloader = Reloader(runbook)
        self._stamps = self._reloader.stamps  # Of the last load that was noticed.
        self.load_error_is_new = False  # Nobody has been refused yet because of the last broken edit.
        self._codes = consent.Codes()
        self._began = time.monotonic()
        session = context.files.record
        fields = inputs.for_journal(runbook, values, context.secrets)  # First: the reason may hold a secret.
        opening: Opening = {
            "session": session.id,
            "engineer": session.engineer,
            "why": context.secrets.redact(session.why),
            "host": session.host,
            "runsheets": VERSION,
            "path": str(runbook.path),
            "commit": identity.commit_of(runbook.dir),
            **fields,
            **(resumption.origin(runbook.slug, context.secrets) if resumption else Origin()),
        }
        if runbook.adopting:
            opening["adopt"] = True
        earlier = resumption.record.read_state().tracker if resumption else Tracker()
        self._writer = RunWriter(
            directory, runbook, opening, context.modes, context.lock, context.on_write_error, earlier
        )
        self.record, self.state = self._writer.record, self._writer.state
        self._executor = Executor(context, self._writer, self.variables, self._values_changed)
        self._writer.save_views()
        self._log("info", "run opened" + inputs.for_log(runbook, values, context.secrets))
        for warning in (*runbook.warnings, *runbook.ignored):
            self._log("warn", f"authoring warning: {warning}")
        self._warn_of_exposed_secrets()

    def execute(
        self,
        id: str,
        confirm: str | None = None,
        *,
        digest: str | None = None,
        preconfirmed: str | None = None,
        review: Review | None = None,
        window: WindowSize | None = None,
        by: Operator | None = None,
    ) -> Execution:
        """Start a block and return at once.

        `digest` is the block as the caller showed it; `preconfirmed` is its digest, in place of the code.
        `window` sizes an interactive block's PTY, and gives an adopted block one.
        """
        with self._acting(digest):
            block, by = self._block(id, digest), by or self._context.operator
            consent.require_executable(block, review)
            self._require_ready(block)
            consent.require_review(block, review, by)
            given: Consent = {"review": review} if review and block.adoption else {}
            if block.destructive:
                try:
                    given["confirmed"] = self._codes.confirm(block, confirm, preconfirmed, by)
                except ConfirmationRequired:
                    problem = "wrong" if confirm and confirm.strip() else "needs"
                    self._log(
                        "warn", f"destructive block {id} refused: {problem} confirmation code", block.step
                    )
                    raise
            if block.interactive:
                window = window or launch.DEFAULT_WINDOW
            return self._start(block, window if block.interactive or block.adoption else None, given, by)

    def challenge(self, id: str) -> str:
        """A destructive block's code, to ask for before the block is tried."""
        with self._acting():
            return self._codes.challenge(self._block(id, None).id)

    def execute_at_terminal(self, id: str, window: WindowSize, *, by: Operator | None = None) -> Execution:
        """Run an author's `terminal` block for an operator whose own terminal is passed through to it."""
        with self._acting():
            block = self._block(id, None)
            consent.require_terminal(block)
            if block.adoption or not block.command:
                raise RunError(f"block {id} cannot be run on the spot")
            self._require_ready(block)
            return self._start(block, window, {"review": "here"}, by or self._context.operator)

    def acknowledge(
        self, id: str, note: str | None = None, *, digest: str | None = None, by: Operator | None = None
    ) -> dict[str, str]:
        """Record that the operator ran a terminal block by hand."""
        with self._acting(digest):
            block = self._block(id, digest)
            consent.require_terminal(block)
            about = self._line(by)
            entry: Ack = {
                **about,
                "type": "ack",
                "block": id,
                "step": block.step,
                "digest": block.digest,
                "version": self.runbook.version,
            }
            self._write_with_note(entry, note, f"confirmed terminal block {id} run by hand")
            return self.record.acks[id] | {"block_id": id}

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
            about = self._line(by)
            entry: Marked = {
                **about,
                "type": "step",
                "step": slug,
                "status": status,
                "version": self.runbook.version,
            }
            self._write_with_note(entry, note, f"marked {status}")

    def note(self, text: str, *, by: Operator | None = None) -> None:
        """Add a note to this run's record."""
        with self._acting():
            self._write_note({**self._line(by), "type": "note", "note": text})

    def sign_off(self, slug: str, status: str, note: str, *, by: Operator | None = None) -> None:
        """Record that the preamble, Verify or the rollback is done or skipped. They can have no mark."""
        with self._acting():
            what = (
                f"confirmed {slug} of {self.slug} done"
                if status == "done"
                else f"skipped {slug} of {self.slug}"
            )
            text = f"{what}: {note}" if note else what
            self._write_note({**self._line(by), "type": "note", "note": text, "step": slug, "status": status})

    def change_inputs(self, inputs: Mapping[str, object], *, by: Operator | None = None) -> None:
        """A blank secret keeps its value; a plain input left out falls back to environment or default."""
        match_ahead(self.runbook, inputs)
        with self._acting():
            self._change_inputs(inputs, by)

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
            captures = {block.capture for block in self.runbook.blocks.values()}
            # These are named, or a resumed run would repeat the blocks that gave them.
            unstored = [
                name for name in self.variables.withheld | self.variables.lost if name not in captures
            ]
            self._write({**self._line(by), "type": "variables", "reset": True, "forgotten": unstored})
            self.variables.forget(unstored)
            self.variables.reset()
            self._values_changed()
            self._log("info", "carried state reset")

    def decide_to_repeat(self, slug: str, *, by: Operator | None = None) -> None:
        """In a resumed run, choose to do an undecided step again. Marking it is the other way to decide."""
        with self._acting():
            if self.decision_for(slug):
                self._write({**self._line(by), "type": "decision", "step": slug})
                self._rollback_decided |= slug == ROLLBACK
                self._log("info", "decided to run this step again", slug)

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
        return self.blocked_by_decision(slug) or self.state.stale(slug)

    def blocked_by_decision(self, slug: str) -> str | None:
        """Why no block of this step runs until the operator has decided."""
        tracker = self.state.tracker
        if slug == ROLLBACK and not (
            self._rollback_decided or any(step.last for step in tracker.all_steps if step.numbered)
        ):
            return rollback_doubt(self._last_failed, self.runbook, self.values, self._given)
        return step.undecided if (step := tracker.steps.get(slug)) else None

    @cached_property
    def _last_failed(self) -> RunRecord | None:
        return (
            last_failed(self._context.root, self.runbook, but=self.record.dir)
            if self.runbook.inputs
            else None
        )

    @property
    def verdict(self) -> Verdict:
        """As the run now stands."""
        with self._context.lock:
            return self.state.verdict

    def refresh(self, *, take_up: bool = True) -> None:
        """Take up any edit of the runbook. One that does not load leaves the last good version in place."""
        if not self.ending and self._reloader.refresh():  # Not under the lock: loading matches patterns.
            match_ahead(self._reloader.runbook, self.values)
        with self._context.changing():
            if self.ending:
                return
            if (stamps := self._reloader.stamps) is not self._stamps:
                self._stamps, self.load_error_is_new = stamps, bool(self.load_error)
                if self.load_error:
                    message = f"{self.slug} no longer loads: {self.load_error}"
                    self._context.log.write("error", ["session"], message)
                    self._values_changed()
            if take_up and not self.load_error and self._reloader.runbook is not self.runbook:
                self._take_up(self._reloader.runbook)
                self._values_changed()

    def refuse_after_broken_edit(self, *, take_up: bool = True) -> None:
        """Refuse once, so that whoever made the edit does not take the old version for the new one."""
        self.refresh(take_up=take_up)
        with self._context.changing():
            if self.load_error_is_new:
                self.load_error_is_new = False
                raise RunError(
                    f"{self.slug} was edited and no longer loads: {self.load_error}; "
                    "fix the file, or try again to use the version from before the edit"
                )

    @property
    def load_error(self) -> str | None:
        """Why the runbook's files did not load when they were last read."""
        return self._reloader.error

    @property
    def shown_inputs(self) -> dict[str, str]:
        return inputs.shown(self.runbook, self.values, self._context.secrets)

    @property
    def executions(self) -> Mapping[str, Execution]:
        """By id. Other threads add to it, so copy it before looping."""
        return self._executor.executions

    def active_executions(self) -> list[Execution]:
        return [each for each in list(self.executions.values()) if each.active]

    def preview(self, block: Block) -> launch.Preview:
        return launch.preview(self.runbook, block, self.values, self.variables)

    def latest(self, block_id: str) -> Execution | None:
        """The block's last execution on this machine."""
        latest = self.state.latest(block_id).get(None)
        return self.executions.get(latest.id) if latest else None

    def step_state(self, step: Step) -> str:
        return self.state.step_state(step.slug)

    @property
    def closing_status(self) -> str:
        """The status that the run would close with now."""
        if self.runbook.steps and all(self.state.mark(step.slug) for step in self.runbook.steps):
            return "completed"
        return "partial" if self.record.did_anything else "opened"

    def halt(self) -> list[Execution]:
        """As the run ends: stop all that is running, and return it to be waited for."""
        self.ending = True
        running = [each for each in self.active_executions() if each.child or each.retry]
        for execution in running:
            self._executor.halt(execution)
        return running

    def close(self) -> None:
        self.digest = self._writer.close(self.runbook, self.closing_status, time.monotonic() - self._began)

    @contextlib.contextmanager
    def _acting(self, digest: str | None = None) -> Iterator[None]:
        self._as_seen(digest)  # Ahead of the lock, so that an edit seldom has to be loaded under it.
        with self._context.changing():
            if self.ending:
                raise RunError(f"the run for {self.slug} has ended")
            yield

    def _as_seen(self, digest: str | None) -> Runbook:
        """Without a digest the caller means the runbook that it loaded, not an edit that it has not seen."""
        if digest:
            self.refuse_after_broken_edit()
        return self.runbook

    def _block(self, block_id: str, seen: str | None) -> Block:
        return consent.find_block(self._as_seen(seen), block_id, seen)

    def _require_ready(self, block: Block) -> None:
        if reason := self.blocked_by_decision(block.step):
            raise RunError(f"step {block.step} needs a decision first: {reason}")
        self.preview(block).refuse_if_unready()
        inputs.check_inputs(self.runbook, self.values)  # An edit may have narrowed what is accepted.

    def _start(self, block: Block, window: WindowSize | None, given: Consent, by: Operator) -> Execution:
        ids = {
            "RUNSHEETS_SESSION_ID": self._context.files.record.id,
            "RUNSHEETS_RUN_ID": self.record.id,
            "RUNSHEETS_RUN_DIR": str(self.record.dir),
            "RUNSHEETS_RUNBOOK": self.slug,
            "RUNSHEETS_STEP": block.step,
            "RUNSHEETS_BLOCK": block.id,
        }
        prepared = launch.prepare(self.runbook, block, self.values, self.variables, window, ids)
        with recording(f"block {block.id}", self._context.root):
            self._writer.keep(self.runbook)
        return self._executor.start(Attempt(prepared, given, by))

    def _change_inputs(self, given: Mapping[str, object], by: Operator | None) -> None:
        kept = {name: self.values.get(name) for name in inputs.secret_names(self.runbook)}
        values, secrets = inputs.resolve_inputs(self.runbook, given, kept), self._context.secrets
        inputs.check_inputs(self.runbook, values)
        changed = [name for name, value in values.items() if value != self.values.get(name)]
        fields = inputs.for_journal(self.runbook, values, secrets)
        self._write({**self._line(by), "type": "inputs", "forgotten": changed, **fields})
        self.values = values
        self.variables.forget(changed)
        anew = inputs.given_plainly(self.runbook, {name: given.get(name) for name in changed})
        self._context.given |= {name: Given(value, self.slug) for name, value in anew.items()}
        self._given |= set(anew)
        self._values_changed()
        self._log("info", "inputs changed" + inputs.for_log(self.runbook, values, secrets))
        self._warn_of_exposed_secrets()

    def _take_up(self, runbook: Runbook) -> None:
        self.runbook = runbook
        tracker = self.state.tracker
        before = tracker.blocks
        try:
            self._writer.keep(runbook)
        except OSError:  # The next action tries again, and is refused if it cannot.
            tracker.follow(outline_of(runbook), runbook.version)
        lost = self.variables.lost.items()
        self.variables.lost = {
            name: before[id].id for name, id in lost if id in before and before[id].present
        }
        self._context.log.write("debug", ["session"], f"reloaded {self.slug}: its files changed")
        self.values = inputs.resolve_inputs(runbook, self.values)
        fields = inputs.for_journal(runbook, self.values, self._context.secrets)
        if fields["inputs"] != self.record.inputs:
            self._writer.write_fact({"at": clock.stamp(), "type": "inputs", **fields})
            self._writer.save_views()
        self._warn_of_exposed_secrets()

    def _warn_of_exposed_secrets(self) -> None:
        for warning in inputs.exposures(self.runbook, self.values, self._context.secrets):
            self._log("warn", warning)

    def _values_changed(self) -> None:
        self._codes.void()
        self._context.announce(Change("run", self.slug))

    def _line(self, by: Operator | None) -> Line:
        """The start of an action's entry, once the version of the runbook that it acts on is on record."""
        with recording("that", self._context.root):
            self._writer.keep(self.runbook)
        return {"at": clock.stamp(), "by": (by or self._context.operator).to_dict()}

    def _write_with_note(self, entry: Marked | Ack, note: str | None, message: str) -> None:
        if note := clean_text(note, "the note", self._context.secrets):
            entry["note"] = note
        self._write(entry)
        self._log("info", f"{message}: {note}" if note else message, entry["step"])

    def _write_note(self, entry: Note) -> None:
        if not (text := clean_text(entry["note"], "the note", self._context.secrets)):
            raise RunError("a note needs some text")
        self._write(entry | {"note": text})
        with contextlib.suppress(RunError):  # A copy for the log, and for the gem, which reads no journal.
            self._context.note(text, entry["at"])

    def _write(self, entry: Entry) -> None:
        with recording("that", self._context.root):
            self._writer.write(entry)
        self._writer.save_views()
        self._context.announce(Change("run", self.slug))

    def _log(self, level: str, text: str, *tags: str) -> None:
        self._context.log.write(level, [self.slug, *tags], text)
