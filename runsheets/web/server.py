"""The listening socket, and the server's thread."""

import contextlib
import errno
import os
import socket
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from runsheets import limits
from runsheets.errors import ConfigError, cause

WILDCARDS = ("0.0.0.0", "::", "[::]")

_GRACE = 1  # Seconds that a download or a stalled tab may hold up the exit.


def address(bind: str, port: int, *, secure: bool) -> str:
    host = "127.0.0.1" if bind == WILDCARDS[0] else "::1" if bind in WILDCARDS else bind.strip("[]")
    return f"http{'s' * secure}://{f'[{host}]' if ':' in host else host}:{port}"


def check_tls(certificate: Path | None, key: Path | None) -> None:
    """Before anything starts, as the server's thread would only die of it."""
    if not (certificate or key):
        return
    if not (certificate and key):
        raise ConfigError("--tls-cert and --tls-key go together")

    def no_password() -> str:
        raise ConfigError(f"the TLS key {key} has a passphrase; give one that has none")

    for path in (path for path in (certificate, key) if not os.access(path, os.R_OK)):
        raise ConfigError(f"cannot read {path}")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, no_password)
    except OSError as error:
        is_mismatch = getattr(error, "reason", "") in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
        why = "the key is not that certificate's" if is_mismatch else "both must be PEM files"
        raise ConfigError(f"cannot serve HTTPS with {certificate} and {key}: {why}") from None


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
def running(
    app: ASGIApp, listener: socket.socket, certificate: Path | None = None, key: Path | None = None
) -> Iterator[None]:
    """Serve from another thread, so that uvicorn installs no signal handlers."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="critical",
        access_log=False,  # The access log would print the token.
        proxy_headers=False,
        server_header=False,
        ssl_certfile=certificate,
        ssl_keyfile=key,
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
