"""`--check --changed FILE...`: find the runbooks that a change to these files can break."""

import os
from collections.abc import Sequence
from pathlib import Path

from runsheets.cli.check import Loaded, entries_of, load_all
from runsheets.errors import RunbookError
from runsheets.runbook import MAIN_FILE, Library, Runbook
from runsheets.textfile import TextError, read_file


def load_changed(names: Sequence[str], *, adopt: bool) -> list[Loaded]:
    """The runbooks under the working directory that hold, include or name one of the files."""
    files = {Path(os.path.realpath(name)) for name in names}
    if not files:
        return []
    here = Path.cwd()
    entries = load_all(here, adopt=adopt) if (here / MAIN_FILE).exists() else []
    if not entries or (entries[0].runbook and not entries[0].runbook.steps):
        entries = _library(here, adopt)
    # A library leaves out folders such as .github.
    for folder in sorted({folder for file in files if (folder := _dot_folder(file, here))}):
        entries += _library(folder, adopt)
    return [each for each in entries if _is_affected(each, files) and (adopt or _is_meant(each.runbook))]


def _library(folder: Path, adopt: bool) -> list[Loaded]:
    try:
        return entries_of(Library.load(folder, adopt=adopt))
    except RunbookError as error:
        return [Loaded(None, folder, None, str(error))]


def _dot_folder(file: Path, here: Path) -> Path | None:
    inside = (each for each in file.parents if each != here and each.is_relative_to(here))
    return next((each for each in inside if each.name.startswith(".")), None)


def _is_affected(entry: Loaded, files: set[Path]) -> bool:
    """Looking for a file's name in the text covers includes, environments, scripts and links alike."""
    paths, texts = {entry.path}, [os.fsencode(entry.error or "")]
    if runbook := entry.runbook:
        paths |= {text.path for step in runbook.documents.values() for text in step.texts}
        texts += runbook.sources.values()
    else:
        texts += map(_content, entry.path.rglob("*.md") if entry.path.is_dir() else [entry.path])
    held = {Path(os.path.realpath(path)) for path in paths}
    return any(
        not held.isdisjoint((file, *file.parents)) or any(os.fsencode(file.name) in text for text in texts)
        for file in files
    )


def _content(path: Path) -> bytes:
    try:
        return read_file(os.fspath(path))[0]
    except TextError:
        return b""


def _is_meant(runbook: Runbook | None) -> bool:
    """A page of a web site also has a title, and so loads. A runbook has something more."""
    return not runbook or bool(
        not runbook.single_file
        or any(block.kind != "display" for block in runbook.blocks.values())
        or any(step.warnings or step.when or step.home or step.parts for step in runbook.documents.values())
        or (runbook.inputs or runbook.environments or runbook.prerequisites or runbook.review_every)
        or (runbook.when_to_use or runbook.blast_radius or runbook.escalation)
    )
