"""Read every runbook that one includes. Each is read once, so a limit is met before anything is expanded."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import RunbookError
from runsheets.runbook.parsed import MAIN_FILE, Include, Parsed, parse_runbook, required_title
from runsheets.runbook.source import Source, locate, read_source
from runsheets.runbook.step_flow import GuardError, included_paths

TOO_MANY = f"with its includes, the runbook is over the limit of {limits.STEPS:,} steps"


def chain_error(names: Sequence[str], problem: str, at: Include | None = None) -> RunbookError:
    return RunbookError(f"{' -> '.join(names)}: {problem}{f' ({at.path}:{at.line})' if at else ''}")


class _Size(NamedTuple):
    steps: int  # No more than it will have.
    longest: tuple[str, ...]  # The longest chain under it.


def read_includes(outermost: Parsed) -> None:
    """Fill in its `includes`, and theirs."""
    _Reader().read(outermost, [outermost.name], [os.path.realpath(outermost.main.path)])


def included_by(outermost: Parsed) -> list[Parsed]:
    """Each runbook once, however deep it is."""
    found: dict[Parsed, None] = {}

    def visit(runbook: Parsed) -> None:
        for include in (each for includes in runbook.includes.values() for each in includes):
            if include.runbook not in found:
                found[include.runbook] = None
                visit(include.runbook)

    visit(outermost)
    return list(found)


class _Reader:
    def __init__(self) -> None:
        self._read: dict[str, tuple[Parsed, _Size]] = {}

    def read(self, runbook: Parsed, chain: list[str], real_chain: list[str]) -> _Size:
        steps = sum(bool(each.position) and "include" not in each.attributes for each in runbook.drafts)
        longest: tuple[str, ...] = ()
        for index, source, written in _written(runbook):
            draft = runbook.drafts[index]
            line = draft.attributes_line + draft.attributes.line("include") - 1
            at = Include(runbook, source.path, line, written)
            inner, size = self._included(source, at, chain, real_chain)
            runbook.includes.setdefault(index, []).append(at._replace(runbook=inner))
            steps += max(size.steps, 1) if draft.position else 0
            longest = max(longest, (inner.name, *size.longest), key=len)
            if steps > limits.STEPS or len(self._read) > limits.STEPS:
                raise chain_error([*chain, inner.name], TOO_MANY, at)
        return _Size(steps, longest)

    def _included(
        self, source: Source, at: Include, chain: list[str], real_chain: list[str]
    ) -> tuple[Parsed, _Size]:
        path, name = locate(source.path, source.name, at.written)
        main_path = path / MAIN_FILE if os.path.isdir(path) else path
        chain, real = [*chain, name], os.path.realpath(main_path)
        if real in real_chain:
            raise chain_error(chain, "the includes form a cycle", at)
        known = self._read.get(name)
        if len(deepest := [*chain, *(known[1].longest if known else ())]) > limits.INCLUDE_DEPTH + 1:
            raise chain_error(deepest, f"includes are over the limit of {limits.INCLUDE_DEPTH} levels", at)
        if known:
            return known
        if not source.stamps.exists(os.fspath(main_path)):
            raise chain_error(chain, f"there is no such runbook as {main_path}", at)
        try:
            inner = _parse(path, name, main_path, source)
        except RunbookError as error:
            raise chain_error(chain, str(error)) from None
        self._read[name] = inner, self.read(inner, chain, [*real_chain, real])
        return self._read[name]


def _written(runbook: Parsed) -> Iterator[tuple[int, Source, str]]:
    sources = {source.path: source for source in runbook.sources}
    for index, draft in enumerate(runbook.drafts):
        with contextlib.suppress(GuardError):  # It disables the step, when that is built.
            yield from [(index, sources[draft.path], written) for written in included_paths(draft)]


def _parse(path: Path, name: str, main_path: Path, including: Source) -> Parsed:
    main_name = name if path == main_path else os.path.normpath(os.path.join(name, MAIN_FILE))
    main = read_source(main_path, main_name, including.stamps)
    return parse_runbook(path, name, required_title(main), main, main.outline(main.body, main.body_line))
