"""A runbook's YAML as its author typed it, with its positions. The model keeps neither."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runsheets.runbook import sections
from runsheets.runbook.include.files import included_by, read_includes
from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.model import Runbook, Step
from runsheets.runbook.parsed import parse_runbook
from runsheets.runbook.source import Source, read_source
from runsheets.runbook.steps import Draft
from runsheets.yaml_text import Fields


@dataclass(frozen=True)
class Mapping:
    of: Literal["runbook", "input", "step"]
    fields: Fields
    path: Path
    first_line: int
    included: bool
    draft: Draft | None = None  # Of a step.

    def line(self, key: str) -> int:
        return self.first_line + self.fields.line(key) - 1

    def finding(self, key: str, text: str, rule: Rule) -> Finding:
        return Finding(self.path, self.line(key), text, rule)


def texts_of(runbook: Runbook) -> list[Step]:
    """Every piece of its text, and of the text that it includes."""
    return [text for step in runbook.documents.values() for text in step.texts]


def mappings_of(runbook: Runbook) -> list[Mapping]:
    """The front matter first, then each input and each step's attributes, in included files too."""
    main = read_source(runbook.main_path, runbook.main_path.name, runbook.stamps.renewed())
    outline = main.outline(main.body, main.body_line)
    if runbook.adopted:
        return list(_mappings(main, sections.split(main, outline, keep_all=True), included=False))
    parsed = parse_runbook(runbook.path, runbook.path.name, runbook.title, main, outline)
    read_includes(parsed)
    return [
        mapping
        for each in (parsed, *included_by(parsed))
        for mapping in _mappings(each.main, each.drafts, included=each is not parsed)
    ]


def _mappings(main: Source, drafts: Sequence[Draft], *, included: bool) -> Iterator[Mapping]:
    yield Mapping("runbook", main.fields, main.path, main.fields_line, included)
    listed = main.fields.get("inputs")
    for fields in listed if isinstance(listed, list) else ():
        if isinstance(fields, Fields):
            yield Mapping("input", fields, main.path, main.fields_line, included)
    for draft in drafts:
        yield Mapping("step", draft.attributes, draft.path, draft.attributes_line, included, draft)
