"""Rendering a runbook's markdown as safe HTML, with its blocks, headings, alerts and footnotes."""

import contextlib
import re
from collections.abc import Callable
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.footnote import footnote_plugin

from runsheets.errors import Unparsable
from runsheets.runbook import Block, Runbook, Step, anchor_of, block_of, heading_ids, new_parser
from runsheets.web.render.code import highlight, reveal
from runsheets.web.render.links import Links
from runsheets.web.render.sanitiser import Sanitised, Sanitiser

_LONG_LABEL = re.compile(r"\[\^[^ \n\]]{100}")  # The footnote plugin takes quadratic time on these.
_ALERT = re.compile(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]\s*", re.IGNORECASE)
_BRACKETS = re.compile(r"\[+")
_TASK = re.compile(r"\[([ xX])\]\s+")
_FOOTNOTE = Markup('<div class="{style}" id="{anchor}"><sup>{label}</sup><div>')
_FOOTNOTE_MARK = Markup('<sup><a href="#{anchor}">{label}</a></sup>')
_HEADING = re.compile(r"^#{1,6}[ \t]+(.+)$", re.MULTILINE)


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str


class Prose(NamedTuple):
    html: Markup
    headings: list[Heading]


class Prepared(NamedTuple):
    html: Sanitised
    headings: list[Heading]

    def fill(self, card_at: Callable[[int], Markup]) -> Prose:
        return Prose(self.html.fill(card_at), self.headings)


def sections_by_anchor(runbook: Runbook, within: Step) -> dict[str, str]:
    """Map each anchor of that text's file to the slug of the first step that has it."""
    return {
        anchor: step.slug
        for step in (reversed(runbook.documents.values()) if runbook.single_file or within.home else ())
        for text in step.texts
        if text.path == within.path
        for heading in (*_own_titles(text), *_HEADING.findall(text.body))
        if (anchor := anchor_of(heading))
    }


def _own_titles(text: Step) -> list[str]:
    """An included step's title has those of the including steps before it, each with a colon."""
    pieces = text.title.split(": ") if text.home else [text.title]
    return [": ".join(pieces[start:]) for start in range(len(pieces))]


def render(text: str, links: Links, step: Step | None = None) -> Prose:
    """With a `step`, its cards are left out."""
    return prepare(text, links, step).fill(lambda line: Markup())


def has_card(block: Block) -> bool:
    """Any other block is only a listing."""
    return block.kind != "display" or bool(block.disabled)


def prepare(text: str, links: Links, step: Step | None = None) -> Prepared:
    """Render all but a `step`'s cards, which go by their lines. Omit a heading that repeats its title."""
    parser, sanitiser = new_parser(), Sanitiser(links)
    parser.options["linkify"] = True
    parser.enable("linkify")
    parser.inline.ruler.before("link", "unclosed_brackets", _unclosed_brackets)
    if parser.linkify:
        parser.linkify.set({"fuzzy_link": False})  # Otherwise `deploy.sh` would become a link.
    try:
        tokens = _parse(parser, text)
    except Unparsable:
        return Prepared(Sanitised([_listing(text, "")], {}), [])
    if (
        step
        and tokens
        and tokens[0].tag == "h1"
        and step.title in (tokens[1].content, _plain_text(tokens[1]))
    ):
        del tokens[:3]
    headings = _add_heading_ids(tokens)
    for index, token in enumerate(tokens):
        block = block_of(step, token) if step and token.type == "fence" else None
        if block and has_card(block):
            _replace_with_html(token, sanitiser.slot(block.line, guarded=block.kind != "expect"))
        elif token.type in ("fence", "code_block"):
            _replace_with_html(
                token, sanitiser.slot(_listing(token.content, token.info.strip().partition(" ")[0]))
            )
        elif token.type == "html_block":
            token.content = sanitiser.raw(token.content)
        elif token.type == "inline":
            _render_inline(token, tokens[max(index - 2, 0)], sanitiser)
        elif token.type == "footnote_reference_open":
            _replace_with_html(token, _footnote(_FOOTNOTE, token, sanitiser.trusted("footnote")))
        elif token.type == "footnote_reference_close":
            _replace_with_html(token, "</div></div>")
        elif token.type == "table_open":
            token.attrSet("tabindex", sanitiser.trusted("0"))  # Lets the keyboard scroll a wide table.
        elif style := token.attrs.pop("style", None):
            token.attrSet("align", str(style).removeprefix("text-align:"))
    return Prepared(sanitiser.finish(parser.renderer.render(tokens, parser.options, {})), headings)


