"""What can be told of a plan's targets before anything has run."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from runsheets.errors import TargetError
from runsheets.runbook import Block, Runbook
from runsheets.targets import TargetSet, fold


def listed_targets(on: TargetSet, runbook: Runbook, values: Mapping[str, str]) -> list[str] | None:
    """A set's names, unless it takes a program or a block to know them."""
    if on.is_listed and all(values.get(name) and name not in runbook.captured_by for name in on.variables):
        return on.listed_names(values)
    return None


class PlannedTargets:
    def __init__(
        self,
        runbook: Runbook,
        blocks: Sequence[Block],
        values: Mapping[str, str],
        limit: Collection[str] | None,
        to_come: Collection[str | None] = (),
    ) -> None:
        """`to_come` has the names whose values the run will capture, fetch or ask for."""
        values = {name: value for name, value in values.items() if name not in to_come}
        self.problems: list[str] = []
        whole: dict[TargetSet, list[str] | None] = {}
        for on in dict.fromkeys(block.on for block in runbook.blocks.values() if block.on):
            try:
                whole[on] = listed_targets(on, runbook, values)
            except TargetError as error:
                whole[on] = None
                if any(block.on == on for block in blocks):
                    self.problems.append(f"the targets {on.text}: {error}")
        # Each set's names within the limit, or None if they are not known yet.
        self.lists = {
            on: names and [name for name in names if not limit or name in limit]
            for on, names in whole.items()
        }
        if limit and None not in whole.values():
            known = dict.fromkeys(name for names in whole.values() for name in names or ())
            if unknown := [name for name in limit if name not in known]:
                there = fold(known) or "there are none"
                self.problems.append(
                    f"the limit names {fold(unknown)}, which is not among the targets: {there}"
                )
        self.problems += self._values_of_several(blocks)

    def _values_of_several(self, blocks: Sequence[Block]) -> Iterator[str]:
        givers: dict[str, Block] = {}
        for block in blocks:
            for name in block.needs:
                if (giver := givers.get(name)) and (giver.step, giver.on) != (block.step, block.on):
                    yield f"block {block.id} needs {name}, which block {giver.id} captures on several targets"
            for name in block.captures:
                if block.on and len(self.lists[block.on] or ()) > 1:
                    givers[name] = block
                else:
                    givers.pop(name, None)
