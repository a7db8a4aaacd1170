"""What `run` and `--run` both do around their work: find the runbook, hold a session, and end it properly."""

import contextlib
from collections.abc import Iterator

from runsheets.cli import options
from runsheets.cli.walk.blocks import Failure
from runsheets.cli.walk.console import Console, Quit
from runsheets.cli.walk.signals import Interrupted
from runsheets.config import Settings
from runsheets.errors import RunbookError
from runsheets.runbook.loader import load_runbook
from runsheets.runbook.model import Runbook
from runsheets.session.session import STOPPED, Session


def load_one(name: str | None, settings: Settings, *, adopt: bool) -> Runbook:
    path = options.locate(name, settings)
    if not path.is_dir() or (not adopt and (path / "runbook.md").exists()):
        return load_runbook(path, adopt=adopt)
    from runsheets.runbook.library import load_path  # With search, which is slow to import.

    loaded = load_path(path, adopt=adopt)
    if isinstance(loaded, Runbook):
        return loaded
    example = next(iter(loaded.entries)).path
    raise RunbookError(f"{path} is a library of runbooks; name one of them, such as {example}")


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
