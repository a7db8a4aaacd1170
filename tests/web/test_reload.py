"""A step's page is cached between reloads, and still shows what is true now."""

import pytest
from markdown_it import MarkdownIt

from runsheets.web.render.links import Links
from runsheets.web.render.markdown import render

BODY = "## One\nSee [the notes](notes) and [two](#later).\n```bash run\necho first\n```\n## Two\nText.\n"


def page(server):
    return server.get("/steps/010-one").raise_for_status().text


def test_links_follow_the_files_and_the_other_steps(job, tmp_path):
    server = job(BODY)
    assert 'href="/files/notes"' in page(server)
    (tmp_path / "books" / "notes").mkdir()
    assert 'href="/docs/notes"' in page(server)
    assert "020-two#later" not in page(server)
    with open(tmp_path / "books" / "job.md", "a") as file:
        file.write("### Later\n")
    assert "020-two#later" in page(server)


def test_blocks_show_the_run_as_it_is_now(job):
    server = job(BODY, opened=False)
    assert "Start the run first" in page(server)
    server.open()
    assert "Start the run first" not in page(server)


def test_an_edit_shows_at_once(job, tmp_path):
    server, path = job(BODY), tmp_path / "books" / "job.md"
    assert "echo first" in page(server)
    for old, new in [("first", "second"), ("title: Job", "title: Job\n\n")]:
        path.write_text(path.read_text().replace(old, new))
        assert "echo second" in page(server)


@pytest.mark.parametrize(
    "text", ["[[[a", "[[a](#b) [[", "[a [b][[ *c* `[`", "![[x", "[a][[b\n\n[a]: #c", "\\[[ ["]
)
def test_unclosed_brackets_read_as_in_commonmark(text, tmp_path):
    html = render(text, Links(tmp_path, tmp_path / "job.md")).html
    assert html.replace(' rel="noopener noreferrer"', "") == MarkdownIt().render(text)