def _unclosed_brackets(state: StateInline, silent: bool) -> bool:
    """With no `]` to come, a `[` is text. The link rule would look a long way ahead from each one."""
    found = _BRACKETS.match(state.src, state.pos, state.posMax)
    if not found or state.src.find("]", found.end(), state.posMax) >= 0:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _parse(parser: MarkdownIt, text: str) -> list[Token]:
    """Parse with footnotes, unless that changes the fences: the loader found the blocks without them."""
    plain = parser.parse(text)
    if "[^" in text and not _LONG_LABEL.search(text):
        with contextlib.suppress(Unparsable):
            with_footnotes = parser.use(footnote_plugin, inline=False, move_to_end=False).parse(text)
            if _fences(with_footnotes) == _fences(plain):
                return with_footnotes
    return plain


def _fences(tokens: list[Token]) -> list[tuple[object, ...]]:
    return [(token.map, token.info, token.content) for token in tokens if token.type == "fence"]


def _listing(code: str, language: str) -> Markup:
    return Markup(
        '<div class="listing"><pre class="code"><code>{}</code></pre>'
        '<button type="button" class="quiet" data-copy="{}">Copy</button></div>'
    ).format(highlight(code, language), code.removesuffix("\n"))


def _footnote(template: Markup, token: Token, style: str = "") -> str:
    label = token.meta["label"]
    return str(template.format(label=label, anchor=f"fn-{anchor_of(label)}", style=style))


def _replace_with_html(token: Token, html: str) -> None:
    token.type, token.content = "html_block", html


def _plain_text(inline: Token) -> str:
    return "".join(each.content for each in inline.children or () if each.type in ("text", "code_inline"))


def _add_heading_ids(tokens: list[Token]) -> list[Heading]:
    headings = []
    for index, text, anchor in heading_ids(tokens):
        tokens[index].attrSet("id", anchor)
        headings.append(Heading(int(tokens[index].tag[1]), text, anchor))
    return headings


def _render_inline(inline: Token, container: Token, sanitiser: Sanitiser) -> None:
    children = inline.children or []
    for child in children:
        if child.type == "html_inline":
            child.content = sanitiser.raw(child.content)
        elif child.type == "footnote_ref":
            _replace_with_html(child, _footnote(_FOOTNOTE_MARK, child))
        elif child.type == "code_inline":
            _replace_with_html(
                child, sanitiser.slot(Markup("<code>{}</code>").format(reveal(child.content)), tag="span")
            )
    if not children or children[0].type != "text":
        return
    first = children[0]
    if container.type == "blockquote_open" and (alert := _ALERT.fullmatch(first.content)):
        container.attrSet("class", sanitiser.trusted(f"alert alert-{alert[1].lower()}"))
        _replace_with_html(
            first, f'<strong class="{sanitiser.trusted("alert-title")}">{alert[1].title()}</strong>'
        )
    elif container.type == "list_item_open" and (task := _TASK.match(first.content)):
        container.attrSet("class", sanitiser.trusted("task"))
        state = 'aria-label="To do"' if task[1] == " " else 'aria-label="Done" checked'
        box = sanitiser.slot(Markup(f'<input type="checkbox" disabled {state}> '), tag="span")
        first.content = first.content[task.end() :]
        children.insert(0, Token("html_inline", "", 0, content=box))
