"""What `run` and `--run` both do around their work: find the runbook, hold a session, and end it properly."""

import contextlib
import os
from collections.abc import Iterator

from runsheets.cli import options, output
from runsheets.cli.terminal.console import STDERR, Console, Quit, Screen
from runsheets.cli.walk.blocks import Failure
from runsheets.config import Settings
from runsheets.engine.session import STOPPED, Session
from runsheets.errors import RunbookError
from runsheets.runbook import MAIN_FILE, NotARunbook, Runbook, load_runbook
from runsheets.signals import Interrupted


def load_one(name: str | None, settings: Settings, *, adopt: bool) -> Runbook:
    path = options.locate(name, settings)
    if not path.is_dir() or (not adopt and (path / MAIN_FILE).exists()):
        try:
            return load_runbook(path, adopt=adopt)
        except NotARunbook as error:
            if path.is_dir():
                raise
            raise RunbookError(f"{error}; for plain markdown, give --adopt") from error
    from runsheets.runbook import load_path  # With search, which is slow to import.

    loaded = load_path(path, adopt=adopt)
    if isinstance(loaded, Runbook):
        return loaded
    example = next(iter(loaded.entries)).path
    raise RunbookError(f"{path} is a library of runbooks; name one of them, such as {example}")


def show_closing_lines(console: Console, session: Session, *, aside: bool = False) -> None:
    """With `aside`, on standard error."""
    lines = output.closing_lines(session)
    for line in () if aside else lines:
        console.say(line)
    console.screen.flush()
    # Ctrl-C ends a `tee` too, and the operator still needs the digest.
    if aside or (console.screen.closed and os.isatty(STDERR)):
        with contextlib.closing(Screen(STDERR, console.signals)) as screen:
            for line in lines:
                screen.say(line)


@contextlib.contextmanager
def sitting(console: Console, session: Session) -> Iterator[None]:
    session.subscribe(console.signals.wake)
    how = "finished"
    try:
        yield
    except Interrupted:
        how = STOPPED
        raise
    except Failure:
        how = "failed"
        raise
    except Quit:
        how = "quit"
        raise
    except BaseException:
        how = "error"
        raise
    finally:
        session.end(how)
