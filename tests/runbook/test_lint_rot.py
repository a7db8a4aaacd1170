"""Lint of anchors, reviews, conditions, environments and included runbooks."""

import re
from datetime import date, timedelta

import pytest

from runsheets import Runbook
from runsheets.runbook import RULES, lint_runbook
from runsheets.web.render.links import Links
from runsheets.web.render.markdown import render
from tests.hosts import need
from tests.runbook.helpers import load
from tests.support import PROJECT, write

CAUSE = "inputs: [{name: CAUSE, choices: [disk, memory]}]"


def found(tmp_path, body, front="", gem="false"):
    """With one line of front, the body starts at line 6."""
    path = write(tmp_path / "job.md", f"---\ntitle: Job\ngem: {gem}\n{front}\n---\n{body}\n")
    runbook = Runbook.load(path)
    assert runbook.warnings == ()
    return lint_runbook(runbook)


def brief(findings):
    return [(each.path.name, each.line, each.rule) for each in findings]


def test_the_manual_has_every_rule():
    section = (PROJECT / "docs/lint.md").read_text().partition("\n## Rules")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `([a-z-]+)` \|", section, re.MULTILINE)
    assert sorted(rows) == sorted(RULES)


OTHER = """---
note: not a heading
---
# What's `new` in _v1.2_?
Again
-----
## Again
## Größe & Maß
<a name="By-Hand"></a>

```sh
# a comment
```
"""


@pytest.mark.parametrize(
    "link",
    [
        *("#step", "#later", "#Later", "#", "#top", "job.md#step", "other.md#L3", "picture.svg#layer"),
        *("other.md#whats-new-in-v12", "other.md#again-1", "other.md#größe--maß", "other.md#By-Hand"),
        *("other.md#user-content-again", "https://example.com/a.md#gone"),
    ],
)
def test_a_live_anchor(tmp_path, link):
    write(tmp_path / "other.md", OTHER)
    write(tmp_path / "picture.svg", "")
    assert found(tmp_path, f"## Step\n[a]({link})\n## Later") == []


@pytest.mark.parametrize(
    "link", ["#gone", "#again", "other.md#again-2", "other.md#a-comment", "other.md#note-not-a-heading"]
)
def test_a_dead_anchor(tmp_path, link):
    write(tmp_path / "other.md", OTHER)
    assert brief(found(tmp_path, f"## Step\nOne line\nand [a]({link})")) == [("job.md", 8, "dead-anchor")]


def test_an_anchor_keeps_combining_marks_as_on_github(tmp_path):
    assert found(tmp_path, "## ⚠️ Care\n[a](#%EF%B8%8F-care)\n## हिन्दी\n[a](#हिन्दी)") == []


def test_a_dead_anchor_gets_a_suggestion(tmp_path):
    (finding,) = found(tmp_path, "## Check the disks\n[a](#check-the-disk)")
    assert finding.text.endswith("did you mean #check-the-disks?")


def test_every_anchor_of_the_page_is_live(tmp_path):
    path = write(tmp_path / "other.md", OTHER.split("---\n", 2)[2])
    headings = render(path.read_text(), Links(tmp_path, path)).headings
    assert len(headings) == 4
    assert found(tmp_path, "## Step\n" + " ".join(f"[a](other.md#{each.anchor})" for each in headings)) == []


def days_ago(days):
    return date.today() - timedelta(days)


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        (f"last_reviewed: {days_ago(89)}\nreview_every: 90d", []),
        (f"last_reviewed: {days_ago(900)}\nowner: the rota", []),
        (f"last_reviewed: {days_ago(91)}\nreview_every: 90d", [(4, "review-overdue")]),
        (f"last_reviewed: {days_ago(-30)}", [(4, "review-invalid")]),
        ("environments: [staging, production]", [(4, "no-effect")]),
        ("review_every: 90d", [(4, "review-invalid")]),
        ("last_reviewed: in May\nreview_every: often", [(4, "review-invalid"), (5, "review-invalid")]),
        ("last_reviewed: 2020-02-30\nreview_every: 90d", [(4, "review-invalid")]),
        ("last_reviewd: 2020-01-01\nenviroments: x", [(4, "misspelt"), (5, "misspelt")]),
        ("inputs: [{name: PGHOST, optinal: true}]", [(4, "misspelt")]),
        ("inputs: [{name: PGHOST, fecth: x}]", [(4, "misspelt")]),
    ],
)
def test_front_matter(tmp_path, front, expected):
    assert [(each.line, each.rule) for each in found(tmp_path, "## Step", front)] == expected


