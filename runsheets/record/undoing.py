"""Whether a rollback's block has anything to undo."""

from collections.abc import Iterator, Sequence

from runsheets import humanize
from runsheets.record.replay import Replay
from runsheets.record.tracked import Attempt, TrackedBlock, TrackedStep, Values, changed, pairs


def nothing_to_undo(replay: Replay, block: TrackedBlock, target: str | None = None) -> str | None:
    """Why a block with `undoes` is not to run: on this target, or else at all."""
    if not block.undoes or replay.run.undoes_all:
        return None
    steps = _steps(replay, block)
    blocks = [each for step in steps for each in step.all_blocks]
    named = steps_named(block.undoes)
    if not any(attempts_undone(replay, block)):
        # With no attempt on record, a step that was done was done by hand, and nobody knows where.
        by_hand = any(step.was_done for step in steps) or any(each.ran_before for each in blocks)
        is_certain = not (by_hand or _step_lost(replay) or block in replay.run.undoes_anyway)
        return f"{named} had not started" if is_certain else None
    if target is None or not _shares_targets(replay, block, {each.on for each in blocks if each.on}):
        return None
    if any(_reached(attempt) for each in blocks for attempt in each.by_target.get(target, ())):
        return None
    return f"{named} had not reached {target}"


def attempts_undone(replay: Replay, block: TrackedBlock) -> Iterator[Attempt]:
    blocks = (each for step in _steps(replay, block) for each in step.all_blocks)
    return (attempt for each in blocks for attempt in each.attempts if _reached(attempt))


def undo_doubt(replay: Replay, block: TrackedBlock, bound: Values) -> str | None:
    """Why the block may not undo what was done: its step ran only with other values, or may be lost."""
    if not block.undoes or replay.run.undoes_all or block in replay.run.undoes_anyway:
        return None
    lost, reason = _step_lost(replay), None
    if lost and not any(step.was_done for step in _steps(replay, block)):
        named = steps_named(block.undoes)
        reason = f"{named} had not started under that name, and step {lost.slug}, which had, is gone"
    for attempt in attempts_undone(replay, block):
        used = (name for name in attempt.differs_from(replay.values) if name in (block.uses or ()))
        then, now = attempt.entry.get("bound", {}), bound
        if not (names := changed(then, now, sorted(bound))):
            then, now, names = attempt.values, replay.values, [name for name in used if attempt.values[name]]
        if not names:
            return None
        reason = f"step {attempt.block.step.slug} ran with {pairs(then, names)}, not {pairs(now, names)}"
    return reason


def targets_missed(replay: Replay, block: TrackedBlock) -> list[str]:
    """Those that its step reached, and that have left their set since, so that it cannot run on them."""
    listed = {*replay.names_in(block.on or ""), *block.by_target}
    reached = (
        each.target for each in attempts_undone(replay, block) if block.on and each.block.on == block.on
    )
    return [name for name in dict.fromkeys(reached) if name and name not in listed]


def steps_named(slugs: Sequence[str]) -> str:
    return f"step{'s' * (len(slugs) > 1)} {humanize.some(list(slugs), 3)}"


def _step_lost(replay: Replay) -> TrackedStep | None:
    """One that was worked on and has left the runbook. It may be there still, renamed and rewritten."""
    gone = replay.all_steps[len(replay.steps) :]
    return next((step for step in gone if step.is_work and (step.last or step.was_done)), None)


def _steps(replay: Replay, block: TrackedBlock) -> list[TrackedStep]:
    return [replay.steps[slug] for slug in block.undoes if slug in replay.steps]


def _reached(attempt: Attempt) -> bool:
    return attempt.result != "unreachable"


def _shares_targets(replay: Replay, block: TrackedBlock, sets: set[str]) -> bool:
    """A block on the load balancers may undo a step on the web hosts. It then runs on all of its own."""
    if block.on in sets:
        return True
    own = set(replay.names_in(block.on or ""))
    return any(not own.isdisjoint(replay.names_in(on)) for on in sets)
