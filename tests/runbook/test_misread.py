"""An attribute that says where or whether a step runs is never ignored, and prose is never taken for one."""

import pytest

from runsheets import Runbook
from runsheets.runbook.load import load_runbook
from tests.runbook.helpers import load, runnable
from tests.support import runsheets, write

FRONT = "targets: {web: {ssh: 'web[1-3]'}}\n"
BLOCK = "```bash run\ntouch ran\n```\n"


def never_runs(runbook):
    (warning,) = (each for each in runbook.warnings if each.startswith("010-go: this step never runs: "))
    assert runnable(runbook) == {}
    return warning


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"<!-- {text} -->"
            for text in (
                *(
                    "on: ssh:web[01-12]",
                    "on: ssh:db1,db2",
                    "on:web",
                    "on:wbe",
                    "on: ssh: db1",
                    "on=web",
                    "on = web",
                ),
                *("on web", "on ssh:db1", "on web, batch: 2", "timeout: 5, on web", "timeout: 5 on web"),
                *("on: web batch: 2", "timeout: 5 on: web", "timeout: 5 on:web", "on: ssh:db1 timeout:5"),
                *(
                    "on: web\nbatch: 2",
                    "\ntimeout: 5\non: web\n",
                    "timeout: 5; on: web",
                    "timeout: 5 # on: web",
                ),
                *(
                    "On: web",
                    "ON: wbe",
                    "On: web[01-12]",
                    "On: 10.0.0.1",
                    'On: "ssh:a,b"',
                    "timeout: 5, On: x",
                ),
                *("on: web, owner: ops", "owner: ops on: web", "owner: ops\non: wbe", "on: web, bach: 2"),
                *("{on: web}", '"on": web', "hosts: web", "runs-on: ssh:db1", "no: web", "Runs on: web"),
                *(
                    "each: R in a, b",
                    "each: R in [a]",
                    "Each: R in a",
                    "each R in $LIST",
                    "foreach: R in $LIST",
                ),
                *("on: web, max-failures: 1", "Batch: 2"),
            )
        ),
        "<!--- on: web --->",
        "<!---on: web-->",
        "<!-- on: web --> Then restart.",
        "Take care.\n\n<!-- on: web -->",
        "Take care. <!-- on: web -->",
        "<!-- a remark -->\n<!-- on: web -->",
        "<!-- timeout: 5 -->\n<!-- on: web -->",
        "<!-- timeout: 5 --> <!-- on: web -->",
        "<!-- on: web -->\n<!-- batch: 2 -->",
        "### Part\n<!-- on: web -->",
        "<!--\n## Old\n<!-- on: web -->",
        "---\non: web\nbatch: [\n---",
        "---\non:web\n---",
        "---\non: web\n",
        "<!-- timeout: 5 -->\n---\non: web\n---",
    ],
)
def test_a_target_attribute_that_would_not_be_read(tmp_path, text):
    assert "; write <!-- " in never_runs(load(tmp_path, f"## Go\n{text}\n\n{BLOCK}", FRONT))


