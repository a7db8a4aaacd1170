"""Keeps undo from deleting the only copy of a file that the run had moved or copied."""

import contextlib
import filecmp
import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from runsheets.record.backups import Key
from runsheets.undo.restore import FileUndo, state_now
from runsheets.undo.run_files import RunFiles


def guard(file: FileUndo, run: RunFiles, coming_back: Collection[str], force: bool) -> FileUndo:
    """`coming_back` has the paths that are restored before any is removed."""
    path = str(file.path)
    if not (file.acts and file.now and file.now.id and file.history):
        return file
    away = [each for each in _moved_from(run, path) if not _is_back(run, each, path, coming_back)]
    source = away and (away[0] or "a file that could not be worked out")
    # If nobody can tell where a declared file came from, it is removed all the same, and a copy is kept.
    if source and file.action == "removed" and (file.history.keyed or any(away)):
        return file.refused(f"the run moved it here from {source}, which is not back")
    if source and file.history.keyed and "not_kept" in file.history.last:
        return file.unless_forced(f"it may be the only copy of {source}, which the run moved here", force)
    if source:
        return replace(file, keeps_replaced=True)
    # As after `cp app.conf app.conf.bak; sed -i ... app.conf`. A declared file is removed as it always was.
    for each in run.transfers.get(path, ()) if file.action == "removed" and file.history.keyed else ():
        origin = each["source"]
        if each["program"] == "cp" and origin and not _is_intact(run, origin, each.get("source_id")):
            history = run.every.get(origin)
            if not (_are_same(origin, path) or (history and _is_back(run, origin, path, coming_back))):
                return file.unless_forced(f"it is a copy of {origin}, which has changed since", force)
    return file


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


def _is_intact(run: RunFiles, source: str, id: str | None) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return isinstance(run.key, Key) and run.key.of_status(os.lstat(source)) == id
    return False


def _are_same(one: str, other: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return not os.path.islink(one) and filecmp.cmp(one, other, shallow=False)
    return False
