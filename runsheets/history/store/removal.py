"""Removing a directory so that a kill leaves either the whole record or none of it."""

import contextlib
import errno
import secrets
import shutil
from pathlib import Path

from runsheets.history.places import REMOVING
from runsheets.history.store.holdings import files_under
from runsheets.record import layout, writing


def leftovers(root: Path) -> list[Path]:
    """What an earlier removal had taken out of sight when it was killed."""
    return layout.subdirectories(layout.runbook_dir(root, REMOVING))


def remove(root: Path, directory: Path) -> int:
    freed = sum(status.st_size for _, status in files_under(directory) if status.st_nlink == 1)
    if (aside := layout.runbook_dir(root, REMOVING)) is None:
        raise OSError(errno.ELOOP, "A symbolic link is not followed", str(root / REMOVING))
    try:
        writing.make_directories(aside, writing.Modes.under(root))
        directory = directory.rename(aside / secrets.token_hex(8))
    except OSError as error:
        # A full disk is when this is needed most, so it must work with no room for that directory.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EXDEV):
            raise
    shutil.rmtree(directory)
    with contextlib.suppress(OSError):
        aside.rmdir()
    return freed
