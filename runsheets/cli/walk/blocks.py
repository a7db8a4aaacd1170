"""Getting one block done: the questions before it, its run, and the verdict."""

import contextlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from runsheets.cli.terminal import display, prompts
from runsheets.cli.terminal.console import Console
from runsheets.cli.terminal.follow import Follower
from runsheets.cli.walk.work import approval_of, elsewhere
from runsheets.engine.consent import Review
from runsheets.engine.execution import Execution
from runsheets.engine.run import Run
from runsheets.errors import ConfirmationRequired, RunError
from runsheets.runbook import Block

TIMED_OUT = 124

_GLIMPSE = 50
_SETTLING = 0.3  # Seconds. A background block that fails this soon never started its job.


class Failure(Exception):
    def __init__(self, what: str, why: str, status: int = 1) -> None:
        super().__init__(f"{what}: {why}")
        self.status = status


class Performer:
    """`perform` raises Failure unless the block was done, or the operator chose to leave it out."""

    def __init__(
        self,
        console: Console,
        run: Run,
        follower: Follower,
        approvals: Iterable[str] = (),
        *,
        review: bool = True,
    ) -> None:
        self.console, self.screen, self.run, self.follower = console, console.screen, run, follower
        self._approvals, self._review = set(approvals), review

    def perform(self, block: Block) -> bool:
        """Whether it was done."""
        try:
            if block.kind == "terminal":
                return self.by_hand(block)
            if not block.adoption:
                return self.execute(block)
            if self._review:
                return self._reviewed(block, "agreed")
            return self.execute(block, review="waived")
        except RunError as error:
            raise Failure(block.id, str(error)) from error

    def by_hand(self, block: Block) -> bool:
        self.show_by_hand(block)
        choices = {"yes": "", "no": ""}
        if block.command and (self._review or not block.adoption):
            choices["run"] = "it here"
        if block.adoption:
            choices["skip"] = "it"
        choice = self.console.choose("Did you run it?", choices)
        if choice == "run" and block.adoption:
            return self._reviewed(block, "here")
        if choice == "run":
            self._ask_for_values(block)
            start = partial(self.run.execute_at_terminal, block.id, self.screen.window)
            return self._see_through(start, interactive=True)
        return choice != "skip" and self.acknowledge(block, choice == "yes")

    def show_by_hand(self, block: Block) -> None:
        self.screen.say(f"Run this yourself{elsewhere(block)}:", fg="yellow")
        for line in block.fence.removesuffix("\n").split("\n"):
            self.screen.say(f"  {line}")
        if self.console.at_terminal:
            display.show_values(self.screen, "With", self.run.preview(block).values)

    def acknowledge(self, block: Block, ran: bool) -> bool:
        if not ran:
            raise Failure(block.id, "not confirmed")
        self.run.acknowledge(block.id, self.console.ask("Note (optional): "))
        return True

    def execute(self, block: Block, *, review: Review | None = None, pty: bool = False) -> bool:
        self._ask_for_values(block)
        interactive = pty or block.interactive
        consent = self._consent(block, review)
        while True:
            window = self.screen.window if interactive else None
            start = partial(self.run.execute, block.id, review=review, window=window, **consent)
            try:
                return self._see_through(start, interactive=interactive)
            except ConfirmationRequired:
                if not (self.console.attended and (consent["confirm"] or "").strip()):
                    raise Failure(block.id, "not confirmed") from None
            self.screen.say("That is not the code. Type it again, or press Enter to leave the block.")
            consent = self._ask_for_code(block)

    def around(self, *, interactive: bool) -> contextlib.AbstractContextManager[object]:
        """Entered just before a block starts, and left when it has ended."""
        stack = contextlib.ExitStack()
        stack.callback(self.console.discard_typing)
        return stack

    def announce(self, execution: Execution) -> None:
        first, *rest = execution.block.code.strip().split("\n")
        more = " ..." if rest or len(first) > _GLIMPSE else ""
        self.screen.say(f"-> {execution.block_id}: {first[:_GLIMPSE]}{more}", dim=True)

    def report(self, execution: Execution) -> None:
        """Say how a block went, short of the reason for a failure."""
        if execution.background and not execution.done:
            self.screen.say("It runs in the background until the end. Its output is in", fg="green")
            self.screen.say(str(execution.out_path), dim=True)
        elif execution.passed and not execution.background:
            matched = ", as expected" if execution.matched else ""
            captured = f", captured {name}" if (name := execution.block.capture) else ""
            self.screen.say(f"ok in {execution.duration:.2f}s{matched}{captured}", fg="green")
        elif self.follower.quiet and not (execution.interactive or execution.background):
            for line in display.output_tail(execution):
                self.screen.say(line)

    def _see_through(self, start: Callable[[], Execution], *, interactive: bool) -> bool:
        with self.around(interactive=interactive):
            self.console.signals.check()
            execution = start()
            self.announce(execution)
            if execution.background:
                self.follower.settle(execution, _SETTLING)
            else:
                execution = self.follower.follow(execution)
        return self._judged(execution)

    def _judged(self, execution: Execution) -> bool:
        still_up = not execution.done
        self.console.show_notices()
        self.report(execution)
        if still_up or execution.passed:
            return True
        if differences := display.differences(execution):
            self.screen.say(f"{execution.block_id}: the output is not what the expect block says:")
            for line in differences:
                self.screen.say(line)
        status = TIMED_OUT if execution.state == "timed_out" else execution.failure and execution.exit_status
        raise Failure(execution.block_id, display.ending(execution), status or 1)

    def _reviewed(self, block: Block, review: Review) -> bool:
        self.screen.say("Review this script:", fg="yellow")
        display.show_script(self.screen, block)
        prompts.fill_placeholders(self.console, self.run, self.run.preview(block).unfilled)
        choices = {"yes": ""}
        if review != "here" and not block.interactive and block.kind != "background":
            choices["terminal"] = "attached"
        if block.placeholders:
            choices["values"] = ""
        while True:
            preview = self.run.preview(block)
            display.show_setting(self.screen, preview)
            choice = self.console.choose("Run it on this machine?", choices | {"skip": "it"})
            if choice == "skip":
                return False
            if choice != "values" and not preview.unfilled:
                return self.execute(block, review=review, pty=choice == "terminal" or review == "here")
            prompts.fill_placeholders(
                self.console, self.run, block.placeholders if choice == "values" else preview.unfilled
            )

    def _ask_for_values(self, block: Block) -> None:
        if self.console.attended:
            preview = self.run.preview(block)
            prompts.change_inputs(self.console, self.run, preview.blank)
            prompts.fill_placeholders(self.console, self.run, preview.unfilled)

    def _consent(self, block: Block, review: Review | None) -> dict[str, Any]:
        """The arguments that let a destructive block run."""
        if not block.destructive:
            return {}
        if approval_of(block) in self._approvals:
            self._approvals.remove(approval_of(block))  # Good once, like a code.
            self.screen.say(f"{block.id} is destructive, and approved by --confirm", fg="red")
            return {"approve": block.digest}
        self.run.preview(block).refuse_if_unready()
        if self.console.at_terminal and review in (None, "waived"):  # At review they have just seen it.
            display.show_script(self.screen, block)
            display.show_setting(self.screen, self.run.preview(block))
        return self._ask_for_code(block)

    def _ask_for_code(self, block: Block) -> dict[str, Any]:
        code = self.run.challenge(block.id)
        return {"confirm": self.console.ask(f"{block.id} is destructive. Type {code} to run it: ")}