@pytest.mark.parametrize(("flag", "meant"), [("retry_for=5m", "retry-for"), ("undos=a", "undoes")])
def test_a_misspelt_flag(tmp_path, flag, meant):
    path = write(tmp_path / "job.md", f"---\ntitle: Job\n---\n## Step\n```bash run {flag}\n:\n```\n")
    (finding,) = lint_runbook(Runbook.load(path))
    assert finding.text.endswith(f"did you mean '{meant}'?")


@pytest.mark.parametrize(
    ("condition", "is_wrong"),
    [
        ("CAUSE == 'disk'", False),
        ("CAUSE != ''", False),
        ("CAUSE|upper == 'DISK'", False),
        ("'is' in CAUSE", False),
        ("CAUSE == 'dsk'", True),
        ("not ('dsk' != CAUSE)", True),
        ("CAUSE not in ['disk', 'cpu']", True),
    ],
)
def test_a_condition_and_its_inputs_choices(tmp_path, condition, is_wrong):
    findings = found(tmp_path, f'## Step\n<!-- when: "{condition}" -->', CAUSE)
    assert brief(findings) == [("job.md", 7, "when-choice")] * is_wrong


CAPTURE = "## Measure\n```bash run capture=USED\necho 1\n```\n"
ASK = "## Ask\n<!-- ask: CAUSE -->\n"


@pytest.mark.parametrize(("source", "name", "front"), [(CAPTURE, "USED", ""), (ASK, "CAUSE", CAUSE)])
def test_a_condition_that_comes_before_its_value(tmp_path, source, name, front):
    reader = f"## Act\n<!-- when: {name} == 'disk' -->\n"
    assert brief(found(tmp_path, reader + source, front)) == [("job.md", 7, "when-order")]
    assert found(tmp_path, source + reader, front) == []
    assert found(tmp_path, f"## Act\n<!-- when: {name} is defined -->\n{source}", front) == []


def test_an_input_that_is_only_asked_is_used(tmp_path):
    assert found(tmp_path, ASK, CAUSE) == []


@pytest.mark.parametrize(
    ("key", "front", "attributes"),
    [
        ("when", "inputs: [{name: A}]", "when: A == 'x'"),
        ("ask", "inputs: [{name: A}]", "ask: A"),
        ("always", "", "always: true"),
        ("include", "", "include: shared.md"),
        ("environments", "environments: {staging: {protected: false}}", "kind: manual"),
        ("fetch", "inputs: [{name: PGHOST, fetch: echo a}]", "kind: manual"),
        ("optional", "inputs: [{name: PGHOST, optional: true}]", "kind: manual"),
    ],
)
def test_what_the_gem_would_do(tmp_path, key, front, attributes):
    write(tmp_path / "shared.md", "---\ntitle: Shared\n---\n## One\n```bash run retry=2\n:\n```\n")
    body = f"## Step\n<!-- {attributes} -->"
    (finding,) = found(tmp_path, body, front, gem="true")
    assert finding.text.startswith(f"the gem ignores '{key}', and would")
    assert found(tmp_path, body, front) == []


def test_the_targets_of_every_environment(tmp_path):
    front = """inputs: [{name: HOSTS}]
environments:
  staging: {targets: {web: {names: $HOSTS, command: ./absent $TARGET}}}
  production: {targets: {web: {names: a, command: ./lost $TARGET}}}"""
    findings = found(tmp_path, "## Step\n<!-- on: web -->\n```bash run\n:\n```", front)
    assert [each.text.split()[2] for each in findings] == ["./absent", "./lost"]


