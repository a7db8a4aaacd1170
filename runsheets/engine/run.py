"""One runbook being worked through in a session."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runsheets.engine import consent as permission, identity, inputs, launch as preparation
from runsheets.engine.consent import Codes, Review
from runsheets.engine.context import Change, Context, clean_text, recording
from runsheets.engine.execution import Execution
from runsheets.engine.executor import Executor
from runsheets.engine.marks import Marks
from runsheets.engine.variables import Variables
from runsheets.errors import ConfirmationRequired, InputError, RunError
from runsheets.process import WindowSize
from runsheets.record.writer import RunWriter
from runsheets.runbook import Block, Reloader, Runbook, Step
from runsheets.version import VERSION

MARKS = ("done", "skipped")


class Run:
    def __init__(
        self,
        context: Context,
        runbook: Runbook,
        directory: Path,
        values: dict[str, str],
        origin: dict[str, Any],
    ) -> None:
        self.context, self.runbook, self.slug = context, runbook, runbook.slug
        self.values = values  # Secrets included; `record.inputs` is what may be shown.
        self.variables = Variables(context.secrets)
        self.undecided: dict[str, str] = {}  # In a resumed run: the steps that need a decision, and why.
        self.to_repeat: list[str] = []  # In a resumed run: ids of carried steps' blocks that must run again.
        self.digest: str | None = None  # The final digest, once sealed.
        self.reloader = Reloader(runbook)
        self._codes = Codes()
        self._began = time.monotonic()
        session = context.files.record
        # First, since the reason may hold one of these secrets.
        given = inputs.for_journal(runbook, values, context.secrets)
        opening = {
            "session": session.id,
            "engineer": session.engineer,
            "why": context.secrets.redact(session.why),
            "host": session.host,
            "runsheets": VERSION,
            "path": str(runbook.path),
            "commit": identity.commit_of(runbook.dir),
            **given,
            **origin,
        }
        self.writer = RunWriter(
            directory, runbook, opening, context.modes, context.lock, context.on_write_error
        )
        self.record = self.writer.record
        self.marks = Marks(self)
        self.launcher = Executor(self)
        self.writer.save_views()
        self._log("info", "run opened" + inputs.for_log(runbook, values, context.secrets))
        for warning in runbook.warnings:
            self._log("warn", f"authoring warning: {warning}")
        self._warn_of_exposed_secrets()

    def execute(
        self,
        id: str,
        confirm: str | None = None,
        *,
        digest: str | None = None,
        approve: str | None = None,
        review: Review | None = None,
        window: WindowSize | None = None,
    ) -> Execution:
        """Start a block and return at once.

        `digest` is the block as the caller showed it; `approve` is a digest given in place of the code.
        `window` sizes an interactive block's PTY, and gives an adopted block one.
        """
        with self._acting():
            block = self._block(id, digest)
            permission.require_executable(block, review)
            self._require_ready(block)
            permission.require_review(block, review)
            consent: dict[str, Any] = {"review": review} if block.adoption else {}
            if block.destructive:
                consent["confirmed"] = self._confirm(block, confirm, approve)
            if block.interactive:
                window = window or preparation.DEFAULT_WINDOW
            return self._start(block, window if block.interactive or block.adoption else None, consent)

    def challenge(self, id: str) -> str:
        """A destructive block's code, for a front end that asks for it before it tries the block."""
        with self._acting():
            return self._codes.challenge(self._block(id, None).id)

    def execute_at_terminal(self, id: str, window: WindowSize) -> Execution:
        """Run an author's `terminal` block for an operator whose own terminal is passed through to it."""
        with self._acting():
            block = self._block(id, None)
            permission.require_terminal(block)
            if block.adoption or not block.command:
                raise RunError(f"block {id} cannot be run on the spot")
            self._require_ready(block)
            return self._start(block, window, {"review": "here"})

    def acknowledge(self, id: str, note: str | None = None, *, digest: str | None = None) -> dict[str, str]:
        """Record that the operator ran a terminal block by hand."""
        with self._acting():
            block = self._block(id, digest)
            permission.require_terminal(block)
            note = clean_text(note, "the note", self.context.secrets)
            self._write("ack", block=id, step=block.step, digest=block.digest, **self._noted(note))
            self._log("info", _with_note(f"confirmed terminal block {id} run by hand", note), block.step)
            return self.record.acks[id] | {"block_id": id}

    def mark_step(
        self, slug: str, status: str = "done", note: str | None = None, *, digest: str | None = None
    ) -> None:
        with self._acting():
            permission.require_markable(self._as_seen(digest), slug, digest)
            if status not in MARKS:
                raise RunError(f"a step is marked done or skipped, not {status!r}")
            note = clean_text(note, "the note", self.context.secrets)
            self._write("step", step=slug, status=status, **self._noted(note))
            self.marks.made(slug)
            self._decided(slug)
            self._log("info", _with_note(f"marked {status}", note), slug)

    def change_inputs(self, inputs: Mapping[str, object]) -> None:
        """A blank secret keeps its value; a plain input left out falls back to environment or default."""
        with self._acting():
            self._change_inputs(inputs)

    def fill(self, values: Mapping[str, str]) -> None:
        """Give values to placeholders, by name, for the rest of the run."""
        with self._acting():
            known = {each.name for block in self.runbook.blocks.values() for each in block.placeholders}
            if unknown := [name for name in values if name not in known]:
                raise InputError(f"{self.slug} has no placeholder {', '.join(unknown)}")
            cleaned = {name: inputs.clean_value(name, value) for name, value in values.items()}
            self._write("variables", **self.variables.fill_fields(cleaned))
            self.variables.filled = self.variables.filled | cleaned
            self.values_changed()

    def reset_carried(self) -> None:
        with self._acting():
            captures = {block.capture for block in self.runbook.blocks.values()}
            # Named, or a resumed run would repeat the blocks that gave them.
            unstored = [
                name for name in self.variables.withheld | self.variables.lost if name not in captures
            ]
            self._write("variables", reset=True, forgotten=unstored)
            self.variables.forget(unstored)
            self.variables.reset()
            self.values_changed()
            self._log("info", "carried state reset")

    def decide_to_repeat(self, slug: str) -> None:
        """In a resumed run, choose to do an undecided step again. Marking it is the other way to decide."""
        with self._acting():
            if slug in self.undecided:
                self._write("decision", step=slug)
                self._decided(slug)
                self._log("info", "decided to run this step again", slug)

    def refresh(self) -> None:
        """Take up any edit of the runbook. One that does not load leaves the last good version in place."""
        with self.context.changing():
            if self.context.ending or not self.reloader.refresh():
                return
            if self.reloader.error:
                self.context.log.write(
                    "error", ["session"], f"{self.slug} no longer loads: {self.reloader.error}"
                )
            else:
                self._take_up(self.reloader.runbook)
            self.values_changed()

    def preview(self, block: Block) -> preparation.Preview:
        return preparation.preview(self.runbook, block, self.values, self.variables)

    def latest(self, block_id: str) -> Execution | None:
        return self.launcher.latest.get(block_id)

    def unresolved(self, step: Step) -> list[Execution]:
        """The step's blocks whose latest execution went wrong."""
        return [latest for block in step.blocks if (latest := self.latest(block.id)) and latest.went_wrong]

    def step_state(self, step: Step) -> str:
        if mark := self.marks.of(step.slug):
            return mark
        if any(not execution.active for execution in self.unresolved(step)):  # A retry may yet hold.
            return "failed"
        touched = any(self.latest(block.id) or block.id in self.record.acks for block in step.blocks)
        return "ran" if touched else "untouched"

    @property
    def standing(self) -> str:
        """The status that the run would close with now."""
        if self.runbook.steps and all(self.marks.of(step.slug) for step in self.runbook.steps):
            return "completed"
        return "partial" if self.record.did_anything else "opened"

    def identity(self, block: Block) -> dict[str, str]:
        return {
            "RUNSHEETS_SESSION_ID": self.context.files.record.id,
            "RUNSHEETS_RUN_ID": self.record.id,
            "RUNSHEETS_RUN_DIR": str(self.record.dir),
            "RUNSHEETS_RUNBOOK": self.slug,
            "RUNSHEETS_STEP": block.step,
            "RUNSHEETS_BLOCK": block.id,
        }

    def values_changed(self) -> None:
        self._codes.void()
        self.context.announce(Change("run", self.slug))

    def close(self) -> None:
        self.digest = self.writer.close(self.standing, time.monotonic() - self._began)

    def _acting(self) -> contextlib.AbstractContextManager[None]:
        return self.context.acting(f"the run for {self.slug} has ended")

    def _as_seen(self, digest: str | None) -> Runbook:
        """Without a digest the caller means the runbook that it loaded, not an edit that it has not seen."""
        if digest:
            self.refresh()
        return self.runbook

    def _block(self, block_id: str, seen: str | None) -> Block:
        return permission.find_block(self._as_seen(seen), block_id, seen)

    def _require_ready(self, block: Block) -> None:
        if reason := self.undecided.get(block.step):
            raise RunError(f"step {block.step} needs a decision first: {reason}")
        self.preview(block).refuse_if_unready()
        inputs.check(self.runbook, self.values)  # An edit may have narrowed what is accepted.

    def _confirm(self, block: Block, typed: str | None, approved: str | None) -> str:
        try:
            return self._codes.confirm(block, typed, approved)
        except ConfirmationRequired:
            problem = "wrong" if typed and typed.strip() else "needs"
            self._log(
                "warn", f"destructive block {block.id} refused: {problem} confirmation code", block.step
            )
            raise

    def _start(self, block: Block, window: WindowSize | None, consent: dict[str, Any]) -> Execution:
        values = self.values | self.identity(block)
        launch = preparation.prepare(self.runbook, block, values, self.variables, window, consent)
        execution = self.launcher.start(launch)
        self.to_repeat = [waiting for waiting in self.to_repeat if waiting != block.id]
        return execution

    def _change_inputs(self, given: Mapping[str, object]) -> None:
        kept = {name: self.values.get(name) for name in inputs.secret_names(self.runbook)}
        values = inputs.resolve(self.runbook, given, kept)
        inputs.check(self.runbook, values)
        changed = [name for name, value in values.items() if value != self.values.get(name)]
        self._write(
            "inputs", forgotten=changed, **inputs.for_journal(self.runbook, values, self.context.secrets)
        )
        self.values = values
        self.variables.forget(changed)
        self.context.given |= inputs.given_plainly(self.runbook, given)
        self.values_changed()
        self._log("info", "inputs changed" + inputs.for_log(self.runbook, values, self.context.secrets))
        self._warn_of_exposed_secrets()

    def _take_up(self, runbook: Runbook) -> None:
        self.runbook = runbook
        self.context.log.write("debug", ["session"], f"reloaded {self.slug}: its files changed")
        self.values = inputs.resolve(runbook, self.values)
        fields = inputs.for_journal(runbook, self.values, self.context.secrets)
        if fields["inputs"] != self.record.inputs:
            self.writer.write_fact("inputs", **fields)
            self.writer.save_views()
        self._warn_of_exposed_secrets()

    def _warn_of_exposed_secrets(self) -> None:
        for warning in inputs.exposures(self.runbook, self.values, self.context.secrets):
            self._log("warn", warning)

    def _noted(self, note: str) -> dict[str, str]:
        return {"version": self.runbook.version} | ({"note": note} if note else {})

    def _decided(self, slug: str) -> None:
        self.undecided = {other: why for other, why in self.undecided.items() if other != slug}
        self.context.announce(Change("run", self.slug))

    def _write(self, kind: str, /, **fields: Any) -> None:
        with recording("that", self.context.root):
            self.writer.keep(self.runbook)
            self.writer.write(kind, **fields)
        self.writer.save_views()
        self.context.announce(Change("run", self.slug))

    def _log(self, level: str, text: str, *tags: str) -> None:
        self.context.log.write(level, [self.slug, *tags], text)


def _with_note(text: str, note: str) -> str:
    return f"{text}: {note}" if note else text
