"""The listening socket, the server's thread, and the signals that stop it."""

import contextlib
import errno
import os
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from runsheets import limits
from runsheets.errors import ConfigError, cause
from runsheets.signals import ending_signals

WILDCARDS = ("0.0.0.0", "::", "[::]")

_GRACE = 1  # Seconds that a download or a stalled tab may hold up the exit.


def address(bind: str, port: int) -> str:
    host = "127.0.0.1" if bind == WILDCARDS[0] else "::1" if bind in WILDCARDS else bind.strip("[]")
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(bind: str, port: int) -> socket.socket:
    host = bind.strip("[]")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError, UnicodeError) as error:  # A malformed name raises the last two.
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise ConfigError(f"port {port} on {bind} is already in use; pick another with --port") from None
        reason = cause(error).partition(" (while")[0] if isinstance(error, OSError) else "not an address"
        raise ConfigError(f"cannot listen on {bind} port {port}: {reason}") from None
    # Connections inherit TCP_NODELAY. Without it, a small message can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def running(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """Serve from another thread, so that uvicorn installs no signal handlers."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="critical",
        access_log=False,  # The access log would print the token.
        proxy_headers=False,
        server_header=False,
        ws="websockets-sansio",
        ws_max_size=limits.REQUEST_BODY,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=_GRACE,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="runsheets-server", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * _GRACE)


class StopSignal:
    """An ending signal or `request()`. None interrupts anything: they only end `wait()`."""

    def __enter__(self) -> Self:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        # Whichever thread the system hands a signal to, this wakes the main one.
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        self._numbers = ending_signals()
        for number in self._numbers:
            signal.signal(number, lambda number, frame: None)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._numbers:  # So that a second Ctrl-C cannot spoil the exit.
            signal.signal(number, signal.SIG_IGN)
        signal.set_wakeup_fd(-1)
        self._reader.close()
        self._writer.close()

    def request(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.send(b"\0")

    def wait(self) -> None:
        os.read(self._reader.fileno(), 1)
