"""Drafting a runbook from what worked."""

import itertools
import json

import pytest
from hypothesis import example, given, settings, strategies as st

from runsheets import ConfirmationRequired, History, Runbook, Session
from tests.engine.test_walk import fence
from tests.fleet import fleet
from tests.history.support import cli, one_block, refused
from tests.history.test_people import shared_run
from tests.support import runbook_from, runsheets, write


def draft(root, directory, run="latest"):
    runbook = Runbook.load(write_draft(root, directory, run))
    assert (runbook.warnings, runbook.ignored) == ((), ())
    return runbook


def write_draft(root, directory, run):
    (path := directory / "draft.md").unlink(missing_ok=True)
    History(root).export(run, path, format="runbook")
    return path


def actions(runbook):
    return [block for step in runbook.documents.values() for block in step.actions]


def blocks(runbook):
    return [(block.label, block.code.removesuffix("\n")) for block in actions(runbook)]


def command(run, code):
    """Run it, with its code if it looks destructive."""
    try:
        return run.execute_command(code).wait()
    except ConfirmationRequired as required:
        return run.execute_command(code, required.challenge).wait()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_blank_run_becomes_a_runbook_that_does_the_same(session, root, tmp_path):
    run = session.open_blank({"FOLDER": "made", "API_TOKEN": "hunter2-hunter2", "EXTRA": ""})
    run.note("the folder is missing")
    for code in (
        'ls "$FOLDER"',
        'mkdir "$FOLDER"',
        'test -n "$API_TOKEN"',
        "true",
        "true",
        'rm -rf "$FOLDER"',
    ):
        command(run, code)
    run.note("that cleared it")
    drafted = draft(root, tmp_path)
    assert blocks(drafted) == [
        ("bash run", 'mkdir "$FOLDER"'),
        ("bash run", 'test -n "$API_TOKEN"'),
        ("bash run", "true"),
        ("bash destructive", 'rm -rf "$FOLDER"'),
    ]
    assert [(each.name, each.default, each.secret, each.optional) for each in drafted.inputs] == [
        ("FOLDER", "made", False, False),
        ("EXTRA", None, False, True),
        ("API_TOKEN", None, True, False),
    ]
    assert "hunter2" not in drafted.path.read_text()
    assert "the folder is missing" in drafted.landing.body
    assert "that cleared it" in drafted.steps[-1].body
    assert all("An unplanned command, run by on-call." in step.body for step in drafted.steps)
    assert session.open(drafted, {"API_TOKEN": "another"}).execute(actions(drafted)[0].id).wait().success
    assert (tmp_path / "made").is_dir()


def test_a_runbooks_own_blocks_keep_what_they_need(session, root, tmp_path):
    (tmp_path / "sub dir").mkdir()
    body = (
        f"## Find\n<!-- cwd: sub dir -->\n{fence('echo 7', 'bash run capture=N retry=3')}"
        "```text expect\n7\n```\n```python run\nprint(1)\n```\n```bash terminal\necho by hand\n```\n"
        f"## Use\n{fence('test -e fixed && echo $N')}## Phone them\nSay hello.\n## Verify\n{fence('true')}"
    )
    front = "interpreters: {python: python3 -u, bash: bash -e}\nenvironments: {live: {protected: true}}"
    run = session.open(runbook_from(tmp_path, body, front).in_environment("live"))
    for block in ("010-find-1", "010-find-3"):
        run.execute(block).wait()
    run.acknowledge("010-find-4")
    run.execute("020-use-1").wait()
    command(run, "false; touch fixed")
    run.execute("020-use-1").wait()
    run.mark_step("030-phone-them", note="they were asleep")
    run.execute("verify-1").wait()
    run.runbook.path.unlink()
    drafted = draft(root, tmp_path)
    assert blocks(drafted) == [
        ("bash run retry=3 capture=N", "echo 7"),
        ("python run", "print(1)"),
        ("bash terminal", "echo by hand"),
        ("bash-2 run", "false; touch fixed"),
        ("bash run", "test -e fixed && echo $N"),
        ("bash run", "true"),
    ]
    first = drafted.steps[0]
    assert (first.cwd, first.expected_output(first.blocks[0].id)) == ("sub dir", "7\n")
    assert "they were asleep" in drafted.steps[-2].body
    assert drafted.environments["live"].protected
    (tmp_path / "fixed").unlink()
    again = session.open(drafted.in_environment("live"))
    assert all(again.execute(each.id).wait().passed for each in actions(drafted) if each.executable)


