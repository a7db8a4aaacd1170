"""Sanitising a runbook's HTML, and inserting the page's own markup into the result.

The page's markup is never parsed with the author's. Each part has an empty slot, filled after sanitising.
"""

import html
import itertools
import re
import secrets
from collections.abc import Callable
from typing import NamedTuple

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


class Sanitised(NamedTuple):
    pieces: list[str | int]  # Safe HTML, and the number of each part that is still to be put in.
    urls: dict[tuple[str, str], str | None]  # What each `href` and `src` became.

    @property
    def size(self) -> int:
        return sum(len(piece) for piece in self.pieces if isinstance(piece, str))

    def holds_for(self, links: Links) -> bool:
        return all(_url(links, *given) == url for given, url in self.urls.items())

    def fill(self, part: Callable[[int], Markup]) -> Markup:
        return Markup("".join(part(piece) if isinstance(piece, int) else piece for piece in self.pieces))


def _url(links: Links, attribute: str, value: str) -> str | None:
    return links.link(value) if attribute == "href" else links.image(value)


class Sanitiser:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._key = secrets.token_hex(8)
        self._parts: list[tuple[Markup | int, bool]] = []
        self._urls: dict[tuple[str, str], str | None] = {}
        self._raw_tags = 0

    def trusted(self, value: str) -> str:
        """Mark a `class` or `tabindex` value as the page's own. Unmarked values are dropped."""
        return self._key + value

    def slot(self, part: Markup | int, *, tag: str = "div", guarded: bool = False) -> str:
        """Return a placeholder for `part`. The author's HTML cannot hide, shrink or wrap a `guarded` one.

        A number stands for a part that is given later, to `Sanitised.fill`.
        """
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

    def finish(self, rendered: str) -> Sanitised:
        clean = nh3.clean(
            rendered,
            tags=set(_TAGS),
            attributes=_ATTRIBUTES,
            attribute_filter=self._attribute,
            url_schemes={"http", "https", "mailto", "tel"},
        )
        pieces: list[str | int] = []
        for is_text, group in itertools.groupby(self._fill(clean), lambda piece: isinstance(piece, str)):
            alike = list(group)
            pieces += ["".join(map(str, alike))] if is_text else alike
        return Sanitised(pieces, self._urls)

    def _attribute(self, tag: str, name: str, value: str) -> str | None:
        if name in ("class", "tabindex"):
            return value.removeprefix(self._key) if value.startswith(self._key) else None
        if name in ("id", "name"):
            return value if _ANCHOR.fullmatch(value) else None
        if name not in ("href", "src"):
            return value
        if (name, value) not in self._urls:
            self._urls[name, value] = _url(self._links, name, value)
        return self._urls[name, value]

    def _fill(self, clean: str) -> list[str | int]:
        out: list[str | int] = []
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
        return [*out, clean[position:]]


def _expose(out: list[str | int], stack: list[tuple[str, int | None]]) -> None:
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
