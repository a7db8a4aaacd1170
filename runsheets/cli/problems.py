"""What `--check` reports. Errors and warnings are sentences, so their places are read from their text."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets.runbook import MAIN_FILE, Runbook

_PLACE = re.compile(r" \((/(?:(?! \(/).)*):([0-9]+)\)$")
_LINE_OF_FILE = re.compile(r"\bline ([0-9]+) of the file")
_SECTION = re.compile(r"section '.*' \(line ([0-9]+)\): ")
_BLOCK = re.compile(r"(?:.*?: )??block (\S+): ")  # An included step's warning first names its file.


class Problem(NamedTuple):
    severity: Literal["error", "warning", "lint"]
    rule: str
    message: str
    file: Path | None
    line: int | None


def from_error(message: str, path: Path) -> Problem:
    if found := _PLACE.search(message):
        return Problem("error", "load", message, Path(found[1]), int(found[2]))
    file = next(filter(os.path.isfile, (path, path / MAIN_FILE)), None)
    return Problem("error", "load", message, file, None)


def from_warning(message: str, runbook: Runbook) -> Problem:
    return Problem("warning", "load", message, *_place_of(message, runbook))


def _place_of(warning: str, runbook: Runbook) -> tuple[Path, int | None]:
    if found := _PLACE.search(warning):
        return Path(found[1]), int(found[2])
    if found := _SECTION.match(warning):  # It counts from the end of the front matter.
        return runbook.main_path, runbook.landing.body_line + int(found[1]) - 1
    slug, _, rest = warning.partition(": ")
    if not (step := runbook.step(slug)):
        return runbook.main_path, None
    if (found := _BLOCK.match(rest)) and (block := runbook.find_block(found[1])):
        return runbook.part_of(block).path, block.line
    if found := _LINE_OF_FILE.search(rest):
        return step.path, int(found[1])
    return step.path, max(step.body_line - 1, 1)  # Its heading, or the end of its attributes.