def test_every_guard_that_is_not_taken_over_is_named(session, root, tmp_path):
    runbook_from(tmp_path, f"## Inner\n<!-- timeout: 5 -->\n{fence('true')}", name="part")
    body = (
        f"## Edit\n<!-- when: WHY == 'disk', backup: [a.conf, b.conf], ask: WHY -->\n{fence('true')}"
        f'## Roll\n<!-- each: "N in 1, 2", batch: 2, max_failures: 1, include: part.md -->\n'
        "## Phone\n<!-- when: WHY != 'fire' -->\nSay hello.\n"
        f"## Tidy\n<!-- always: true, backup: false -->\n{fence('echo tidy')}"
        f"## Rollback\n{fence('echo back', 'bash run undoes=edit')}"
    )
    front = "exclusive: true\ninputs: [{name: WHY, choices: [disk, fire]}, {name: ID, fetch: echo 7}]"
    run = session.open(runbook_from(tmp_path, body, front), {"WHY": "disk"})
    run.walk(steps=["010-edit", "020-roll--inner"])
    run.mark_step("030-phone")
    run.execute("rollback-1").wait()
    drafted = draft(root, tmp_path)
    assert [line for line in drafted.landing.body.splitlines() if line.startswith("- ")] == [
        "- In job.md: `exclusive: true`",
        "- In input WHY: `choices`",
        "- In input ID: `fetch`",
        "- In step “Edit”: `when: WHY == 'disk'`, `backup: [a.conf, b.conf]`, `ask: WHY`",
        "- In step “Roll”: `batch: 2`, `max_failures: 1`",
        "- In step “Phone”: `when: WHY != 'fire'`",
        "- In step “Tidy”: `always: true`, `backup: false`",
        "- In step “Inner”: `timeout: 5`",
    ]
    assert "only when WHY == 'disk'" in drafted.steps[0].body
    assert "only when WHY != 'fire'" in drafted.steps[2].body
    assert "only if 010-edit had started" in drafted.rollback.body


def test_a_step_files_guards_are_named_too(session, root, tmp_path):
    write(tmp_path / "job" / "runbook.md", "---\ntitle: Job\n---\n")
    front = "kind: automated\nbackup:\n  - a\n  - '<!-- on: web -->'"
    write(tmp_path / "job" / "steps" / "1-go.md", f"---\n{front}\n---\n{fence('true')}")
    session.open(Runbook.load(tmp_path / "job")).walk()
    assert "- In steps/1-go.md: `backup: - a - '<!-- on: web -->'`" in draft(root, tmp_path).landing.body


def test_approval_is_kept_and_an_override_is_told(root, tmp_path):
    shared_run(root, tmp_path)
    drafted = draft(root, tmp_path)
    assert [step.title for step in drafted.steps if drafted.needs_approval(step)] == ["Drop", "Purge"]
    assert "030-purge was overridden by oncall: private-emergency" in drafted.landing.body


@pytest.mark.parametrize(
    "code",
    [
        "echo {} > got",
        "echo '{}' > got",
        'echo "{}" > got',
        "cat > got <<'END'\n{}\nEND",
        "true # {}\necho x > got",
    ],
)
def test_a_secret_that_was_typed_becomes_an_input(session, root, tmp_path, code):
    command(session.open_blank({"API_TOKEN": "hunter2-hunter2"}), code.format("hunter2-hunter2"))
    drafted = draft(root, tmp_path)
    assert "hunter2" not in drafted.path.read_text()
    execution = session.open(drafted, {"API_TOKEN": "a  'new' $one"}).execute(actions(drafted)[0].id).wait()
    if "#" in code:
        assert "A secret was taken out" in execution.output()
    else:
        assert (tmp_path / "got").read_text() == "a  'new' $one\n"


def test_what_ran_on_targets_stays_on_them_and_in_one_step(session, root, tmp_path):
    body = f"## Roll\n<!-- on: web -->\n{fence('echo out', 'bash run on=local')}{fence('echo restart')}"
    body += f'## Each\n<!-- each: "REGION in eu, us" -->\n{fence("echo $REGION")}'
    run = session.open(runbook_from(tmp_path, body, fleet(tmp_path)))
    run.walk()
    run.execute_command_on("web", ["web2"], "echo look")[0].wait()
    drafted = draft(root, tmp_path)
    assert [[(each.on.text, each.local) for each in step.actions] for step in drafted.steps] == [
        [("web", True), ("web", False)],
        [("REGION in eu, us", False)],
        [("web", False)],
    ]
    assert drafted.steps[0].on == run.runbook.steps[0].on
    assert "It passed on web2." in drafted.steps[-1].body
    next(run.record.dir.glob("runbook/*/job.md")).unlink()
    drafted = draft(root, tmp_path)
    assert {block.kind for block in actions(drafted)} == {"terminal"}
    assert "has been altered" in drafted.landing.body


