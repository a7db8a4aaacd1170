"""Staying with a block until it ends, showing what it prints."""

import time
from collections.abc import Callable

from runsheets.cli.walk import wording
from runsheets.cli.walk.colours import Tamer
from runsheets.cli.walk.console import Console
from runsheets.cli.walk.passthrough import Passthrough, passed_through
from runsheets.cli.walk.signals import Interrupted
from runsheets.history import words
from runsheets.session.execution import Execution

_TICK = 0.5  # Seconds between updates of the progress line.
_LAST_WORDS = 8192  # The most that is still shown of a block that is being stopped, in bytes.


class Follower:
    def __init__(self, console: Console, *, quiet: bool) -> None:
        self._console, self._screen, self._signals = console, console.screen, console.signals
        self.quiet = quiet
        self.progress = ""

    def follow(self, execution: Execution) -> Execution:
        """Through every attempt, and give the last. A signal stops it before anything else is done."""
        with self._signals.unsuspended():
            try:
                while True:
                    self._attempt(execution)
                    if not (following := self._next_attempt(execution)):
                        return execution
                    execution = following
            except Interrupted:
                execution.stop()
                raise

    def settle(self, execution: Execution, seconds: float) -> None:
        """Give a background block a moment in which to fail."""
        deadline = time.monotonic() + seconds
        while not execution.done and (left := deadline - time.monotonic()) > 0:
            self._signals.wait(left)

    def _attempt(self, execution: Execution) -> None:
        if execution.interactive:
            with passed_through(self._console, execution) as through:
                self._copy(execution, through, through.wait)
        else:
            tamer = None if self.quiet else Tamer(colour=self._screen.colour_allowed)
            self._copy(execution, tamer, lambda timeout: self._wait(execution, timeout))
        if not execution.passed:
            self._signals.check()

    def _copy(
        self, execution: Execution, channel: Tamer | Passthrough | None, wait: Callable[[float], None]
    ) -> None:
        """The output is read from its file, so the block never waits for the screen."""
        screen, shown = self._screen, 0
        try:
            while True:
                done, data = execution.done, b""
                if channel and (had_room := screen.has_room) and (data := execution.read(shown)):
                    screen.write(channel.feed(data))
                    shown += len(data)
                elif done and (not channel or had_room or screen.stalled):
                    return
                wait(0 if data else _TICK)
        except Interrupted:
            execution.stop()
            execution.wait()
            if channel and execution.output_size - shown <= _LAST_WORDS:
                screen.write(channel.feed(data := execution.read(shown)))
                shown += len(data)
            raise
        finally:
            if channel:
                self._close(execution, channel, shown)

    def _close(self, execution: Execution, channel: Tamer | Passthrough, shown: int) -> None:
        screen = self._screen
        at_margin = screen.at_margin
        screen.write(channel.finish())
        screen.at_margin = at_margin  # Putting the colours back moves nothing.
        if execution.interactive and not at_margin:
            screen.write("\r\n")
        if (left := execution.output_size - shown) > 0:
            screen.say(f"[{left} more bytes are not shown; see {execution.out_path}]", dim=True)

    def _wait(self, execution: Execution, timeout: float) -> None:
        self._console.tell_news()
        if self.progress and timeout and execution.elapsed >= 1 and not execution.done:
            took = words.span(execution.elapsed, whole=True)
            self._screen.show_status(f"{self.progress}: running for {took}; Ctrl-C stops it")
        self._signals.wait(timeout)

    def _next_attempt(self, execution: Execution) -> Execution | None:
        if execution.active or execution.successor:
            block = execution.block
            attempt = f"attempt {execution.attempt} of {block.attempts}"
            self._console.say(
                f"{block.id}: {attempt}: {wording.ending(execution)}; next in {block.delay:g}s",
                fg="yellow",
            )
        while execution.active:
            self._console.tell_news()
            self._signals.wait()
        return execution.successor
