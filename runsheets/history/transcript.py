"""What was done in a run and in those that it resumes, in order: for the runsheet and the exports."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runsheets import humanize
from runsheets.ansi import visible
from runsheets.errors import RecordError
from runsheets.history import people
from runsheets.history.branches import ENTRY_TYPES, describe_branch
from runsheets.history.result import Row
from runsheets.history.sets import all_of, describe_targets, durations, limit_of, pins_text, set_rows
from runsheets.history.stored import NOT_APPLICABLE, StoredRun, versions
from runsheets.history.verify import Verification, verify_run
from runsheets.record import transcript
from runsheets.record.execution import ExecutionRecord
from runsheets.record.folding import Alike, fold_attempts
from runsheets.record.gem import Event, time_of
from runsheets.record.tracked import Attempt

_SHOWN = (
    *("execute", "step", "ack", "inputs", "note", "version", "targets", "limit", "skip"),
    *ENTRY_TYPES,
    *people.ENTRY_TYPES,
)
_HELP = {"stop": "stopped by", "keys": "typed to by"}


class Group(NamedTuple):
    """Targets on which a block went the same way."""

    alike: Alike
    earlier: bool  # Each was tried again, and is in another group for that.

    @property
    def names(self) -> str:
        return all_of(self.alike.names)

    @property
    def remarks(self) -> str:
        count, attempts, times = len(self.alike.names), self.alike.attempts, durations(self.alike.attempts)
        remarks = [
            humanize.count(count, "target") if count > 2 else "",
            f"{len(attempts):,} attempts" if len(attempts) > count else "",
            " to ".join(dict.fromkeys(map(humanize.span, (min(times), max(times))))) if times else "",
            "tried again" if self.earlier else "",
        ]
        return ", ".join(filter(None, remarks))


@dataclass
class Item:
    event: Event  # Its type may also be `carried`, with the title and mark of each step as `steps`.
    by: str | None
    title: str | None = None  # Of its step, at the time.
    execution: ExecutionRecord | None = None
    attempt: Attempt | None = None  # Its execution or confirmation, as the verdict counts it.
    moved_to: str | None = None  # The id that an edit has given its block since.
    attempts: list[Attempt] = field(default_factory=list)  # On targets. The rest is of the first of them.
    groups: list[Group] = field(default_factory=list)  # The same attempts, folded.
    description: str | None = None  # For an event that needs no more than a line of plain text.
    shared: bool = False  # Its run had more than one person.
    helped: list[str] = field(default_factory=list)  # As in `stopped by dba`, in a shared run.

    @property
    def unplanned(self) -> bool:
        return bool(self.execution and self.execution.unplanned)

    @property
    def names_its_author(self) -> bool:
        return self.event["type"] in people.ENTRY_TYPES

    @property
    def credit(self) -> str:
        """Who did it, where a reader could not otherwise tell."""
        if not self.shared or self.names_its_author or self.event["type"] == "note":
            return ""
        return ", ".join([*([f"by {self.by}"] if self.by else []), *self.helped])

    def count_after(self, shown: int) -> str:
        """The groups past the first few, in brief."""
        rest = self.groups[shown:]
        results = Counter(each.alike.first.result.replace("_", " ") for each in rest)
        counts = ", ".join(f"{count:,} {result}" for result, count in results.items())
        return f"{humanize.count(len(rest), 'more result')}: {counts}"


class Part(NamedTuple):
    run: StoredRun
    verification: Verification
    items: list[Item]


def visible_prose(text: str) -> str:
    return transcript.prose(visible(text)).replace("~", "\\~")  # GitHub strikes out what is between two.


def visible_span(text: str) -> str:
    return transcript.code_span(visible(text))


def parts_of(run: StoredRun) -> list[Part]:
    """A part for each run of the chain, the oldest first."""
    return parts_for(run.chain, run)


def parts_for(runs: list[StoredRun], last: StoredRun | None = None) -> list[Part]:
    """`runs` are in the order in which they began. `last` is a run that goes on from them all."""
    notes = _session_notes(runs)
    return [
        Part(each, _verified(each), _folded(each, _items(each, notes[each], last or each))) for each in runs
    ]


def _verified(run: StoredRun) -> Verification:
    """A run can still be read on a machine that has no ssh-keygen."""
    try:
        return verify_run(run.record)
    except RecordError:
        return verify_run(run.record, signatures=False)


class TargetSummary(NamedTuple):
    limit: str | None
    sets: list[tuple[str, Row]]  # With each one's step's title.


def summarize_targets(run: StoredRun) -> TargetSummary:
    """Each step's sets as `set_rows` gives them, but with text in place of each list of names."""
    sets = []
    for step in run.steps:
        for row in set_rows(run, step):
            skips = [each | {"targets": all_of(each["targets"])} for each in row["skips"]]
            texts = {"names": all_of(row["names"]) or "none", "pins": pins_text(row["pins"]), "skips": skips}
            sets.append((step.title, row | texts))
    return TargetSummary(all_of(limit_of(run) or ()) or None, sets)


