"""Serving a runbook or a library until the session ends."""

import signal
import threading
import webbrowser
from pathlib import Path

from runsheets.cli import output
from runsheets.config import Settings, is_loopback
from runsheets.engine import STOPPED, Workspace
from runsheets.errors import RunError
from runsheets.runbook import load_path
from runsheets.signals import own_signals
from runsheets.stream_writer import StreamWriter, fill_closed_streams
from runsheets.version import VERSION
from runsheets.web import ServerState, address, check_tls, create_app, listen, running

STDOUT = 1


def serve(path: Path, settings: Settings, *, adopt: bool) -> int:
    fill_closed_streams()
    check_tls(settings.tls_cert, settings.tls_key)
    served, secure = load_path(path, adopt=adopt), bool(settings.tls_cert)
    workspace = Workspace(served, settings, via="page", echo=None if settings.quiet else STDOUT)
    # The signals are ignored afterwards, so that a second Ctrl-C cannot spoil the exit.
    with listen(settings.bind, settings.port) as listener, own_signals(ignore_after=True) as signals:
        server = ServerState(workspace, on_end=lambda: signals.note(signal.SIGTERM))
        if not is_loopback(settings.bind):
            how = "" if secure else " over plain HTTP"
            output.warn(
                f"serving on {settings.bind}, which other machines may reach{how}; "
                f"whoever has the link can run {'any command' if settings.commands else 'blocks'} as you"
            )
        with running(create_app(server), listener, settings.tls_cert, settings.tls_key):
            try:
                if settings.engineer and settings.why:
                    server.start(settings.engineer, settings.why).log.drain()
                url = address(settings.bind, listener.getsockname()[1], secure=secure)
                link = f"{url}/?token={server.people.owner.token}"
                say([*_banner(workspace), f"Open {link} in your browser", "Ctrl-C ends the session."])
                if settings.open:
                    open_browser(link)
                while not signals.received:
                    signals.pause(None)
            finally:
                workspace.end(STOPPED)
                server.wait_for_tabs()
        if workspace.session:
            say(output.closing_lines(workspace.session))
            if workspace.session.seal_error:
                raise RunError(workspace.session.seal_error)
    return 0


def _banner(workspace: Workspace) -> list[str]:
    settings, session = workspace.settings, workspace.session
    if workspace.library:
        count = len(workspace.library.entries)
        served = f"Library: {workspace.library.dir} ({count} runbook{'' if count == 1 else 's'})"
    else:
        runbook = workspace.runbooks()[0]
        served = f"Runbook: {runbook.title} ({runbook.path})"
    who = (
        f"{session.id} ({session.record.engineer})" if session else "starts when the page is told who and why"
    )
    return [
        f"runsheets {VERSION}",
        served,
        f"Runs:    {settings.runs_dir}",
        f"Config:  {', '.join(map(str, settings.files)) or 'none'}",
        f"Session: {who}",
    ]


def say(lines: list[str], fd: int = STDOUT) -> None:
    """A closed or stalled stream must stop neither the start nor the end."""
    writer = StreamWriter(fd)
    writer.write("".join(f"{output.one_line(line)}\n" for line in lines).encode(errors="replace"))
    writer.drain(1)
    writer.close()


def open_browser(link: str) -> None:
    """On a thread: a browser that lives in the terminal does not return until it quits."""

    def open_link() -> None:
        if not webbrowser.open(link):
            output.warn("found no browser to open; use the link")

    threading.Thread(target=open_link, daemon=True).start()
