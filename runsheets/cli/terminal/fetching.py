"""Fetching a run's inputs: showing each command first, and asking what to do if it fails."""

from collections.abc import Callable

from runsheets.cli.terminal import display
from runsheets.cli.terminal.console import Console
from runsheets.cli.terminal.inputs import ask_input, change_inputs
from runsheets.engine import Run, to_fetch
from runsheets.errors import FetchError
from runsheets.runbook import Input


class Fetcher:
    def __init__(self, console: Console, run: Run, *, drain_log: Callable[[], object] = lambda: None) -> None:
        self._console, self._run, self._drain_log = console, run, drain_log
        self._inputs = {each.name: each for each in run.runbook.inputs if each.fetch}
        self._given_up: set[str] = set()

    def start(self) -> None:
        """As the run opens. The walk may fetch by itself what waits for an answer, so that is shown now."""
        for name in (name for name in self._inputs if self._run.values[name]):
            self._console.say(f"{name} is not fetched, as it has a value already.", fg="yellow")
        for name, command in to_fetch(self._run.runbook, self._run.values).items():
            if name not in self._run.unfetched:
                self._console.say(f"Will fetch {name} later, with: {command}")
        self.fetch_all()

    def fetch_all(self) -> None:
        """Those that wait for a value. With nobody to ask, a failure raises FetchError."""
        while name := next((name for name in self._run.unfetched if name not in self._given_up), None):
            self._fetch(self._inputs[name])

    def revise(self) -> None:
        """After a change of the other inputs: fetch what that blanked, and offer to renew the rest."""
        kept = [each for each in self._inputs.values() if self._run.values[each.name]]
        self._given_up.clear()
        self.fetch_all()
        for each in kept:
            choice = self._console.choose(
                f"{each.name}:", {"": "keep", "fetch": "it again", "type": "a value"}
            )
            if choice == "fetch":
                self._fetch(each)
            elif choice == "type":
                self._type(each)
        self.fetch_all()

    def _fetch(self, declared: Input) -> None:
        console, run = self._console, self._run
        others = [name for name in run.values if name not in self._inputs and name not in run.unanswered]
        choices = {"retry": "", "type": "the value", **({"inputs": ""} if others else {})}
        while True:
            try:
                return self._try(declared)
            except FetchError as error:
                if not console.attended:
                    raise
                console.say(str(error), fg="red", bold=True)
            choice = console.choose("What now?", choices | {"continue": "without it"})
            if choice == "continue":
                return self._given_up.add(declared.name)
            if choice == "inputs":
                change_inputs(console, run, others)
            elif choice == "type" and self._type(declared):
                return None

    def _try(self, declared: Input) -> None:
        console, name = self._console, declared.name
        self._drain_log()
        console.say(f"Fetching {name} with: {declared.fetch}")
        console.screen.flush()
        console.signals.check()
        try:
            with console.signals.unsuspended():
                self._run.fetch([name], wait=console.signals.wait)
        finally:
            console.discard_typing()
            self._drain_log()
        display.show_values(console.screen, "Fetched", {name: self._run.shown_inputs[name]})

    def _type(self, declared: Input) -> bool:
        if value := ask_input(self._console, declared, ""):
            self._run.change_inputs(self._run.values | {declared.name: value})
        return bool(value)
