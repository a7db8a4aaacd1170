from hypothesis import given, strategies as st
from markdown_it import MarkdownIt

from runsheets.record.transcript import code_span, fence, prose

PIECES = [
    "`",
    "```",
    "~~~",
    "*",
    "_",
    "[",
    "](x)",
    "<b>",
    "&amp;",
    "\\",
    "\n",
    "\r",
    " ",
    "# ",
    "a",
    "é",
    "!",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
MARKDOWN = MarkdownIt("commonmark")


def inline(markdown):
    tokens = MARKDOWN.parse(markdown)
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    return tokens[1].children


@given(TEXTS)
def test_a_note_stays_text(note):
    children = inline(f"note {prose(note)}")
    assert {child.type for child in children} == {"text"}
    assert "".join(child.content for child in children).split() == ["note", *note.split()]


@given(TEXTS.filter(str.strip))
def test_a_value_stays_inside_its_code_span(value):
    _, span, _ = inline(f"before {code_span(value)} after")
    assert (span.type, span.content.split()) == ("code_inline", value.split())


@given(TEXTS, TEXTS)
def test_output_stays_inside_its_fence(output, language):
    tokens = MARKDOWN.parse(fence(output, language) + "after")
    assert [token.type for token in tokens] == ["fence", "paragraph_open", "inline", "paragraph_close"]
    assert tokens[0].content.split() == output.split()