@pytest.mark.parametrize(
    "text",
    [
        *("when: CAUSE == 'disk' and USED|int > 90", "when: A in ['a', 'b']", "When: A == 1", "when:A"),
        *(
            "ask: CAUSE",
            "Always: true",
            "Approval: [production]",
            "timeout: 5 approval: true",
            "aproval: true",
            "requires_approval: yes",
            "approval true",
        ),
        *("Include: ../drain.md, with: {HOST: $PRIMARY}", "with: {A: b}", "on: web, when: A"),
    ],
)
@pytest.mark.parametrize("before", ["", "Text.\n\n"])
def test_a_guard_that_is_misplaced_or_mistaken(tmp_path, before, text):
    warning = never_runs(load(tmp_path, f"## Go\n{before}<!-- {text} -->\n\n{BLOCK}", FRONT))
    assert ("approval: true -->" in warning) == ("roval" in text)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *(
            (f"Text.\n\n<!-- {text} -->", text[:4])
            for text in ("always: true", "include: a.md", "include: ../a")
        ),
        *(
            (f"Text.\n\n<!-- when: {text} -->", "when")
            for text in (
                "'disk' in CAUSE",
                "CAUSE is defined",
                "FORCE|bool",
                "not FORCE",
                "AA and BB",
                "false",
            )
        ),
        ("Text.\n\n<!-- ask: [CAUSE, TICKET] -->", "ask"),
        *((f"<!-- {word}: CAUSE == 'x' -->", "when") for word in ("wehn", "whn", "WHEN")),
        *((f"<!-- timeout: 5, {word}: true -->", "always") for word in ("allways", "alway", "alwyas")),
        *((f"<!-- {word}: a.md -->", "include") for word in ("includes", "inculde", "inlcude", "incldue")),
        ("<!-- aks: CAUSE -->", "ask"),
        ("<!-- when CAUSE == 'disk' -->", "when"),
        ("<!-- always true -->", "always"),
        ("<!-- include a.md -->", "include"),
    ],
)
def test_the_advice_shows_the_attribute_that_was_meant(tmp_path, text, advice):
    assert f"write <!-- {advice}" in never_runs(load(tmp_path, f"## Go\n{text}\n\n{BLOCK}"))


@pytest.mark.parametrize(
    "text",
    [
        *("on Fridays, ask first", "on call: the DBA", "on-call: the DBA", "on web, the port differs"),
        *("On failure: page the DBA", "on docker: use the other socket", "On: the day of the release"),
        *("when this fails: roll back", "When: after the deploy", "When: 2024-03-01", "On: 2024-03-01"),
        *("each node in the pool is drained", "batch jobs are paused", "always check twice", "Ask: the DBA"),
        *("ask DBA", "include the logs", "includes: the logs", "when USED > 90, page someone"),
        *(
            "TODO: check on this when there is time",
            "Last reviewed on: 2024-01-01",
            "Based on: https://a.test",
        ),
        *(
            "note: runs on call, when needed",
            "owner: ops, added-on: Monday",
            "host: the old one",
            "target: 99.9%",
        ),
        *("title: Deploy on web", 'title: "Turn on: the lights"', "timeout: 5, note: ask when unsure"),
        *("\nWho: the DBA\nWhen: on Monday\nWith: care\n", "\nTODO: reword,\nand say when: it is unclear\n"),
        *("\nrole: the DBA on call\n", "markdownlint-disable on", "DS: Install KVM on the nodes without it."),
        "\n```yaml\non: web\nwhen: a == b\n```\n",
    ],
)
def test_prose_is_only_prose(tmp_path, text):
    comment = f"<!-- {text} -->\n\n"
    runbook = load(tmp_path, f"{comment}## Go\n{comment}{BLOCK}\n{comment}", FRONT)
    assert (runbook.warnings, len(runnable(runbook)), runbook.has_targets) == ((), 1, False)


@pytest.mark.parametrize("text", ["Write `<!-- on: web -->` there.", "```html\n<!-- on: web -->\n```"])
def test_an_example_of_an_attribute_is_not_one(tmp_path, text):
    assert load(tmp_path, f"## Go\n{text}\n\n{BLOCK}", FRONT).warnings == ()


def test_a_comment_may_span_lines(tmp_path):
    (step,) = load(tmp_path, f"## Go\n<!--\n  timeout: 5,\n\n  destructive: true\n-->\n{BLOCK}").steps
    assert (step.timeout, step.destructive, step.body, step.body_line) == (
        5,
        True,
        BLOCK,
        step.blocks[0].line,
    )


