"""A runbook's YAML as its author typed it, with its positions. The model keeps neither."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runsheets.errors import RunbookError
from runsheets.runbook import sections
from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.load import MAIN_FILE
from runsheets.runbook.model import Runbook, Step
from runsheets.runbook.source import Source, read_source
from runsheets.runbook.stamps import Stamps
from runsheets.yaml_text import Fields


@dataclass(frozen=True)
class Mapping:
    of: Literal["runbook", "input", "step"]
    fields: Fields
    path: Path
    first_line: int
    included: bool
    spans_lines: bool = False  # It is a comment of several lines.

    def line(self, key: str) -> int:
        return self.first_line + self.fields.line(key) - 1

    def finding(self, key: str, text: str, rule: Rule) -> Finding:
        return Finding(self.path, self.line(key), text, rule)


def texts_of(runbook: Runbook) -> list[Step]:
    """Every piece of its text, and of the text that it includes."""
    return [text for step in runbook.documents.values() for text in step.texts]


def mappings_of(runbook: Runbook) -> list[Mapping]:
    """The front matter first, then each input and each step's attributes, in included files too."""
    main = _read(runbook.main_path)
    found = list(_in_main_file(main, included=False, has_sections=runbook.single_file))
    seen = {main.path}
    # A step's own file is read even if all its text is included from elsewhere.
    for text in (*runbook.documents.values(), *texts_of(runbook)):
        if text.path in seen:
            continue
        seen.add(text.path)
        with contextlib.suppress(RunbookError):  # It has changed since it was loaded.
            included, source = text.home is not None, _read(text.path)
            if included and not _is_step_file(text):
                has_sections = not os.path.isdir(source.path.parent / "steps") or source.name != MAIN_FILE
                found += _in_main_file(source, included=True, has_sections=has_sections)
                continue
            found.append(Mapping("step", source.fields, source.path, source.fields_line, included))
            if text.home and (path := text.home / MAIN_FILE) not in seen:
                seen.add(path)
                found += _in_main_file(_read(path), included=True, has_sections=False)
    return found


def _read(path: Path) -> Source:
    return read_source(path, path.name, Stamps())


def _is_step_file(text: Step) -> bool:
    if not (text.home and os.path.lexists(text.home / MAIN_FILE)):
        return False
    return text.path.parent == text.home / "steps" or text.path.name in ("verify.md", "rollback.md")


def _in_main_file(main: Source, *, included: bool, has_sections: bool) -> Iterator[Mapping]:
    yield Mapping("runbook", main.fields, main.path, main.fields_line, included)
    listed = main.fields.get("inputs")
    for fields in listed if isinstance(listed, list) else ():
        if isinstance(fields, Fields):
            yield Mapping("input", fields, main.path, main.fields_line, included)
    for draft in sections.split(main, main.outline(main.body, main.body_line)) if has_sections else ():
        spans_lines = "\n" in (draft.comment or "")
        yield Mapping("step", draft.attributes, main.path, draft.attributes_line, included, spans_lines)
