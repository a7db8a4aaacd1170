import pytest

from runsheets.runbook.library import Library
from tests.support import write


@pytest.fixture
def library(tmp_path):
    write(tmp_path / "a.md", "---\ntitle: A\n---\n## Go\nDrain the\n  Queue, then <b>wait</b> (1+1).\n")
    write(tmp_path / "b.md", "---\ntitle: B\n---\n## Empty the queue\nÉcrire, then drain.\n")
    write(tmp_path / "c.md", "---\ntitle: C\ntags: [queue]\n---\nDon't, as you can\u2019t.\n")
    write(
        tmp_path / "d.md", f"---\ntitle: Queue is full\n---\n## Go\n{'before ' * 99}needle{' after' * 99}\n"
    )
    write(tmp_path / "broken.md", "---\ntitle: [queue\n---\n")
    return Library.load(tmp_path)


@pytest.mark.parametrize(
    ("query", "slugs"),
    [
        ("QUEUE", "dcba"),
        ("drain queue", "ba"),
        ('"drain  the queue"', "a"),
        ('"queue drain"', ""),
        ("\u201cdrain the queue\u201d", "a"),
        ("\u201equeue drain\u201c", ""),
        ("don\u2019t can't", "c"),
        ('"drain queue', "ba"),
        ("éCRIRE", "b"),
        ("(1+1)", "a"),
        (".*", ""),
        (' "" " " ', ""),
    ],
)
def test_matches_and_their_order(library, query, slugs):
    assert "".join(result.slug for result in library.search(query)) == slugs


def test_snippets_are_text_in_parts(library):
    (snippet,) = library.search('wait "the queue"')[0].snippets
    assert snippet.step.slug == "010-go"
    assert snippet.parts == (
        ("Drain ", False),
        ("the Queue", True),
        (", then <b>", False),
        ("wait", True),
        ("</b> (1+1).", False),
    )


def test_a_long_text_is_cut_around_the_match(library):
    (result,) = library.search("needle full")
    before, found, after = result.snippets[0].parts
    assert (before.text[0], found, after.text[-1]) == ("…", ("needle", True), "…")
    assert len(before.text + after.text) < 200
    assert result.title == (("Queue is ", False), ("full", True))