def _folded(run: StoredRun, items: Iterable[Item]) -> list[Item]:
    """While targets go through a step, all that is done with one block becomes one item."""
    acks = {id(each.entry): each for step in run.steps for each in step.acks}
    kept: list[Item] = []
    rolls: list[list[tuple[Item, list[Attempt]]]] = []
    blocks: dict[Hashable, int] = {}  # The place of each one's latest item in the roll.
    reached: dict[str, int] = {}  # And of each target's.
    step = None
    for item in items:
        event = item.event
        attempt = run.state.tracker.attempts.get(item.execution.id) if item.execution else acks.get(id(event))
        item.attempt = attempt
        if not (attempt and attempt.target):
            kept.append(item)
            step = step if event["type"] in ("note", "skip", *people.ENTRY_TYPES) else None
            continue
        if attempt.block.step is not step:
            step, blocks, reached = attempt.block.step, {}, {}
            rolls.append([])
        key = (attempt.block, item.by, *map(attempt.entry.get, ("cmd_sha256", "confirmed")))
        # After a retry, an earlier item would have a host restarted before it was drained.
        if blocks.get(key, -1) < reached.get(attempt.target, 0):
            item.event, blocks[key] = attempt.entry, len(rolls[-1])
            kept.append(item)
            rolls[-1].append((item, []))
        reached[attempt.target] = blocks[key]
        rolls[-1][blocks[key]][1].append(attempt)
    for roll in rolls:
        # Targets start their first block in the list's order, and later ones as they get to them.
        names = dict.fromkeys(each.target for _, attempts in roll for each in attempts)
        places = {name: place for place, name in enumerate(names)}
        for item, attempts in roll:
            item.attempts = sorted(attempts, key=lambda each: places[each.target])
            item.groups = groups_of(item.attempts)
    if run.is_shared:
        _add_help(run, kept)
    return kept


def _add_help(run: StoredRun, items: list[Item]) -> None:
    helped = defaultdict(list)
    for entry in run.entries:
        if entry["type"] in _HELP and (name := run.author(entry)):
            helped[entry.get("execution")].append(f"{_HELP[entry['type']]} {name}")
    for item in items:
        executions = [item.execution, *(each.execution for each in item.attempts)]
        item.helped = [*dict.fromkeys(text for each in executions if each for text in helped[each.id])]


def groups_of(attempts: list[Attempt], *, by_output: bool = True) -> list[Group]:
    last = {each.target: each for each in attempts}
    earlier = (each for each in attempts if each is not last[each.target])
    groups = [Group(each, False) for each in fold_attempts(last.values(), by_output=by_output)]
    groups += [Group(each, True) for each in fold_attempts(earlier, by_output=by_output)]
    return sorted(groups, key=lambda each: each.alike.first.passed)


def _session_notes(chain: list[StoredRun]) -> dict[StoredRun, list[Event]]:
    """Runs may share a session. Each of its notes goes with the last of them to have begun by then."""
    sessions, notes = defaultdict(list), defaultdict(list)
    for run in chain:
        sessions[run.record.session].append(run)
    for runs in sessions.values():
        for note in runs[0].session_notes:
            begun = (run for run in reversed(runs) if run.record.started_at <= time_of(note))
            notes[next(begun, runs[0])].append(note)
    return notes


def _events(run: StoredRun) -> Iterator[Event]:
    """A damaged journal may have lost what `run.json` still has."""
    if run.entries and not run.record.damage():
        return (entry for entry in run.entries if entry["type"] in _SHOWN)
    events = [event for event in run.record.events if event["type"] in ("execute", "step", "ack", "inputs")]
    return iter(heapq.merge(events, run.notes, key=time_of))


def _items(run: StoredRun, session_notes: list[Event], last: StoredRun) -> Iterator[Item]:
    titles = {
        (each["version"], step["slug"]): step["title"]
        for each in versions(run.entries)
        for step in each["outline"]
    }
    version = run.opening.get("version")
    awaited, carried = set(run.opening.get("carried", ())), list[tuple[str, str]]()
    for event in heapq.merge(_events(run), session_notes, key=time_of):
        slug = event.get("step") or ""
        item = Item(
            event, run.author(event), titles.get((version := event.get("version", version), slug), slug)
        )
        item.description = (
            describe_targets(event, all_of) or describe_branch(event) or people.describe_people(run, event)
        )
        item.shared = run.is_shared
        if event["type"] == "step" and slug in awaited:  # A resumed run begins by making these marks again.
            awaited.remove(slug)
            carried.append((item.title or slug, NOT_APPLICABLE if "when" in event else event["status"]))
            if len(carried) == 1:  # The rest join the list as they come.
                yield Item({"type": "carried", "at": event["at"], "steps": carried}, None)
            continue
        if event["type"] == "execute" and (execution := run.record.execution(event["execution"])):
            now = last.block_of(execution)
            item.execution, item.moved_to = execution, None if now == execution.block_id else now
            item.title = "Unplanned command" if item.unplanned else item.title
        yield item
