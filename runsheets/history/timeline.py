"""A run's steps and executions as bars on a time axis."""

import html
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from runsheets import clock, humanize
from runsheets.ansi import visible
from runsheets.history.stored import StoredRun, StoredStep
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import time_of
from runsheets.record.tracked import Result

_LANE = 50
_LANES = 40
_LABEL = 54  # Characters that fit in 380 px.
_SLOTS = 120  # Executions with one result that begin in the same slot share a bar.
_LEAST_WIDTH = 0.8
_DIVIDED = 16  # With more runs than this, there is no room to tell them apart.
# In the order of drawing, so that failures are on top.
_SIGNS: dict[Result, str] = {
    "ok": "",
    "stopped": "■",
    "running": "▶",
    "unknown": "?",
    "lost": "?",
    "unreachable": "×",
    "not_captured": "!",
    "mismatch": "!",
    "failed": "×",
}


def render_timeline(run: StoredRun) -> str:
    """Inline SVG as wide as its container, whose text keeps its size. Empty if nothing was done.

    It has the runs that this one resumes too, each in an equal part of the width.

    It is drawn in `currentColor`; a stylesheet may set `fill` on these classes, under `svg.timeline`:
    `tl-label`, `tl-note` and `tl-tick` (text); `tl-grid` (the axis); `tl-step` (a step, from its first action
    to its last); `tl-mark` (a mark or confirmation); and on each execution's bar and sign one of `tl-ok`,
    `tl-failed`, `tl-mismatch`, `tl-not_captured`, `tl-unreachable`, `tl-lost`, `tl-stopped`, `tl-running`
    and `tl-unknown`.
    """
    steps = [_lane_of(run, step) for step in run.steps if step.touched]
    if not steps:
        return ""
    if len(steps) > _LANES:
        rest = steps[_LANES - 1 :]
        merged = [bar for step in rest for bar in step.bars]
        steps = [*steps[: _LANES - 1], _Lane(f"{len(rest):,} more steps", None, merged, [], 0)]
    axis = _Axis(run)
    height = len(steps) * _LANE
    lanes = (part for index, step in enumerate(steps) for part in _lane(axis, step, index * _LANE))
    message = "; ".join(f"{humanize.clip(step.title, 60)}: {_summary(step)}" for step in steps)
    runs = f" of {len(axis.spans)} runs" if len(axis.spans) > 1 else ""
    name = _escaped(f"Timeline{runs} over {humanize.span(sum(s.length for s in axis.spans))}. {message}")
    return (
        f'<svg class="timeline" xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{name}" '
        f'width="100%" height="{height + 24}" font-size="12" fill="currentColor">'
        f"{''.join(lanes)}{''.join(_ticks(axis, height))}</svg>"
    )


class _Bar(NamedTuple):
    run: str
    execution: ExecutionRecord
    block: str
    result: Result
    outcome: str
    asked_at: datetime | None


class _Lane(NamedTuple):
    title: str
    mark: str | None
    bars: list[_Bar]
    marks: list[tuple[str, datetime]]  # The run and time of its mark, and of each confirmation.
    by_hand: int


def _lane_of(run: StoredRun, step: StoredStep) -> _Lane:
    bars, marks = [], []
    for each in step.attempts:
        if each.execution:
            block = run.block_ids[each.block] + (f" on {each.target}" if each.target else "")
            asked_at = time_of(each.entry)
            bars.append(_Bar(each.run.id, each.execution, block, each.result, each.outcome, asked_at))
        else:
            marks.append((each.run.id, time_of(each.entry)))
    bars += [
        _Bar(run.record.id, each, each.label, run.state.result(each), run.state.outcome(each), None)
        for each in step.executions
        if each.id not in run.state.tracker.attempts
    ]
    marked = [(step.origin[0].id, time_of(step.origin[1]))] if step.origin else []
    return _Lane(
        step.title, run.state_in_words(step) if step.mark else None, bars, marks + marked, len(marks)
    )


class _Span:
    """From a run's opening to its last action: a session left open overnight would squash every bar."""

    def __init__(self, run: StoredRun) -> None:
        record = run.record
        still_open = any(not execution.ended for execution in record.execution_records())
        self.id, self.start = record.id, record.started_at
        self.end = run.end if still_open else record.last_activity()
        self.length = max(clock.seconds_between(self.start, self.end), 0.04)


class _Axis:
    """Runs stand side by side, as days may have passed between them."""

    def __init__(self, run: StoredRun) -> None:
        self.spans = [_Span(each) for each in run.chain]
        self.width = 100 / len(self.spans)
        self._places = {span.id: (number * self.width, span) for number, span in enumerate(self.spans)}

    def at(self, run: str, time: datetime) -> float:
        left, span = self._places[run]
        room = max(self.width - _LEAST_WIDTH * (1 if len(self.spans) == 1 else 3), 0)
        return left + min(clock.seconds_between(span.start, time) / span.length, 1) * room

    def extent(self, bar: _Bar) -> tuple[float, float]:
        execution, span = bar.execution, self._places[bar.run][1]
        start = execution.started_at or bar.asked_at or span.start
        end = execution.finished_at or (start if execution.ended else span.end)
        return self.at(bar.run, start), self.at(bar.run, end)


