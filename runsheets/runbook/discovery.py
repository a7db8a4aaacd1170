"""Finding the files and directories of a library that may be runbooks."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from runsheets.errors import cause
from runsheets.runbook.directory import MAIN_FILE

MAX_DEPTH = 16


@dataclass
class Listing:
    """One directory of a library."""

    path: str
    name: str
    is_runbook: bool = False  # Then it is not searched further.
    error: str | None = None
    readme: str | None = None
    files: list[str] = field(default_factory=list)
    directories: list[Listing] = field(default_factory=list)


def discover(root: str, *, adopt: bool) -> Listing:
    return _list(Listing(root, os.path.basename(root)), (os.path.realpath(root),), adopt)


def is_directory_runbook(path: str, *, adopt: bool) -> bool:
    """Among files to adopt, a `runbook.md` with no `steps` beside it is a file like any other."""
    if not os.path.lexists(os.path.join(path, MAIN_FILE)):
        return False
    return not adopt or os.path.isdir(os.path.join(path, "steps"))


def _list(listing: Listing, ancestors: tuple[str, ...], adopt: bool) -> Listing:
    """`ancestors` are real paths, ending with the listing's own."""
    try:
        with os.scandir(listing.path) as scan:
            found = {item.name: item for item in scan if not item.name.startswith(".")}
    except OSError as error:
        listing.error = f"the folder cannot be read: {cause(error)}"
        return listing
    if "record.jsonl" in found or {"run.json", "run.md"} <= found.keys():
        return listing  # The record of a run, with its copies of a runbook.
    if adopt:
        found.pop("node_modules", None)  # Thousands of READMEs, and none of them the team's.
    for name, item in sorted(found.items()):
        if _is_directory(item):
            real = os.path.realpath(item.path) if item.is_symlink() else os.path.join(ancestors[-1], name)
            if is_directory_runbook(item.path, adopt=adopt):
                listing.directories.append(Listing(item.path, name, is_runbook=True))
            elif real not in ancestors and len(ancestors) <= MAX_DEPTH:
                listing.directories.append(_list(Listing(item.path, name), (*ancestors, real), adopt))
            continue
        is_readme = name.lower() == "readme.md"
        if is_readme and not listing.readme:
            listing.readme = item.path
        if name.endswith((".md", ".md.erb")) if adopt else name.endswith(".md") and not is_readme:
            listing.files.append(name)
    return listing


def _is_directory(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # A link to itself, or into a directory that is closed to us.
        return False
