"""Start a session's blocks, and make sure that none outlives the session."""

from __future__ import annotations

import errno
import signal
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runsheets.errors import TargetError
from runsheets.process.child import Child
from runsheets.process.file_limit import FileLimit
from runsheets.process.guard import Guard
from runsheets.process.request import Listener, Request, Running

if TYPE_CHECKING:  # Imported on first use, so that a block that runs here starts no later for them.
    from runsheets.process.clients import Target
    from runsheets.process.remote import Remote


class Supervisor:
    def __init__(self) -> None:
        self._guard = Guard()
        self._file_limit = FileLimit()
        self._lock = threading.Lock()
        self._children: list[Child | Remote] = []
        self._sockets: Path | None = None
        self._closed = False
        _keep_exit_statuses()

    def start(self, request: Request, listener: Listener, target: Target | None = None) -> Running:
        """Raises OSError if the block cannot start. The listener may be called before this returns."""
        with self._lock:
            if self._closed:
                raise OSError(errno.ECANCELED, "The session has ended")
            self._children = [other for other in self._children if other.watched]
            self._file_limit.make_room(running=len(self._children))
            request = replace(request, file_limit=self._file_limit.usual)
            child = (
                self._reach(request, listener, target) if target else Child(request, listener, self._guard)
            )
            self._children.append(child)
            return child

    def close(self) -> None:
        """Stop whatever still runs, wait for it, and release every thread, descriptor and connection."""
        with self._lock:
            self._closed = True
            children, self._children = self._children, []
        for child in children:
            child.stop()
        for child in children:
            child.release()
        if self._sockets:
            from runsheets.process.connections import close_all

            close_all(self._sockets)
        self._guard.close()
        self._file_limit.restore()

    def _reach(self, request: Request, listener: Listener, target: Target) -> Remote:
        from runsheets.process.clients import client_for
        from runsheets.process.remote import Remote

        try:
            client = client_for(target, self._socket_directory)
        except TargetError as error:
            raise OSError(errno.EINVAL, str(error)) from error
        return Remote(request, client, listener, self._guard)

    def _socket_directory(self) -> Path:
        from runsheets.process.connections import make_directory

        if not (self._sockets and self._sockets.is_dir()):  # Something may clean /tmp in a long session.
            self._sockets = make_directory()
            self._guard.watch_connections(self._sockets)
        return self._sockets


def _keep_exit_statuses() -> None:
    """If we inherited an ignored SIGCHLD, the system discards exit statuses and `Popen` reports 0."""
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        with suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
