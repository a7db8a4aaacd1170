"""The signals that end a session: postponing them, and waiting for them."""

import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from types import FrameType

# Restored in reverse, so that the one which is sure to raise comes back last.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class _Heard(dict[int, FrameType | None]):
    def __call__(self, number: int, frame: FrameType | None) -> None:
        self[number] = frame


@contextmanager
def signals_postponed() -> Iterator[None]:
    """Call the program's handlers, and so raise any KeyboardInterrupt, only once the body is over."""
    is_main = threading.current_thread() is threading.main_thread()  # Handlers run on no other.
    if not is_main or isinstance(signal.getsignal(signal.SIGINT), _Heard):
        yield
        return
    handlers = {number: found for number in _ENDING_SIGNALS if callable(found := signal.getsignal(number))}
    heard = _Heard()
    try:
        with ExitStack() as restore:
            for number, handler in handlers.items():
                restore.callback(signal.signal, number, handler)
                signal.signal(number, heard)
            yield
    finally:
        for number, handler in handlers.items():
            if number in heard:
                handler(number, heard[number])


class Interrupted(BaseException):
    """A signal asked for the end. Raised only by `check` and `wait`."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number, self.status = number, 128 + number


class Signals:
    """A handler only notes its signal, so that none can interrupt a write of the record."""

    def __init__(self, sender: socket.socket, receiver: socket.socket) -> None:
        self._sender, self._receiver = sender, receiver
        self._noted: list[int] = []

    @property
    def received(self) -> int | None:
        """The first signal that has not been dismissed."""
        return self._noted[0] if self._noted else None

    def note(self, number: int, frame: object = None) -> None:
        self._noted.append(number)
        self.wake()

    def dismiss(self) -> None:
        """Carry on after a signal. One that has come since then still counts."""
        del self._noted[:1]

    def wake(self, *ignored: object) -> None:
        """End a wait, from any thread."""
        with suppress(OSError):  # Ignore a full or closed socket.
            self._sender.send(b"\0")

    def check(self) -> None:
        if self.received:
            raise Interrupted(self.received)

    def wait(self, timeout: float | None = None, *, reading: int | None = None) -> bool:
        """Wait for `wake` or a signal. Return whether `reading` has something to read."""
        self.check()
        ready = self.pause(timeout, reading=reading)
        self.check()
        return ready

    def pause(self, timeout: float | None, *, reading: int | None = None) -> bool:
        """Like `wait`, but it never raises."""
        watched = [self._receiver.fileno()] if reading is None else [self._receiver.fileno(), reading]
        ready = select.select(watched, [], [], timeout)[0]
        with suppress(BlockingIOError):
            self._receiver.recv(65536)
        return reading in ready

    def unsuspended(self) -> AbstractContextManager[None]:
        """Ctrl-Z does nothing meanwhile: a block would run on unseen, and past its timeout."""
        return _handled(signal.SIGTSTP, self.wake)


@contextmanager
def own_signals(*, ignore_after: bool = False) -> Iterator[Signals]:
    sender, receiver = socket.socketpair()
    with sender, receiver, ExitStack() as stack:
        sender.setblocking(False)
        receiver.setblocking(False)
        signals = Signals(sender, receiver)
        # The kernel may hand a signal to any thread, and then only this ends the main thread's select.
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False))
        stack.enter_context(_handled(signal.SIGWINCH, signals.wake))
        for number in _ENDING_SIGNALS:
            # Under `nohup`, a hangup stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.enter_context(_handled(number, signals.note, ignore_after))
        yield signals


@contextmanager
def _handled(
    number: int, handler: Callable[[int, object], None], ignore_after: bool = False
) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, signal.SIG_IGN if ignore_after else before)
