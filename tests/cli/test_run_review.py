"""The review of adopted blocks at a terminal."""

from tests.engine.test_reviews import LIST, shell
from tests.engine.test_walk import fence
from tests.support import write

REVIEW, BY_HAND = r"Run it on this machine\?.*: ", r"Did you run it\?.*: "


def test_left_out_lines_are_marked_and_a_guess_can_be_kept(job):
    write(job.path, "# Job\n" + fence("$ basename TARGET_POD\npasted", "console"))
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.expect(r"  \| \$ basename TARGET_POD\n  - pasted\nReview this script")
        terminal.expect("Value, a guess: `TARGET_POD`")
        terminal.answer("= keeps it as written.*: ", "=")
        terminal.answer(REVIEW, "y")
        assert terminal.status() == 0
    assert job.record.execution_records()[0].output() == "TARGET_POD\n"


def test_a_target_is_chosen_once_for_the_blocks_of_one_shell(hosts, job):
    write(job.path, "# Job\n" + shell("ssh db-1", "id -un", "echo two"))
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.answer(BY_HAND, "w")
        terminal.answer(r"\[t\]arget \(ssh:db-1\).*: ", "t")
        terminal.answer(r"\[ssh:db-1\]: ", "db-1")
        terminal.expect("Nothing was changed: 'db-1' is not a target")
        terminal.answer(BY_HAND, "w")
        terminal.answer(r"Where\?.*: ", "t")
        terminal.answer(r"\[ssh:db-1\]: ")
        terminal.expect("010-job-1 is left out")
        terminal.answer(r"Run it on ssh:db-1\?.*: ", "y")
        terminal.expect(hosts.user)
        terminal.answer(r"Run it on ssh:db-1\?.*: ", "y")
        assert terminal.status() == 0
    assert [each.target for each in job.record.execution_records()] == ["db-1", "db-1"]


def test_the_script_is_edited_in_the_operator_s_editor(job, tmp_path, monkeypatch):
    editor = write(tmp_path / "editor", "#!/bin/sh\necho 'touch new' > \"$1\"\n")
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    write(job.path, "# Job\n" + shell("touch old"))
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.answer(REVIEW, "e")
        terminal.answer(r"\| touch new\n(?s:.*)" + REVIEW, "y")
        assert terminal.status() == 0
    assert (job.made("old"), job.made("new")) == (False, True)


def test_a_numbered_list_is_shown_item_by_item(job):
    write(job.path, f"# Job\n## Go\nRead this first.\n{LIST}\nAnd mind this.\n")
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.expect(r"Read this first.\s+1. Tell the channel.\n2. Look:\n(?s:.*)And mind this.")
        for number, text in enumerate(("Tell the channel", "echo look", "Wait for", "echo act", "Close"), 1):
            terminal.expect(f"Item {number} of 5(?s:.*?){text}")
            terminal.answer(*(("done, go on.*: ", "") if number % 2 else (REVIEW, "y")))
        assert terminal.status() == 0
    assert job.record.steps == {"010-go": "done"}
