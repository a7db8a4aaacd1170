"""What can be typed at any menu of a run: `!COMMAND`, and `> NAME: NOTE` to hand the run over."""

import re
import signal
from collections.abc import Callable, Sequence
from typing import NamedTuple

from runsheets import humanize
from runsheets.ansi import EscapeFilter
from runsheets.cli.terminal.console import NOTE, Console
from runsheets.cli.terminal.follow import Follower
from runsheets.engine import Execution, Run, Session, WalkResult
from runsheets.errors import ConfirmationRequired, InputError, RunError
from runsheets.signals import Interrupted
from runsheets.targets import fold, split_names

HINT = "At a menu, `!COMMAND` runs an unplanned command, on the record. `!` alone says more."
_HELP = (
    "!COMMAND              Run it here with bash, with the run's values. Ctrl-C stops it.",
    "!-t COMMAND           Give it your terminal, as for sudo or psql.",
    "!--timeout 2h COMMAND Allow it longer than 10 minutes.",
    "!@SET COMMAND         Run it on a set of targets, or on hosts such as @ssh:db1,db2.",
    "> NAME: NOTE          Hand the run over to whoever takes this keyboard.",
    "# NOTE                Add a note to the record.",
)
_QUOTED_ANSWER = re.compile(r"[>\s]+runsheets-")
_OPTION = re.compile(r"\s*(?:(-t)(?=\s)|--timeout[ =]\s*(\S+)|@(\S+))")


class _Typed(NamedTuple):
    code: str
    terminal: bool = False
    timeout: int | None = None
    on: str | None = None


def _read(text: str) -> _Typed:
    typed = _Typed(text)
    while found := _OPTION.match(typed.code):
        if found[2] and not (humanize.seconds_in(found[2]) >= 1):
            raise InputError("--timeout takes a time such as 90s, 30m or 2h")
        typed = _Typed(
            typed.code[found.end() :],
            typed.terminal or bool(found[1]),
            int(humanize.seconds_in(found[2])) if found[2] else typed.timeout,
            found[3] or typed.on,
        )
    if typed.terminal and typed.on:
        raise InputError("-t is for a command on this machine; to work on one host, use !-t ssh HOST")
    return typed._replace(code=typed.code.strip())