def test_included_steps_keep_their_values(session, root, tmp_path):
    runbook_from(
        tmp_path / "shared", one_block('echo "$WHO" >> "$LOG"'), "inputs: [{name: WHO}, {name: LOG}]", "part"
    )
    steps = (
        f"## {who}\n<!-- include: ../shared/part.md, with: {{WHO: {who}, LOG: $LOG}} -->\n" for who in "ab"
    )
    runbook = runbook_from(tmp_path / "own", "".join(steps), "inputs: [{name: LOG}]")
    session.open(runbook, {"LOG": str(tmp_path / "log")}).walk()
    session.open(draft(root, tmp_path), {"LOG": str(tmp_path / "again")}).walk()
    assert (tmp_path / "again").read_text() == (tmp_path / "log").read_text() == "a\nb\n"


def test_an_adopted_blocks_placeholder_becomes_an_input(root, tmp_path):
    write(tmp_path / "plain.md", "# Plain\n```console\n$ echo <pod name>\n```\n")
    arguments = ("--no-review", "--yes", "-e", "oncall", "-w", "a test", "--input", "POD_NAME=api-1")
    assert runsheets("run", "--adopt", "plain.md", *arguments).returncode == 0
    drafted = draft(root, tmp_path)
    assert [(each.name, each.default) for each in drafted.inputs] == [("POD_NAME", "api-1")]
    assert blocks(drafted) == [("bash run", 'echo "${POD_NAME}"')]


def test_the_gems_runs_can_be_drafted(gem, tmp_path):
    for slug in ("rotate-keys", "endings", "odd-output", "input-names", "no-steps"):
        assert actions(drafted := draft(gem, tmp_path, slug))
        assert "no copy of its runbook" in drafted.landing.body


def test_a_run_in_which_nothing_passed_is_refused(session):
    command(session.open_blank(), "false")
    refused(cli("history", "export", "latest", "--format", "runbook"), "there is nothing to draft")


PIECES = [
    *(
        "```",
        "````",
        "~~~",
        "```bash run",
        "    ```bash run",
        "\n",
        "\n\n",
        "\r",
        "## Verify",
        "## Rollback",
        "# ",
    ),
    *(
        "---",
        "<!--",
        "-->",
        "<!-- on: web -->",
        "<!-- approval: true -->",
        "<pre>",
        "<script>",
        "> ",
        "- ",
        "1. ",
    ),
    *(
        "'",
        '"',
        "\\",
        "`",
        ": ",
        " #",
        "{",
        "null",
        "$X",
        "\t",
        "\x1b[2J",
        "\x85",
        "\u2028",
        "é",
        "😀",
        "x",
        " ",
    ),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def test_it_loads_without_a_warning_whatever_was_typed(root, tmp_path):
    numbers = itertools.count()

    @settings(max_examples=settings.default.max_examples // 2)
    @given(TEXT, TEXT, TEXT)
    @example("```\n## Verify\n<!-- on: web -->", "```bash run\nfalse\n```", "a\n---\nb")
    def check(code, note, value):
        runs = root / str(next(numbers))
        # The text comes after `exit`, so none of it runs.
        code = f"#!/usr/bin/env python3\nexit 0\n{code.replace(chr(13), '')}\n#"
        with Session(engineer="oncall", why=f"x{note}", runs_root=runs) as session:
            run = session.open_blank({"VALUE": value})
            run.note(f"{note}x")
            command(run, code)
            run.note(f"x{note}")
        drafted = draft(runs, tmp_path)
        (block,) = drafted.blocks.values()
        assert (len(drafted.documents), block.executable) == (2, True)
        assert block.code.endswith(f"{code}\n")
        assert (drafted.inputs[0].default or "") == run.record.inputs["VALUE"]

    check()


@pytest.mark.parametrize(
    "folder", ["a, b: c", "x --> y", "null", "<!-- on: web", 'it\'s "when": {a}', "é 😀"]
)
def test_any_directory_can_be_a_steps(session, root, tmp_path, folder):
    (tmp_path / folder).mkdir()
    write(tmp_path / "job" / "runbook.md", "---\ntitle: Job\n---\n")
    front = json.dumps({"title": "Rollback", "cwd": f"../{folder}"}, ensure_ascii=False)
    write(tmp_path / "job" / "steps" / "1-go.md", f"---\n{front}\n---\n{fence('true')}")
    session.open(Runbook.load(tmp_path / "job")).walk()
    assert [step.cwd for step in draft(root, tmp_path).steps] == [str(tmp_path / folder)]


def test_a_command_carries_nothing_forward_in_a_draft_either(session, root, tmp_path):
    (tmp_path / "sub").mkdir()
    run = session.open(runbook_from(tmp_path, f"## Go\n{fence('A=1')}{fence('touch here')}", "carry: true"))
    run.execute("010-go-1").wait()
    command(run, "cd sub")
    run.execute("010-go-2").wait()
    (tmp_path / "here").unlink()
    assert session.open(draft(root, tmp_path)).walk().ok
    assert (tmp_path / "here").exists()
