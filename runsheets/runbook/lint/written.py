"""A runbook's YAML as its author wrote it, which the model does not keep."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runsheets.runbook import sections
from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.model import Runbook
from runsheets.runbook.source import read_source
from runsheets.runbook.stamps import Stamps
from runsheets.yaml_text import Fields


@dataclass(frozen=True)
class Written:
    of: Literal["runbook", "input", "step"]
    fields: Fields
    path: Path
    first_line: int

    def finding(self, key: str, text: str) -> Finding:
        return Finding(self.path, self.first_line + self.fields.line(key) - 1, text)


def written_mappings(runbook: Runbook) -> Iterator[Written]:
    """The front matter first, then each input and each step's attributes."""
    main = read_source(runbook.main_path, runbook.main_path.name, Stamps())
    yield Written("runbook", main.fields, main.path, main.fields_line)
    listed = main.fields.get("inputs")
    for fields in listed if isinstance(listed, list) else ():
        if isinstance(fields, Fields):
            yield Written("input", fields, main.path, main.fields_line)
    if runbook.single_file:
        for draft in sections.split(main, main.outline(main.body, main.body_line)):
            yield Written("step", draft.attributes, main.path, draft.attributes_line)
        return
    for step in runbook.documents.values():
        if step is not runbook.landing:
            source = read_source(step.path, step.path.name, Stamps())
            yield Written("step", source.fields, source.path, source.fields_line)
