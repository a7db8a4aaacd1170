"""The signals that end a session, and keeping them out of work that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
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
