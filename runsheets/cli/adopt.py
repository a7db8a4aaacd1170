"""`runsheets adopt`: rewrite a plain markdown file as a native runbook."""

import contextlib
import itertools
import os
import sys
import tempfile
from pathlib import Path

import click

from runsheets import runbook as runbooks
from runsheets.cli import options, output
from runsheets.errors import RunbookError
from runsheets.textfile import decode

_EPILOG = options.example("adopt docs/restart-web.md", "adopt docs/restart-web.md --write")


@click.command(epilog=_EPILOG)
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@click.option("--write", is_flag=True, help="Replace FILE, and keep the old one as FILE.orig.")
def command(file: Path, write: bool) -> int:
    """Print a plain markdown FILE as a runbook, with front matter, inputs, flags and targets.

    Its prose stays as it is, and nothing is run. A block that may have been misread gets a comment and no
    flag. Flagged blocks run with no review, so read the result before you use it.
    """
    native = runbooks.as_native(file)
    if write:
        kept = _replace(file.resolve(), native.original, native.data)
        output.say(f"Wrote {output.one_line(str(file))}. The old file is {output.one_line(str(kept))}.")
    elif sys.stdout.isatty():
        for line in decode(native.data).text.removesuffix("\n").split("\n"):
            output.say(line)  # The file may hold escape codes.
    else:
        click.echo(native.data, nl=False)
    for warning in native.warnings:
        output.warn(warning)
    output.notice(f"Blocks flagged: {native.flagged}. Left unflagged, with a comment: {native.unflagged}.")
    return 0


def _replace(path: Path, original: bytes, data: bytes) -> Path:
    """At every moment the path holds the whole of the old text or of the new. Return where the old is."""
    if not os.access(path, os.W_OK):
        raise RunbookError(f"{path} is read-only")
    descriptor, staged = tempfile.mkstemp(prefix=".runsheets-adopt-", dir=path.parent)
    try:
        _write(descriptor, data, like=path)
        if path.read_bytes() != original:
            raise RunbookError(f"{path} changed while it was being read; try again")
        kept = _keep(path, original)
        os.replace(staged, path)
    finally:
        Path(staged).unlink(missing_ok=True)
    return kept


def _keep(path: Path, original: bytes) -> Path:
    numbers = itertools.count(2)
    kept = Path(f"{path}.orig")
    while os.path.lexists(kept):
        kept = Path(f"{path}.orig.{next(numbers)}")
    _write(os.open(kept, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), original, like=path)
    return kept


def _write(descriptor: int, data: bytes, *, like: Path) -> None:
    status = like.stat()
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        with contextlib.suppress(PermissionError):
            os.fchown(descriptor, status.st_uid, status.st_gid)
        os.fchmod(descriptor, status.st_mode & 0o777)
        os.fsync(descriptor)
