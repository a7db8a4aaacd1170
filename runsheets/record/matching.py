"""Which step or block of an edited runbook is which of those known before. Never by position alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from runsheets.record.entries import StepOutline
from runsheets.record.tracked import Code, TrackedBlock, TrackedStep
from runsheets.runbook import step_name

T = TypeVar("T", TrackedStep, TrackedBlock)
Key = Callable[[T], Hashable]


def follow(known: list[TrackedStep], outline: list[StepOutline]) -> list[TrackedStep]:
    """Bring the known steps up to date. Return those of the outline, and then those that it lacks."""
    readings = [_read(each) for each in outline]
    if not known:
        return readings
    _name_gem_blocks(known, readings)
    steps = _pair_steps(known, readings)
    blocks = _pair_blocks(steps, known, readings)
    kept = {*steps.values(), *blocks.values()}
    gone = [step for step in known if step not in kept]
    for step in known:
        step.removed = [block for block in step.all_blocks if block not in kept]
        for block in step.removed:
            block.present = False
    for step in gone:
        step.blocks, step.present = [], False
    return [_update(steps.get(reading, reading), reading, blocks) for reading in readings] + gone


def _read(outline: StepOutline) -> TrackedStep:
    step = TrackedStep(outline["slug"], outline["position"] is not None, outline["title"])
    step.kind, step.digest, step.uses = outline.get("kind"), outline.get("digest"), outline.get("uses")
    step.when, step.always = outline.get("when"), outline.get("always", False)
    step.only_asks = outline.get("only_asks", False)
    step.needs_approval = step.needed_approval = outline.get("approval", False)
    for block_id, digest in outline["blocks"].items():
        step.blocks.append(block := TrackedBlock(block_id, step, Code(digest)))
        if action := outline.get("actions", {}).get(block_id):
            block.code = Code(digest, action["text"], action["setting"])
            block.kind, block.uses, block.required = action["kind"], action["uses"], "optional" not in action
            block.on, block.reads = action.get("on"), action.get("reads", ())
            block.undoes = action.get("undoes", ())
    return step


def _update(
    step: TrackedStep, reading: TrackedStep, known: Mapping[TrackedBlock, TrackedBlock]
) -> TrackedStep:
    blocks = [known.get(new, new) for new in reading.blocks]
    for block, new in zip(blocks, reading.blocks, strict=True):
        block.id, block.step, block.code, block.kind = new.id, step, new.code, new.kind
        block.uses, block.reads, block.required = new.uses, new.reads, new.required
        block.on, block.undoes, block.present = new.on, new.undoes, True
    step.slug, step.title, step.kind, step.digest = reading.slug, reading.title, reading.kind, reading.digest
    step.uses, step.blocks, step.present = reading.uses, blocks, True
    step.when, step.always, step.only_asks = reading.when, reading.always, reading.only_asks
    step.needs_approval = reading.needs_approval
    step.needed_approval |= reading.needs_approval
    return step


def _name_gem_blocks(known: list[TrackedStep], readings: list[TrackedStep]) -> None:
    """The gem records no digests, so a block of its record takes that of the block with the same text."""
    new = [block for step in readings for block in step.blocks]
    by_id, by_text = {block.id: block for block in new}, {block.code.text: block for block in new}
    for block in (block for step in known for block in step.blocks if not block.code.digest):
        there = by_id.get(block.id)
        same = there if there and not there.code.differs(block.code) else by_text.get(block.code.text or "")
        if same:
            block.code = block.code._replace(digest=same.code.digest)


def _pair(pairs: dict[T, T], old: Iterable[T], new: Iterable[T], key: Key[T]) -> None:
    """Add to `pairs` the old one for each new one that has the same key. A key of None matches nothing."""
    import difflib  # Only a run that is edited or resumed needs it.

    taken = set(pairs.values())
    olds = [each for each in old if each not in taken and key(each) is not None]
    news: list[T] = [each for each in new if each not in pairs and key(each) is not None]
    # In order first, so that each of several alike is known by its neighbours.
    here: list[T] = [each for each in olds if each.present]
    matcher = difflib.SequenceMatcher(None, [*map(key, here)], [*map(key, news)], autojunk=False)
    for i, j, size in matcher.get_matching_blocks():
        pairs.update(zip(news[j : j + size], here[i : i + size], strict=True))
    taken, left = set(pairs.values()), defaultdict(list)
    for each in sorted(olds, key=lambda each: not each.present):
        if each not in taken:
            left[key(each)].append(each)
    for each in news:
        if each not in pairs and left[key(each)]:
            pairs[each] = left[key(each)].pop(0)


def _digests(step: TrackedStep) -> tuple[str | None, ...] | None:
    return tuple(block.code.digest for block in (step.blocks if step.present else step.removed)) or None


def _pair_steps(known: list[TrackedStep], readings: list[TrackedStep]) -> dict[TrackedStep, TrackedStep]:
    pairs: dict[TrackedStep, TrackedStep] = {}
    _pair(pairs, known, readings, lambda step: None if step.numbered else step.slug)
    old, new = ([step for step in steps if step.numbered] for steps in (known, readings))
    from_gem = any(step.title is None for step in old)

    def title(step: TrackedStep) -> str | None:
        return step_name(step.slug) if from_gem else step.title

    _pair(pairs, old, new, lambda step: step.slug if from_gem else step.digest)
    _pair(pairs, old, new, lambda step: (title(step), _digests(step)))
    _pair(pairs, old, new, title)
    by_title = dict(pairs)
    _pair(pairs, old, new, _digests)
    for reading in (reading for reading in new if reading not in pairs):  # Renamed and edited at once.
        code = {block.code.digest for block in reading.blocks if block.kind}
        left = (step for step in old if step.present and step not in pairs.values())
        if step := next((each for each in left if code & set(_digests(each) or ())), None):
            pairs[reading] = step
    for reading, step in pairs.items():
        if reading not in by_title and step.mark:
            # The same command may well stand twice in a procedure, and a manual step's title is its work.
            before = {by_title[each] for each in new[: new.index(reading)] if each in by_title}
            moved = before != set(old[: old.index(step)]).intersection(by_title.values())
            if (moved and not from_gem) or not any(block.kind for block in reading.blocks):
                step.mistaken_for = step.slug
    return pairs


def _pair_blocks(
    steps: Mapping[TrackedStep, TrackedStep], known: list[TrackedStep], readings: list[TrackedStep]
) -> dict[TrackedBlock, TrackedBlock]:
    def digest(block: TrackedBlock) -> str | None:
        return block.code.digest

    pairs: dict[TrackedBlock, TrackedBlock] = {}
    for reading, step in steps.items():
        within: dict[TrackedBlock, TrackedBlock] = {}
        _pair(within, step.all_blocks, reading.blocks, digest)
        pairs |= within
    # Moved to another numbered step. The rollback's code is other work, however alike it reads.
    old = (block for step in known if step.numbered for block in step.all_blocks)
    _pair(pairs, old, (block for step in readings if step.numbered for block in step.blocks), digest)
    taken = set(pairs.values())
    for reading, step in steps.items():
        mine = set(step.blocks)
        anchors = {new: pairs[new] for new in reading.blocks if pairs.get(new) in mine}
        then = _gaps(step.blocks, {each: each for each in anchors.values()}, taken)
        for anchor, edited in _gaps(reading.blocks, anchors, pairs).items():
            if len(then[anchor]) == len(edited):
                pairs.update(zip(edited, then[anchor], strict=True))
    return pairs


def _gaps(
    blocks: Sequence[TrackedBlock],
    anchors: Mapping[TrackedBlock, TrackedBlock],
    paired: set[TrackedBlock] | Mapping[TrackedBlock, TrackedBlock],
) -> defaultdict[TrackedBlock | None, list[TrackedBlock]]:
    """The unpaired blocks that can run, by the unchanged one above. An edit leaves their number alone."""
    gaps: defaultdict[TrackedBlock | None, list[TrackedBlock]] = defaultdict(list)
    above, says_which_run = None, any(block.kind for block in blocks)
    for block in blocks:
        if block in anchors:
            above = anchors[block]
        elif block not in paired and (block.kind or not says_which_run):
            gaps[above].append(block)
    return gaps
