"""Reading `approval`, `approvers`, `approval_expires` and `exclusive`."""

import pytest

from runsheets import RunbookError
from runsheets.runbook import lint_runbook
from tests.runbook.helpers import load, load_files, runnable, section

STAGES = "environments: {staging: {}, production: {}}\n"


def needing(runbook):
    return [slug for slug, step in runbook.documents.items() if runbook.needs_approval(step)]


def test_a_step_needs_approval_always_or_in_some_environments(tmp_path):
    values = {"A": "true", "B": "[production]", "C": "false", "D": "staging", "Rollback": "yes"}
    body = "".join(section(title, f"approval: {value}", "") for title, value in values.items())
    runbook = load(tmp_path, body, STAGES)
    assert runbook.warnings == ()
    assert needing(runbook.in_environment("production")) == ["010-a", "020-b", "rollback"]
    assert needing(runbook.in_environment("staging")) == ["010-a", "040-d", "rollback"]


@pytest.mark.parametrize(
    ("attributes", "flags", "front", "problem"),
    [
        ("approval: true", None, "", "needs a block to approve"),
        ("approval: [prodution]", "", STAGES, "no such environment; did you mean 'production'"),
        ("approval: [production]", "", "", "no such environment; it has none"),
        *(
            (f"approval: {value}", "", STAGES, "must be true, false or a list")
            for value in ("", "[]", "{a: b}")
        ),
        ("approval: true", "", "approvers: missing\n", "the file of approvers .*missing"),
        ("approval: true", "", "approvers: [a, b]\n", "the path of an allowed_signers file"),
        ("approval: true", "", "approvers: key\n", "is a private key"),
        ("approval: true", "", "approval_expires: soon\n", "a time such as"),
    ],
)
def test_a_mistake_is_an_error_that_names_its_line(tmp_path, attributes, flags, front, problem):
    (tmp_path / "key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\n")
    with pytest.raises(RunbookError, match=rf"{problem}.*book.md:\d+\)"):
        load(tmp_path, section("Go", attributes, flags), front)


@pytest.mark.parametrize(("front", "body"), [("approval: true\n", ""), ("", "<!-- approval: true -->\n")])
def test_approval_for_the_whole_runbook_is_never_ignored(tmp_path, front, body):
    assert (
        runnable(load(tmp_path, body + "Text.\n" + section("A", "", "") + section("B", "", ""), front)) == {}
    )


def test_keys_that_are_only_notes_change_nothing(tmp_path):
    runbook = load(tmp_path, section("Go", "", ""), "approval: change board\napprovers: [ops, dba]\n")
    assert (runbook.warnings, len(runnable(runbook)), runbook.approvers) == ((), 1, None)
    assert lint_runbook(runbook) == []
    (tmp_path / "people").touch()
    (found,) = lint_runbook(load(tmp_path, section("Go", "", ""), "approvers: people\n"))
    assert "approvers has no effect" in str(found)


def test_included_steps_and_rules_are_kept(tmp_path):
    (tmp_path / "people").write_text("dba ssh-ed25519 AAAA\n")
    inner = "exclusive: true\napprovers: people\napproval_expires: 5m"
    runbook = load_files(
        tmp_path,
        a=section("All", "include: b.md, approval: true") + section("Own", "include: c.md"),
        b=section("Read") + section("One", "", ""),
        c=(inner, section("Two", "approval: true", "") + section("Three", "", "")),
    )
    assert needing(runbook) == ["010-all--one", "020-own--two"]
    assert (runbook.exclusive, runbook.approval_expires) == (True, 300)
    assert runbook.sources["people"].decode() == runbook.approvers.text == "dba ssh-ed25519 AAAA\n"


def test_including_nothing_to_approve_or_other_approvers_is_an_error(tmp_path):
    with pytest.raises(RunbookError, match="needs a block to approve"):
        load_files(tmp_path, a=section("All", "include: b.md, approval: true"), b=section("Read"))
    for name in "xy":
        (tmp_path / name).write_text(name)
    with pytest.raises(RunbookError, match=r"not those of a\.md"):
        load_files(
            tmp_path,
            a=("approvers: x", section("All", "include: b.md")),
            b=("approvers: y", section("Go", "approval: true", "")),
        )


def test_lint_says_that_the_gem_would_ignore_them(tmp_path):
    found = lint_runbook(load(tmp_path, section("Go", "approval: true", ""), "exclusive: true\n"))
    assert [str(each).split("'")[1] for each in found if each.rule == "gem"] == ["exclusive", "approval"]


def test_approval_among_a_fence_s_flags_disables_its_step(tmp_path):
    (block,) = load(tmp_path, "## Go\n```bash run approval\ntrue\n```\n").steps[0].blocks
    assert "put it under the heading" in block.disabled
