"""All that stands in the way of a plan, found before anything is started or recorded."""

import os
from collections.abc import Iterator
from shlex import quote

from runsheets.cli.walk.plan import Plan, Stage
from runsheets.cli.walk.wants import Wants
from runsheets.cli.walk.work import approval_of, elsewhere
from runsheets.engine import inputs
from runsheets.redact import Secrets


def starting_values(plan: Plan) -> dict[str, str]:
    return inputs.resolve(plan.runbook, plan.orders.inputs, plan.resumption.inputs if plan.resumption else {})


def shown_inputs(plan: Plan, values: dict[str, str]) -> dict[str, str]:
    secrets = Secrets()
    secrets.add_environment(os.environ)
    inputs.guard(plan.runbook, values, secrets)
    return inputs.shown(plan.runbook, values, secrets)


def wants_of(plan: Plan) -> Wants:
    return Wants(plan.runbook, plan.blocks, starting_values(plan), plan.resumption)


def mistakes(plan: Plan) -> list[str]:
    """What is wrong with the command line, whoever is there."""
    return [*_bad_inputs(plan), *_bad_approvals(plan), *wants_of(plan).ungiven]


def human_needs(plan: Plan) -> list[str]:
    """What only a person at a terminal could give, each with the way to do without."""
    needs = list(_lacking_values(plan))
    for stage in (stage for stage in plan.stages if not stage.skip):
        needs += _stage_needs(plan, stage)
    if plan.orders.review and any(block.adoption and block.executable for block in plan.blocks):
        needs.append("adopted blocks need review: read them with --dry-run, then give --no-review")
    return needs


def _bad_inputs(plan: Plan) -> Iterator[str]:
    declared, fills = {each.name: each for each in plan.runbook.inputs}, plan.fills
    for name, value in plan.orders.inputs.items():
        if name not in declared and name not in fills:
            known = [*declared, *(each.name for block in plan.blocks for each in block.placeholders)]
            names = ", ".join(dict.fromkeys(known)) or "none"
            yield f"--input {name}: no such input; {plan.runbook.slug} has {names}"
        elif name in declared and declared[name].secret:
            yield f"--input {name}: a secret would show in the process list; set {name} in the environment"
        elif name in declared and (problem := declared[name].problem(value)):
            yield f"--input {problem}"
        else:
            inputs.clean_value(name, value)


def _bad_approvals(plan: Plan) -> Iterator[str]:
    for approval in plan.orders.approvals:
        block_id = approval.rpartition("@")[0] or approval
        block = plan.runbook.find_block(block_id)
        if block is None:
            yield f"--confirm {approval}: {plan.runbook.slug} has no block {block_id}"
        elif not block.destructive:
            yield f"--confirm {approval}: block {block_id} is not destructive"
        elif approval != approval_of(block):
            fresh = quote(approval_of(block))
            yield f"--confirm {approval} is stale; read the block again, then give {fresh}"


def _lacking_values(plan: Plan) -> Iterator[str]:
    wants, values = wants_of(plan), starting_values(plan)
    for each in plan.runbook.inputs:
        how = f"set {each.name} in the environment" if each.secret else f"give --input {each.name}=VALUE"
        if each.name in plan.orders.inputs and values[each.name]:
            continue
        if each.name in wants.blank:
            yield f"input {each.name} has no value, and block {wants.blank[each.name]} uses it: {how}"
        elif problem := each.problem(values[each.name]):
            yield f"{problem}: {how}"
    for name, block_id in wants.unfilled.items():
        if not plan.fills.get(name):
            yield f"block {block_id} has a placeholder to fill: give --input {name}=VALUE"


def _stage_needs(plan: Plan, stage: Stage) -> Iterator[str]:
    slug = stage.step.slug
    skip, again = f"--skip {quote(slug)}", f"--from {quote(slug)}"
    if stage.doubt:
        yield f"step {slug} needs a decision, as {stage.doubt}: give {again} to run it again, or {skip}"
    if stage.sign_off and not stage.step.blocked:
        yield f"step {slug} is manual: give {skip}"
    for block in stage.step.blocked if stage.sign_off else ():
        yield f"block {block.id} cannot run ({block.blocked_reason}): give {skip}"
    for block in stage.blocks:
        if block.kind == "terminal":
            yield f"block {block.id} is for your own terminal{elsewhere(block)}: give {skip}"
            continue
        if block.interactive:
            yield f"block {block.id} is interactive: give {skip}"
        if block.destructive and approval_of(block) not in plan.orders.approvals:
            yield f"block {block.id} is destructive: give --confirm {quote(approval_of(block))}"
