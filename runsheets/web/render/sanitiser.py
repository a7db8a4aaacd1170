"""Making a runbook's HTML harmless, and placing our own parts where it cannot reach them.

Our parts never pass through the author's HTML. An empty slot stands for each, and is filled afterwards.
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
_MOST_RAW_TAGS = 5000  # The time to parse nested tags is quadratic.

_RAW_PIECE = re.compile(
    rf"(?P<comment><!--(?:-?>|.*?(?:-->|\Z)))|(?P<tag>{open_tag}|{close_tag})|<", re.DOTALL
)
_TAG_NAME = re.compile(r"</?([\w-]+)")
_CLEAN_TAG = re.compile(r"""(<(?P<closing>/?)(?P<name>\w+)(?:[^>"]|"[^"]*")*>)""")
_SLOT = re.compile(r'<(?:div|span) class="slot-(\d+)">')
_ANCHOR = re.compile(r"[\w.-]+")  # Our own ids all hold a colon.


class Sanitiser:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._key = secrets.token_hex(8)
        self._parts: list[tuple[Markup, bool]] = []
        self._raw_tags = 0

    def trusted(self, value: str) -> str:
        """The value of a `class` or `tabindex` that we set. An author's are dropped."""
        return self._key + value

    def slot(self, part: Markup, *, tag: str = "div", guarded: bool = False) -> str:
        """`guarded` is for a block that can be acted on: nothing may hide, shrink or wrap it."""
        self._parts.append((part, guarded))
        return f'<{tag} class="{self.trusted(f"slot-{len(self._parts) - 1}")}"></{tag}>'

    def raw(self, source: str) -> str:
        """An author's HTML, with all but whole tags that we allow turned to text, so it swallows nothing."""

        def judge(found: re.Match[str]) -> str:
            name = _TAG_NAME.match(found["tag"] or "")
            if name and name[1].lower() in _TAGS and self._raw_tags < _MOST_RAW_TAGS:
                self._raw_tags += 1
                return found[0]
            return "" if found["comment"] else html.escape(found[0])

        return _RAW_PIECE.sub(judge, source)

    def finish(self, drawn: str) -> Markup:
        clean = nh3.clean(
            drawn,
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
        # Each open element, and where it is in `out`; None once closed early.
        nest: list[tuple[str, int | None]] = []
        position = 0
        for found in _CLEAN_TAG.finditer(clean):
            out.append(clean[position : found.start()])
            position, tag, name = found.end(), found[0], found["name"]
            if found["closing"]:
                if nest and nest.pop()[1] is not None:
                    out.append(tag)
            elif slot := _SLOT.fullmatch(tag):
                part, guarded = self._parts[int(slot[1])]
                if guarded:
                    _expose(out, nest)
                out.append(part)
                nest.append((name, None))
            elif name in _VOID:
                out.append(_image(tag) if name == "img" else tag)
            else:
                nest.append((name, len(out)))
                out.append(tag)
        return "".join([*out, clean[position:]])


def _expose(out: list[str], nest: list[tuple[str, int | None]]) -> None:
    """Unfold the `details` around this point, and close any element that a block may not be in."""
    still_open = [(index, name, at) for index, (name, at) in enumerate(nest) if at is not None]
    kept = 0
    for _, name, at in still_open[:_DEEPEST_BLOCK]:
        if name not in _MAY_HOLD_A_BLOCK:
            break
        kept += 1
        if name == "details":
            out[at] = "<details open>"
    for index, name, _ in reversed(still_open[kept:]):
        out.append(f"</{name}>")
        nest[index] = name, None


def _image(tag: str) -> str:
    """A picture from another host is named, not fetched: the page works offline, and tells nobody."""
    attributes: dict[str, str] = dict(re.findall(r' (\w+)="([^"]*)"', tag))  # Already escaped.
    source, words = attributes.get("src", ""), attributes.get("alt", "").replace("<", "&lt;")
    if source.startswith("/files/"):
        return tag if "alt" in attributes else f'<img alt=""{tag.removeprefix("<img")}'
    if source.lower().startswith(("http://", "https://")):
        return (
            f'<a class="remote-image" href="{source}" rel="noopener noreferrer">Image: {words or "open"}</a>'
        )
    return words
