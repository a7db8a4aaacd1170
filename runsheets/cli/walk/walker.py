"""Taking a plan's stages in turn, and marking each as it really went."""

import contextlib
import time

from runsheets.cli.terminal import display, prompts
from runsheets.cli.terminal.console import Console, Quit
from runsheets.cli.terminal.follow import Follower
from runsheets.cli.walk.blocks import Failure, Performer
from runsheets.cli.walk.plan import Plan, Stage, stage_of
from runsheets.cli.walk.results import Result
from runsheets.engine.run import Run
from runsheets.engine.session import Session
from runsheets.errors import RunError
from runsheets.runbook import Block, Step
from runsheets.signals import Interrupted


class _Skip(Exception):
    """The operator chose to skip the rest of the step, for this reason."""


class Walker:
    def __init__(
        self, console: Console, session: Session, run: Run, plan: Plan, results: list[Result]
    ) -> None:
        self._console, self._screen = console, console.screen
        self._session, self._run, self._plan, self._results = session, run, plan, results
        self._attended = console.attended
        self._follower = Follower(console, quiet=plan.orders.quiet)
        self._performer = Performer(
            console, run, self._follower, plan.orders.approvals, review=plan.orders.review
        )
        self._rollback: Step | None = None  # Set once the operator has chosen it.

    def walk(self) -> None:
        """Raise Failure, Quit or Interrupted unless every stage is got through."""
        try:
            for result in self._results:
                self._take(result)
        except Failure:
            if self._rollback:
                stage = stage_of(self._plan.runbook, self._rollback, whole_file=True, attended=True)
                self._results.append(Result(stage))
                with contextlib.suppress(Failure, Quit):  # The exit status stays that of the first failure.
                    self._take(self._results[-1])
            raise

    def _take(self, result: Result) -> None:
        self._console.signals.check()
        began = time.monotonic()
        try:
            result.outcome, result.detail = self._go_through(result.stage)
        except (Failure, RunError) as failure:
            result.outcome, result.detail = "failed", str(failure)
            raise
        except (Quit, Interrupted):
            state = self._run.step_state(result.stage.step)
            result.outcome = {"ran": "stopped", "failed": "failed"}.get(state, result.outcome)
            raise
        finally:
            result.seconds = time.monotonic() - began

    def _go_through(self, stage: Stage) -> tuple[str, str]:
        step = stage.step
        if stage.carried:
            return self._carry(stage)
        if stage.only_text:
            display.show_body(self._screen, step)
            return "done", ""
        display.show_heading(self._screen, stage.label, step)
        if stage.skip:
            return self._mark(step, "skipped", stage.skip)
        self._follower.progress = stage.label
        display.show_body(self._screen, step)
        self._screen.say()
        if self._plan.resumption:
            display.show_earlier_tries(self._screen, self._plan.resumption.record, stage.blocks)
        if step.destructive:
            display.show_blast_radius(self._screen, self._run.runbook)
        try:
            self._wait_for_the_word(stage)
            self._run.decide_to_repeat(step.slug)
            return self._work(stage)
        except _Skip as skip:
            return self._mark(step, "skipped", str(skip))

    def _carry(self, stage: Stage) -> tuple[str, str]:
        """A step that the resumed run finished: only what died with that run is done again."""
        blocks = [block for block in stage.blocks if block.id in self._run.to_repeat]
        display.show_heading(self._screen, stage.label, stage.step)
        self._screen.say(f"Carried over as {stage.carried}.", dim=True)
        for block in (block for block in stage.blocks if block not in blocks):
            self._screen.say(f"{block.id} was started again in the background.")
        try:
            if stage.skip:
                raise _Skip(stage.skip)
            for block in blocks:
                self._screen.say("What this block gave was not kept, so it must run again:", fg="yellow")
                display.show_script(self._screen, block)
                self._wait_for_the_word(stage)
                self._persist(stage, block)
        except _Skip as skip:
            self._session.note(f"{stage.step.slug} was carried over, and not run again: {skip}")
        return "carried", f"{stage.carried} in the earlier run"

    def _wait_for_the_word(self, stage: Stage) -> None:
        if stage.doubt:
            self._screen.say(f"This step needs a decision: {stage.doubt}.", fg="yellow")
            choice = self._console.choose("", {"run": "it again", "skip": "it"})
        elif self._attended and stage.blocks and not self._plan.orders.yes:
            choice = self._console.choose(f"{stage.label.capitalize()}:", {"": "start", "skip": ""})
        else:
            return
        if choice == "skip":
            raise _Skip(self._reason())

    def _work(self, stage: Stage) -> tuple[str, str]:
        left_out = [block for block in stage.blocks if not self._persist(stage, block)]
        names = ", ".join(block.id for block in (*left_out, *stage.excluded))
        note = f"left out: {names}" if names else ""
        if left_out and len(left_out) == len(stage.blocks):
            return self._mark(stage.step, "skipped", note)
        if stage.sign_off or left_out:
            for block in stage.step.blocked:
                self._screen.say(f"{block.id} was not run: {block.blocked_reason}.", fg="yellow")
            if self._console.choose("Is this step done?", {"yes": "", "skip": "it"}) == "skip":
                raise _Skip(self._reason())
            if stage.step.position is None:  # It can have no mark, and their word is all that there is.
                self._session.note(f"confirmed {stage.step.slug} of {self._run.slug} done")
        return self._mark(stage.step, "done", note)

    def _persist(self, stage: Stage, block: Block) -> bool:
        while True:
            try:
                return self._performer.perform(block)
            except Failure as failure:
                self._screen.say(str(failure), fg="red", bold=True)
                if not (self._attended and self._try_again(stage, failure)):
                    raise

    def _try_again(self, stage: Stage, failure: Failure) -> bool:
        runbook = self._run.runbook
        choices = {"retry": "", "skip": "the step"}
        if runbook.inputs:
            choices["inputs"] = ""
        if runbook.rollback and stage.step is not runbook.rollback:
            choices["rollback"] = ""
        try:
            while (choice := self._console.choose("What now?", choices)) == "inputs":
                prompts.change_inputs(self._console, self._run, self._run.values)
            if choice == "skip":
                raise _Skip(f"{self._reason()}; after {failure}")
        except Quit:
            return False
        if choice == "rollback":
            self._rollback = runbook.rollback
        return choice == "retry"

    def _reason(self) -> str:
        while not (note := self._console.insist("Why skip it? (for the record): ").strip()):
            pass
        return note

    def _mark(self, step: Step, status: str, note: str) -> tuple[str, str]:
        note = self._session.redact(note)
        if step.position is not None:
            self._run.mark_step(step.slug, status, note)
        elif status == "skipped":  # Only a numbered step can have a mark.
            self._session.note(f"skipped {step.slug} of {self._run.slug}: {note}")
        if status == "skipped":
            self._screen.say(f"Skipped: {note}", fg="yellow")
        return status, note
