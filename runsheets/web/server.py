"""The listening socket, and the server's thread."""

import contextlib
import errno
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from runsheets import limits
from runsheets.errors import ConfigError, cause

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
