"""Build a Step from a document's attributes and blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runsheets.runbook.ignored import indented_fences, outside_fences, suggestion, unused_shebang
from runsheets.runbook.model import DEFAULT_TIMEOUT, Block, Step, step_name
from runsheets.runbook.outline import Fence
from runsheets.yaml_text import Fields, as_boolean, as_text

LANDING = "runbook"
ROLES = ("verify", "rollback")
KINDS = ("automated", "manual", "verify")
ATTRIBUTES = ("title", "kind", "timeout", "cwd", "destructive", "backup", "role")
TARGET_ATTRIBUTES = ("on", "each", "batch", "max_failures")
FLOW_ATTRIBUTES = ("when", "ask", "always", "approval", "include", "with")
# They say where or whether a step runs, so none is ever ignored.
GUARDS = (*TARGET_ATTRIBUTES, *FLOW_ATTRIBUTES)

_LEADING_DIGITS = re.compile(r"[0-9]+")
_TIMEOUT = re.compile(r"\s*\+?0*([1-9][0-9]{0,8})\s*")
_KEYED_COMMENT = re.compile(r"<!--\s*+([A-Za-z_][\w-]*+)[ \t]*+:(?!//)")
_LEADING_COMMENTS = re.compile(r"(?>(?:\s*+<!--.*?-->)*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")


@dataclass
class Draft:
    """A document that has its place in the runbook, before its fences are turned into blocks."""

    slug: str
    title: str
    path: Path
    body: str
    body_line: int
    fences: list[Fence]
    attributes: Fields
    position: int | None = None
    attributes_line: int = 1  # Where its attributes begin in the file.
    heading: str = ""  # Of a section, as written.
    comment: str | None = None  # The text that the attributes were read from, if that was a comment.


def leading_digits(slug: str) -> str | None:
    found = _LEADING_DIGITS.match(slug)
    return found[0] if found else None


def title_from_slug(slug: str) -> str:
    return step_name(slug).replace("-", " ").replace("_", " ").capitalize()


def title_in(fields: Fields) -> str:
    """The `title` on one line; empty if there is none."""
    return " ".join(as_text(fields.get("title")).strip().splitlines())


def read_switch(fields: Fields, key: str, warnings: list[str], *, safe: bool, owner: str = "") -> bool:
    """Read a boolean. For any other value, add a warning and return `safe`."""
    value = as_boolean(fields.get(key))
    if value is None:
        warnings.append(f"{owner}{key} must be true or false (using {str(safe).lower()})")
    return safe if value is None else value


def build_step(draft: Draft, blocks: tuple[Block, ...]) -> Step:
    attributes = draft.attributes
    warnings = [f"block {block.id}: {warning}" for block in blocks for warning in block.warnings]
    if "#!" in draft.body:  # These tests spare a library's loading the searches.
        warnings += [f"block {block.id}: {problem}" for block in blocks if (problem := unused_shebang(block))]
    if "    " in draft.body or "\t" in draft.body:
        warnings += indented_fences(draft.body, draft.body_line, draft.fences)
    return Step(
        slug=draft.slug,
        title=draft.title,
        kind=_kind(attributes, any(block.executable for block in blocks), warnings),
        path=draft.path,
        body=draft.body,
        body_line=draft.body_line,
        blocks=blocks,
        position=draft.position,
        number=leading_digits(draft.slug),
        timeout=_timeout(attributes, warnings),
        cwd=_cwd(attributes, warnings),
        declared_destructive=(declared := read_switch(attributes, "destructive", warnings, safe=True)),
        destructive=declared or any(block.destructive for block in blocks),
        backup=_backup(attributes, warnings),
        saves_writes=saves_writes(attributes),
        warnings=tuple(warnings),
        ignored_lines=tuple(_ignored_attributes(draft)),
    )


def _ignored_attributes(draft: Draft) -> Iterator[tuple[int, str]]:
    """Any of these may be a guard, such as `only_if`, that its author relies on."""
    for key in draft.attributes:
        if key not in ATTRIBUTES and key not in GUARDS:
            meant = suggestion(key, (*ATTRIBUTES, *TARGET_ATTRIBUTES, *FLOW_ATTRIBUTES))
            advice = (
                f"did you mean '{meant}'?" if meant else "it has no effect on whether or how the step runs"
            )
            problem = f"unknown key '{key}' is ignored; {advice}"
        elif key == "role" and draft.position and as_text(draft.attributes[key]):
            problem = "role is ignored here, so this runs as a numbered step"
        else:
            continue
        yield draft.attributes_line + draft.attributes.line(key) - 1, problem
    if "<!--" not in draft.body or draft.slug == LANDING:
        return
    leading = next(_LEADING_COMMENTS.finditer(draft.body)).end()
    for line, found in outside_fences(_KEYED_COMMENT, draft.body, draft.body_line, draft.fences):
        if found[1] in ATTRIBUTES or found.start() < leading:
            where = "attributes go in a step file's front matter, or in one comment right under a ## heading"
            yield line, f"the comment that sets '{found[1]}' is ignored; {where}"


def _kind(attributes: Fields, executable: bool, warnings: list[str]) -> str:
    if attributes.get("kind") is None:
        return "automated" if executable else "manual"
    kind = as_text(attributes["kind"])
    if kind not in KINDS:
        warnings.append(f"kind '{kind}' is not one of {', '.join(KINDS)}")
    elif kind == "automated" and not executable:
        warnings.append("automated step has no executable block")
    return kind


def _timeout(attributes: Fields, warnings: list[str]) -> int:
    value = attributes.get("timeout")
    if isinstance(value, str) and (found := _TIMEOUT.fullmatch(value)):
        return int(found[1])
    if value is not None:
        warnings.append(f"timeout must be a positive number of seconds (using {DEFAULT_TIMEOUT})")
    return DEFAULT_TIMEOUT


def _cwd(attributes: Fields, warnings: list[str]) -> str | None:
    value = attributes.get("cwd")
    # The gem refuses a bare number, and a step must run in the same place with either program.
    if isinstance(value, str) and not _NUMBER.fullmatch(attributes.typed("cwd")):
        return value or None
    if value is not None:
        warnings.append("cwd must be a path (using the runbook directory)")
    return None


def saves_writes(fields: Fields) -> bool:
    return fields.get("backup") is None or as_boolean(fields["backup"]) is not False


def declares_backups(fields: Fields) -> bool:
    return as_boolean(fields.get("backup")) is None and bool(fields["backup"])


def _backup(attributes: Fields, warnings: list[str]) -> tuple[str, ...]:
    if as_boolean(value := attributes.get("backup")) is not None:
        return ()
    items = value if isinstance(value, list) else [value]
    paths = [item for item in items if isinstance(item, str) and item.strip()]
    if len(paths) < len(items):
        warnings.append("backup must be a list of paths; an entry that is not a path is not saved")
    return tuple(dict.fromkeys(paths))
