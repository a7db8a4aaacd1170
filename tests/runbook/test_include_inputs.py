"""How an included runbook's inputs get their values."""

import re

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook import Reference
from tests.runbook.helpers import load_files, section

OUTER = "inputs: [{name: P}, {name: KEY, secret: true}, {name: F, fetch: date}]\n"
LOOK = section("Look", flags="capture=SEEN") + section("Log in", flags="capture=API_TOKEN")
GO = section("Go", flags="")
P, TARGET = Reference("P"), Reference("TARGET")


def load(directory, attributes, inputs, body=GO, front=""):
    outer = LOOK + section("Drain", f"include: s/b.md, {attributes}")
    return load_files(directory, a=(OUTER + front, outer), s__b=(f"inputs: [{inputs}]", body))


def bound(runbook):
    return {each.input.name: each.parts for each in runbook.steps[-1].blocks[0].bindings}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        *((text, (P,)) for text in ("$P", "${P}", '"${P}"')),
        ("https://${P}:5432/x?a=$SEEN", ("https://", P, ":5432/x?a=", Reference("SEEN"))),
        *((text, (text,)) for text in ("web", "it's $5", "010", "ssh:db1")),
        ("'a, b: {c} # d'", ("a, b: {c} # d",)),
        *((text, (TARGET,)) for text in ("$TARGET", "$R")),
    ],
)
def test_with(tmp_path, text, parts):
    attributes = f"with: {{HOST: {text}, BATCH: 2}}, each: R in a"
    runbook = load(tmp_path, attributes, "{name: HOST}, {name: BATCH}", front="targets: {web: {ssh: a}}")
    assert (bound(runbook), runbook.warnings) == ({"HOST": parts, "BATCH": ("2",)}, ())


def test_inputs_that_with_does_not_give(tmp_path):
    inputs = (
        "{name: P, default: x, choices: [x]}, {name: SEEN}, {name: ASKED}, {name: GOT, fetch: ./get}, "
        "{name: PW, secret: true, default: hunter2}, {name: ENV, default: x}, {name: D, default: $HOME}, "
        "{name: OPT, optional: true}"
    )
    body = section("Go", "ask: ASKED", "")
    runbook = load(tmp_path, "", inputs, body, "environments: {prod: {inputs: {ENV: y}}}")
    hoisted = ["ASKED", "GOT", "PW", "ENV"]
    assert bound(runbook) == {name: (Reference(name),) for name in ("P", "SEEN", *hoisted)} | {
        "D": ("$HOME",),
        "OPT": (),
    }
    assert [each.name for each in runbook.inputs[3:]] == hoisted
    assert (runbook.inputs[4].fetch_in, list(runbook.asked), runbook.warnings) == (
        tmp_path / "s",
        ["ASKED"],
        (),
    )
    assert (runbook.environments["prod"].inputs, b"ENV: y" in runbook.sources["a.md"]) == ({"ENV": "y"}, True)
    assert runbook.steps[-1].blocks[0].bindings[0].input.problem("y") == "P must be one of x"


def test_a_later_capture_is_not_taken_for_a_default(tmp_path):
    body = section("Drain", "include: b.md") + LOOK
    runbook = load_files(tmp_path, a=body, b=("inputs: [{name: SEEN, default: x}]", GO))
    assert runbook.steps[0].blocks[0].bindings[0].parts == ("x",)


def test_values_are_flattened_through_nested_includes(tmp_path):
    runbook = load_files(
        tmp_path,
        a=(
            OUTER,
            section("A", "include: b.md, with: {MID: $P.}") + section("Then", "when: OUT, on: ssh:$OUT"),
        ),
        b=("inputs: [{name: MID}, {name: Q}]", section("B", "include: c.md, with: {IN: x$MID-1, ASKED: $Q}")),
        c=("inputs: [{name: IN}, {name: ASKED}]", section("C", "when: IN, ask: ASKED", "capture=OUT")),
    )
    step = runbook.steps[0]
    assert (step.blocks[0].bindings[0].parts, step.when[0].needs, step.ask) == (
        ("x", P, ".-1"),
        ("P",),
        ("Q",),
    )
    assert (runbook.warnings, runbook.inputs[-1].name, runbook.steps[1].condition) == ((), "Q", "OUT")