def _escaped(text: str) -> str:
    return html.escape(visible(text))


def _summary(step: _Lane) -> str:
    results = Counter(bar.result for bar in step.bars)
    parts = [humanize.clip(step.mark, 14)] if step.mark else []
    parts += [
        f"{results[result]:,} {result.replace('_', ' ')}" for result in reversed(_SIGNS) if results[result]
    ]
    return ", ".join(parts + ([f"{step.by_hand:,} by hand"] if step.by_hand else []))


def _rect(kind: str, start: float, end: float, top: int, height: int, more: str = "", tip: str = "") -> str:
    box = f'x="{start:.2f}%" y="{top}" width="{max(end - start, _LEAST_WIDTH):.2f}%" height="{height}"'
    title = f"<title>{_escaped(tip)}</title>" if tip else ""
    return f'<rect class="tl-{kind}" {box} rx="1.5"{more}>{title}</rect>'


def _sign(kind: str, x: float, y: int, sign: str) -> str:
    anchor = "start" if x < 2 else "end" if x > 98 else "middle"
    return (
        f'<text class="tl-{kind}" x="{x:.2f}%" y="{y}" text-anchor="{anchor}" font-weight="700">{sign}</text>'
    )


def _lane(axis: _Axis, step: _Lane, top: int) -> Iterator[str]:
    summary = _summary(step)
    title = _escaped(humanize.clip(step.title, max(_LABEL - len(summary), 16)))
    yield (
        f'<text y="{top + 13}"><tspan class="tl-label" font-weight="600">{title}</tspan>'
        f'<tspan class="tl-note" dx="8">{_escaped(summary)}</tspan></text>'
    )
    yield _rect("grid", 0, 100, top + 25, 1, ' fill-opacity="0.2"')
    for number in range(1, len(axis.spans)) if len(axis.spans) <= _DIVIDED else ():
        yield _divider(number * axis.width, top + 17, 17)
    marks = {round(axis.at(*mark)) for mark in step.marks}
    points = [*marks, *(x for bar in step.bars for x in axis.extent(bar))]
    if points:
        yield _rect("step", min(points), min(max(points), 100), top + 19, 13, ' fill-opacity="0.14"')
    yield from (_sign("mark", x + _LEAST_WIDTH / 2, top + 29, "◆") for x in sorted(marks))
    yield from _bars(axis, step, top)


def _divider(x: float, top: int, height: int) -> str:
    box = f'x="{x - _LEAST_WIDTH:.2f}%" y="{top}" width="1" height="{height}"'
    return f'<rect class="tl-grid" {box} fill-opacity="0.5"/>'


def _bars(axis: _Axis, step: _Lane, top: int) -> Iterator[str]:
    slots: dict[str, dict[int, list[_Bar]]] = {result: {} for result in _SIGNS}
    for bar in step.bars:
        slots[bar.result].setdefault(int(axis.extent(bar)[0] * _SLOTS / 100), []).append(bar)
    for result, sign in _SIGNS.items():
        signed = -100.0
        for _, shared in sorted(slots[result].items()):
            starts, ends = zip(*map(axis.extent, shared), strict=True)
            more = f" (and {len(shared) - 1:,} more)" if len(shared) > 1 else ""
            tip = f"{humanize.clip(shared[0].block, 80)}: {humanize.clip(shared[0].outcome, 80)}{more}"
            y, height = (top + 18, 15) if sign else (top + 21, 9)
            yield _rect(result, min(starts), max(ends), y, height, tip=tip)
            if sign and min(starts) - signed >= 3:  # Any closer, and signs would blot each other out.
                signed = min(starts)
                yield _sign(result, signed + _LEAST_WIDTH / 2, top + 44, sign)


def _ticks(axis: _Axis, top: int) -> Iterator[str]:
    yield _rect("grid", 0, 100, top + 2, 1, ' fill-opacity="0.5"')
    for x, anchor, label in _labels(axis):
        yield f'<text class="tl-tick" x="{x:.4g}%" y="{top + 18}" text-anchor="{anchor}">{label}</text>'


def _labels(axis: _Axis) -> Iterator[tuple[float, str, str]]:
    if len(axis.spans) == 1:
        for quarter, anchor in enumerate(("start", "middle", "middle", "middle", "end")):
            yield quarter * 25, anchor, humanize.span(axis.spans[0].length * quarter / 4) if quarter else "0"
    elif len(axis.spans) <= _DIVIDED:
        for number, span in enumerate(axis.spans, 1):
            label = f"run {number}: {humanize.span(span.length)}" if len(axis.spans) <= 4 else str(number)
            yield (number - 0.5) * axis.width, "middle", label
