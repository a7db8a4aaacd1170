from html.parser import HTMLParser

import pytest
from hypothesis import given, strategies as st
from markupsafe import Markup

from runsheets.web.render import code, markdown as prose
from runsheets.web.render.cache import ProseCache
from runsheets.web.render.links import Links
from tests.support import runbook_from, write

FENCE = "```bash run\necho hi\n```\n"


def drawn(text, tmp_path):
    return str(prose.render(text, Links(tmp_path, tmp_path / "team" / "page.md")).html)


class Surroundings(HTMLParser):
    """The open elements around each block."""

    def __init__(self, html):
        super().__init__()
        self.open, self.blocks = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        if tag == "x-block":
            self.blocks.append(list(self.open))
        if tag not in ("br", "hr", "img", "input"):
            self.open.append("details open" if tag == "details" and ("open", None) in attributes else tag)

    def handle_endtag(self, tag):
        assert self.open.pop().split()[0] == tag


def around_blocks(directory, body):
    runbook = runbook_from(directory, body)
    step, links = runbook.landing, Links(directory, runbook.main_path)

    def render_block(block):
        return Markup("<x-block></x-block>" if block.executable else "")

    html = ProseCache().render(step, links, render_block).html
    found = Surroundings(html)
    assert not found.open
    assert len(found.blocks) == sum(block.executable for block in step.blocks)
    return found.blocks


@pytest.mark.parametrize(
    ("before", "around"),
    [
        ("<details><summary>More</summary>\n", ["details open"]),
        ("<details><summary>Never closed\n\n", ["details open"]),
        ('<a href="/x"><sub><sub>\n\n', []),
        ("<table><tr><td>\n\n", []),
        ('<div title="never closed\n\n', []),
        ("text <textarea> <svg> <template> <noscript> <plaintext>\n\n", []),
        ("<blockquote>" * 200 + "\n\n", ["blockquote"] * 6),
    ],
)
def test_raw_html_cannot_hide_or_wrap_a_block(tmp_path, before, around):
    assert around_blocks(tmp_path, before + FENCE) == [around]


def test_a_block_stays_in_its_list(tmp_path):
    assert around_blocks(tmp_path, "1. Do:\n   ```bash run\n   true\n   ```\n") == [["ol", "li"]]


PIECES = [
    "<details>",
    "</div>",
    "<table>",
    "<td>",
    "<a href='x",
    '<b title="',
    "<!--",
    "-->",
    "<script>",
    "</script>",
]
PIECES += [
    "<summary>",
    "<li>",
    "<p>",
    "<h1>",
    "<img src=x alt='>'>",
    "`x`",
    "![`x`](y)",
    "\n",
    "\n\n",
    "> ",
    "- ",
    f"\n{FENCE}",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_every_runnable_block_is_drawn_once_and_in_the_open(tmp_path, pieces):
    for around in around_blocks(tmp_path, "".join(pieces) + f"\n\n{FENCE}"):
        assert set(around) <= {"details open", "div", "blockquote", "ul", "ol", "li"}


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("[a](../b.md#c)", 'href="/docs/b.md?at=c#c"'),
        ("[a](<x y.csv>)", 'href="/files/team/x%20y.csv"'),
        ("[a](/top.txt)", 'href="/files/top.txt"'),
        ("[a](/verify)", 'href="/verify"'),
        ("[a](../../out.md)", '<a rel="noopener noreferrer">a</a>'),
        ("![d](img/d.png)", '<img src="/files/team/img/d.png" alt="d">'),
        ("![`d` e](d.png)", 'alt="'),
        ('<img src="/session/end">', 'src="/files/session/end"'),
        (
            "![d](https://x.invalid/d.png)",
            'href="https://x.invalid/d.png" rel="noopener noreferrer">Image: d</a>',
        ),
        ("see https://x.invalid/a and deploy.sh", "https://x.invalid/a</a> and deploy.sh"),
        ("# A b!\n# A b", '<h1 id="a-b">A b!</h1>\n<h1 id="a-b-1">'),
        ("use <pod-name> here", "use &lt;pod-name&gt; here"),
        ("a<!-- hidden -->b", "<p>ab</p>"),
        ('<p class="block" id="rs:main" style="x" data-run>a</p>', "<p>a</p>"),
        ("|a|\n|-:|\n|1|", '<td align="right">1</td>'),
    ],
)
def test_markdown(tmp_path, markdown, html):
    write(tmp_path / "top.txt", "")
    assert html in drawn(markdown, tmp_path)


def test_markdown_that_cannot_be_parsed_is_shown_as_it_is(tmp_path):
    assert "deep" in drawn(">" * 500 + " deep", tmp_path)


@pytest.mark.parametrize("unseen", ["\u202e", "\u200b", "\u00a0", "\x1b", "\r", "\u3164", "\U000e0041"])
def test_invisible_characters_in_code_are_spelt_out(unseen):
    html = code.highlight(f"echo 'é{unseen}b'\n", "bash")
    assert f'é<span class="unseen">U+{ord(unseen):04X}</span>b' in html


@given(
    st.text(st.sampled_from("ab $#\"'`<>&\\\n\t(){}")),
    st.sampled_from(["bash", "console", "yaml", "sql", "nope"]),
)
def test_highlighting_keeps_every_character(text, language):
    pieces, parser = [], HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(code.highlight(f"{text}\n", language))
    parser.close()
    assert "".join(pieces) == text


def test_a_footnote_is_drawn_where_it_is_written(tmp_path):
    html = drawn('Lag[^lag] in [^a-z][^"><b>].\n\n[^lag]: Seconds.\n[^"><b>]: Odd.\n\nAfter.', tmp_path)
    assert '<sup><a href="#fn-lag" rel="noopener noreferrer">lag</a></sup> in [^a-z]' in html
    assert html.index('<div class="footnote" id="fn-lag">') < html.index("Seconds.") < html.index("After.")
    assert "<b>" not in html


@pytest.mark.parametrize(
    "body",
    [
        f"[^1]: A note\n{FENCE}",
        f"[^1]: ```\n{FENCE}",
        f"[^1]: <!--\n{FENCE}",
        "[^1]: A note\n\n    ```bash run\n    echo hi\n    ```\n",
        "[^1]: " * 200 + f"deep\n\n{FENCE}",
    ],
)
def test_a_footnote_neither_hides_a_block_nor_makes_one(tmp_path, body):
    assert around_blocks(tmp_path, body) == [[]] * body.count(FENCE)


def test_labels_that_never_end_leave_footnotes_as_text(tmp_path):
    assert "[^a]: A note" in drawn("[^a]: A note\n\n" + "[^label" * 200, tmp_path)
