"""An included rollback runs only where the outer one includes it, and only for the steps that it undoes."""

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook.model import Share
from tests.runbook.helpers import load_files, section

OWN = "```bash run undoes=stop\ntrue\n```\n"
STEPS = section("Stop", flags="") + section("Wait", flags="")
INNER = ("inputs: [{name: H, default: x}]", STEPS + section("Rollback", "timeout: 5", "") + OWN)


def step(name, more=""):
    return section(name, f"include: s/b.md, with: {{H: {name}}}, {more}")


def summary(runbook):
    return [
        (block.id, *(each.parts[0] for each in block.bindings), block.undoes)
        for block in runbook.rollback.blocks
    ]


def test_one_part_for_each_step_last_first(tmp_path):
    body = (
        step("one", "on: ssh:a, batch: 2")
        + step("two")
        + section("Rollback", "include: s/b.md", "undoes=one")
    )
    runbook = load_files(tmp_path, a=body, s__b=INNER)
    assert summary(runbook) == [
        ("rollback-1", ("010-one--stop", "010-one--wait")),
        ("rollback-2", "two", ("020-two--stop", "020-two--wait")),
        ("rollback-3", "two", ("020-two--stop",)),
        ("rollback-4", "one", ("010-one--stop", "010-one--wait")),
        ("rollback-5", "one", ("010-one--stop",)),
    ]
    rollback = runbook.rollback
    assert [block.on and block.on.text for block in rollback.blocks] == [None, None, None, "ssh:a", "ssh:a"]
    assert (rollback.on, rollback.batch, [part.timeout for part in rollback.parts]) == (
        None,
        Share(2),
        [600, 5, 5],
    )
    assert runbook.own_directory(rollback.blocks[1]) == tmp_path / "s"
    assert (runbook.warnings, runbook.unincluded_rollbacks) == ((), ())


def test_a_rollback_that_only_includes(tmp_path):
    runbook = load_files(
        tmp_path, a=step("one", "on: ssh:a") + section("Rollback", "include: s/b.md"), s__b=INNER
    )
    assert (runbook.rollback.kind, runbook.rollback.on.text, len(runbook.rollback.actions)) == (
        "automated",
        "ssh:a",
        2,
    )


def test_with_of_its_own(tmp_path):
    rollback = section("Rollback", "include: [s/b.md, c.md], with: {H: own}")
    runbook = load_files(
        tmp_path, a=step("one") + step("two") + rollback, s__b=INNER, c=section("Rollback", flags="")
    )
    assert summary(runbook) == [
        ("rollback-1", "own", ()),
        ("rollback-2", "own", ("010-one--stop", "020-two--stop")),
        ("rollback-3", ()),
    ]


def test_undoes_for_a_step_that_is_not_included_disables_its_block(tmp_path):
    runbook = load_files(tmp_path, a=STEPS + section("Rollback", "include: s/b.md"), s__b=INNER)
    assert [block.id for block in runbook.rollback.actions] == ["rollback-1"]
    assert "s/b.md: block rollback-2: 'stop' after undoes=" in runbook.warnings[0]


def test_nested_rollbacks(tmp_path):
    middle = step("in") + section("Rollback", "include: s/b.md", "undoes=in--wait")
    files = {"m": middle, "s__b": INNER}
    outer = section("Out", "include: m.md")
    runbook = load_files(tmp_path, a=outer + section("Rollback", "include: m.md", "undoes=out--in"), **files)
    stop, wait = "010-out--in--stop", "010-out--in--wait"
    assert [block.undoes for block in runbook.rollback.blocks] == [
        (stop, wait),
        (wait,),
        (stop, wait),
        (stop,),
    ]
    assert [each[2] for each in load_files(tmp_path, a=outer, **files).unincluded_rollbacks] == ["m.md"]
    runbook = load_files(tmp_path, a=outer + section("Rollback", "include: s/b.md"), **files)
    assert summary(runbook)[0] == ("rollback-1", "in", (stop, wait))


@pytest.mark.parametrize(
    ("steps", "attributes", "inner", "problem"),
    [
        (step("one"), "", (INNER[0], STEPS), "it has no rollback"),
        (step("one"), "", (INNER[0], STEPS + section("Rollback", "when: H")), "cannot have when"),
        (step("one", "on: ssh:a, batch: 2") + step("two", "on: ssh:b"), "", INNER, "differ in batch"),
        (step("one", "on: ssh:a"), "on: ssh:b", INNER, "it runs on 'ssh:a'"),
        (step("one"), "with: {X: y}", INNER, "with gives X"),
    ],
)
def test_errors(tmp_path, steps, attributes, inner, problem):
    with pytest.raises(RunbookError, match=rf"^a\.md -> s/b\.md: .*{problem}"):
        load_files(tmp_path, a=steps + section("Rollback", f"include: s/b.md, {attributes}"), s__b=inner)


def test_rollbacks_cannot_multiply_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("runsheets.limits.STEPS", 100)
    files = {
        f"{side}{at}": section("Rollback", f"include: [a{at + 1}.md, b{at + 1}.md]" * (at < 15))
        for at in range(16)
        for side in "ab"
    }
    with pytest.raises(RunbookError, match="over the limit"):
        load_files(tmp_path, **files)
