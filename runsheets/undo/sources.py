"""A file that the run had moved is removed only once it is back where it came from."""

import contextlib
import filecmp
import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from runsheets.undo.restore import FileUndo, state_now
from runsheets.undo.run_files import RunFiles


def guard(file: FileUndo, run: RunFiles, coming_back: Collection[str]) -> FileUndo:
    """`coming_back` has the paths that are restored before any is removed."""
    path = str(file.path)
    if not (file.acts and file.now and file.now.id and file.history):
        return file
    away = [each for each in _moved_from(run, path) if not _is_back(run, each, path, coming_back)]
    source = away and (away[0] or "a file that could not be worked out")
    # If nobody can tell where a declared file came from, it is removed all the same, and a copy is kept.
    if source and file.action == "removed" and (file.history.keyed or any(away)):
        return file.refused(f"the run moved it here from {source}, which is not back")
    return replace(file, keeps_replaced=True) if source else file


def _moved_from(run: RunFiles, path: str) -> Iterator[str | None]:
    """Through every `mv` that leads here. None is a source that is not known."""
    seen, waiting = {path}, [path]
    while waiting:
        for each in run.transfers.get(waiting.pop(), ()):
            if each["program"] == "mv" and (source := each["source"]) not in seen:
                yield source
                if source:
                    seen.add(source)
                    waiting.append(source)


def _is_back(run: RunFiles, source: str | None, destination: str, coming_back: Collection[str]) -> bool:
    if source is None or (history := run.every.get(source)) is None:
        return False
    if not history.original.exists:  # The run had made it, unless someone else did meanwhile.
        return not history.changed_by or _are_same(source, destination)
    if source in coming_back or _are_same(source, destination):
        return True
    with contextlib.suppress(ValueError):
        return state_now(source, history, run.key) == history.original
    return False


def _are_same(one: str, other: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return not os.path.islink(one) and filecmp.cmp(one, other, shallow=False)
    return False
