"""What a plan's steps would lack, and which of them would apply, as far as that is known beforehand."""

import json
import re
from collections.abc import Collection, Mapping

from runsheets.engine import inputs
from runsheets.engine.applicability import Applicability, applicability_of, asks_first, secret_in
from runsheets.engine.launch import preview
from runsheets.engine.plan import Plan, PlannedStep
from runsheets.engine.planned_targets import PlannedTargets
from runsheets.engine.variables import Variables
from runsheets.record.entries import VariableChanges
from runsheets.record.outline import placeholder_key
from runsheets.record.tracker import Tracker
from runsheets.record.undoing import nothing_to_undo
from runsheets.redact import Secrets, is_secret
from runsheets.runbook import Block, Runbook, short_hash
from runsheets.runbook.conditions import NotKnownYet
from runsheets.variable_names import mentioned


def values_digest(
    runbook: Runbook, values: Mapping[str, str], filled: Mapping[str, str], limit: Collection[str] | None
) -> str:
    """A hash of the environment, the plain values and the targets as written, if there are any.

    A secret's would let it be guessed.
    """
    plain = inputs.storable_before_a_run(runbook, values)
    plain |= {
        placeholder_key(name): value for name, value in filled.items() if value and not is_secret(name, value)
    }
    plain |= {
        block.id: repr((block.on, block.local, sorted(limit or ())))
        for block in runbook.blocks.values()
        if block.on and block.destructive
    }
    plain |= {
        f"{block.id} with": repr([(each.input.name, each.parts) for each in block.bindings])
        for block in runbook.blocks.values()
        if block.bindings and block.destructive
    }
    if runbook.environment:
        plain["(environment)"] = runbook.environment.name
    return short_hash(json.dumps(plain, sort_keys=True))[:12] if plain else ""


class MissingValues:
    """The values that a plan's blocks would lack, if they ran in order."""

    def __init__(
        self,
        plan: Plan,
        values: Mapping[str, str],
        variables: Variables,
        limit: Collection[str] | None = None,
        *,
        fetched: Collection[str] = (),
        unanswered: Collection[str] | None = None,
        known: Mapping[str, Applicability] | None = None,
        tracker: Tracker | None = None,
    ) -> None:
        """`known` has the steps whose conditions are settled, and `tracker` what has been done so far."""
        runbook = plan.runbook
        self._plan, self.values, self._variables = plan, values, variables
        self.names: dict[str, list[str]] = {}  # Inputs and placeholders, by what uses each first.
        self.uncaptured: list[str] = []  # A message for each value whose block would not have run.
        self.applicability: dict[str, Applicability] = {}  # Of each step that has a condition.
        self.unanswered = set(inputs.unanswered(runbook, values) if unanswered is None else unanswered)
        before_fetching = {**values, **dict.fromkeys(fetched, "")}
        self.digest = values_digest(runbook, before_fetching, variables.filled, limit)
        is_rollback_alone = all(each.inherited or each.step is runbook.rollback for each in plan.steps)
        self._tracker = tracker if is_rollback_alone else None
        self._shown = (
            inputs.shown_before_a_run(runbook, values) if any(e.step.when for e in plan.foreseen) else {}
        )
        self._earlier: set[str] = set()
        self._to_come: set[str] = set(inputs.to_fetch(runbook, values))  # Known only once it runs.
        self._asked: set[str] = set()
        self._unreached = set(self.unanswered)
        for name, command in inputs.to_fetch(runbook, values).items():
            used = (each for each in mentioned(command) if each in values and each not in runbook.asked)
            self.names[name] = [
                each
                for each in used
                if each not in self._to_come and inputs.value_of(runbook, values, each) is None
            ]
        blocks: list[Block] = []
        for planned in (planned for planned in plan.foreseen if not planned.skip):
            found = (known or {}).get(planned.step.slug) or self._reach(planned)
            if planned.step.when:
                self.applicability[planned.step.slug] = found
            if found.state != "not_applicable":
                blocks += (wanted := [block for block in planned.blocks if not self.nothing_to_undo(block)])
                for block in (block for block in wanted if block.executable):
                    self._add(block, is_certain=found.state != "pending" and not block.undoes)
        self.targets = PlannedTargets(runbook, blocks, values, limit, to_come=self._to_come)

    def __contains__(self, name: str) -> bool:
        return any(name in names for names in self.names.values())

    def is_inapplicable(self, planned: PlannedStep) -> bool:
        found = self.applicability.get(planned.step.slug)
        return bool(found and found.state == "not_applicable")

    def nothing_to_undo(self, block: Block, target: str | None = None) -> str | None:
        """Known only for a rollback that no other step comes before."""
        tracked = self._tracker.blocks.get(block.id) if self._tracker else None
        return nothing_to_undo(self._tracker, tracked, target) if self._tracker and tracked else None

    def _reach(self, planned: PlannedStep) -> Applicability:
        step = planned.step
        if planned.inherited:
            return Applicability("applies")
        found = applicability_of(step, self._lookup)
        if asks_first(step, found):
            self._unreached -= set(step.ask)
            unanswered = (name for name in step.ask if name in self.unanswered)
            self._to_come |= {name for name in unanswered if self._plan.attended or not self.values[name]}
            found = applicability_of(step, self._lookup)
        blank = (name for name, value in found.values.items() if value is None and found.problem)
        self.names[step.slug] = [name for name in blank if name in self.values]
        return found

    def _lookup(self, name: str) -> str | None:
        if name in self._to_come:
            raise NotKnownYet
        if (value := self._variables.value(name)) is not None:
            return value
        if self._shown.get(name) != self.values.get(name):
            raise secret_in(name)
        return None if name in self._unreached else inputs.value_of(self._plan.runbook, self.values, name)

    def _add(self, block: Block, *, is_certain: bool) -> None:
        runbook, to_come = self._plan.runbook, self._to_come
        seen = preview(runbook, block, self.values, self._variables)
        lacking = [name for name in seen.missing if name not in to_come or name not in seen.blank]
        self.names[block.id] = [name for name in lacking if name not in self._asked]
        self.uncaptured += [
            f"block {block.id} needs {name}, and block {giver}, which gives it, would not run before it"
            for name, giver in seen.awaited.items()
            if giver not in self._earlier and name not in to_come and is_certain
        ]
        self._asked.update(lacking)
        self._earlier.add(block.id)
        to_come |= {*block.captures, *(re.findall(r"\b(\w+)=", block.code) if runbook.carry else ())}


def missing_before_a_run(
    plan: Plan,
    values: Mapping[str, str],
    remembered: VariableChanges | None = None,
    fills: Mapping[str, str] | None = None,
    limit: Collection[str] | None = None,
    given: Mapping[str, object] | None = None,
    tracker: Tracker | None = None,
) -> MissingValues:
    """`remembered` is what a resumed run would inherit, and `fills` has values for placeholders.

    `given` has the inputs that were given or come back, since those answer a step that asks.
    `tracker` is that of the run that is resumed.
    """
    variables = Variables(Secrets())
    variables.restore(remembered or {})
    variables.filled |= fills or {}
    unanswered = inputs.unanswered(plan.runbook, values, given or {})
    return MissingValues(plan, values, variables, limit, unanswered=unanswered, tracker=tracker)
