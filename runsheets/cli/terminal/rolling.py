"""Showing a step as it rolls over its targets: their output, a progress line and a recap."""

from collections.abc import Sequence

from runsheets import humanize
from runsheets.ansi import to_text
from runsheets.cli.output import colour_of
from runsheets.cli.terminal import display, retries
from runsheets.cli.terminal.console import Screen
from runsheets.engine import Execution, RollStarted, TargetsResolved
from runsheets.record import Grid, gap_line
from runsheets.runbook import Block
from runsheets.targets import fold

_LONGEST_LINE = 8192  # Bytes. A longer one is shown in pieces, so that none is held back for long.
_WIDEST_NAME = 32


def show_list(screen: Screen, update: TargetsResolved) -> None:
    found, names = update.found, update.names
    limited = f", limited from {len(found['names']):,}" if len(names) < len(found["names"]) else ""
    screen.say(f"On {update.on.text} ({len(names):,}{limited}): {fold(names, 2000) or 'nothing'}", bold=True)
    display.show_values(screen, "  In", found["pins"])


def show_recap(screen: Screen, grid: Grid) -> None:
    screen.say(f"Recap of {grid.on}:", bold=True)
    for state, text in grid.recap():
        screen.line(f"  {screen.styled(f'{state:12}', fg=colour_of(state))}{screen.styled(text)}")


class RollDisplay:
    """Each line starts with its target's name. Output is read from its file, so no block waits for it."""

    def __init__(self, screen: Screen, roll: RollStarted, names: Sequence[str], *, quiet: bool) -> None:
        self._screen, self._roll, self._quiet = screen, roll, quiet
        self._width = min(max(map(len, names), default=0), _WIDEST_NAME)
        self._shown: dict[Execution, int] = {}  # The offset that each running block has been shown up to.
        self._announced: set[str] = set()
        self._through = self._failed = 0
        self._repeats = retries.Repeats()
        self._timed: dict[str | None, Execution] = {}  # By target, the last attempt of a `retry-for`.

    @property
    def counts_down(self) -> bool:
        return bool(self._timed)

    def started(self, execution: Execution) -> None:
        self._shown[execution] = 0
        if execution.time_left is not None:
            self._timed[execution.target] = execution
        if execution.block_id not in self._announced:
            self._announced.add(execution.block_id)
            self._screen.say(display.glimpse(execution.block), dim=True)

    def catch_up(self) -> bool:
        """Show the whole lines that have come, and the progress line. Return whether there were any."""
        showed = False
        for execution in self._shown:
            if not execution.background and self._screen.has_room:
                showed |= self._show_more(execution)
        under_way = list(dict.fromkeys([*(each.target for each in self._shown), *self._timed]))
        counts = f"{self._through:,} of {self._roll.targets:,} through, {self._failed:,} failed"
        counts += f", {len(under_way):,} running ({fold([name or '' for name in under_way[:2]])})"
        if first := next(iter(self._timed.values()), None):
            counts += f", {retries.time_left(first)}"
        self._screen.show_status(f"{self._roll.planned.label}: {counts}; Ctrl-C stops them")
        return showed

    def ended(self, execution: Execution) -> None:
        is_repeat = self._is_held_back(execution)
        if execution.done and not (execution.interactive or execution.background or is_repeat):
            self._show_the_rest(execution)
        del self._shown[execution]
        if not retries.will_retry(execution):
            self._timed.pop(execution.target, None)
            self._show_result(execution)
        elif line := self._repeats.line_for(execution):
            self._say(execution, line, "yellow")

    def _is_held_back(self, execution: Execution) -> bool:
        return not self._shown[execution] and self._repeats.holds_back(execution)

    def _show_result(self, execution: Execution) -> None:
        block, attempts = execution.block, retries.attempts_taken(execution)
        if execution.passed or not execution.done:
            self._through += self._is_last(block)
            if self._is_last(block) and not self._quiet:
                self._say(
                    execution, f"ok{attempts}" if execution.done else "running in the background", "green"
                )
        else:
            self._failed += not execution.stop_requested
            unseen = display.output_tail(execution) if self._quiet or execution.background else []
            for line in (*unseen, *display.differences(execution)):
                self._say(execution, line.strip())
            self._say(execution, f"{block.id}: {execution.ending}{attempts}", "red")

    def _is_last(self, block: Block) -> bool:
        return block.id == [each for each in self._roll.blocks if each.executable][-1].id

    def _show_the_rest(self, execution: Execution) -> None:
        screen = self._screen
        while not self._quiet and self._shown[execution] < execution.output_size:
            if not screen.has_room:
                screen.flush()
            if not (screen.has_room and self._show_more(execution)):
                left = humanize.size(execution.output_size - self._shown[execution])
                self._say(execution, f"[{left} more is not shown; see {execution.out_path}]")
                return

    def _show_more(self, execution: Execution) -> bool:
        shown, done = self._shown[execution], execution.done
        if self._quiet or execution.interactive or shown >= execution.output_size:
            return False
        if self._is_held_back(execution):
            return False
        offset, data = execution.read(shown, 8 * _LONGEST_LINE)
        if not (done and offset + len(data) >= execution.output_size):
            whole = data.rfind(b"\n") + 1
            data = data[:whole] if whole or len(data) < _LONGEST_LINE else data
        if data:
            self._shown[execution] = offset + len(data)
            text = (gap_line(offset - shown) if offset > shown else b"") + data
            for line in to_text(text.decode(errors="replace")).removesuffix("\n").split("\n"):
                self._say(execution, line, mark="|")
        return bool(data)

    def _say(self, execution: Execution, text: str, colour: str | None = None, mark: str = ":") -> None:
        name = self._screen.styled(f"{execution.target or '':{self._width}} {mark}", dim=True)
        self._screen.line(f"{name} {self._screen.styled(text, fg=colour)}")
