"""Correcting an adopted block at review: where it runs, and its script."""

import re

import pytest

from runsheets import ConfirmationRequired, History, Runbook, RunError, RunRecord
from runsheets.engine import Answer
from runsheets.errors import ReviewRequired
from runsheets.runbook import corrections
from tests.engine.support import stored, verdict_of
from tests.engine.test_walk import fence, start, until_needed
from tests.support import entries, runsheets, write


def shell(*scripts):
    return "".join(fence(each, "sh") for each in scripts)


@pytest.fixture
def adopt(session, tmp_path):
    def adopt(body):
        return session.open(Runbook.load(write(tmp_path / "notes.md", f"# Notes\n## Go\n{body}"), adopt=True))

    return adopt


def block(run, number):
    return run.runbook.blocks[f"010-go-{number}"]


def agreed(run, number, **options):
    return run.execute(f"010-go-{number}", review="agreed", **options).wait()


def answer(walk, kind, choice):
    question = until_needed(walk)
    assert question.kind == kind
    walk.answer(question.id, Answer(choice))
    return question


def test_a_target_is_offered_remembered_and_on_record(hosts, adopt, session, root):
    run = adopt(shell("ssh db-1", "id -un", "echo <api token> <word>", "exit", "echo back"))
    run.fill({"API_TOKEN": "hush-hush-1", "WORD": "a; b"})
    walk = start(run)
    assert (until_needed(walk).kind, run.offered_target(block(run, 1))) == ("by_hand", "ssh:db-1")
    run.choose_place("010-go-1", "ssh:db-1")
    places = [answer(walk, "review", "yes").block.on for _ in range(3)]
    assert [each and each.text for each in places] == ["ssh:db-1", "ssh:db-1", None]
    assert until_needed(walk).ok
    printed = [(each.label, each.output()) for each in run.executions.values()]
    assert printed == [
        ("010-go-2 on db-1", f"{hosts.user}\n"),
        ("010-go-3 on db-1", "[redacted API_TOKEN] a; b\n"),
        ("010-go-5", "back\n"),
    ]
    assert [each["block"] for each in entries(run.record) if each["type"] == "left_out"] == [
        "010-go-1",
        "010-go-4",
    ]
    session.end()
    assert RunRecord.load(run.record.dir).state.verdict == (
        "succeeded",
        [f"block 010-go-{number} ran on ssh:db-1, as chosen at review" for number in (2, 3)],
    )
    history = History(root)
    assert (history.verify("latest").state, b"hush-hush" in stored(root)) == ("intact", False)
    for format, place in (("md", "010-go-2@db-1"), ("html", "010-go-2 on db-1")):
        history.export("latest", path := root.parent / f"export.{format}", format=format)
        assert place in path.read_text()
    history.export("latest", path := root.parent / "draft.md", format="runbook")
    assert [each.on and each.on.text for each in Runbook.load(path).blocks.values()] == [
        "ssh:db-1",
        "ssh:db-1",
        None,
    ]


def test_a_failure_in_the_wrong_place_is_cleared_and_stays_in_the_reasons(hosts, adopt):
    run = adopt(shell('test -n "$SSH_CONNECTION$TARGET"', "true"))
    run.fill({each: f"${each}" for each in run.runbook.placeholder_names})
    run.choose_place("010-go-1", "ssh:closed1")
    assert agreed(run, 1).result == "unreachable"
    run.choose_place("010-go-1", "ssh:web1")
    assert agreed(run, 1).success
    assert run.reviewed(block(run, 2)).on is None  # Nothing says that it shares a shell.
    assert run.offered_target(block(run, 2)) == "ssh:web1"
    run.mark_step("010-go")
    state, reasons = verdict_of(run)
    assert state == "succeeded"
    assert reasons[1].startswith("block 010-go-1 passed on ssh:web1; on ssh:closed1: unreachable")


def test_being_on_that_host_holds_for_its_blocks_and_no_other_s(adopt):
    sessions = ("admin@db-1$ echo one", "admin@web-1$ echo two", "admin@db-1$ echo three")
    run = adopt("".join(fence(each, "console") for each in sessions))
    run.choose_place("010-go-1", "host")
    assert [agreed(run, number).output() for number in (1, 3)] == ["one\n", "three\n"]
    with pytest.raises(ReviewRequired):
        agreed(run, 2)
    assert [each.get("review") or each["place"] for each in entries(run.record) if "block" in each] == [
        "on this machine, which is that host, and so do the other blocks for it",
        "here",
        "here",
    ]


