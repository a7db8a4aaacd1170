"""Sanitising a runbook's HTML, and inserting the page's own markup into the result.

The page's markup is never parsed with the author's. Each part has an empty slot, filled after sanitising.
"""

import html
import re
import secrets

import nh3
from markdown_it.common.html_re import close_tag, open_tag
from markupsafe import Markup

from runsheets.web.render.links import Links

_TAGS = frozenset(
    re.findall(
        r"\w+",
        """a abbr b blockquote br caption center cite code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i
        img ins kbd li mark ol p pre q s samp small span strike strong sub summary sup table tbody td tfoot
        th thead tr tt u ul var""",
    )
)
_ATTRIBUTES = {
    "*": {"class", "id", "title", "align", "tabindex"},
    "a": {"href", "name"},
    "img": {"src", "alt", "width", "height"},
    "details": {"open"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}
_VOID = ("br", "hr", "img")
_MAY_HOLD_A_BLOCK = ("blockquote", "details", "div", "li", "ol", "ul")
_DEEPEST_BLOCK = 6
_MOST_RAW_TAGS = 5000  # Parsing nested tags takes quadratic time.

_RAW_PIECE = re.compile(
    rf"(?P<comment><!--(?:-?>|.*?(?:-->|\Z)))|(?P<tag>{open_tag}|{close_tag})|<", re.DOTALL
)
_TAG_NAME = re.compile(r"</?([\w-]+)")
_CLEAN_TAG = re.compile(r"""(<(?P<closing>/?)(?P<name>\w+)(?:[^>"]|"[^"]*")*>)""")
_SLOT = re.compile(r'<(?:div|span) class="slot-(\d+)">')
_ANCHOR = re.compile(r"[\w.-]+")  # No colon: the page's own ids all have one, so they cannot clash.


class Sanitiser:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._key = secrets.token_hex(8)
        self._parts: list[tuple[Markup, bool]] = []
        self._raw_tags = 0

    def trusted(self, value: str) -> str:
        """Mark a `class` or `tabindex` value as the page's own. Unmarked values are dropped."""
        return self._key + value

    def slot(self, part: Markup, *, tag: str = "div", guarded: bool = False) -> str:
        """Return a placeholder for `part`. The author's HTML cannot hide, shrink or wrap a `guarded` one."""
        self._parts.append((part, guarded))
        return f'<{tag} class="{self.trusted(f"slot-{len(self._parts) - 1}")}"></{tag}>'

    def raw(self, source: str) -> str:
        """Escape all but complete, allowed tags, so that an author's HTML cannot hide what follows it."""

        def replacement(found: re.Match[str]) -> str:
            name = _TAG_NAME.match(found["tag"] or "")
            if name and name[1].lower() in _TAGS and self._raw_tags < _MOST_RAW_TAGS:
                self._raw_tags += 1
                return found[0]
            return "" if found["comment"] else html.escape(found[0])

        return _RAW_PIECE.sub(replacement, source)

    def finish(self, rendered: str) -> Markup:
        clean = nh3.clean(
            rendered,
            tags=set(_TAGS),
            attributes=_ATTRIBUTES,
            attribute_filter=self._attribute,
            url_schemes={"http", "https", "mailto", "tel"},
        )
        return Markup(self._fill(clean))

    def _attribute(self, tag: str, name: str, value: str) -> str | None:
        if name in ("class", "tabindex"):
            return value.removeprefix(self._key) if value.startswith(self._key) else None
        if name in ("id", "name"):
            return value if _ANCHOR.fullmatch(value) else None
        if name == "href":
            return self._links.link(value)
        return self._links.image(value) if name == "src" else value

    def _fill(self, clean: str) -> str:
        out: list[str] = []
        # Each open element and its index in `out`. The index is None if the element was closed early.
        stack: list[tuple[str, int | None]] = []
        position = 0
        for found in _CLEAN_TAG.finditer(clean):
            out.append(clean[position : found.start()])
            position, tag, name = found.end(), found[0], found["name"]
            if found["closing"]:
                if stack and stack.pop()[1] is not None:
                    out.append(tag)
            elif slot := _SLOT.fullmatch(tag):
                part, guarded = self._parts[int(slot[1])]
                if guarded:
                    _expose(out, stack)
                out.append(part)
                stack.append((name, None))
            elif name in _VOID:
                out.append(_image(tag) if name == "img" else tag)
            else:
                stack.append((name, len(out)))
                out.append(tag)
        return "".join([*out, clean[position:]])


def _expose(out: list[str], stack: list[tuple[str, int | None]]) -> None:
    """Open each enclosing `details`, and close each element that may not contain a block."""
    still_open = [(index, name, at) for index, (name, at) in enumerate(stack) if at is not None]
    kept = 0
    for _, name, at in still_open[:_DEEPEST_BLOCK]:
        if name not in _MAY_HOLD_A_BLOCK:
            break
        kept += 1
        if name == "details":
            out[at] = "<details open>"
    for index, name, _ in reversed(still_open[kept:]):
        out.append(f"</{name}>")
        stack[index] = name, None


def _image(tag: str) -> str:
    """Turn a remote image into a link, so that the page works offline and contacts no other host."""
    attributes: dict[str, str] = dict(re.findall(r' (\w+)="([^"]*)"', tag))  # Already escaped.
    source, alt = attributes.get("src", ""), attributes.get("alt", "").replace("<", "&lt;")
    if source.startswith("/files/"):
        return tag if "alt" in attributes else f'<img alt=""{tag.removeprefix("<img")}'
    if source.lower().startswith(("http://", "https://")):
        return f'<a class="remote-image" href="{source}" rel="noopener noreferrer">Image: {alt or "open"}</a>'
    return alt
