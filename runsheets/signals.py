"""The signals that end a session, and keeping them out of work that must not be left half done."""

import contextlib
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# Restored in reverse, so that the one which is sure to raise comes back last.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def ending_signals() -> list[signal.Signals]:
    """Those that a front end answers by ending its session. Under `nohup`, a hangup stays ignored."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in _ENDING_SIGNALS if not (under_nohup and number == signal.SIGHUP)]


@contextmanager
def signals_postponed() -> Iterator[None]:
    """Call the program's handlers, and so raise any KeyboardInterrupt, only once the body is over."""
    if threading.current_thread() is not threading.main_thread():  # Handlers run on no other.
        yield
        return
    handlers = {number: found for number in _ENDING_SIGNALS if callable(found := signal.getsignal(number))}
    heard: dict[int, FrameType | None] = {}
    try:
        with ExitStack() as restore:
            for number, handler in handlers.items():
                restore.callback(signal.signal, number, handler)
                signal.signal(number, heard.__setitem__)
            yield
    finally:
        for number, handler in handlers.items():
            if number in heard:
                handler(number, heard[number])


class Interrupted(BaseException):
    """A signal asked for the end. Raised only by `check` and `wait`."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = 128 + number


class Signals:
    def __init__(self, bell: socket.socket, ear: socket.socket) -> None:
        self._bell, self._ear = bell, ear
        self.received: int | None = None

    def note(self, number: int, frame: object = None) -> None:
        self.received = self.received or number
        self.wake()

    def wake(self, *news: object) -> None:
        """End a wait, from any thread."""
        with contextlib.suppress(OSError):  # Full, it has rung already; closed, nobody waits.
            self._bell.send(b"\0")

    def check(self) -> None:
        if self.received:
            raise Interrupted(self.received)

    def wait(self, timeout: float | None = None, *, reading: int | None = None) -> bool:
        """Wait for news of any kind, and say whether there is something to read."""
        self.check()
        ready = self.pause(timeout, reading=reading)
        self.check()
        return ready

    def pause(self, timeout: float | None, *, reading: int | None = None) -> bool:
        """Like `wait`, for use while winding up: it never raises."""
        watched = [self._ear.fileno()] if reading is None else [self._ear.fileno(), reading]
        ready = select.select(watched, [], [], timeout)[0]
        with contextlib.suppress(BlockingIOError):
            self._ear.recv(65536)
        return reading in ready

    def unsuspended(self) -> contextlib.AbstractContextManager[None]:
        """Ctrl-Z does nothing meanwhile: a block would run on unseen, and past its timeout."""
        return _handled(signal.SIGTSTP, self.wake)


@contextlib.contextmanager
def own_signals() -> Iterator[Signals]:
    bell, ear = socket.socketpair()
    with bell, ear, contextlib.ExitStack() as stack:
        bell.setblocking(False)
        ear.setblocking(False)
        signals = Signals(bell, ear)
        # The kernel may hand a signal to any thread, and then only this ends the main thread's select.
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False))
        stack.enter_context(_handled(signal.SIGWINCH, signals.wake))
        for number in ending_signals():
            stack.enter_context(_handled(number, signals.note))
        yield signals


@contextlib.contextmanager
def _handled(number: int, handler: Callable[[int, object], None]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
