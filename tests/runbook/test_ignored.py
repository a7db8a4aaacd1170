"""Nothing that an author wrote is ignored in silence."""

import pytest

from runsheets import Runbook
from runsheets.runbook.lint import lint_runbook
from tests.support import runbook_from, runsheets, write

BLOCK = "```bash run\necho it-$((1 + 1))-ran\n```\n"
GUARDED = f'## Drop\n<!-- only_if: "$STAGE == production" -->\n\n{BLOCK}'
WHO = ("-e", "on-call", "-w", "a test")


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ('<!-- only_if: "$STAGE == production" -->', 7, "unknown key 'only_if' is ignored"),
        ("---\nkind: automated\nunless: never\n---", 9, "unknown key 'unless' is ignored"),
        ("<!-- timeout: 5 -->\n<!-- only_if: x -->", 8, "comment that sets 'only_if' is ignored"),
        ("<!--\ndestructive: true\ncwd: x\n-->", 7, "comment that sets 'destructive' is ignored"),
        ("Take care.\n\n<!-- cwd: /srv -->", 9, "comment that sets 'cwd' is ignored"),
    ],
)
def test_an_attribute_that_has_no_effect(tmp_path, text, line, said):
    runbook = runbook_from(tmp_path, f"## Drop\n{text}\n\n{BLOCK}")
    ((text,), (finding,)) = runbook.steps[0].ignored, lint_runbook(runbook)
    assert said in text
    assert (finding.line, finding.text, runbook.warnings) == (line, text, ())


@pytest.mark.parametrize(
    ("text", "said"),
    [("---\nrole: rollback\n---\n", "runs as a numbered step"), ("<!-- timeout: 5 -->\n", "sets 'timeout'")],
)
def test_a_step_file_that_is_written_like_a_section(tmp_path, text, said):
    write(tmp_path / "job/runbook.md", "---\ntitle: Job\n---\n")
    write(tmp_path / "job/steps/010-undo.md", text + BLOCK)
    (ignored,) = Runbook.load(tmp_path / "job").ignored
    assert said in ignored


@pytest.mark.parametrize(
    "text",
    [
        "<!-- a remark -->",
        "Text.\n<!-- TODO: more -->",
        "```html\n<!-- cwd: x -->\n```",
        "<!-- timeout: 5 -->",
    ],
)
def test_other_comments_are_left_alone(tmp_path, text):
    assert runbook_from(tmp_path, f"## Drop\n{text}\n\n{BLOCK}").ignored == ()


@pytest.mark.parametrize("command", [("run",), ("run", "--quiet"), ("--run", "drop", "--quiet")])
def test_the_terminal_says_so_before_the_step_and_runs_it(tmp_path, command):
    path = runbook_from(tmp_path, GUARDED.replace("echo", "touch")).path
    done = runsheets(*command, path, *WHO)
    assert (done.returncode, (tmp_path / "it-2-ran").exists()) == (0, True)
    assert "Warning: unknown key 'only_if'" in done.stdout.partition("touch")[0]


def test_dry_runs_json_and_checks(tmp_path):
    path = runbook_from(tmp_path, GUARDED).path
    assert "'only_if' is ignored" in runsheets("run", path, "--dry-run").stdout
    assert "'only_if' is ignored" in runsheets("run", path, "--json", *WHO).stderr
    strict = runsheets("--check", "--strict", path)
    assert (strict.returncode, "'only_if' is ignored" in strict.stderr) == (1, True)
    assert runsheets("--check", path).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "\n    ```bash run\n    ls\n    ```",
        "\n\t~~~sh destructive\n\tls\n\t~~~",
        "Then:\n    ```bash run retry=2\n    ls\n    ```",
        "- Item\n\n      ```bash terminal\n      ls\n      ```",
        ">     ```text expect\n>     ls\n>     ```",
    ],
)
def test_a_flagged_fence_that_is_indented_too_far(tmp_path, text):
    (warning,) = runbook_from(tmp_path, f"## Go\n{text}\n\n{BLOCK}").warnings
    assert "is indented too far" in warning


@pytest.mark.parametrize(
    "text",
    [
        "1.  Item\n\n    ```bash run\n    ls\n    ```",
        "\n    ```bash\n    ls\n    ```",
        "````markdown\n    ```bash run\n````",
    ],
)
def test_other_indented_fences_are_left_alone(tmp_path, text):
    assert runbook_from(tmp_path, f"## Go\n{text}\n").warnings == ()


@pytest.mark.parametrize(
    ("line", "interpreter", "warns"),
    [
        ("#!/bin/bash -e", "bash", True),
        ("#!/usr/bin/env -S bash -eu", "bash", True),
        ("#!/usr/bin/env python3", "bash", True),
        ("#!/bin/bash", "sh", True),
        ("#!/bin/bash", "bash", False),
        ("#!/usr/bin/env bash", "bash -e", False),
        ("#!/bin/bash -e", "/usr/bin/env bash -e", False),
        ("#!/usr/bin/perl -w", "perl", False),
    ],
)
def test_a_shebang_that_is_not_used(tmp_path, line, interpreter, warns):
    runbook = runbook_from(
        tmp_path, f"## Go\n```x run\n{line}\n:\n```\n", f"interpreters: {{x: {interpreter}}}"
    )
    assert ["#! line is not used" in each and "interpreters" in each for each in runbook.warnings] == [
        True
    ] * warns


@pytest.mark.parametrize("name", ["USER", "HOME", "PATH", "RANDOM", "UID", "PWD", "RUNSHEETS_STEP"])
def test_an_input_whose_name_is_taken(tmp_path, name):
    (warning,) = runbook_from(
        tmp_path, f"## Go\n{BLOCK}", f"inputs: [{{name: {name}}}, {{name: DB_USER}}]"
    ).warnings
    assert warning.startswith(f"input {name}: ")


def test_a_capture_whose_name_the_shell_sets(tmp_path):
    (warning,) = runbook_from(tmp_path, "## Go\n```bash run capture=SECONDS\n:\n```\n").warnings
    assert "sets SECONDS itself" in warning


def test_carry_with_an_interpreter_that_is_not_bash(tmp_path):
    (warning,) = runbook_from(
        tmp_path, f"## Go\n{BLOCK}", "carry: true\ninterpreters: {bash: sudo bash}"
    ).warnings
    assert "`sudo bash` pass nothing on" in warning
