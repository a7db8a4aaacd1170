"""What 20,000 stored runs cost: asking about them, resuming among them, and removing them."""

import os
import shutil
import statistics
import subprocess
import sys
from typing import NamedTuple

from tests.benchmarks.measuring import Figure
from tests.many_runs import fill, five_steps, real_run
from tests.support import RUNSHEETS

RUNS = 20_000

# A small parent, as a child starts with its parent's peak memory as its own.
_MEASURES = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
took, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(took, used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float


def cost_of(*command):
    printed = subprocess.check_output([sys.executable, "-c", _MEASURES, *map(str, command)])
    return Cost(*map(float, printed.split()))


def compared(work, target, rounds, ours, baseline):
    """Each of the two functions gives a `Cost`. They take turns."""
    turns = zip(*((ours(), baseline()) for _ in range(rounds)), strict=True)
    mine, other = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in turns)
    note = f", {mine.cpu / other.cpu:.2f}x in CPU time, {mine.memory / 1e6:.0f} MB of memory"
    return Figure(work, mine.wall, other.wall, target, note)


def many_runs(directory, scale):
    """One benchmark, as the runs take longer to make than to read."""
    runbook, root = five_steps(directory), directory / "many"
    fill(root, runbook, RUNS)
    yield from history(root)
    yield resume(root, runbook)
    yield sweep(root)


def history(root):
    cache = root.with_name("cache")
    os.environ["XDG_CACHE_HOME"] = str(cache)

    def ask(*words):
        return cost_of(*RUNSHEETS, "history", *words, "--runs-dir", root)

    for words in (["stats"], ["list", "--failed"]):
        name = f"`history {' '.join(words)}` over {RUNS:,} runs"
        shutil.rmtree(cache, ignore_errors=True)
        turns = (lambda words=words: ask(*words)), lambda: ask("list")
        yield compared(f"{name}, the first time", None, 1, *turns)
        yield compared(name, 2, 3, *turns)


def resume(root, runbook):
    fill(few := root.with_name("few"), runbook, 20)

    def among(runs):
        real_run(runs, runbook, steps=4)
        options = "--resume", "--yes", "-e", "bench", "-w", "bench", "--runs-dir", runs
        return cost_of(*RUNSHEETS, "run", runbook.path, *options)

    return compared(f"`--resume` among {RUNS:,} runs", 2, 9, lambda: among(root), lambda: among(few))


def sweep(root):
    subprocess.run(["cp", "-a", root, copy := root.with_name("copy")], check=True)

    def remove(*command):
        os.sync()  # Or the first to be removed would pay for writing the other.
        return cost_of(*command)

    figure = compared(
        f"`store sweep` of {RUNS:,} runs",
        3,
        1,
        lambda: remove(*RUNSHEETS, "store", "sweep", "2999-01-01", "--yes", "--runs-dir", root),
        lambda: remove("rm", "-r", copy),
    )
    assert not any(root.glob("*/*"))
    return figure
