"""Follow a file from fence to fence, to know which blocks are meant for another machine or program."""

import re
from collections.abc import Sequence

from runsheets.runbook.adopt.prompts import prompt_in_prose
from runsheets.runbook.adopt.shells import Opened, opened_by
from runsheets.shell.syntax import Command, shown

_NEW_PASSAGE = re.compile(r"^(?:\S|[ \t]*+(?:[-*+]|\d++[.)]) )", re.MULTILINE)


class Whereabouts:
    def __init__(self) -> None:
        self._open_shells: list[tuple[Opened, str]] = []
        self._prose_prompt: str | None = None

    def read_prose(self, prose: str, *, new_step: bool) -> None:
        """A prompt holds for the rest of its list item, and for fences with nothing between them."""
        prompt = prompt_in_prose(prose)
        if prompt or new_step or _NEW_PASSAGE.search(prose):
            self._prose_prompt = prompt

    def read_block(self, commands: Sequence[Command], foreign_prompt: str | None, line: int) -> str | None:
        """Why the block belongs in the operator's terminal, if it does."""
        inside = self._open_shells[-1][1] if self._open_shells else None
        opens = [reason for command in commands if (reason := self._follow(command, line))]
        if foreign_prompt:
            return f"its prompt, `{foreign_prompt}`, is that of another machine, user or program"
        if opens:
            return opens[0]
        if self._prose_prompt:
            return f"the text before it shows the prompt `{self._prose_prompt}`"
        return inside and f"it comes after {inside}, with no `exit` between"

    def _follow(self, command: Command, line: int) -> str | None:
        if command.inside or command.has_input:
            return None
        if command.program in ("exit", "logout") and not command.conditional:
            del self._open_shells[-1:]
        opened = opened_by(command.call)
        if not opened:
            return None
        text = shown(" ".join(command.call))
        if opened is Opened.CLIENT:
            return f"`{text}` opens another program's prompt"
        # Nobody enters one container from another: the author left out an exit.
        if opened is Opened.CONTAINER and self._open_shells and self._open_shells[-1][0] is opened:
            self._open_shells.pop()
        self._open_shells.append((opened, f"`{text}` (line {line})"))
        return f"`{text}` opens a shell elsewhere"
