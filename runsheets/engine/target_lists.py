"""The lists that a run's sets of targets come to: resolved once, put on record, and then held to."""

from collections.abc import Iterator, Sequence
from typing import Literal

from runsheets import process
from runsheets.engine.identity import Operator
from runsheets.engine.open_run import OpenRun
from runsheets.errors import InputError, RunError, TargetError, TargetsChanged
from runsheets.record.entries import Skip, Targets
from runsheets.runbook import ENVIRONMENT, Block
from runsheets.targets import TargetList, TargetSet, fold, split_names

# Which list a resumed run goes by, if a set has changed since the run before it.
Choice = Literal["recorded", "current"]

NO_LIMIT = "all"


class TargetLists(OpenRun):
    def targets(self, block_id: str, *, use: Choice | None = None, by: Operator | None = None) -> list[str]:
        """The names that a block runs on, which may take a program to find out. Empty if it has no set."""
        if (block := self.runbook.find_block(block_id)) is None:
            raise RunError(f"unknown block {block_id}")
        names = self.resolve(block.on, use=use, by=by)["names"] if block.on else ()
        return list(filter(self.state.tracker.is_within_limit, names))

    def set_values(self, on: TargetSet) -> dict[str, str]:
        values = {}
        for name in on.variables:
            value = self.variables.value(name)
            if value is None and name not in self.variables.failed_captures:
                value = self.environment if name == ENVIRONMENT else self.values.get(name)
            if value is None:
                raise TargetError(f"the targets {on.text} need {name}, which has no value yet")
            if self._context.secrets.found_in(value):
                raise TargetError(f"the targets {on.text} go on record, and {name} holds a secret")
            values[name] = value
        return values

    def resolved(self, on: TargetSet) -> TargetList | None:
        """The list, if it has been resolved in this run for the present values."""
        entry = self._lists.get(on)
        try:
            return entry["list"] if entry and entry["values"] == self.set_values(on) else None
        except TargetError:
            return None

    def resolve(self, on: TargetSet, *, use: Choice | None = None, by: Operator | None = None) -> TargetList:
        """Call it without the session's lock. Raise TargetsChanged if `use` is needed and not given."""
        with self._acting():
            if known := self.resolved(on):
                return known
            values, earlier = self.set_values(on), self.state.tracker.lists.get(on.text)
            is_inherited = (
                earlier
                and earlier["values"] == values
                and all(each is not earlier for each in self._lists.values())
            )
            recorded = earlier["list"] if earlier and is_inherited else None
            found = (
                recorded
                if use == "recorded"
                else self._offered_lists.get((on, *values.values()))
                if use
                else None
            )
            pinned = [(each, entry["values"], entry["list"]["pins"]) for each, entry in self._lists.items()]
        try:
            found = found or process.resolve(on, values, self.runbook.dir, pinned)
        except TargetError as error:  # It may quote a program that read a secret from our environment.
            raise TargetError(self._context.secrets.redact(str(error))) from None
        with self._acting():
            if known := self.resolved(on):  # Another thread was quicker, and someone may have seen its list.
                return known
            if recorded and found != recorded and not use:
                self._offered_lists[on, *values.values()] = found
                changes = "; ".join(_changes(recorded, found))
                raise TargetsChanged(f"the targets {on.text} are not those of the earlier run: {changes}")
            self._record_list(
                {**self._line(by), "type": "targets", "set": on.text, "values": values, "list": found}, on
            )
            return found

    def _record_list(self, entry: Targets, on: TargetSet) -> None:
        found = entry["list"]
        if self._context.secrets.found_in(repr(found)):
            raise TargetError(f"the targets {on.text} go on record, and their list holds a secret")
        self._require_format_2()
        self._write(entry)
        self._lists = self._lists | {on: entry}
        self._values_changed()
        pins = "".join(f" {name}={value}" for name, value in found["pins"].items())
        self._log("info", f"targets {on.text}: {fold(found['names'], 10_000) or 'none'}{pins}")

    def limit_to(self, names: Sequence[str], *, by: Operator | None = None) -> None:
        """From now on, and in runs that resume this one, take only these targets. `all` lifts the limit."""
        limit = read_limit(names)
        with self._acting():
            if not self.runbook.has_targets:
                raise InputError(f"{self.slug} has no targets to limit")
            self._require_format_2()
            self._write({**self._line(by), "type": "limit", "names": limit})
            self._log("info", f"limited to {fold(limit)}" if limit else "limit lifted", by=by)
            self._values_changed()

    def skip_targets(self, slug: str, names: Sequence[str], note: str, *, by: Operator | None = None) -> None:
        """Take these targets no further in this step. A block that is running there is left to end."""
        with self._acting():
            step = self.runbook.step(slug)
            sets = {block.on.text for block in step.actions if block.on} if step else ()
            known = {name for each in sets for name in self.state.tracker.names_in(each)}
            if unknown := [name for name in names or [""] if name not in known]:
                raise InputError(f"step {slug} has no target {fold(unknown)!r}")
            if not note.strip():
                raise InputError("say why the target is skipped, for the record")
            entry: Skip = {**self._line(by), "type": "skip", "step": slug, "targets": list(names)}
            self._write_with_note(entry, note, f"skipped {fold(names)}")

    def _target_for(self, block: Block, name: str | None) -> str | None:
        """The target that an action on this block is for. It need not be named if it is the only one."""
        if block.on is None:
            if name is not None:
                raise InputError(f"block {block.id} has no targets")
            return None
        if (found := self.resolved(block.on)) is None:
            raise TargetError(f"the targets {block.on.text} have not been resolved for the present values")
        if name is None:
            names = list(filter(self.state.tracker.is_within_limit, found["names"]))
            if len(names) != 1:
                raise RunError(f"block {block.id} has {len(names):,} targets; name one, or run its step")
            return names[0]
        if name not in found["names"] or not self.state.tracker.is_within_limit(name):
            raise InputError(f"block {block.id} has no target {name} in this run")
        return name

    def _require_format_2(self) -> None:
        if self._writer.format < 2:
            raise TargetError("this run began before its runbook had targets; finish it, and then resume it")


def read_limit(names: Sequence[str]) -> list[str] | None:
    if not (limit := split_names(" ".join(names), items=True)):
        raise InputError(f"a limit needs the names of targets, or `{NO_LIMIT}`")
    return None if limit == [NO_LIMIT] else limit


def _changes(then: TargetList, now: TargetList) -> Iterator[str]:
    for name in then["pins"] | now["pins"]:
        if (old := then["pins"].get(name)) != (new := now["pins"].get(name)):
            yield f"the {name} was {old or 'not set'}, and is now {new or 'not set'}"
    old_names, new_names = set(then["names"]), set(now["names"])
    if added := [name for name in now["names"] if name not in old_names]:
        yield f"new: {fold(added)}"
    if gone := [name for name in then["names"] if name not in new_names]:
        yield f"gone: {fold(gone)}"
    if moved := [
        name
        for name in then["names"]
        if name in new_names and then["hosts"].get(name) != now["hosts"].get(name)
    ]:
        yield f"with another address, user or port: {fold(moved)}"
    if old_names == new_names and then["names"] != now["names"]:
        yield "their order has changed"
