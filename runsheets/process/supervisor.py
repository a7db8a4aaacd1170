"""Start a session's blocks, and make sure that none outlives the session."""

import errno
import signal
import threading
from contextlib import suppress
from dataclasses import replace

from runsheets.process.child import Child
from runsheets.process.file_limit import FileLimit
from runsheets.process.guard import Guard
from runsheets.process.request import Listener, Request


class Supervisor:
    def __init__(self) -> None:
        self._guard = Guard()
        self._file_limit = FileLimit()
        self._lock = threading.Lock()
        self._children: list[Child] = []
        self._closed = False
        _keep_exit_statuses()

    def start(self, request: Request, listener: Listener) -> Child:
        """Raises OSError if the block cannot start. The listener may be called before this returns."""
        with self._lock:
            if self._closed:
                raise OSError(errno.ECANCELED, "The session has ended")
            self._children = [other for other in self._children if other.watched]
            self._file_limit.make_room(running=len(self._children))
            child = Child(replace(request, file_limit=self._file_limit.usual), listener, self._guard)
            self._children.append(child)
            return child

    def close(self) -> None:
        """Stop whatever still runs, wait for it, and release every thread and descriptor."""
        with self._lock:
            self._closed = True
            children, self._children = self._children, []
        for child in children:
            child.stop()
        for child in children:
            child.release()
        self._guard.close()
        self._file_limit.restore()


def _keep_exit_statuses() -> None:
    """If we inherited an ignored SIGCHLD, the system discards exit statuses and `Popen` reports 0."""
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        with suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