def test_here_and_by_hand_are_for_one_block(adopt):
    run = adopt(shell("echo mine", "ssh db-1", "echo one", "echo two"))
    run.choose_place("010-go-1", "hand")
    with pytest.raises(ReviewRequired, match="to be run by hand"):
        agreed(run, 1)
    run.acknowledge("010-go-1")
    with pytest.raises(RunError, match="does not seem to be for another host"):
        run.choose_place("010-go-1", "host")
    run.choose_place("010-go-3", "here")
    assert [run.reviewed(block(run, number)).kind for number in (2, 3, 4)] == ["terminal", "run", "terminal"]


@pytest.mark.parametrize(
    ("line", "typed", "text", "more"),
    [
        ("ssh -p 2222 me@db-1", "ssh:me@db-1", "ssh:me@db-1 (-p 2222)", ("ssh", "-p", "2222", "$TARGET")),
        (
            "kubectl exec -it -n shop api-0 -c app -- sh",
            "pod:api-0",
            "pod:api-0 (-n shop -c app)",
            ("-n", "shop"),
        ),
        ("kubectl exec -it -n shop api-0 -- sh", "ssh:node1", "ssh:node1", ()),
        ("docker exec -it web bash", "docker:web", "docker:web", ()),
    ],
)
def test_options_come_from_the_line_that_was_seen(adopt, line, typed, text, more):
    seen = block(adopt(shell(line, "uptime")), 2).adoption.target
    found = corrections.target_named(typed, seen, str)
    assert (found.text, found.command or found.options) == (text, more)


@pytest.mark.parametrize(
    "typed",
    ["", "ssh:", "db-1", "ssh:a,b", "ssh:web[1-2]", "ssh:-oProxyCommand=id", "ssh:a -o x", "ssh:$HOST"],
)
def test_what_is_typed_is_one_name_and_never_an_option(adopt, typed):
    run = adopt(shell("ssh db-1", "uptime"))
    with pytest.raises(RunError):
        run.choose_place("010-go-2", typed)
    assert run.reviewed(block(run, 2)).kind == "terminal"


def test_an_option_is_never_dropped_for_want_of_its_value(hosts, adopt):
    run = adopt(shell("ssh -l <login> <host>", "id -un"))
    assert run.offered_target(block(run, 2)) == "ssh:"
    assert [each.name for each in run.needed_for_target(block(run, 2))] == ["LOGIN"]
    with pytest.raises(RunError, match="`<login>`, whose value is not known"):
        run.choose_place("010-go-2", "ssh:db-1")
    run.fill({"LOGIN": hosts.user})
    run.choose_place("010-go-2", "ssh:db-1")
    assert agreed(run, 2).output() == f"{hosts.user}\n"


def test_what_one_shell_would_have_kept_is_refused_or_warned_of(hosts, adopt):
    run = adopt(shell("ssh db-1", "cd /tmp\nOLD=cache", "ls $OLD/", "pwd", "sudo -i", "whoami"))
    run.choose_place("010-go-2", "ssh:db-1")
    with pytest.raises(RunError, match="needs OLD, and an earlier block's variables do not reach"):
        agreed(run, 3)
    assert "the earlier `cd /tmp` does not hold" in " ".join(run.cautions(block(run, 4)))
    assert [run.reviewed(block(run, number)).kind for number in (5, 6)] == ["terminal", "terminal"]
    run.choose_place("010-go-6", "ssh:db-1")
    assert "as another user" in " ".join(run.cautions(block(run, 6)))


