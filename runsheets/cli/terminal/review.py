"""Reviewing an adopted block at the terminal, and correcting where it runs or what it says."""

import click

from runsheets.cli.terminal import display
from runsheets.cli.terminal.console import Console
from runsheets.cli.terminal.inputs import fill_placeholders, offer
from runsheets.engine import Run
from runsheets.errors import RunError
from runsheets.runbook import Block, Item, Step

CORRECTIONS = ("where", "edit")


class Reviewer:
    def __init__(self, console: Console, run: Run) -> None:
        self._console, self._screen, self._run = console, console.screen, run
        self._item: Item | None = None

    def show_item(self, step: Step, item: Item) -> None:
        if item != self._item:
            self._item = item
            self._screen.say()
            self._screen.say(f"Item {item.number} of {step.items[-1].number}", bold=True)
            display.show_text(self._screen, step.lines(item.line, item.end))
            self._screen.say()

    def show(self, block: Block) -> None:
        assert block.adoption
        screen = self._screen
        if left_out := block.adoption.left_out:
            screen.say("As written, with `-` before each line that is left out:", fg="yellow")
            for number, line in enumerate(block.fence.removesuffix("\n").split("\n")):
                screen.say(f"  - {line}" if number in left_out else f"  | {line}", dim=number in left_out)
        screen.say("Review this script:", fg="yellow")
        display.show_script(screen, block)
        found = block.on and self._run.resolved(block.on)
        display.show_values(screen, "There", found["pins"] if found else {})
        for note in block.adoption.notes:
            screen.say(note, dim=True)
        self.show_cautions(block)

    def show_cautions(self, block: Block) -> None:
        for text in self._run.cautions(block):
            self._screen.say(text, fg="yellow")

    def labels(self, block: Block) -> dict[str, str]:
        """For a menu. A piped line is never a correction, as its further questions would take the next."""
        run = self._run
        if not self._console.attended or run.runbook.needs_approval(run.runbook.documents[block.step]):
            return {}
        return {"where": "it runs", **({} if run.commands_refused else {"edit": ""})}

    def correct(self, choice: str, block: Block) -> bool:
        """Return whether the block now reads differently, or need not be run."""
        run = self._run
        before = run.reviewed(block), run.is_needless(block)
        try:
            self._edit(block) if choice == "edit" else self._choose_place(block)
        except (RunError, click.ClickException) as error:
            self._screen.say(f"  Nothing was changed: {error}", fg="red")
        if not (is_changed := (run.reviewed(block), run.is_needless(block)) != before):
            self.show_cautions(block)
        return is_changed

    def _choose_place(self, block: Block) -> None:
        run, offered = self._run, self._run.offered_target(block)
        offered = "" if offered.endswith(":") else offered
        labels = {
            "here": "",
            "target": f"({offered})" if offered else "",
            **({"already": "on that host"} if run.is_for_another_host(block) else {}),
            "myself": "by hand",
            "": "goes back",
        }
        if (choice := self._console.choose("Where?", labels)) == "target":
            fill_placeholders(self._console, run, run.needed_for_target(block))
            typed = self._console.insist(f"ssh:HOST, pod:NAME or docker:NAME{offer(offered)}: ").strip()
            if typed or offered:
                run.choose_place(block.id, typed or offered)
        elif choice:
            run.choose_place(block.id, {"here": "here", "already": "host", "myself": "hand"}[choice])

    def _edit(self, block: Block) -> None:
        self._screen.flush()
        if (script := click.edit(block.code, extension=".sh")) is not None:
            self._run.edit_script(block.id, script)
