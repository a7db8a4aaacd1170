"""Why `runsheets run` will not start, each reason with the option that gets past it."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from shlex import quote

from runsheets.engine import (
    MissingValues,
    Plan,
    Policy,
    Question,
    clean_value,
    confirmation_of,
    preflight,
    to_fetch,
)
from runsheets.errors import Error
from runsheets.record import require_key


def mistakes(plan: Plan, policy: Policy, given: Mapping[str, str], missing: MissingValues) -> list[str]:
    """What is wrong with the command line, with a terminal or without."""
    confirmations = (
        f"--confirm {problem}" for problem in policy.bad_confirmations(plan.runbook, missing.digest)
    )
    return [*_bad_inputs(plan, given), *confirmations, *missing.uncaptured, *missing.targets.problems]


def human_needs(
    plan: Plan, policy: Policy, values: Mapping[str, str], given: Collection[str], missing: MissingValues
) -> list[str]:
    """What only a person at a terminal could give. A bad value that was `given` is among the mistakes."""
    problems = (
        (each, each.problem(values[each.name])) for each in plan.runbook.inputs if each.name not in given
    )
    needs = [f"{problem}: {_how_to_give(each.name, each.secret)}" for each, problem in problems if problem]
    needs += [
        f"input {name} has no value, and fetching {fetched} uses it: {_how_to_answer(plan, name)}"
        for fetched in to_fetch(plan.runbook, values)
        for name in missing.names.get(fetched, ())
    ]
    questions = sorted(
        preflight(plan, missing, policy), key=lambda each: (each.kind != "values", each.kind == "review")
    )
    return list(dict.fromkeys(needs + [_need(plan, question) for question in questions]))


def cannot_sign(plan: Plan, policy: Policy, missing: MissingValues, key: Path | None, name: str) -> list[str]:
    """Found out now, and not at a step that others come before."""
    runbook = plan.runbook
    wanted = (
        each for each in plan.foreseen if each.blocks and not (each.skip or missing.is_inapplicable(each))
    )
    if (
        runbook.approvers
        and not policy.override_approval
        and any(runbook.needs_approval(e.step) for e in wanted)
    ):
        try:
            require_key(key, runbook.approvers.text, name)
        except Error as error:
            return [f"a request for approval could not be made: {error}"]
    return []


def _bad_inputs(plan: Plan, given: Mapping[str, str]) -> Iterator[str]:
    declared = {each.name: each for each in plan.runbook.inputs}
    for name, value in given.items():
        if name not in declared and name not in plan.runbook.placeholder_names:
            known = [*declared, *(each.name for block in plan.blocks for each in block.placeholders)]
            names = ", ".join(dict.fromkeys(known)) or "none"
            yield f"--input {name}: no such input; {plan.runbook.slug} has {names}"
        elif name in declared and declared[name].secret:
            yield f"--input {name}: a secret would show in the process list; set {name} in the environment"
        elif name in declared and (problem := declared[name].problem(value)):
            yield f"--input {problem}"
        else:
            clean_value(name, value)


def _how_to_give(name: str, secret: bool) -> str:
    return f"set {name} in the environment" if secret else f"give --input {name}=VALUE"


def _how_to_answer(plan: Plan, name: str) -> str:
    declared = next(each for each in plan.runbook.inputs if each.name == name)
    choices = f", one of {', '.join(declared.choices)}" if declared.choices and not declared.secret else ""
    return _how_to_give(name, declared.secret) + choices


def _need(plan: Plan, question: Question) -> str:
    slug, block = quote(question.step.slug), question.block
    if question.kind in ("ask", "condition") and question.names:
        return f"{question.need}: {'; '.join(_how_to_answer(plan, name) for name in question.names)}"
    if block and question.kind == "values":
        (name,) = question.names
        if declared := next((each for each in plan.runbook.inputs if each.name == name), None):
            how = _how_to_give(name, declared.secret)
            return f"input {name} has no value, and block {block.id} uses it: {how}"
        return f"block {block.id} has a placeholder to fill: give --input {name}=VALUE"
    if block and question.kind == "confirm":
        return f"{question.need}: give --confirm {quote(confirmation_of(block, question.values_digest))}"
    if question.kind == "approval":
        return f"{question.need}: give --wait-for-approval 30m, or in an emergency --override-approval REASON"
    if question.kind == "review":
        return "adopted blocks need review: read them with --dry-run, then give --no-review"
    if question.planned is plan.rollback:
        later = "after a failure use `runsheets rollback RUN` at a terminal"
        return f"{question.need}: leave out --rollback-on-failure, and {later}"
    if question.kind == "condition":
        return f"{question.need}: correct that, or give --skip {slug}"
    if question.kind == "decide" and question.step is plan.runbook.rollback:
        if any(each.undoes for each in question.step.actions):
            return f"{question.need}; to run all of it, use a terminal"
        return f"{question.need}; or give the values with --input"
    if question.kind == "decide":
        return f"{question.need}: give --from {slug} to run it again, or --skip {slug}"
    return f"{question.need}: give --skip {slug}"