def test_an_edited_script_runs_and_the_record_has_both_texts(adopt, session, root):
    run = adopt(fence("$ echo old <word>\noutput", "console"))
    shown = run.runbook.fingerprint(block(run, 1))
    run.edit_script("010-go-1", "echo new")
    with pytest.raises(RunError, match="review it again"):
        agreed(run, 1, digest=shown)
    execution = agreed(run, 1)
    assert (execution.code(), execution.output()) == ("echo new\n", "new\n")
    assert verdict_of(run).reasons[-1].endswith("with an edited script, as chosen at review")
    run.edit_script("010-go-1", None)
    assert run.reviewed(block(run, 1)) == block(run, 1)
    session.end()
    (entry,) = (each for each in entries(run.record) if each["type"] == "execute")
    assert (entry["fence"], entry["unedited"]) == ("$ echo old <word>\noutput\n", block(run, 1).code)
    assert History(root).verify("latest").state == "intact"
    History(root).export("latest", page := root.parent / "run.html", format="html")
    for text in ((run.record.dir / "run.md").read_text(), page.read_text()):
        assert text.index("echo new") < text.index("edited at review") < text.index("echo old")


def test_an_edit_is_guarded_as_a_command_is(adopt, session, tmp_path):
    run = adopt(shell("true"))
    for script, why in (
        ("if true", "not valid shell"),
        (" ", "is empty"),
        ("API_TOKEN=abcdef123 id", "a secret"),
    ):
        with pytest.raises(RunError, match=why):
            run.edit_script("010-go-1", script)
    run.edit_script("010-go-1", "rm -r scratch")
    with pytest.raises(ConfirmationRequired):
        agreed(run, 1)
    assert run.execute("010-go-1", review="waived").wait().code() == "true\n"


def test_a_walk_asks_again_after_a_correction_and_never_runs_what_it_did_not_show(adopt):
    run = adopt(shell("echo old"))
    walk = start(run)
    answer(walk, "review", "yes")
    run.edit_script("010-go-1", "echo new")
    assert answer(walk, "review", "yes").block.code == "echo new\n"
    assert (until_needed(walk).ok, len(run.executions)) == (True, 1)


LIST = """
1. Tell the channel.
2. Look:
   ```sh
   echo look
   ```
3. Wait for a reply.
4. Act:
   ```sh
   echo act
   ```
5. Close the ticket.
"""


def test_a_numbered_list_is_taken_item_by_item(adopt):
    walk, asked = start(adopt(LIST)), []
    while (question := until_needed(walk)) is not walk.result:
        asked.append((question.kind, question.item and question.item.number))
        walk.answer(question.id, Answer(question.choices[0]))
    assert asked == [("item", 1), ("review", 2), ("item", 3), ("review", 4), ("item", 5)]
    assert walk.result.ok


def test_with_no_review_a_list_asks_nothing(adopt):
    assert adopt(LIST).walk(review="waived").ok


@pytest.mark.parametrize(
    "line",
    [
        "docker --context prod exec -it web bash",
        "docker -H ssh://prod exec -it web bash",
        "DOCKER_HOST=ssh://prod docker exec -it web bash",
        "export KUBECONFIG=prod.yml\nkubectl exec -it api-0 -- sh",
        "kubectl --cluster=prod exec -it api-0 -- sh",
        "kprod exec -it api-0 -- sh",
        "ssh -tJ bastion db-1",
        "sudo -u deploy ssh db-1",
        "ssh -t db-1 'cd /srv && bash'",
    ],
)
def test_no_target_is_offered_or_written_that_would_lose_a_part_of_its_line(adopt, line):
    run = adopt(shell(*line.split("\n"), "uptime"))
    *_, last = run.runbook.blocks.values()
    assert (last.kind, run.offered_target(last)[-1]) == ("terminal", ":")
    assert "a target would go without" in " ".join(run.cautions(last))
    assert "on=" not in native(run)


def native(run):
    return runsheets("adopt", run.runbook.path).stdout


@pytest.mark.parametrize(
    "body",
    [
        shell("ssh db-1", "echo a") + fence("admin@web-1$ echo b", "console"),
        f"{shell('ssh db-1', 'echo a')}Now SSH to the mail server and run:\n{shell('echo b')}",
        f"{shell('ssh db-1', 'echo a')}On web-2, run:\n{shell('echo b')}",
        f"SSH to alpha and run:\n{shell('echo a')}## Next\nSSH to beta and run:\n{shell('echo b')}",
        f"{fence('/app # echo a', 'console')}## Next\n{fence('/app # echo b', 'console')}",
    ],
)
def test_a_place_is_not_remembered_for_what_may_be_another_machine(adopt, body):
    run = adopt(body)
    *_, first, last = run.runbook.blocks.values()
    run.choose_place(first.id, "host")
    assert [run.reviewed(each).kind for each in (first, last)] == ["run", "terminal"]
    assert not re.search(r"run.*\necho b", native(run))