def test_a_shared_file_of_environments(tmp_path):
    write(tmp_path / "shared/envs.yml", "staging: {targets: {web: {names: a, command: ./reach $TARGET}}}\n")
    body, front = "## Step\n<!-- on: web -->\n```bash run\n:\n```", "environments: shared/envs.yml"
    assert brief(found(tmp_path, body, front)) == [("job.md", 8, "missing-program")]
    write(tmp_path / "shared/reach", "").chmod(0o755)
    assert found(tmp_path, body, front) == []


def test_an_environment_that_lacks_a_set_is_only_a_warning(tmp_path):
    front = "gem: false\nenvironments: {staging: {targets: {web: {ssh: a}}}, production: {protected: true}}\n"
    need("ssh")
    runbook = load(tmp_path, "## Step\n<!-- on: web -->\n```bash run\n:\n```\n", front)
    assert (len(runbook.warnings), lint_runbook(runbook)) == (1, [])


def test_a_step_file_that_only_includes(tmp_path):
    write(tmp_path / "job/runbook.md", "---\ntitle: Job\n---\n")
    write(tmp_path / "job/steps/010-a.md", "---\ninclude: ../../middle.md\nnote: x\n---\n")
    write(tmp_path / "middle.md", "---\ntitle: Middle\n---\n## A\n<!-- include: inner.md -->\n")
    front = "inputs: [{name: A, fetch: ./gone.sh}]"
    write(tmp_path / "inner.md", f"---\ntitle: Inner\n{front}\n---\n## A\n```bash run\necho $A\n```\n")
    assert brief(lint_runbook(Runbook.load(tmp_path / "job"))) == [
        ("inner.md", 3, "missing-script"),
        ("010-a.md", 2, "gem"),
        ("010-a.md", 3, "no-effect"),
    ]


SHARED = """---
title: Drain
inputs: [{name: HOST, secert: false}]
---
## Drain
<!-- timout: 3 -->
See [this](here.sh) and [that](#gone).
```bash run
./here.sh "$HOST"
./gone.sh "$LOST"
```
"""


def test_findings_name_the_included_file_once(tmp_path):
    write(tmp_path / "shared/drain.md", SHARED)
    write(tmp_path / "shared/here.sh", "").chmod(0o755)
    include = "## Drain\n<!-- include: shared/drain.md, with: {HOST: $PRIMARY} -->\n"
    assert brief(found(tmp_path, include * 2, "inputs: [{name: PRIMARY}]")) == [
        ("drain.md", 3, "misspelt"),
        ("drain.md", 6, "no-effect"),
        ("drain.md", 7, "dead-anchor"),
        ("drain.md", 10, "unset-variable"),
        ("drain.md", 10, "missing-script"),
    ]


def test_an_included_directory(tmp_path):
    write(tmp_path / "drain/runbook.md", f"---\ntitle: Drain\nonwer: x\n{CAUSE}\n---\n")
    write(tmp_path / "drain/steps/010-a.md", "---\nkind: manual\nwhen: CAUSE == 'dsk'\n---\n")
    findings = found(tmp_path, "## Drain\n<!-- include: drain, with: {CAUSE: disk} -->")
    assert brief(findings) == [("runbook.md", 3, "misspelt"), ("010-a.md", 3, "when-choice")]


def test_an_included_rollback_that_nothing_includes(tmp_path):
    write(tmp_path / "drain.md", "---\ntitle: Drain\n---\n## Drain\n## Rollback\n```bash run\n:\n```\n")
    include = "<!-- include: drain.md -->\n"
    assert brief(found(tmp_path, f"## Drain\n{include}")) == [("job.md", 7, "no-rollback")]
    assert found(tmp_path, f"## Drain\n{include}## Rollback\n{include}") == []
