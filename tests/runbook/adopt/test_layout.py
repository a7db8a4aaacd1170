"""The ids, slugs and list items of a plain file."""

from runsheets.runbook import Item, Library, Runbook
from tests.runbook.adopt.helpers import fence
from tests.support import write


def test_new_blocks_are_numbered_after_the_others(load):
    runbook = load("## Go", fence("a: b", ""), fence("date", ""), fence("ls"), fence("x", "text"), "    df")
    assert list(runbook.blocks) == ["010-go-4", "010-go-1", "010-go-2", "010-go-5"]


def test_the_name_that_records_keep_for_sessions(tmp_path):
    path = write(tmp_path / "Sessions.md", fence("ls"))
    write(tmp_path / "sessions/end.md", fence("ls"))
    assert Runbook.load(path, adopt=True).slug == "Sessions.md"
    entries = Library.load(tmp_path, adopt=True).entries
    assert [entry.runbook.slug for entry in entries] == ["Sessions.md", "sessions.d/end"]


def test_the_items_of_a_numbered_list(load):
    text = "1. Look\n   twice.\n\n   ```sh\n   ls\n   ```\n1. Think.\n"
    text += "1. Act:\n   1. Now\n\n      ```sh\n      df\n      ```"
    step = load("## Go", text).steps[0]
    assert step.items == (Item(1, "Look twice.", 3, 9), Item(2, "Think.", 9, 10), Item(3, "Act:", 10, 16))
    assert [block.adoption.item.number for block in step.blocks] == [1, 3]


def test_a_list_that_fences_at_the_margin_cut_up(load):
    step = load("## Go", "1. Look:", fence("ls"), "2. Act:", fence("df")).steps[0]
    assert [block.adoption.item.text for block in step.blocks] == ["Look:", "Act:"]


def test_a_step_with_a_block_outside_its_list_has_no_items(load):
    step = load("## Go", fence("date"), "1. Look:", fence("ls"), "2. Act:", fence("df")).steps[0]
    assert (step.items, {block.adoption.item for block in step.blocks}) == ((), {None})