@pytest.mark.parametrize(
    ("body", "front", "left"),
    [
        (f"<!-- on: web -->\n\n{BLOCK}\n## A\n{BLOCK}## B\n{BLOCK}", "", []),
        (f"{BLOCK}\n## A\n{BLOCK}## B\n{BLOCK}", "on: web\n", []),
        (f"## A\n{BLOCK}", "on: [push]\n", ["010-a-1"]),
        (f"<!-- when: A -->\n\n{BLOCK}\n## A\n{BLOCK}", "", ["010-a-1"]),
        (f"## A\n{BLOCK}\n<!-- on: web -->\n## B\n{BLOCK}## C\n{BLOCK}", "", ["030-c-1"]),
        (f"## A <!-- on: web -->\n{BLOCK}## B\n{BLOCK}", "", ["020-b-1"]),
    ],
)
def test_which_steps_a_misplaced_attribute_disables(tmp_path, body, front, left):
    assert list(runnable(load(tmp_path, body, FRONT + front))) == left


@pytest.mark.parametrize(
    "start",
    ["<!-- on: web -->", "---\nOn: web\n---", "---\nhosts: web\n---", "---\nwhen: A\n---", "---\non: web\n"],
)
def test_a_step_file(tmp_path, start):
    write(tmp_path / "job/runbook.md", f"---\ntitle: Job\n{FRONT}---\n")
    write(tmp_path / "job/steps/010-go.md", f"{start}\n{BLOCK}")
    assert never_runs(Runbook.load(tmp_path / "job"))


@pytest.mark.parametrize(
    "flags",
    [
        *(
            "on =web",
            "on = web",
            "on= web",
            "on=",
            "on:web",
            "on: web",
            "On=web",
            "ON=x",
            "on web",
            "--on=web",
        ),
        *(
            "retry=2,on=web",
            "{on=web}",
            "on=web on=local",
            "on=ssh:db1, db2",
            "host=web",
            "batch=2",
            "when=A",
        ),
    ],
)
@pytest.mark.parametrize("kind", ["run", "terminal"])
def test_a_flag_that_would_not_be_read(tmp_path, kind, flags):
    runbook = load(tmp_path, f"## Go\n{BLOCK}\n```bash {kind} {flags}\nls\n```\n", FRONT)
    assert "010-go-2" in never_runs(runbook)
    assert runbook.steps[0].actions == []


@pytest.mark.parametrize("flags", ['title="Depends on: the LB"', "on", "only on Fridays", "version=2"])
def test_other_unknown_flags_still_only_warn(tmp_path, flags):
    assert runnable(load(tmp_path, f"## Go\n```bash run {flags}\nls\n```\n", FRONT))


@pytest.mark.parametrize(
    ("comment", "info"),
    [
        *(
            (f"<!-- {text} -->", "bash")
            for text in ("on: ssh:db1", "on: web", "on:web", "each: R in a", "when: A")
        ),
        *(("", info) for info in ("bash on=web", "sh {on=web}", 'sh {"on":"web"}', "console On=web")),
    ],
)
@pytest.mark.parametrize("heading", ["# Go", "## Go"])
def test_an_adopted_block_is_not_offered_here(tmp_path, heading, comment, info):
    path = write(tmp_path / "plain.md", f"{heading}\n{comment}\n\n```{info}\nuptime\n```\n")
    runbook = load_runbook(path, adopt=True)
    assert never_runs(runbook)
    assert runbook.steps[0].actions == []


def test_the_check_fails_and_an_unattended_run_starts_nothing(tmp_path):
    path = load(tmp_path, f"## First\n{BLOCK}\n## Go\n<!-- on:web -->\n{BLOCK}", FRONT).path
    checked, ran = runsheets("--check", path), runsheets("run", path, "-e", "on-call", "-w", "a test")
    assert (checked.returncode, "write <!-- on: web" in checked.stderr) == (1, True)
    assert (ran.returncode != 0, "cannot run" in ran.stderr, (tmp_path / "ran").exists()) == (
        True,
        True,
        False,
    )
