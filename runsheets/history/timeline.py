"""A run's steps and executions as bars on a time axis."""

import html
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from runsheets import clock, humanize
from runsheets.ansi import visible
from runsheets.history.stored import StoredRun, StoredStep
from runsheets.record.execution import ExecutionRecord
from runsheets.record.tracked import Result

_LANE = 50
_LANES = 40
_LABEL = 54  # Characters that fit in 380 px.
_SLOTS = 120  # Executions with one result that begin in the same slot share a bar.
_LEAST_WIDTH = 0.8
# In the order of drawing, so that failures are on top.
_SIGNS: dict[Result, str] = {
    "ok": "",
    "stopped": "■",
    "running": "▶",
    "unknown": "?",
    "not_captured": "!",
    "mismatch": "!",
    "failed": "×",
}


def render_timeline(run: StoredRun) -> str:
    """Inline SVG as wide as its container, whose text keeps its size. Empty if nothing was done.

    It is drawn in `currentColor`; a stylesheet may set `fill` on these classes, under `svg.timeline`:
    `tl-label`, `tl-note` and `tl-tick` (text); `tl-grid` (the axis); `tl-step` (a step, from its first action
    to its last); `tl-mark` (a mark or confirmation); and on each execution's bar and sign one of `tl-ok`,
    `tl-failed`, `tl-mismatch`, `tl-not_captured`, `tl-stopped`, `tl-running` and `tl-unknown`.
    """
    steps = [step for step in run.steps if step.touched]
    if not steps:
        return ""
    if len(steps) > _LANES:
        rest = steps[_LANES - 1 :]
        merged = [execution for step in rest for execution in step.executions]
        steps = [*steps[: _LANES - 1], StoredStep("", f"{len(rest):,} more steps", executions=merged)]
    axis = _Axis(run)
    height = len(steps) * _LANE
    lanes = (part for index, step in enumerate(steps) for part in _lane(run, axis, step, index * _LANE))
    message = "; ".join(f"{humanize.clip(step.title, 60)}: {_summary(run, step)}" for step in steps)
    name = _escaped(f"Timeline over {humanize.span(axis.length)}. {message}")
    return (
        f'<svg class="timeline" xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{name}" '
        f'width="100%" height="{height + 24}" font-size="12" fill="currentColor">'
        f"{''.join(lanes)}{''.join(_ticks(axis, height))}</svg>"
    )


class _Axis:
    """From the opening to the last action: a session left open overnight would squash every bar."""

    def __init__(self, run: StoredRun) -> None:
        record = run.record
        still_open = any(not execution.ended for execution in record.execution_records())
        self._start, self.end = record.started_at, run.end if still_open else record.last_activity()
        self.length = max(clock.seconds_between(self._start, self.end), 0.04)
        self._asked = {
            event["execution"]: event["at"] for event in record.events if event["type"] == "execute"
        }

    def at(self, time: datetime) -> float:
        return min(clock.seconds_between(self._start, time) / self.length, 1) * (100 - _LEAST_WIDTH)

    def extent(self, execution: ExecutionRecord) -> tuple[float, float]:
        start = execution.started_at or clock.parse_optional(self._asked.get(execution.id)) or self._start
        return self.at(start), self.at(execution.finished_at or (start if execution.ended else self.end))


def _escaped(text: str) -> str:
    return html.escape(visible(text))


def _summary(run: StoredRun, step: StoredStep) -> str:
    results = Counter(map(run.state.result, step.executions))
    parts = [humanize.clip(step.mark["status"], 12)] if step.mark else []
    parts += [
        f"{results[result]:,} {result.replace('_', ' ')}" for result in reversed(_SIGNS) if results[result]
    ]
    return ", ".join(parts + ([f"{len(step.acks):,} by hand"] if step.acks else []))


def _rect(kind: str, start: float, end: float, top: int, height: int, more: str = "", tip: str = "") -> str:
    box = f'x="{start:.2f}%" y="{top}" width="{max(end - start, _LEAST_WIDTH):.2f}%" height="{height}"'
    title = f"<title>{_escaped(tip)}</title>" if tip else ""
    return f'<rect class="tl-{kind}" {box} rx="1.5"{more}>{title}</rect>'


def _sign(kind: str, x: float, y: int, sign: str) -> str:
    anchor = "start" if x < 2 else "end" if x > 98 else "middle"
    return (
        f'<text class="tl-{kind}" x="{x:.2f}%" y="{y}" text-anchor="{anchor}" font-weight="700">{sign}</text>'
    )


def _lane(run: StoredRun, axis: _Axis, step: StoredStep, top: int) -> Iterator[str]:
    summary = _summary(run, step)
    title = _escaped(humanize.clip(step.title, max(_LABEL - len(summary), 16)))
    yield (
        f'<text y="{top + 13}"><tspan class="tl-label" font-weight="600">{title}</tspan>'
        f'<tspan class="tl-note" dx="8">{_escaped(summary)}</tspan></text>'
    )
    yield _rect("grid", 0, 100, top + 25, 1, ' fill-opacity="0.2"')
    marks = {round(axis.at(clock.parse(event["at"]))) for event in (step.mark, *step.acks) if event}
    points = [*marks, *(x for execution in step.executions for x in axis.extent(execution))]
    if points:
        yield _rect("step", min(points), min(max(points), 100), top + 19, 13, ' fill-opacity="0.14"')
    yield from (_sign("mark", x + _LEAST_WIDTH / 2, top + 29, "◆") for x in sorted(marks))
    yield from _bars(run, axis, step, top)


def _bars(run: StoredRun, axis: _Axis, step: StoredStep, top: int) -> Iterator[str]:
    slots: dict[str, dict[int, list[ExecutionRecord]]] = {result: {} for result in _SIGNS}
    for execution in step.executions:
        slot = int(axis.extent(execution)[0] * _SLOTS / 100)
        slots[run.state.result(execution)].setdefault(slot, []).append(execution)
    for result, sign in _SIGNS.items():
        signed = -100.0
        for _, shared in sorted(slots[result].items()):
            starts, ends = zip(*map(axis.extent, shared), strict=True)
            more = f" (and {len(shared) - 1:,} more)" if len(shared) > 1 else ""
            outcome = humanize.clip(run.state.outcome(shared[0]), 80)
            tip = f"{humanize.clip(shared[0].block_id, 80)}: {outcome}{more}"
            y, height = (top + 18, 15) if sign else (top + 21, 9)
            yield _rect(result, min(starts), max(ends), y, height, tip=tip)
            if sign and min(starts) - signed >= 3:  # Any closer, and signs would blot each other out.
                signed = min(starts)
                yield _sign(result, signed + _LEAST_WIDTH / 2, top + 44, sign)


def _ticks(axis: _Axis, top: int) -> Iterator[str]:
    yield _rect("grid", 0, 100, top + 2, 1, ' fill-opacity="0.5"')
    for quarter, anchor in enumerate(("start", "middle", "middle", "middle", "end")):
        label = humanize.span(axis.length * quarter / 4) if quarter else "0"
        place = f'x="{quarter * 25}%" y="{top + 18}" text-anchor="{anchor}"'
        yield f'<text class="tl-tick" {place}>{label}</text>'
