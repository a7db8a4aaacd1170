"""With `adopt`, any markdown file is a runbook."""

import pytest

from runsheets.runbook.library import Library, load_path
from runsheets.runbook.load import Reloader, load_runbook
from tests.runbook.helpers import book, runnable
from tests.support import write

SHELL = "```bash\necho x\n```\n"


def adopt(directory, text, name="notes.md"):
    return load_runbook(write(directory / name, text), adopt=True)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\ntitle: Front\n---\n# Heading\n", "Front"),
        ("---\nweight: 3\n---\n<!--\n# Hidden\n-->\n### Heading\n", "Heading"),
        ("Underlined\n===\n", "Underlined"),
        ("```\n# A comment\n```\n", "notes"),
        ("", "notes"),
    ],
)
def test_the_title(tmp_path, text, title):
    runbook = adopt(tmp_path, text, "notes.md.erb")
    assert (runbook.title, runbook.slug, runbook.warnings) == (title, "notes", ())


def test_a_file_without_sections_is_one_step(tmp_path):
    runbook = adopt(tmp_path, f"# Mend it\n{SHELL}")
    assert (runbook.adopted, runbook.carry, list(runnable(runbook))) == (True, True, ["010-mend-it-1"])


def test_a_file_whose_only_section_is_a_rollback_is_still_one_step(tmp_path):
    runbook = adopt(tmp_path, f"# Mend it\n{SHELL}## Rollback\n{SHELL}")
    assert list(runnable(runbook)) == ["010-mend-it-1", "rollback-1"]


def test_installed_packages_are_not_adopted(tmp_path):
    for name in ("docs/own.md", "web/node_modules/theirs/README.md"):
        write(tmp_path / name, SHELL)
    assert [entry.slug for entry in Library.load(tmp_path, adopt=True).entries] == ["docs/own"]


def test_no_section_is_dropped(tmp_path):
    runbook = adopt(tmp_path, f"{SHELL}## Verify\n{SHELL}## Mend\n{SHELL}## Verify\n{SHELL}")
    assert list(runnable(runbook)) == ["runbook-1", "010-mend-1", "020-verify-1", "verify-1"]


@pytest.mark.parametrize("front", ["title: <%= a ? b : c %>", "inputs: {a: b}", "interpreters: [x]", "- a"])
def test_foreign_front_matter_is_only_a_warning(tmp_path, front):
    runbook = adopt(tmp_path, f"---\n{front}\n---\n# Title\n{SHELL}")
    assert (runbook.title, len(runnable(runbook))) == ("Title", 1)
    assert ["it is ignored" in warning for warning in runbook.warnings] == [True]


def test_carry_can_be_switched_off(tmp_path):
    assert not adopt(tmp_path, "---\ncarry: false\n---\n").carry


def test_a_hidden_fence_is_not_offered(tmp_path):
    assert list(runnable(adopt(tmp_path, f"## Go\n<!--\n{SHELL}-->\n{SHELL}"))) == ["010-go-2"]


def test_the_prose_before_a_fence_counts_for_that_fence(tmp_path):
    text = f"## Go\n{SHELL}At the prompt `postgres-container#`, run:\n{SHELL}"
    assert [block.kind for block in adopt(tmp_path, text).steps[0].blocks] == ["run", "terminal"]


def test_a_file_that_flags_a_block_is_read_as_usual(tmp_path):
    runbook = adopt(tmp_path, f"# Title\n## Go\n{SHELL}```bash run\ntrue\n```\n")
    assert (runbook.adopted, runbook.carry, list(runnable(runbook))) == (False, False, ["010-go-2"])


def test_a_reloader_goes_on_adopting(tmp_path):
    reloader = Reloader(adopt(tmp_path, book()))
    write(tmp_path / "notes.md", SHELL)
    assert (reloader.refresh(), reloader.runbook.adopted) == (True, True)


def test_every_file_of_a_library_has_an_entry_that_loads(tmp_path):
    for name in ("README.md", "runbook.md", "db.md", "db/a.md", "db/a.md.erb", "db/runbook.md", "db/x.txt"):
        write(tmp_path / name, SHELL)
    write(tmp_path / "usual/runbook.md", book())
    write(tmp_path / "usual/steps/1.md", SHELL)
    library = load_path(tmp_path, adopt=True)
    assert isinstance(library, Library)
    assert {entry.slug: entry.runbook.adopted for entry in library.entries} == {
        **dict.fromkeys(["README", "runbook", "db.md", "db/a", "db/a.md.erb", "db/runbook"], True),
        "usual": False,
    }
