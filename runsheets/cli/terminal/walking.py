"""A walk at the terminal: show what it reports, and put its questions to the operator."""

import contextlib
import os
import signal
from collections.abc import Callable, Sequence

from runsheets.cli import output
from runsheets.cli.terminal import approval, display, retries, rolling
from runsheets.cli.terminal.console import STDERR, Console, Quit, Screen
from runsheets.cli.terminal.follow import Follower
from runsheets.cli.terminal.prompts import Prompter
from runsheets.engine import (
    STOPPED,
    Answer,
    ApprovalSettled,
    ApprovalWanted,
    BlockEnded,
    BlockFailed,
    BlockLeftOut,
    BlockStarted,
    BlockStarting,
    Execution,
    PlannedStep,
    Question,
    RollEnded,
    RollStarted,
    Run,
    Running,
    Session,
    StepEnded,
    StepResult,
    StepStarted,
    TargetsResolved,
    Update,
    Walk,
    WalkResult,
)
from runsheets.record import Grid
from runsheets.signals import Interrupted

_TICK = 1.0  # Seconds between updates of the time left.


class TerminalWalk:
    def __init__(
        self,
        console: Console,
        session: Session,
        run: Run,
        walk: Walk,
        prompter: Prompter,
        *,
        quiet: bool,
        where: Sequence[str] = (),
    ) -> None:
        """`where` has the options that find the records."""
        self.console, self.screen, self.session, self.run = console, console.screen, session, run
        self._walk, self._prompter, self._where = walk, prompter, where
        console.take_note = run.note
        self._follower = Follower(console, quiet=quiet)
        self.while_running = contextlib.ExitStack()  # From just before a block starts until it has ended.
        self._while_rolling = contextlib.ExitStack()
        self._roll: rolling.RollDisplay | None = None
        self._targets: list[str] = []
        self._unshown: PlannedStep | None = None  # It does not seem to apply, so its text is held back.
        self._has_heading = False

    def go(self) -> WalkResult:
        try:
            with self._while_rolling, self.while_running:
                return self._advance_to_the_end()
        except Interrupted as interrupted:
            if interrupted.number == signal.SIGINT and self.console.attended and self._walk.cleanups_due:
                self._offer_to_clean_up()
            raise
        finally:
            self._walk.abandon()
            if self._roll and (current := self._walk.current):  # After a signal: some may be left partway.
                for grid in self.run.state.grids(current.slug):
                    self.show_recap(grid)

    def _advance_to_the_end(self) -> WalkResult:
        while not isinstance(update := self._walk.advance(), WalkResult):
            self._handle(update)
        return update

    def _offer_to_clean_up(self) -> None:
        """After Ctrl-C the walk leads to that question. Any further signal ends it at once."""
        self._walk.stop()
        self.console.signals.dismiss()
        with contextlib.suppress(Interrupted), self._while_rolling, self.while_running:
            self.console.signals.check()
            self._advance_to_the_end()

    def _handle(self, update: Update) -> None:
        signals = self.console.signals
        if self._unshown and not isinstance(update, StepEnded):
            self._reveal(self._unshown, update)
        match update:
            case StepStarted(planned):
                signals.check()
                self._step_started(planned)
            case Question():
                self.while_running.close()
                try:
                    answer = self._prompter.answer(update)
                except Quit:
                    answer = Answer("quit")
                if answer:
                    self._walk.answer(update.id, answer)
            case ApprovalWanted():
                self.session.log.drain()
                approval.show_wanted(self.screen, update, self._where)
            case ApprovalSettled(settled):
                approval.show_settled(self.screen, settled)
            case BlockStarting(block, interactive, preconfirmed):
                if preconfirmed:
                    self.screen.say(f"{block.id} is destructive, and --confirm lets it run", fg="red")
                self.while_running.enter_context(signals.unsuspended())
                self.before_block(interactive=interactive)
                self._walk.window = self.screen.window
                signals.check()
            case TargetsResolved():
                self._targets = update.names
                rolling.show_list(self.screen, update)
            case RollStarted():
                self._while_rolling.enter_context(signals.unsuspended())
                self._while_rolling.callback(self.console.discard_typing)
                self._roll = self.start_roll(update)
            case RollEnded(_, grid):
                self._while_rolling.close()
                self._roll = None
                self.show_recap(grid)
            case BlockStarted(execution) if self._roll:
                self._roll.started(execution)
                if execution.interactive:
                    self.screen.say(f"On {execution.target}:", bold=True)
                    self._follower.follow(execution)
            case BlockEnded(execution) if self._roll:
                self.while_running.close()
                self._roll.ended(execution)
                signals.check()
            case Running(_, timeout) if self._roll:
                self.console.show_notices()
                timeout = timeout or (_TICK if self._roll.counts_down else None)
                signals.wait(0 if self._roll.catch_up() else timeout)
            case BlockStarted(execution):
                if execution.attempt == 1:
                    self.announce(execution)
                if not execution.background:
                    self._follower.follow(execution)
            case Running(execution) if execution and execution.done and execution.time_left is not None:
                self.console.show_notices()
                self._follower.await_retry(execution)
            case Running(_, timeout):
                self.console.show_notices()
                signals.wait(timeout)
            case BlockEnded(execution):
                self._ended(execution)
            case BlockFailed(message):
                self.while_running.close()
                self.screen.say(message, fg="red", bold=True)
            case BlockLeftOut(block, reason):
                display.show_left_out(self.screen, block, reason)
            case StepEnded(result):
                self._step_ended(result)

    def _step_started(self, planned: PlannedStep) -> None:
        self._follower.progress, self._has_heading = planned.label, False
        if planned.inherited and self.run.state.inapplicable(planned.step.slug):
            display.show_inapplicable(self.screen, planned, "as in the earlier run")
        elif (
            planned.inherited
            or planned.skip
            or self.run.applicability(planned.step).state != "not_applicable"
        ):
            self._reveal(planned, None)
        else:
            self._unshown = planned

    def _reveal(self, planned: PlannedStep, update: Update | None) -> None:
        """A step's text is shown once it may run. The question whether to override needs only its heading."""
        if not self._has_heading:
            self._has_heading = True
            self.show_heading(planned)
        if not (isinstance(update, Question) and update.kind == "not_applicable"):
            self._unshown = None
            self.show_step(planned)

    def _step_ended(self, result: StepResult) -> None:
        self._unshown = None
        if result.outcome != "skipped":
            return
        if not result.not_applicable:
            self.screen.say(f"Skipped: {result.detail}", fg="yellow")
        elif self._has_heading:
            self.screen.say(f"Not applicable: {result.reason}", fg="yellow")
        else:
            display.show_inapplicable(self.screen, result.planned, result.reason)

    def _ended(self, execution: Execution) -> None:
        block = execution.block
        if retries.will_retry(execution):
            if line := self._follower.repeats.line_for(execution):
                self.screen.say(line, fg="yellow")
            return
        self.while_running.close()
        self.console.show_notices()
        self.report(execution)
        if differences := display.differences(execution):
            self.screen.say(f"{block.id}: the output is not what the expect block says:")
            for line in differences:
                self.screen.say(line)

    def show_heading(self, planned: PlannedStep) -> None:
        if not planned.only_text:
            display.show_heading(self.screen, planned)

    def show_step(self, planned: PlannedStep) -> None:
        screen, step = self.screen, planned.step
        if planned.inherited:
            display.show_inherited(screen, planned, self.run.to_repeat)
        elif not planned.skip:
            if step.when:
                found = self.run.applicability(step)
                overridden = ", and that was overridden" * (found.state == "overridden")
                screen.say(f"Condition: {found.reason + overridden if found.may_run else step.condition}")
            if step.items and self._prompter.goes_by_item:
                display.show_list_in_brief(screen, step)
            else:
                display.show_body(screen, self.run.runbook, step)
        if not (planned.inherited or planned.skip or planned.only_text):
            screen.say()
            answered = (name for name in step.ask if name not in self.run.unanswered)
            display.show_values(screen, "Answered", {name: self.run.shown_inputs[name] for name in answered})
            display.show_earlier_tries(screen, self.run.state, planned.blocks)
            if step.destructive:
                display.show_blast_radius(screen, self.run.runbook)
            if self.run.runbook.needs_approval(step):
                screen.say("It runs only once a second person has approved it.", fg="yellow")

    def start_roll(self, roll: RollStarted) -> rolling.RollDisplay:
        return rolling.RollDisplay(self.screen, roll, self._targets, quiet=self._follower.quiet)

    def show_recap(self, grid: Grid) -> None:
        self.console.show_notices()
        rolling.show_recap(self.screen, grid)

    def before_block(self, *, interactive: bool) -> None:
        self.while_running.callback(self.console.discard_typing)

    def announce(self, execution: Execution) -> None:
        self.screen.say(display.glimpse(execution.block), dim=True)

    def report(self, execution: Execution) -> None:
        """Say how a block went. The reason for a failure comes after."""
        if execution.background and not execution.done:
            self.screen.say("It runs in the background until the end. Its output is in", fg="green")
            self.screen.say(str(execution.out_path), dim=True)
        elif execution.passed and not execution.background:
            matched = ", as expected" if execution.matched else ""
            captured = f", captured {name}" if (name := execution.block.capture) else ""
            attempts = retries.attempts_taken(execution)
            self.screen.say(f"ok in {execution.duration:.2f}s{matched}{captured}{attempts}", fg="green")
        elif self._follower.quiet and not (execution.interactive or execution.background):
            for line in display.output_tail(execution):
                self.screen.say(line)


def in_session(console: Console, session: Session, work: Callable[[], WalkResult]) -> WalkResult:
    """End the session however the work ends, and tell its log how."""
    session.subscribe(console.signals.wake)
    how = "error"
    try:
        result = work()
        how = "quit" if result.outcome == "stopped" else result.outcome
    except Interrupted:
        how = STOPPED
        raise
    except Quit:
        how = "quit"
        raise
    finally:
        session.end(how)
    if session.seal_error and result.ok:
        return WalkResult("error", result.steps, session.seal_error, 1)
    return result


def show_closing_lines(
    console: Console, session: Session, *, aside: bool = False, warnings: Sequence[str] = ()
) -> None:
    """With `aside`, on standard error."""
    lines = output.closing_lines(session)
    for line in () if aside else lines:
        console.say(line)
    for line in () if aside else warnings:
        console.say(line, fg="red", bold=True)
    console.screen.flush()
    # Ctrl-C ends a `tee` too, and the operator still needs the digest.
    if aside or (console.screen.closed and os.isatty(STDERR)):
        with contextlib.closing(Screen(STDERR, console.signals)) as screen:
            for line in (*lines, *warnings):
                screen.say(line)
