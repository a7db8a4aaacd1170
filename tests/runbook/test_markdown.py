"""Only a block that a reader can see may run, and the page finds the same ones."""

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook.markdown import block_of, new_parser
from tests.runbook.helpers import load, runnable

BLOCK = "```bash run\necho x\n```\n"


@pytest.mark.parametrize(
    "before",
    [
        '--8<-- "x"\n',
        "<details>\n<summary>More</summary>\n",
        "<details><summary>More</summary>\n",
        '<img src="a.png">\n',
        "<!-- one --> <!-- two -->\n",
        "<!-->\n",
        "`<!--` opens a comment.\n",
        "a | b\n--|--\n1 | 2\n",
        "> <!-- the quote ends this\n\n",
        "form\x0cfeed, line\u2028separator, next\x85line\n",
    ],
)
def test_a_fence_is_found_straight_after(tmp_path, before):
    runbook = load(tmp_path, f"## Go\n{before}{BLOCK}</details>\n## Next\n{BLOCK}")
    assert runnable(runbook) == {"010-go-1": "echo x\n", "020-next-1": "echo x\n"}
    assert runbook.find_block("010-go-1").line == 5 + before.count("\n")
    assert runbook.warnings == ()


def test_a_body_that_starts_like_a_rule_keeps_its_blocks(tmp_path):
    assert list(runnable(load(tmp_path, f'--8<-- "x"\n{BLOCK}## Go\n{BLOCK}'))) == ["runbook-1", "010-go-1"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<!--", "-->"),
        ("<!-- done --> <!--\n", "-->"),
        ("<div>\n<!--\n", "-->\n</div>"),
        ("- item\n  <!--", "-->"),
        ("<script>", "</script>"),
        ("<PRE class=x>\n", "</pre>"),
        ("<textarea>", "</textarea>"),
        ("<?php", "?>"),
    ],
)
def test_a_hidden_block_keeps_its_number_and_never_runs(tmp_path, opening, closing):
    runbook = load(tmp_path, f"## Go\nText.\n\n{opening}\n{BLOCK}{closing}\n{BLOCK}")
    assert list(runnable(runbook)) == ["010-go-2"]
    assert "inside" in runbook.find_block("010-go-1").disabled
    assert len(runbook.warnings) == 1
    assert "never runs" in runbook.warnings[0]


def test_a_comment_that_is_never_closed_hides_the_rest(tmp_path):
    runbook = load(tmp_path, f"## Go\n<!--\n{BLOCK}## Next\n{BLOCK}")
    assert (runnable(runbook), len(runbook.steps), len(runbook.warnings)) == ({}, 1, 3)


def test_a_hidden_block_that_was_only_shown_is_no_fault(tmp_path):
    runbook = load(tmp_path, f"## Go\n<!--\n```json\n{{}}\n```\n-->\n{BLOCK}")
    assert (list(runnable(runbook)), runbook.warnings) == (["010-go-2"], ())


def test_a_heading_in_a_comment_uses_up_its_number(tmp_path):
    runbook = load(tmp_path, "## One\n<!--\n## Two\n## Verify\n-->\n- <!--\n  ## Indented\n  -->\n## Three\n")
    assert [(step.slug, step.position) for step in runbook.steps] == [("010-one", 1), ("030-three", 2)]
    assert runbook.verify is None
    assert runbook.warnings[0] == (
        "section 'Two' (line 3): this heading is inside an HTML comment, so it makes no step"
    )


@pytest.mark.parametrize(
    "fence", ["```bash run\nrm x", "```bash run", "````bash run\nx\n```\n", "- ```bash run\nx\n"]
)
def test_a_fence_left_open_never_runs(tmp_path, fence):
    block = load(tmp_path, f"## Go\n{fence}").find_block("010-go-1")
    assert not block.executable
    assert "closed" in block.disabled


def test_expect_links_neither_to_nor_from_a_disabled_block(tmp_path):
    expect = "```text expect\nx\n```\n"
    runbook = load(tmp_path, f"## A\n{BLOCK}<!--\n{BLOCK}-->\n{expect}## B\n{BLOCK}<!--\n{expect}-->\n")
    assert [block.expect_for for block in runbook.blocks.values()] == [None] * 5


def test_a_pipe_does_not_turn_a_fence_or_heading_into_a_table(tmp_path):
    assert runnable(load(tmp_path, "## a | b\n--|--\n```bash run | x\n--|--\n```\n")) == {
        "010-a-b-1": "--|--\n"
    }


@pytest.mark.parametrize(("marker", "indent"), [("> ", "> "), ("- ", "  ")])
def test_nesting_is_read_to_the_limit_and_refused_past_it(tmp_path, marker, indent):
    def nested(depth):
        return f"## Go\n{marker * depth}```bash run\n{indent * depth}echo x\n{indent * depth}```\n"

    assert runnable(load(tmp_path, nested(50))) == {"010-go-1": "echo x\n"}
    for depth in (51, 100_000):
        with pytest.raises(RunbookError, match=r"nested over the limit of 50 levels \(.*book.md:5\)"):
            load(tmp_path, nested(depth))


def test_a_renderer_matches_each_fence_to_its_block(tmp_path):
    body = f"## Go\n<!-- timeout: 5 -->\n```\nbare\n```\n<!--\n{BLOCK}-->\n> ```sh\n> x\n> ```\n{BLOCK}"
    step = load(tmp_path, body).steps[0]
    blocks = [block_of(step, token) for token in new_parser().parse(step.body) if token.type == "fence"]
    assert [block and block.id for block in blocks] == [None, "010-go-2", "010-go-3"]


def test_quotes_that_would_take_quadratic_time_are_refused(tmp_path):
    assert load(tmp_path, "> # Note\ntext\n\n" * 200 + BLOCK).find_block("runbook-1").executable
    with pytest.raises(RunbookError, match="quotes have no blank line between them"):
        load(tmp_path, "> # Note\ntext\n" * 200)


def test_the_preamble_is_titled_by_its_own_heading_only(tmp_path):
    assert load(tmp_path, "# Opening\n## Go\n").landing.title == "Opening"
    assert load(tmp_path, "## Go\n# Later\n").landing.title == "Runbook"
