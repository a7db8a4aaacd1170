"""Libraries, and keeping them and single runbooks up to date."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook import stamps
from runsheets.runbook.library import Library, load_path
from runsheets.runbook.load import Reloader, load_runbook
from runsheets.runbook.model import Runbook
from tests.runbook.helpers import book, runnable
from tests.support import EXAMPLES, WEB_STACK, imported_by, write

BROKEN = "---\ntitle: [\n---\n"


def slugs(entries):
    return [entry.slug for entry in entries]


def test_one_bad_file_breaks_one_entry(tmp_path):
    write(tmp_path / "good.md", book())
    write(tmp_path / "folder.md/inner.md", book())
    write(tmp_path / "sessions/a.md", book())
    write(tmp_path / "sessions/notes.md", "Only prose.\n")
    os.mkfifo(tmp_path / "pipe.md")
    (tmp_path / "loop.md").symlink_to("loop.md")
    (tmp_path / "image.md").write_bytes(b"\x89PNG\0")
    library = Library.load(tmp_path)
    assert slugs(entry for entry in library.entries if entry.runbook) == ["folder.md/inner", "good"]
    assert slugs(entry for entry in library.entries if entry.error) == ["image", "loop", "pipe", "sessions/a"]
    assert library.refresh() == []


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system refuses such names")
def test_a_name_that_is_not_utf_8_is_a_broken_entry(tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.md"), book())
    (entry,) = Library.load(tmp_path).entries
    assert (entry.slug, entry.error) == ("caf?", "the name 'caf\\udce9' is not UTF-8; rename it")


@pytest.mark.parametrize("adopt", [False, True])
def test_records_of_runs_are_not_listed(tmp_path, adopt):
    write(tmp_path / "a.md", book())
    write(tmp_path / "runs/a/1/record.jsonl", "")
    write(tmp_path / "runs/a/1/runbook/0123/a.md", book())
    write(tmp_path / "runs/a/2/run.json", "{}")
    write(tmp_path / "runs/a/2/run.md", "# A run of the gem's\n")
    assert slugs(Library.load(tmp_path, adopt=adopt).entries) == ["a"]


def test_links_are_followed_and_cycles_cut(tmp_path):
    write(tmp_path / "outside/b.md", book())
    write(tmp_path / "library/x/a.md", book())
    (tmp_path / "library/x/back").symlink_to("..")
    (tmp_path / "library/linked").symlink_to("../outside")
    assert slugs(Library.load(tmp_path / "library").entries) == ["linked/b", "x/a"]


def test_the_depth_limit(tmp_path):
    for depth in (16, 17):
        write(tmp_path / ("d/" * depth + "a.md"), book())
    assert slugs(Library.load(tmp_path).entries) == ["d/" * 16 + "a"]


def test_finding_entries_and_folders(tmp_path):
    write(tmp_path / "db/twin.md", book("File"))
    write(tmp_path / "db/twin/runbook.md", book("Directory"))
    write(tmp_path / "db.md", "A plain document clashes with nothing.\n")
    readme = write(tmp_path / "db/ReadMe.md", "About.\n")
    library = Library.load(tmp_path)
    assert library.find("db/twin").title == "Directory"
    assert (library.find("db"), library.folder("db/twin"), library.folder("db").readme) == (
        None,
        None,
        readme,
    )


def test_an_edit_reloads_only_its_runbook(tmp_path):
    for name in "abc":
        write(tmp_path / f"{name}.md", book())
    library = Library.load(tmp_path)
    untouched = library.find("a").runbook
    write(tmp_path / "b.md", book("Edit"))
    write(tmp_path / "d.md", book())
    (tmp_path / "c.md").unlink()
    assert slugs(library.refresh()) == ["b", "d"]
    assert (slugs(library.entries), library.find("b").title) == (["a", "b", "d"], "Edit")
    assert library.find("a").runbook is untouched
    assert library.refresh() == []


@pytest.mark.parametrize("edit", [BROKEN, "No title now.\n"])
def test_the_last_good_version_stays_with_the_error(tmp_path, edit):
    path = write(tmp_path / "a.md", book("Good"))
    library = Library.load(tmp_path)
    write(path, edit)
    (entry,) = library.refresh()
    assert (entry.runbook.title, "a.md" in entry.error) == ("Good", True)
    assert (library.refresh(), library.find("a")) == ([], entry)
    write(path, book("Mended"))
    assert [(each.title, each.error) for each in library.refresh()] == [("Mended", None)]


def test_a_library_that_vanishes_keeps_its_runbooks(tmp_path):
    write(tmp_path / "library/a.md", book())
    library = Library.load(tmp_path / "library")
    shutil.rmtree(library.dir)
    (entry,) = library.refresh()
    assert entry.runbook
    assert "No such file" in entry.error


def test_threads_refresh_an_edit_once(tmp_path):
    for number in range(30):
        write(tmp_path / f"{number}.md", book())
    library = Library.load(tmp_path)
    for number in range(30):
        write(tmp_path / f"{number}.md", book("Edit"))
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: len(library.refresh()), range(8))) == [0] * 7 + [30]


def test_a_path_is_a_runbook_or_a_library(tmp_path):
    write(tmp_path / "a/runbook.md", book())
    write(tmp_path / "empty/notes.md", "Prose.\n")
    loaded = [type(load_path(tmp_path / name)) for name in ("a", "a/runbook.md", ".")]
    assert loaded == [Runbook, Runbook, Library]
    with pytest.raises(RunbookError, match=r"no runbooks found in .*empty: .* --adopt"):
        load_path(tmp_path / "empty")
    with pytest.raises(RunbookError, match="No such file"):
        Library.load(tmp_path / "gone")


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: write(path / "steps/1-a.md", "Edited.\n"),
        lambda path: write(path / "steps/2-b.md", "New.\n"),
        lambda path: write(path / "rollback.md", "New.\n"),
        lambda path: (path / "verify.md").unlink(),
        lambda path: shutil.rmtree(path / "steps"),
    ],
)
def test_a_reloader_sees_an_edit_made_before_it_was(tmp_path, edit):
    for name in ("runbook.md", "steps/1-a.md", "verify.md"):
        write(tmp_path / name, book())
    runbook = load_runbook(tmp_path, slug="db/a")
    edit(tmp_path)
    reloader = Reloader(runbook)
    assert (reloader.refresh(), reloader.refresh(), reloader.error) == (True, False, None)
    assert reloader.runbook.slug == "db/a"
    assert reloader.runbook.version != runbook.version


def test_a_reloader_keeps_the_last_good_version(tmp_path):
    path = write(tmp_path / "a.md", book())
    runbook = load_runbook(path)
    reloader = Reloader(runbook)
    write(tmp_path / "other.md", book())
    assert not reloader.refresh()
    for spoil in (lambda: write(path, BROKEN), path.unlink):
        spoil()
        assert (reloader.refresh(), reloader.refresh(), reloader.runbook) == (True, False, runbook)
        assert "a.md" in reloader.error
    write(path, book("Back"))
    assert (reloader.refresh(), reloader.runbook.title, reloader.error) == (True, "Back", None)


def test_an_edit_within_one_tick_of_the_file_clock_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "_signature", lambda status: (1, 1, status.st_size, status.st_ino))
    path = write(tmp_path / "a.md", book(code="echo 1"))
    reloader = Reloader(load_runbook(path))
    write(path, book(code="echo 2"))
    assert reloader.refresh()
    assert runnable(reloader.runbook) == {"010-go-1": "echo 2\n"}


def test_loading_imports_no_web_stack():
    code = f"from runsheets import Library; assert Library.load({str(EXAMPLES)!r}).search('hello')"
    assert imported_by(code, WEB_STACK) == {"jinja2"}  # It parses one example's condition.
    code = f"from runsheets import Runbook; Runbook.load({str(EXAMPLES / 'hello')!r})"
    assert imported_by(code, WEB_STACK) == set()
