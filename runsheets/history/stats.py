"""Which steps fail or take long, and which runbooks have not been completed lately."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from runsheets import clock, humanize
from runsheets.errors import RecordError
from runsheets.history.result import Report, Row, bounded, tally
from runsheets.history.stored import StoredRun, StoredStep, seconds
from runsheets.record import layout
from runsheets.record.run import RunRecord


@dataclass
class _Step:
    runs: int = 0
    failures: int = 0
    times: list[float] = field(default_factory=list)
    successes: list[datetime] = field(default_factory=list)

    def add(self, run: StoredRun, step: StoredStep) -> None:
        done = step.mark and step.mark["status"] == "done"
        carried = step.slug in (run.opening.get("carried") or ())
        if not (step.executions or step.acks or (done and not carried)):
            return
        self.runs += 1
        latest, failed = run.state.latest_executions(step.slug), bool(run.state.failures(step.slug))
        self.failures += failed
        waited_for = [each for each in latest if not each.background]
        timed = [seconds(each.duration) for each in waited_for]
        if timed and None not in timed:
            self.times.append(sum(filter(None, timed)))
        if not failed and all(each.success for each in waited_for):
            times = [clock.parse(event["at"]) for event in (step.mark, *step.acks) if event]
            times += [each.finished_at for each in latest if each.finished_at]
            self.successes.append(max(times, default=run.record.started_at))

    def row(self) -> Row:
        return {
            "runs": self.runs,
            "failures": self.failures,
            "failure_rate": round(self.failures / self.runs, 3) if self.runs else None,
            "median_duration": round(statistics.median(self.times), 3) if self.times else None,
            "last_success": clock.stamp(max(self.successes)) if self.successes else None,
        }


def stats(root: Path, runbook: str | None) -> Report:
    steps: dict[tuple[str, str], _Step] = defaultdict(_Step)
    began: dict[str, list[datetime]] = defaultdict(list)
    completed: dict[str, list[datetime]] = defaultdict(list)
    unreadable = []
    for location in layout.runs_of(root, runbook):
        try:
            run = StoredRun(RunRecord.load(location.dir))
            for step in run.steps:
                steps[location.slug, step.slug].add(run, step)
        except RecordError:
            unreadable.append(location.name)
            continue
        began[location.slug].append(run.record.started_at)
        if run.status == "completed":
            completed[location.slug].append(run.end)
    runbooks = [
        {
            "runbook": slug,
            "runs": len(began[slug]),
            "completed": len(completed[slug]),
            "last_run": clock.stamp(max(began[slug])),
            "last_completed": clock.stamp(max(completed[slug])) if completed[slug] else None,
        }
        for slug in sorted(
            began, key=lambda slug: (bool(completed[slug]), max(completed[slug] or [min(began[slug])]))
        )
    ]
    rows = [{"runbook": slug, "step": name, **steps[slug, name].row()} for slug, name in sorted(steps)]
    data = {"steps": bounded(rows), "runbooks": bounded(runbooks)}
    warnings = [f"left out, as unavailable: {humanize.some(sorted(unreadable))}"] if unreadable else []
    return Report(data, tally(len(rows) + len(runbooks), sum(map(len, data.values()))), warnings)
