"""What a `Store` would do. Nothing happens until `apply`."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runsheets.errors import RecordError, cause
from runsheets.history import words
from runsheets.history.store.holdings import Holding
from runsheets.record import layout, writing


class Item(NamedTuple):
    path: Path
    size: int
    holding: Holding | None = None


@dataclass(frozen=True)
class Plan:
    root: Path
    act: Callable[[Path, Path], int]  # Given the root and an item's path, it gives the bytes freed.
    items: list[Item] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # Sessions that are left alone, and why.

    def apply(self) -> int:
        """Do exactly what `items` says, and give the bytes freed."""
        freed = 0
        with _alone_in(self.root):
            for path, _, holding in self.items:
                so_far = f"{words.size(freed)} had been freed by then"
                if holding and holding.is_live():
                    raise RecordError(f"session {holding.id} is live; {so_far}")
                # The preview may have waited a long time for its answer.
                if layout.runbook_dir(self.root, str(path.relative_to(self.root))) is None:
                    raise RecordError(f"{path} is now behind a symbolic link; {so_far}")
                try:
                    freed += self.act(self.root, path) if os.path.lexists(path) else 0
                except OSError as error:
                    raise RecordError(f"stopped at {path} ({cause(error)}); {so_far}") from error
        return freed


@contextlib.contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    """Two compactions of one file would share a temporary name."""
    with writing.closing(os.open(root, os.O_RDONLY)) as fd:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise RecordError(f"another `runsheets store` is at work in {root}") from error
        except OSError:
            pass  # This file system cannot lock a directory.
        yield
