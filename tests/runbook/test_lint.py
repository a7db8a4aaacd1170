import shutil

import pytest

from runsheets import Runbook
from runsheets.runbook.lint import lint_runbook
from tests.support import GEM, write


def findings(tmp_path, front, body):
    """The front matter's own lines start at 3; with one line of it, the body's heading is line 5."""
    path = write(tmp_path / "job.md", f"---\ntitle: Job\n{front}\n---\n## Step\n{body}\n")
    return [(finding.line, finding.text) for finding in lint_runbook(Runbook.load(path))]


@pytest.mark.parametrize(
    ("front", "body", "line", "text"),
    [
        ("", "```bash run\necho ok\nfi\n```", 8, "shell syntax: syntax error near unexpected token `fi'"),
        ("", "```sh run\necho ok\nfi\n```", 8, "shell syntax"),
        ("", "```bash run\ncat <<END\nx\n```", 8, "here-document"),
        ("interpreters: {x: no-such-program}", "```x run\n1\n```", 6, "no-such-program for x blocks is not"),
        ("", "<!-- cwd: absent -->\n```bash run\n:\n```", 7, "absent does not exist"),
        ("inputs: [{name: REGION}]", "```bash run\necho REGIONS\n```", 3, "input REGION is not used"),
        ("blast_raduis: all", "", 3, "did you mean 'blast_radius'?"),
        ("inputs: [{name: PGHOST, secert: true}]", "", 3, "did you mean 'secret'?"),
        ("", "\n<!-- timout: 3 -->", 7, "did you mean 'timeout'?"),
        ("", "---\nkind: manual\ntimout: 3\n---", 8, "did you mean 'timeout'?"),
        ("", "```bash rnu\n:\n```", 6, "did you mean 'run'?"),
        ("", "```bash run retyr=3\n:\n```", 6, "did you mean 'retry'?"),
        ("", "One line\nand [a link](gone%20away.md#top).", 7, "gone away.md leads to no file"),
        ("", "![picture](gone.png)", 6, "gone.png leads to no file"),
        ("", "```bash destructive\n:\n```", 6, "has no rollback"),
        ("blast_radius: all", "", 3, "has no rollback"),
        ("", "<!-- timeout: 010 -->", 6, "as octal"),
        ("tags: [a, 1.10]", "", 3, "would not read 1.10"),
        ("inputs: [{name: PGHOST, secret: 'true'}]", "", 3, "take off the quotes"),
        ("escalation: Ask in #ops", "", 3, "YAML cuts this value at the #"),
        ("escalation: #ops", "", 3, "YAML cuts this value at the #"),
        ("prerequisites:\n  - Join #ops", "", 4, "YAML cuts this value at the #"),
        ("inputs:\n  - name: PGHOST\n    default: é #1", "", 5, "YAML cuts this value at the #"),
        ("", "---\ncwd: . #1\n---", 7, "YAML cuts this value at the #"),
        ("carry: true", "", 3, "the gem ignores 'carry'"),
        ("", "```bash run capture=X\n:\n```", 6, "without capture=X"),
    ],
)
def test_each_finding_has_its_line(tmp_path, front, body, line, text):
    ((found_line, found_text),) = findings(tmp_path, front, body)
    assert text in found_text
    assert found_line == line


@pytest.mark.parametrize(
    ("front", "body"),
    [
        ("owner: the rota", "[here](job.md), [top](#top), [web](https://example.com/x), [page](/library)"),
        ("escalation: 'Ask in #ops' #1\nwhen_to_use: Ever # a remark\n#off: 1\ntags: [a#b]", ""),
        ("gem: false\ncarry: true", "```bash run retry=2\n:\n```"),
        ("tags: ['1.10', 2026]", "```bash run\nshopt -s extglob\nls !(x)\n```"),
        ("inputs: [{name: N}]\ninterpreters: {py: sh}", "```py terminal\nos.environ['N']\n```"),
    ],
)
def test_sound_runbooks_have_no_findings(tmp_path, front, body):
    assert findings(tmp_path, front, body) == []


@pytest.mark.parametrize(("program", "count"), [("no-such-program", 2), ("/no/such", 2), ("./inside", 1)])
def test_a_missing_directory_hides_only_an_interpreter_inside_it(tmp_path, program, count):
    body = "<!-- cwd: absent -->\n```x run\n1\n```"
    assert len(findings(tmp_path, f"interpreters: {{x: {program}}}", body)) == count


def test_lint_runs_nothing(tmp_path, monkeypatch):
    script = write(tmp_path / "interpreter", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    monkeypatch.setenv("BASH_ENV", str(script))
    findings(tmp_path, "interpreters: {bash: ./interpreter}", f"```bash run\n: $(touch {tmp_path}/ran)\n```")
    assert not (tmp_path / "ran").exists()


def test_the_defaults_that_the_gem_rewrites_are_the_ones_found():
    runbook = Runbook.load(GEM / "runbooks/clean/syntax/yaml-values.md")
    lines = runbook.main_path.read_text().split("\n")
    found = [lines[each.line - 1] for each in lint_runbook(runbook) if "this default" in each.text]
    assert [line.partition("default: ")[2].removesuffix("}") for line in found] == [
        *(
            "yes",
            "off",
            "010",
            "0x1F",
            "1.10",
            "1_000",
            "1,000",
            "12:30",
            "2026-01-02T03:04:05Z",
            "[a, 1]",
            "{a: 1}",
        )
    ]


def test_a_step_file_is_named(tmp_path):
    write(tmp_path / "job/runbook.md", "---\ntitle: Job\n---\n")
    step = write(tmp_path / "job/steps/010-a.md", "---\nkind: manual\ncdw: x\n---\n")
    (finding,) = lint_runbook(Runbook.load(tmp_path / "job"))
    assert str(finding) == f"{step}:3: unknown key 'cdw' is ignored; did you mean 'cwd'?"


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_is_parsed_and_nothing_of_it_is_evaluated(tmp_path):
    assert findings(tmp_path, "", "```zsh run\necho a\necho b\nfi\n```") == [
        (9, "shell syntax: parse error near `fi'")
    ]
    assert findings(tmp_path, "", "```zsh run\necho $(<absent) ${unset?} $((1/0)) *(.)\n```") == []
    assert findings(tmp_path, "", f"```zsh run\n}}\ntouch {tmp_path}/ran\n{{\n```")[0][0] == 7
    assert not (tmp_path / "ran").exists()