@pytest.mark.parametrize(("given", "asked"), [("$P", ("P",)), ("x", ()), ("$SEEN", ()), ("$F", ())])
def test_an_included_step_asks_only_for_what_is_open(tmp_path, given, asked):
    step = load(tmp_path, f"with: {{A: {given}}}", "{name: A}", section("Which", "ask: A")).steps[-1]
    assert (step.ask, step.only_asks) == (asked, True)


@pytest.mark.parametrize("given", ["$KEY", "u:$KEY@$P", "$API_TOKEN"])
def test_a_secret_stays_one(tmp_path, given):
    body = section("If", "when: A", "") + section("On", "on: ssh:$A", "") + GO
    runbook = load(tmp_path, f"with: {{A: {given}}}", "{name: A}", body)
    assert runbook.steps[-1].blocks[0].bindings[0].input.secret
    assert ["the secret" in text for text in runbook.warnings] == [True, True]


@pytest.mark.parametrize(
    ("attributes", "default", "body", "problem"),
    [
        ("on: ssh:a, with: {A: $TARGET}", "x", section("Go", "when: A", ""), "which is a target"),
        ("on: ssh:a, with: {A: $TARGET}", "x", section("Go", flags="on=ssh:$A"), "itself a target"),
        ("", "$P", section("Go", "on: ssh:$A", ""), "has a $ in it"),
        ("with: {A: -oX}", "x", section("Go", "on: ssh:$A", ""), "cannot be the name of a target"),
        ("", "x", section("Go", "when: P", ""), "neither an input nor captured"),
    ],
)
def test_what_disables_an_included_step(tmp_path, attributes, default, body, problem):
    step = load(tmp_path, attributes, f"{{name: A, default: {default}}}", body).steps[-1]
    assert (step.actions, problem in step.warnings[0]) == ([], True)


@pytest.mark.parametrize(
    ("given", "inputs", "flags", "problem"),
    [
        ("{}", "{name: A}", "", "its input A has no value"),
        ("{A: ''}", "{name: A}", "", "is not optional"),
        ("{B: x}", "{name: A}", "", "with gives B, which is not an input"),
        ("{A: $SEN}", "{name: A}", "", "did you mean SEEN?"),
        ("{A: $TARGET}", "{name: A}", "", "has no on or each"),
        ("{A: y}", "{name: A, choices: [x]}", "", "A must be one of x"),
        ("{A: x, y}", "{name: A}", "", "a name with no value"),
        ("{A: x, A: y}", "{name: A}", "", "twice"),
        *((text, "{name: A}", "", "with must map") for text in ("A=x", "{A: [x]}")),
        *((f"{{A: {text}}}", "{name: A, secret: true}", "", "A is secret") for text in ("hunter2", "$P")),
        ("{}", "{name: P, secret: true}", "", "P is secret"),
        ("{A: x}", "{name: A}", "capture=A", "also one of its inputs"),
        ("{}", "", "capture=P", "would overwrite an input"),
        ("{R: x}, each: R in a", "{name: R}", "", "the name of the step's target"),
    ],
)
def test_errors(tmp_path, given, inputs, flags, problem):
    with pytest.raises(
        RunbookError, match=rf"^a\.md -> s/b\.md: .*{re.escape(problem)}.*a\.md:[0-9]+\)"
    ) as caught:
        load(tmp_path, f"with: {given}", inputs, section("Go", flags=flags))
    assert "hunter2" not in str(caught.value).replace(str(tmp_path), "")


def test_two_runbooks_cannot_fetch_one_name_in_two_ways(tmp_path):
    body = section("One", "include: b.md") * 2 + section("Two", "include: c.md")
    one, two = ((f"inputs: [{{name: PW, fetch: {command}}}]", GO) for command in ("one", "two"))
    assert len(load_files(tmp_path, a=body, b=one, c=one).inputs) == 1
    with pytest.raises(RunbookError, match="in another way"):
        load_files(tmp_path, a=body, b=one, c=two)


def test_an_environment_cannot_hold_an_included_secret(tmp_path):
    with pytest.raises(RunbookError, match="a value for the secret PW"):
        load(tmp_path, "", "{name: PW, secret: true}", front="environments: {prod: {inputs: {PW: hunter2}}}")


def test_a_value_cannot_grow_without_limit(tmp_path):
    files = {
        f"f{at}": ("inputs: [{name: A}]", section("Go", f"include: f{at + 1}.md, with: {{A: {'$A' * 50}}}"))
        for at in range(10)
    }
    with pytest.raises(RunbookError, match="the value of A is over the limit"):
        load_files(tmp_path, **files, f10=("inputs: [{name: A}]", GO))
