"""`runsheets mcp PATH`: serve a library to an AI assistant, over standard input and output."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from runsheets.cli import options, output
from runsheets.errors import ConfigError, RunError

if TYPE_CHECKING:
    from runsheets.engine import Session, Workspace
    from runsheets.mcp import Page

STDERR = 2
LOOPBACK = "127.0.0.1"

_EPILOG = options.example("mcp ops/runbooks", "mcp ops/runbooks --allow-run --open -e on-call")


@click.command(epilog=_EPILOG)
@click.argument("path", type=click.Path(readable=False))
@click.option("--allow-output", is_flag=True, help="Let it read the code that ran, output, notes and values.")
@click.option("--allow-run", is_flag=True, help="Let it open runs, walk them and add notes.")
@click.option("-e", "--engineer", metavar="NAME", help="With --allow-run: whom the assistant acts for.")
@click.option("-w", "--why", metavar="TEXT", help="With --allow-run: the session's reason [the assistant's].")
@click.option("-p", "--port", metavar="PORT", help="With --allow-run: the page's port [a free one].")
@click.option(
    "-o", "--open/--no-open", default=None, help="With --allow-run: open the page when it needs you."
)
@options.key_option
@options.adopt_option
@options.records_options
def command(path: str, allow_output: bool, allow_run: bool, adopt: bool, **overrides: object) -> int:
    """Serve a runbook, or a directory of them, and the records of runs, to an AI assistant over MCP.

    By default the assistant can only read.
    """
    for name in (name for name, value in overrides.items() if value is not None and not allow_run):
        raise click.UsageError(f"--{name} goes with --allow-run")
    # Several assistants may be running, so the port in the settings is left to the ordinary page.
    settings = options.settings(**overrides | {"port": overrides["port"] or "0"})
    if allow_run and not (settings.engineer or "").strip():
        raise click.UsageError(
            "--allow-run needs the name of the person whom the assistant acts for: -e NAME"
        )
    try:
        from runsheets.mcp import create_server
    except ImportError as error:
        how = "pip install 'runsheets[mcp]', or with pipx: pipx inject runsheets mcp"
        raise ConfigError(f"this needs the mcp extra: {how} ({error})") from None
    from runsheets.engine import Workspace
    from runsheets.runbook import load_path
    from runsheets.stream_writer import fill_closed_streams

    fill_closed_streams()
    # What the person does, they do on the page. Each of the assistant's actions names its own operator.
    workspace = Workspace(
        load_path(options.locate(path, settings), adopt=adopt), settings, via="page", echo=None
    )

    def run(page: Page | None) -> None:
        create_server(workspace, page, adopt=adopt, allow_output=allow_output).run("stdio")

    _serve(workspace, run, with_page=allow_run)
    return 0


def _serve(workspace: Workspace, run: Callable[[Page | None], None], *, with_page: bool) -> None:
    """The protocol has a thread of its own, since a read of standard input cannot be interrupted."""
    from concurrent.futures import Future

    from runsheets.cli.serve import say
    from runsheets.engine import STOPPED
    from runsheets.signals import own_signals

    served: Future[None] = Future()

    def serve_client(page: Page | None) -> None:
        try:
            run(page)
            served.set_result(None)
        except Exception as error:
            served.set_exception(error)

    with own_signals(ignore_after=True) as signals, contextlib.ExitStack() as stack:
        page = stack.enter_context(_serving_page(workspace, signals.wake)) if with_page else None
        served.add_done_callback(signals.wake)
        threading.Thread(target=serve_client, args=[page], name="runsheets-mcp", daemon=True).start()
        try:
            while not (signals.received or served.done() or workspace.ended):
                signals.pause(None)
        finally:
            workspace.end("the assistant disconnected" if served.done() else STOPPED)
    if session := workspace.session:
        say(output.closing_lines(session), STDERR)
        if session.seal_error:
            raise RunError(session.seal_error)
    if served.done():
        try:
            served.result()
        except* (BrokenPipeError, ConnectionResetError):
            pass  # The client went away before it had read an answer.


@contextlib.contextmanager
def _serving_page(workspace: Workspace, on_end: Callable[[], None]) -> Iterator[Page]:
    """Always on loopback, whatever the settings say. The link goes to standard error and to the browser."""
    from runsheets.cli.serve import open_browser, say
    from runsheets.mcp import Page
    from runsheets.web import ServerState, address, create_app, listen, running

    settings, server = workspace.settings, ServerState(workspace, on_end=on_end)
    owner = server.people.owner

    def start_session(why: str) -> Session:
        session = server.start(settings.engineer or "", why)
        session.conceal("token", owner.token)  # A block could print it, and the assistant then read it.
        return session

    @functools.cache  # Once, so that an assistant cannot fill the screen with tabs.
    def call_person() -> None:
        if settings.open and not owner.tabs:
            open_browser(link)

    with listen(LOOPBACK, settings.port) as listener, running(create_app(server), listener):
        link = f"{address(LOOPBACK, listener.getsockname()[1], secure=False)}/?token={owner.token}"
        say([f"Open {link} in your browser to follow the assistant. Do not give it this link."], STDERR)
        yield Page(start_session, server.people.without_tokens, call_person)
        server.wait_for_tabs()
