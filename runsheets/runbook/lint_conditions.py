"""Lint for a `when` that is valid, and still cannot work."""

from collections.abc import Iterator, Sequence
from typing import Any

from runsheets.humanize import clip
from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.lint_mappings import Mapping
from runsheets.runbook.model import Runbook, Step
from runsheets.runbook.values import Input, When, outer_names
from runsheets.yaml_text import as_texts


def condition_findings(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Finding]:
    inputs = {each.name: each for each in runbook.inputs}
    steps = list(runbook.documents.values())
    later = {name: f"step {step.slug} asks for it" for name, step in runbook.asked.items()}
    for block in reversed(runbook.blocks.values()):
        for name in (name for name in block.captures if name not in inputs):
            later[name] = f"block {block.id} captures it"
    for step in steps:
        for name in step.ask:
            later.pop(name, None)
        for when in step.when:
            for text, rule in _problems(when, inputs, later):
                yield _finding(step, when, mappings, text, rule)
        for block in step.blocks:
            for name in block.captures:
                later.pop(name, None)


def _problems(when: When, inputs: dict[str, Input], later: dict[str, str]) -> Iterator[tuple[str, Rule]]:
    from jinja2 import Environment, nodes  # Slow to import, and most runbooks have no condition.
    from jinja2.parser import Parser

    tree = nodes.Output([Parser(Environment(), when.condition.text, state="variable").parse_expression()])
    tested = {name.name for test in tree.find_all(nodes.Test) for name in test.find_all(nodes.Name)}
    for name in outer_names((each for each in when.condition.names if each not in tested), when.bindings):
        if name in later:
            yield f"when reads {name} before {later[name]}", "when-order"
    inputs = inputs | {each.input.name: each.input for each in when.bindings}
    for comparison in tree.find_all(nodes.Compare):
        terms = [comparison.expr, *(each.expr for each in comparison.ops)]
        for left, operand in zip(terms, comparison.ops, strict=False):
            for name, literal in _compared(left, operand.op, operand.expr):
                # A secret's choices are secret, and any input may still be blank.
                declared = inputs.get(name)
                choices = declared.choices if declared and not declared.secret else ()
                if choices and literal and literal not in choices:
                    listed = clip(", ".join(choices), 200)
                    text = f"when compares {name} with '{literal}', which is not among its choices: {listed}"
                    yield text, "when-choice"


def _compared(left: Any, op: str, right: Any) -> Iterator[tuple[str, str]]:
    """Each bare name that is tested for being equal to some text, with that text."""
    from jinja2 import nodes

    if op in ("eq", "ne"):
        pairs = [(left, right), (right, left)]
    else:
        pairs = [(left, item) for item in getattr(right, "items", ())]
    for name, other in pairs:
        if isinstance(name, nodes.Name) and isinstance(other, nodes.Const) and isinstance(other.value, str):
            yield name.name, other.value


def _finding(step: Step, when: When, mappings: Sequence[Mapping], text: str, rule: Rule) -> Finding:
    """At the nearest `when` of that text above the step, or else in the step that includes it."""
    written = [
        each
        for each in mappings
        if each.of == "step" and when.condition.text in map(str.strip, as_texts(each.fields.get("when")))
    ]
    above = [each for each in written if each.path == step.path and each.first_line < step.body_line]
    if mapping := next(iter(above[-1:] or written), None):
        return mapping.finding("when", text, rule)
    return Finding(step.path, step.body_line, text, rule)