class Commands:
    def __init__(self, console: Console, session: Session, run: Run) -> None:
        self._console, self._screen, self._session, self._run = console, console.screen, session, run

    def take(self, line: str) -> bool:
        """Act on a line that was typed at a menu, and return whether it was one of ours."""
        if not line.startswith(("!", ">")) or _QUOTED_ANSWER.match(line):
            return False
        try:
            if line.strip() in ("!", ">"):
                for text in _HELP:
                    self._screen.say(f"  {text}", dim=True)
            elif line.startswith(">"):
                self._hand_over(line[1:])
            else:
                self._command(_read(line[1:]))
        except RunError as error:
            if self._run.runbook.blank and not self._console.attended:
                raise  # The lines that follow were written in the belief that this one ran.
            self._screen.say(f"  Nothing was done: {error}", fg="red")
        return True

    def until_quit(self) -> WalkResult:
        """The whole of a run that has no runbook."""
        self._screen.say("Type `!COMMAND` to run it on the record, `# NOTE` for a note, and q to finish.")
        try:
            self._take_lines()
        except RunError as error:
            self._run.cut_short(problem := f"a line was refused, and the rest were not read: {error}")
            return WalkResult("error", [], problem, 1)
        verdict = self._run.verdict
        if verdict.state == "failed":
            return WalkResult("failed", [], verdict.reasons[0], 1)
        return WalkResult("finished", [])

    def _take_lines(self) -> None:
        while (line := self._console.ask("blank run: ", menu=True)) is not None:
            if line.strip().lower() in ("q", "quit", "exit"):
                break
            if line.startswith(NOTE) and line.removeprefix(NOTE).strip():  # From a pipe.
                self._run.note(line.removeprefix(NOTE))
            elif line.strip():
                self._screen.say(
                    "  A command starts with `!`. `!` alone says more, and q finishes.", dim=True
                )

    def _hand_over(self, text: str) -> None:
        name, colon, note = text.partition(":")
        if not colon:
            raise InputError("to hand the run over, type `> NAME: NOTE`")
        if self._console.attended:  # A line that is pasted from chat can start with `>`.
            self._console.discard_paste()
            if not self._console.agrees(f"Hand this run, and the keyboard, over to {name.strip()}?"):
                return
        self._run.hand_over(name, note)
        self._session.pass_keyboard(holder := self._run.state.tracker.people.holder)
        self._screen.say(f"  Handed over. What is done at this terminal is now on record as {holder}.")

    def _command(self, typed: _Typed) -> None:
        run, code, timeout = self._run, typed.code, typed.timeout
        if (on := typed.on) is None:
            window = self._screen.window if typed.terminal else None
            started = self._confirmed(
                lambda word: [run.execute_command(code, word, timeout=timeout, window=window)]
            )
        elif names := self._confirm_list(on):
            started = self._confirmed(
                lambda word: run.execute_command_on(on, names, code, word, timeout=timeout)
            )
        else:
            started = []
        if not started:
            self._screen.say("  Not run.", fg="yellow")
            return
        self._screen.say(f"-> {started[0].block_id} (unplanned)", dim=True)
        self._follow(started)

    def _confirm_list(self, on: str) -> list[str]:
        names, pins = self._run.command_targets(on), self._run.command_pins(on)
        self._screen.say(
            f"  {humanize.count(len(names), 'target')}, all at once: {fold(names, 2000)}", bold=True
        )
        if pins:
            self._screen.say("  " + "  ".join(map("=".join, pins.items())))
        answer = (self._console.ask("Run it there? [y/N, or only these names]: ") or "").strip()
        if answer.lower() in ("", "n", "no", "y", "yes"):
            return names if answer.lower().startswith("y") else []
        return split_names(answer)

    def _confirmed(self, start: Callable[[str | None], list[Execution]]) -> list[Execution]:
        word = None
        while True:
            try:
                return start(word)
            except ConfirmationRequired as required:
                if not self._console.attended:  # The next piped line is another command.
                    raise RunError(f"{required.reason}, so it needs its code, at a terminal") from None
                where = f" in {self._run.environment}" if self._run.environment else ""
                why = "That is not the code" if word else required.reason
                self._screen.say(f"  {why}.", fg="red")
                if not (
                    word := self._console.ask(
                        f"Type {required.challenge} to run it{where}, or Enter not to: "
                    )
                ):
                    return []

    def _follow(self, executions: Sequence[Execution]) -> None:
        """Ctrl-C stops the command, and leaves the run as it was."""
        console, shown = self._console, 0
        with console.signals.unsuspended():
            try:
                for execution in executions:
                    self._heading(execution)
                    shown += 1
                    Follower(console, quiet=False).follow(execution)
                    self._report(execution)
            except Interrupted as interrupted:
                for execution in executions:
                    execution.stop()
                if interrupted.number != signal.SIGINT:
                    raise
                console.signals.dismiss()
                self._report(executions[shown - 1].wait())
                for execution in executions[shown:]:
                    self._heading(execution.wait())
                    self._screen.write(EscapeFilter(colour=False).feed(execution.tail(4096).data))
                    self._report(execution)
        console.discard_typing()

    def _heading(self, execution: Execution) -> None:
        if execution.target:
            self._screen.say(f"On {execution.target}:", bold=True)

    def _report(self, execution: Execution) -> None:
        self._console.show_notices()
        took = f"ok in {execution.duration:.2f}s" if execution.passed else execution.ending
        self._screen.say(f"{execution.label}: {took}", fg="green" if execution.passed else "red")
