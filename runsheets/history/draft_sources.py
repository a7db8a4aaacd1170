"""What a draft takes from the record's copy of the runbook, since the journal does not have it.

The copy is not loaded as a runbook: the files that it includes or shares are under other names there.
"""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import Error
from runsheets.history.stored import StoredRun, versions
from runsheets.record import layout
from runsheets.record.files import read_tail
from runsheets.runbook import Block, find_front_matter, read_outline
from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.front_matter import parse
from runsheets.textfile import decode
from runsheets.yaml_text import Fields, Value


class Written(NamedTuple):
    block: Block
    expected: str | None


class Copy:
    """One version of the runbook. What cannot be read of it is taken not to be there."""

    def __init__(self, run: StoredRun, version: str | None) -> None:
        self._run = run
        entry = next((each for each in versions(run.entries) if each["version"] == version), None)
        self._names = [f"{layout.VERSIONS}/{version}/{name}" for name in entry["files"]] if entry else []
        self.outline = entry["outline"] if entry else []

    def written(self, digest: str | None) -> Written | None:
        if not (found := [each for each in self._blocks if each.block.digest == digest]):
            return None
        # The same code may be there twice, with different expect blocks.
        return found[0] if len({each.expected for each in found}) == 1 else Written(found[0].block, None)

    def set_named(self, name: str) -> Value:
        """None unless exactly one definition can be meant."""
        tops, environment = [top for top, _ in self._files], self._run.state.environment or ""
        chosen = [_at(_at(top, "environments") or top, environment) for top in tops]
        for places in (chosen, tops):
            if found := [*filter(None, (_at(each, "targets", name) for each in places))]:
                return found[0] if len(found) == 1 else None
        return None

    @cached_property
    def _files(self) -> list[tuple[Fields, str]]:
        """Each file's YAML and markdown."""
        files = []
        for name in self._names:
            with contextlib.suppress(OSError, ValueError, Error):
                if path := layout.runbook_dir(self._run.record.dir, name):
                    text = decode(read_tail(path, limits.MARKDOWN_FILE).data).text
                    if name.endswith((".yml", ".yaml")):
                        files.append((parse(text), ""))
                    elif (span := find_front_matter(text)) and span.closed:
                        files.append((parse(text[span.start : span.end]), text[span.body :]))
                    else:
                        files.append((Fields(), text))
        return files

    @cached_property
    def _blocks(self) -> list[Written]:
        return [each for _, body in self._files for each in _blocks_in(body)]


def _blocks_in(body: str) -> Iterator[Written]:
    with contextlib.suppress(Error):
        fences = read_outline(body).fences
        languages = [fence.info.split()[0] for fence in fences if fence.info]
        blocks = build_blocks("copy", fences, {language: (language,) for language in languages})
        expected = {block.expect_for: block.code for block in reversed(blocks)}
        yield from (Written(block, expected.get(block.id)) for block in blocks)


def _at(value: Value, *keys: str) -> Value:
    for key in keys:
        value = value.get(key) if isinstance(value, Fields) else None
    return value
