"""Timing work against its baseline, in turns, so that both meet the same machine."""

import statistics
import time
from typing import NamedTuple

from runsheets import Session


class Figure(NamedTuple):
    work: str
    ours: float
    baseline: float
    target: float | None = None
    note: str = ""

    @property
    def ratio(self):
        return self.ours / self.baseline

    def row(self):
        target = f"{self.target:g}x{'' if self.ratio <= self.target else ', missed'}" if self.target else ""
        times = f"{self.ours * 1000:,.1f} | {self.baseline * 1000:,.1f}"
        return f"| {self.work} | {times} | {self.ratio:.2f}x{self.note} | {target} |"


class Missing(NamedTuple):
    work: str
    programs: list[str]

    def row(self):
        return f"| {self.work} | | | Not measured: needs {', '.join(self.programs)} | |"


HEADER = "| Work | ms | Baseline, ms | Ratio | Target |\n| --- | ---: | ---: | --- | --- |"


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turns(rounds, *works):
    """The median time of each."""
    return [
        statistics.median(times)
        for times in zip(*([timed(w) for w in works] for _ in range(rounds)), strict=True)
    ]


def session_in(directory):
    return Session(engineer="bench", why="benchmark", runs_root=directory / "runs")
