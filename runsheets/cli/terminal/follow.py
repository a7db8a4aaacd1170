"""Showing what a block prints, and notices of other blocks."""

from collections import Counter, deque
from collections.abc import Callable

from runsheets import humanize
from runsheets.ansi import EscapeFilter
from runsheets.cli.terminal import display, retries
from runsheets.cli.terminal.console import Console, Screen
from runsheets.cli.terminal.passthrough import Passthrough, passed_through
from runsheets.engine import Change, Execution, Run, Session
from runsheets.record import gap_line
from runsheets.signals import Interrupted

_TICK = 0.5  # Seconds between updates of the progress line.
_MOST_AFTER_STOP = 8192  # The most that is still shown of a block that is being stopped, in bytes.


class Notices:
    """What happens while the operator is looking at something else."""

    def __init__(self, screen: Screen, session: Session, run: Run) -> None:
        self._screen, self._session, self._run = screen, session, run
        self._notices: Counter[str] = Counter()
        self._reported: set[str] = set()
        self._watched: list[Execution] = []
        self._met = 0
        self._storage_warning: str | None = None
        self._changed: deque[Change] = deque()  # A daemon's notice can come long after its block has ended.
        session.subscribe(lambda change: self._changed.append(change) if change.kind == "execution" else None)

    def show(self) -> bool:
        """Show those not yet shown, and return whether there were any."""
        if len(self._run.executions) > self._met:
            self._watched += (new := list(self._run.executions.values())[self._met :])
            self._met += len(new)
        changed = [
            self._run.executions.get(self._changed.popleft().execution or "") for _ in self._changed.copy()
        ]
        lines = [line for each in (*self._watched, *changed) if each for line in self._of(each)]
        self._watched = [each for each in self._watched if each.id not in self._reported]
        if (warning := self._session.storage_warning) and not self._storage_warning:
            self._storage_warning = warning
            lines.append(f"Warning: {warning}")
        for line in lines:
            self._screen.say(line, fg="yellow")
        return bool(lines)

    def _of(self, execution: Execution) -> list[str]:
        notices = execution.notices[self._notices[execution.id] :]
        self._notices[execution.id] += len(notices)
        lines = [f"{execution.label}: {notice}" for notice in notices]
        if not execution.done or execution.id in self._reported:
            return lines
        self._reported.add(execution.id)
        if missing := execution.details.missing_output:
            lines.append(f"{execution.label}: {missing}")
        if ended_early(execution):
            lines.append(f"{execution.label}: the background block has ended: {execution.ending}")
            lines += display.output_tail(execution)
        return lines


def ended_early(execution: Execution) -> bool:
    return execution.background and execution.done and not execution.stop_requested


class Follower:
    def __init__(self, console: Console, *, quiet: bool) -> None:
        self._console, self._screen, self._signals = console, console.screen, console.signals
        self.quiet = quiet
        self.progress = ""
        self.repeats = retries.Repeats()

    def follow(self, execution: Execution) -> None:
        """Until this attempt ends. A signal stops the block before anything else is done."""
        if execution.interactive:
            with passed_through(self._console, execution) as through:
                self._copy(execution, through, through.wait)
        else:
            escapes = None if self.quiet else EscapeFilter(colour=self._screen.colour_allowed)
            self._copy(execution, escapes, lambda timeout: self._wait(execution, timeout))
        if not execution.passed:
            self._signals.check()

    def _copy(
        self, execution: Execution, channel: EscapeFilter | Passthrough | None, wait: Callable[[float], None]
    ) -> None:
        """The output is read from its file, so the block never waits for the screen."""
        screen, shown = self._screen, 0
        try:
            while True:
                done, before = execution.done, shown
                is_held_back = not shown and self.repeats.holds_back(execution)
                if is_held_back and done:
                    shown = execution.output_size
                    return
                if channel and (had_room := screen.has_room) and not is_held_back:
                    shown = self._show(execution, channel, shown)
                if shown == before and done and (not channel or had_room or screen.stalled):
                    return
                wait(0 if shown > before else _TICK)
        except Interrupted:
            execution.stop()
            execution.wait()
            if channel and execution.output_size - shown <= _MOST_AFTER_STOP:
                shown = self._show(execution, channel, shown)
            raise
        finally:
            if channel:
                self._close(execution, channel, shown)

    def _show(self, execution: Execution, channel: EscapeFilter | Passthrough, shown: int) -> int:
        """Show the next piece, and return the offset after it."""
        offset, data = execution.read(shown)
        if offset > shown:
            self._screen.write(channel.feed(gap_line(offset - shown)))
        if data:
            self._screen.write(channel.feed(data))
        return offset + len(data)

    def _close(self, execution: Execution, channel: EscapeFilter | Passthrough, shown: int) -> None:
        screen = self._screen
        at_margin = screen.at_margin
        screen.write(channel.finish())
        screen.at_margin = at_margin  # Putting the colours back moves nothing.
        if execution.interactive and not at_margin:
            screen.write("\r\n")
        if (left := execution.output_size - shown) > 0:
            screen.say(f"[{left} more bytes are not shown; see {execution.out_path}]", dim=True)

    def _wait(self, execution: Execution, timeout: float) -> None:
        self._console.show_notices()
        if self.progress and timeout and execution.elapsed >= 1 and not execution.done:
            took = humanize.span(execution.elapsed, whole=True)
            left = f" ({left})" if (left := retries.time_left(execution)) else ""
            self._screen.show_status(f"{self.progress}: running for {took}{left}; Ctrl-C stops it")
        self._signals.wait(timeout)

    def await_retry(self, execution: Execution) -> None:
        """Count down the time of a block with `retry-for`, between two attempts."""
        waiting = (
            f"waiting, {retries.time_left(execution)}, {humanize.count(execution.attempt, 'attempt')} so far"
        )
        self._screen.show_status(f"{self.progress or execution.block_id}: {waiting}; Ctrl-C stops it")
        self._signals.wait(_TICK)
