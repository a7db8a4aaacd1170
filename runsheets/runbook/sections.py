"""Split a single-file runbook into its preamble and its `##` sections."""

import math
import re
from bisect import bisect_left

from runsheets.runbook import front_matter
from runsheets.runbook.comments import quote_values
from runsheets.runbook.outline import NEVER_CLOSED, Fence, Heading, Outline
from runsheets.runbook.source import Source
from runsheets.runbook.steps import ATTRIBUTES, GUARDS, LANDING, ROLES, Draft, title_from_slug, title_in
from runsheets.yaml_text import Fields, YamlError, as_text

_COMMENT = re.compile(
    r"\s*(?P<whole><!--\s*(?P<yaml>[A-Za-z_][\w-]*[ \t]*:(?>(?:(?!-->).)*))-->)[ \t]*(?:\n|\Z)", re.DOTALL
)
_ATTRIBUTE = re.compile(rf"^(?:{'|'.join(ATTRIBUTES)}):", re.MULTILINE)
_NOT_IN_SLUG = re.compile(r"[^a-z0-9]+")


def step_slug(number: int, heading: str) -> str:
    return f"{number * 10:03}-{_NOT_IN_SLUG.sub('-', heading.lower()).strip('-') or 'step'}"


def landing(source: Source, heading: str, body: str, fences: list[Fence]) -> Draft:
    title = heading or title_from_slug(LANDING)
    return Draft(LANDING, title, source.path, body, source.body_line, fences, Fields())


def split(source: Source, outline: Outline, *, keep_all: bool = False) -> list[Draft]:
    """The preamble and each section, in the file's order; warnings go to the source.

    A section whose role is unknown or taken is dropped, or with `keep_all` becomes a numbered step.
    """
    headings = [heading for heading in outline.headings if heading.level == 2 and heading.at_margin]
    cuts = [heading.line for heading in headings if not heading.hidden_in]
    parts = iter(_cut(source, outline.fences, cuts))
    drafts = [landing(source, outline.title(before=min(cuts, default=math.inf)), *next(parts))]
    roles: set[str] = set()
    number = position = 0
    for heading in headings:
        if heading.hidden_in:
            _warn(source, heading, f"this heading is inside {heading.hidden_in}, so it makes no step")
            number += heading.text.lower() not in ROLES  # The gem numbers it; later slugs must match.
            continue
        draft = _section(source, heading, *next(parts))
        role = _role(heading, draft.attributes)
        if role in ROLES and role not in roles:
            roles.add(role)
            draft.slug = role
        elif not role or keep_all:
            number, position = number + 1, position + 1
            draft.slug, draft.position = step_slug(number, heading.text), position
        else:
            _warn(source, heading, _role_problem(role))
            continue
        drafts.append(draft)
    return drafts


def _cut(source: Source, fences: list[Fence], cuts: list[int]) -> list[tuple[str, list[Fence]]]:
    """The text and the fences before, between and after the given lines."""
    lines = source.body.split("\n")
    first, fence_lines = source.body_line, [fence.line for fence in fences]
    parts = []
    for start, end in zip([first - 1, *cuts], [*cuts, first + len(lines)], strict=True):
        own = lines[start + 1 - first : end - first]
        text = "\n".join(own) + ("\n" if own and end - first < len(lines) else "")
        parts.append((text, fences[bisect_left(fence_lines, start) : bisect_left(fence_lines, end)]))
    return parts


def _section(source: Source, heading: Heading, body: str, fences: list[Fence]) -> Draft:
    draft = Draft(
        "", heading.text, source.path, body, heading.line + 1, fences, Fields(), heading=heading.text
    )
    if comment := _COMMENT.match(body):
        _take_comment(source, heading, draft, comment)
    elif body.lstrip().startswith("---"):
        _take_front_matter(source, heading, draft)
    if fences and fences[-1].disabled == NEVER_CLOSED:
        problem = (
            "a code fence opened in this section is never closed, so every heading after it is part of it"
        )
        _warn(source, heading, problem)
    return draft


def _take_comment(source: Source, heading: Heading, draft: Draft, comment: re.Match[str]) -> None:
    is_one_line = "\n" not in comment["whole"]
    yaml = quote_values(comment["yaml"])
    try:
        fields = front_matter.parse(f"{{{yaml}}}")
    except YamlError as error:
        if is_one_line:
            _warn(source, heading, f"attribute comment could not be parsed (it {error}): {comment['whole']}")
        return
    if not (is_one_line or _are_attributes(fields)):
        return
    draft.attributes, draft.comment = (
        fields,
        draft.body[comment.start("whole") + 4 : comment.start("yaml")] + yaml,
    )
    draft.title = title_in(draft.attributes) or draft.title
    draft.attributes_line = draft.body_line + draft.body.count("\n", 0, comment.start("yaml"))
    _drop_start(draft, comment.end())


def _are_attributes(fields: Fields) -> bool:
    """A comment of several lines is often a note that happens to be YAML, such as `role: the DBA on call`."""
    if fields.keys() & GUARDS:
        return True
    has_known_role = as_text(fields.get("role")).lower() in ("", *ROLES)
    return bool(fields.keys() & ATTRIBUTES) and None not in fields.values() and has_known_role


def _take_front_matter(source: Source, heading: Heading, draft: Draft) -> None:
    """A mapping between two `---` lines sets attributes, but not the title. Anything else is prose."""
    span = front_matter.find_front_matter(draft.body)
    if not (span and span.closed):
        return
    yaml = draft.body[span.start : span.end]
    try:
        draft.attributes = front_matter.parse(yaml)
    except YamlError as error:
        if _ATTRIBUTE.search(yaml):
            _warn(source, heading, f"the text between its --- rules {error}, so it sets no attributes")
    if draft.attributes:
        draft.attributes_line = draft.body_line + draft.body.count("\n", 0, span.start)
        _drop_start(draft, span.body)
        draft.fences = source.outline(draft.body, draft.body_line).fences  # Without fences in the YAML.


def _drop_start(draft: Draft, length: int) -> None:
    draft.body_line += draft.body.count("\n", 0, length)
    draft.body = draft.body[length:]


def _role(heading: Heading, attributes: Fields) -> str:
    name = heading.text.lower()
    return as_text(attributes.get("role")).lower() or (name if name in ROLES else "")


def _role_problem(role: str) -> str:
    if role in ROLES:
        return f"a second {role} section; the first one is used"
    return f"unknown role '{role}'; expected verify or rollback"


def _warn(source: Source, heading: Heading, problem: str) -> None:
    line = heading.line - source.body_line + 1  # As the gem counts: from the end of the front matter.
    source.warnings.append(f"section '{heading.text}' (line {line}): {problem}")