def test_a_place_is_remembered_through_a_prompt_that_names_it(adopt):
    run = adopt(shell("ssh admin@db-1.example.org") + fence("admin@db-1:~$ id", "console"))
    run.choose_place("010-go-1", "host")
    assert run.reviewed(block(run, 2)).kind == "run"


def test_a_place_ends_when_its_host_changes(adopt):
    run = adopt(shell("ssh <host>", "id"))
    run.fill({"HOST": "db-1"})
    run.choose_place("010-go-2", "host")
    run.fill({"HOST": "db-2"})
    assert run.reviewed(block(run, 2)).kind == "terminal"


def test_what_was_set_on_a_target_is_not_taken_as_blank_here(hosts, adopt):
    run = adopt(shell("DIR=/tmp/x; cd /tmp", 'echo "clean $DIR/"', "pwd"))
    for number in (1, 3):
        run.choose_place(f"010-go-{number}", "ssh:db-1")
    agreed(run, 1)
    with pytest.raises(RunError, match="needs DIR, and an earlier block's variables do not come back"):
        agreed(run, 2)
    assert "`cd /tmp` does not hold" in " ".join(run.cautions(block(run, 3)))


def test_a_block_that_leaves_its_shell_halfway_is_not_sent(hosts, adopt):
    run = adopt(shell("ssh db-1", "echo there\nexit\necho here"))
    run.choose_place("010-go-2", "ssh:db-1")
    with pytest.raises(RunError, match="has lines after `exit`"):
        agreed(run, 2)
    assert "on=" not in native(run)


def test_a_result_is_not_kept_if_the_place_was_changed_while_that_was_asked(hosts, adopt):
    run = adopt(shell("true"))
    agreed(run, 1)
    walk = start(run)
    assert until_needed(walk).choices == ("keep", "run")
    run.choose_place("010-go-1", "ssh:db-1")
    answer(walk, "again", "keep")
    assert (until_needed(walk).choices, run.record.steps) == (("run",), {})


def test_a_result_in_another_place_is_not_kept_and_a_resume_recalls_the_place(hosts, adopt, session):
    run = adopt(shell("true"))
    agreed(run, 1)
    run.choose_place("010-go-1", "ssh:db-1")
    question = answer(walk := start(run), "again", "run")
    assert (question.choices, question.reason) == (("run",), "it last ran on this machine")
    walk.abandon()
    run.edit_script("010-go-1", "false")
    agreed(run, 1)
    session.finish(run)
    run = session.resume(run.runbook)
    assert list(run.cautions(block(run, 1))) == ["Mind that it last ran on ssh:db-1."]
    assert run.offered_target(block(run, 1)) == "ssh:db-1"


def test_an_edit_does_not_run_once_it_is_known_to_hold_a_secret(adopt):
    run = adopt(shell("true", "echo <api token>"))
    shown = run.runbook.fingerprint(block(run, 1))
    run.edit_script("010-go-1", "echo hush-hush-1")
    with pytest.raises(RunError, match="review it again"):
        run.edit_script("010-go-1", "echo mine", digest=shown)
    run.fill({"API_TOKEN": "hush-hush-1"})
    with pytest.raises(RunError, match="cannot hold a secret"):
        agreed(run, 1)


def test_adopt_flags_no_block_that_may_rely_on_an_unflagged_one(adopt):
    body = f"{shell('kubectl config use-context your-cluster', 'echo a')}## Two\n{shell('echo b')}"
    text = native(adopt(f"{body}{fence('cd /tmp/scratch', '')}## Three\n{shell('echo c')}"))
    assert re.findall(r"bash run\n(.*)", text) == ["echo b"]


def test_a_rare_prompt_or_a_comment_starts_nothing_without_a_review(adopt):
    run = adopt(
        fence("$ cat notes\n$> touch ran", "console") + shell("# open it in \\\ndocker exec -it web sh", "id")
    )
    first, _, last = run.runbook.without_review().blocks.values()
    assert (first.code, last.kind) == ("cat notes\n", "terminal")
