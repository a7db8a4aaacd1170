"""What a draft takes from the record's copy of the runbook, since the journal does not have it.

The copy is not loaded as a runbook: the files that it includes or shares are under other names there.
"""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from runsheets.errors import Error
from runsheets.history.stored import StoredRun, versions
from runsheets.record import layout
from runsheets.runbook import Block, approval
from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.front_matter import parse
from runsheets.runbook.outline import Fence
from runsheets.runbook.sections import split
from runsheets.runbook.source import read_source
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.steps import ATTRIBUTES, GUARDS, Draft
from runsheets.textfile import read_text
from runsheets.yaml_text import Fields, Value, as_text

# By subtraction, so that a new attribute is told of without anyone thinking of it.
_TAKEN_OVER = {"title", "role", "cwd", "on", "each", "include", "with"}
_NOT_TAKEN_OVER = {*ATTRIBUTES, *GUARDS, *approval.KEYS, "blast_radius", "prerequisites"} - _TAKEN_OVER
_IMPLIED = (("kind", "automated"), ("approval", "true"))  # A draft's step gets these from what was run.
_OF_INPUTS = ("fetch", "choices", "pattern")


class _File(NamedTuple):
    name: str
    fields: Fields
    fences: Sequence[Fence] = ()
    sections: Sequence[Draft] = ()


class Written(NamedTuple):
    block: Block
    expected: str | None


class Copy:
    """One version of the runbook. What cannot be read of it is taken not to be there."""

    def __init__(self, run: StoredRun, version: str | None) -> None:
        self._run, self._folder = run, f"{layout.VERSIONS}/{version}"
        entry = next((each for each in versions(run.entries) if each["version"] == version), None)
        self._names = list(entry["files"]) if entry else []
        self.outline = entry["outline"] if entry else []

    def written(self, digest: str | None) -> Written | None:
        if not (found := [each for each in self._blocks if each.block.digest == digest]):
            return None
        # The same code may be there twice, with different expect blocks.
        return found[0] if len({each.expected for each in found}) == 1 else Written(found[0].block, None)

    def set_named(self, name: str) -> Value:
        """None unless exactly one definition can be meant."""
        tops, environment = [each.fields for each in self._files], self._run.state.environment or ""
        chosen = [_at(_at(top, "environments") or top, environment) for top in tops]
        for places in (chosen, tops):
            if found := [*filter(None, (_at(each, "targets", name) for each in places))]:
                return found[0] if len(found) == 1 else None
        return None

    def not_taken_over(self) -> Iterator[tuple[str, list[str]]]:
        """Each file, input and step, with its settings that a draft lacks."""
        for file in self._files:
            yield file.name, _settings(file.fields)
            inputs = file.fields.get("inputs")
            for each in inputs if isinstance(inputs, list) else ():
                # Not their values, which could give away a secret.
                yield f"input {as_text(_at(each, 'name'))}", [key for key in _OF_INPUTS if _at(each, key)]
            for section in file.sections:
                yield f"step “{section.title}”", _settings(section.attributes)

    @cached_property
    def _files(self) -> list[_File]:
        files = []
        for name in self._names:
            with contextlib.suppress(OSError, ValueError, Error):
                if path := layout.runbook_dir(self._run.record.dir, f"{self._folder}/{name}"):
                    files.append(_read(path, name))
        return files

    @cached_property
    def _blocks(self) -> list[Written]:
        return [each for file in self._files for each in _blocks_in(file.fences)]


def _read(path: Path, name: str) -> _File:
    if name.endswith((".yml", ".yaml")):
        return _File(name, parse(read_text(path)))
    source = read_source(path, name, Stamps())
    outline = source.outline(source.body, source.body_line)
    return _File(name, source.fields, outline.fences, split(source, outline, keep_all=True))


def _settings(fields: Fields) -> list[str]:
    texts = {key: each if isinstance(each, str) else fields.typed(key) for key, each in fields.items()}
    return [
        f"{key}: {' '.join(text.split())}"
        for key, text in texts.items()
        if key in _NOT_TAKEN_OVER and (key, text) not in _IMPLIED
    ]


def _blocks_in(fences: Sequence[Fence]) -> Iterator[Written]:
    with contextlib.suppress(Error):
        languages = [fence.info.split()[0] for fence in fences if fence.info]
        blocks = build_blocks("copy", fences, {language: (language,) for language in languages})
        expected = {block.expect_for: block.code for block in reversed(blocks)}
        yield from (Written(block, expected.get(block.id)) for block in blocks)


def _at(value: Value, *keys: str) -> Value:
    for key in keys:
        value = value.get(key) if isinstance(value, Fields) else None
    return value
