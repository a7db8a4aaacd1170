"""Serving a runbook or a library until the session ends."""

import os
import threading
import webbrowser
from pathlib import Path

from runsheets.cli import output
from runsheets.config import Settings, is_loopback
from runsheets.engine.session import STOPPED
from runsheets.runbook import load_path
from runsheets.stream_writer import Echo
from runsheets.version import VERSION
from runsheets.web import server
from runsheets.web.app import create_app
from runsheets.web.state import Desk

STDOUT = 1


def serve(path: Path, settings: Settings, *, adopt: bool) -> int:
    _fill_closed_streams()
    served = load_path(path, adopt=adopt)
    with server.listen(settings.bind, settings.port) as listener, server.StopSignal() as stop:
        desk = Desk(served, settings, echo=None if settings.quiet else STDOUT, on_end=stop.request)
        if not is_loopback(settings.bind):
            output.warn(
                f"serving on {settings.bind}, which other machines may reach over plain HTTP; "
                "whoever has the link can run blocks as you"
            )
        with server.running(create_app(desk), listener):
            try:
                if settings.engineer and settings.why:
                    desk.start(settings.engineer, settings.why).log.drain()
                link = f"{server.address(settings.bind, settings.port)}/?token={desk.token}"
                _say([*_banner(desk), f"Open {link} in your browser", "Ctrl-C ends the session."])
                if settings.open:  # A browser that lives in the terminal does not return until it quits.
                    threading.Thread(target=_open_browser, args=[link], daemon=True).start()
                stop.wait()
            finally:
                desk.end(STOPPED)
                desk.wait_for_tabs()
        if desk.session:
            _say(output.closing_lines(desk.session))
    return 0


def _banner(desk: Desk) -> list[str]:
    settings, session = desk.settings, desk.session
    if desk.library:
        count = len(desk.library.entries)
        served = f"Library: {desk.library.dir} ({count} runbook{'' if count == 1 else 's'})"
    else:
        runbook = desk.runbooks()[0]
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


def _say(lines: list[str]) -> None:
    """Through an Echo, so that a closed or stalled stdout can stop neither the start nor the end."""
    echo = Echo(STDOUT)
    text = "".join(f"{output.one_line(line)}\n" for line in lines)
    echo.write(b"", memoryview(text.encode(errors="replace")))
    echo.close()


def _open_browser(link: str) -> None:
    if not webbrowser.open(link):
        output.warn("found no browser to open; use the link")


def _fill_closed_streams() -> None:
    """Or a record would be opened as descriptor 1, and be sent the banner with its token."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
