"""What a block costs: to start and record, and for each byte that it prints."""

import shutil
import statistics
import subprocess
import sys

from tests.benchmarks.measuring import Figure, in_turns, session_in, timed
from tests.support import RUNSHEETS, runbook_from, write

NO_OP = "## One\n```bash run\n:\n```\n"
SECRETS = {"A": "correct-horse-battery", "B": "s3cr3t/t0ken+with=signs", "C": "AKIAIOSFODNN7MADEUP0"}
LINE = "2026-01-02T03:04:05Z INFO request served path=/orders/12345 status=200 in 12 ms\n"

RUNS_THE_BLOCK = """
import os, resource, sys, time
from runsheets import Runbook, Session
with Session(engineer="bench", why="benchmark", runs_root=sys.argv[1]) as session:
    run = session.open(Runbook.load(sys.argv[2]))
    began = time.perf_counter()
    assert run.execute("010-one-1").wait().success
    took = time.perf_counter() - began
print(took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def no_op(directory, scale):
    runbook, script = runbook_from(directory, NO_OP), write(directory / "no-op", ":\n")
    early, spawns = [], []
    for _ in range(10):
        with session_in(directory) as session:
            run = session.open(runbook)
            times = []
            for _ in range(30):
                times.append(timed(lambda run=run: run.execute("010-one-1").wait()))
                spawns.append(timed(lambda: subprocess.run(["bash", script])))
            early += times
    yield Figure(
        "A no-op block, from the call to the saved record",
        statistics.median(early),
        statistics.median(spawns),
        2.5,
    )

    count = 1000 * scale
    with session_in(directory) as session:
        run = session.open(runbook)
        times = [timed(lambda: run.execute("010-one-1").wait()) for _ in range(count)]
    yield Figure(
        f"The {count:,}th execution of a run",
        statistics.median(times[-50:]),
        statistics.median(times[:50]),
        2.5,
    )


def output(directory, scale):
    assert len(LINE) == 80
    leaking = LINE[: -len(SECRETS["A"]) - 1] + SECRETS["A"] + "\n"
    shapes = [
        ("of 80-byte lines, 3 secrets", LINE * 100, 1.3),
        ("as one line", LINE.replace("\n", " ") * 100, 1.3),
        ("with a secret in every 100th line", LINE * 99 + leaking, 6),
    ]
    declared = ", ".join(
        f"{{name: {name}, secret: true, default: {value}}}" for name, value in SECRETS.items()
    )
    code = f"for n in $(seq {10 * scale}); do cat {directory}/data; done"
    runbook = runbook_from(directory, f"## One\n```bash run\n{code}\n```\n", f"inputs: [{declared}]")
    script, scratch = write(directory / "loud", code), directory / "scratch"

    def afresh(work):
        scratch.mkdir()
        try:
            return work()
        finally:
            shutil.rmtree(scratch)

    def tee():
        return timed(
            lambda: subprocess.run(["sh", "-c", f"bash {script} | tee a > b"], cwd=scratch, check=True)
        )

    for name, hundred_lines, target in shapes:
        (directory / "data").write_text(hundred_lines * 2500)
        ours, peaks, baseline = [], [], []
        for _ in range(7 if scale == 1 else 3):
            took, peak = afresh(lambda: _in_own_process(scratch, runbook))
            ours.append(took)
            peaks.append(peak)
            baseline.append(afresh(tee))
        memory = f", {max(peaks) / 1e6:.0f} MB of memory"
        yield Figure(
            f"{200 * scale:,} MB {name}", statistics.median(ours), statistics.median(baseline), target, memory
        )


def zeros(directory, scale):
    """Each byte starts a match, and each match overlaps the next."""
    front = 'inputs: [{name: PIN, secret: true, default: "00000000"}]'
    runbook = runbook_from(directory, f"## One\n```bash run\ncat {directory}/data\n```\n", front)
    figures = []
    for text in ("0" * 80, LINE.replace("0", "1")):
        (directory / "data").write_text(text * 125_000 * scale)
        runs = [_in_own_process(directory / "runs", runbook) for _ in range(5)]
        figures.append((statistics.median(took for took, _ in runs), max(peak for _, peak in runs)))
    (ours, peak), (baseline, _) = figures
    work = f"{10 * scale:,} MB of zeros, with the secret `00000000`"
    yield Figure(work, ours, baseline, 20, f", {peak / 1e6:.0f} MB of memory")


def _in_own_process(runs, runbook):
    """The block's time, and the peak memory. A direct child would start with our own peak as its."""
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", RUNS_THE_BLOCK, runs, runbook.path]
    return tuple(map(float, subprocess.check_output(command).split()))


def _whole_run(directory, count, section):
    """A function that takes a runbook of `count` steps through `runsheets run`."""
    runbook = runbook_from(directory, "".join(map(section.format, range(count))), name=f"of-{count}")
    options = ["-e", "bench", "-w", "bench", "--runs-dir", directory / "runs"]

    def run():
        command = [*RUNSHEETS, "run", runbook.path, *options]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)

    return run


def long_runs(directory, scale):
    write(directory / "data", LINE * 875)
    for what, code in (("tiny steps", ":"), ("steps that print 70 KB each", "cat data")):
        runs = (
            _whole_run(directory, n * scale, f"## Step {{0}}\n```bash run\n{code}\n```\n")
            for n in (1000, 100)
        )
        yield Figure(f"`runsheets run` of {1000 * scale:,} {what}", *in_turns(3, *runs), 11)
        shutil.rmtree(directory / "runs")


def many_secrets(directory, scale):
    section = "## Step {0}\n```bash run capture-secret=KEY_{0}\necho $RANDOM-key-{0}-$RANDOM$RANDOM\n```\n"
    runs = (_whole_run(directory, count * scale, section) for count in (300, 30))
    yield Figure(f"{300 * scale:,} `capture-secret` blocks", *in_turns(3, *runs), 12)


def start_up(directory, scale):
    runbook = runbook_from(directory, NO_OP)
    ours = [
        *RUNSHEETS,
        "--run",
        "one",
        runbook.path,
        "-e",
        "bench",
        "-w",
        "bench",
        "--runs-dir",
        directory / "runs",
    ]
    imports = [sys.executable, "-c", "import click, yaml, markdown_it, psutil, bs4"]

    def quietly(command):
        return lambda: subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True
        )

    yield Figure(
        "`runsheets --run` of a no-op step, whole process",
        *in_turns(31, quietly(ours), quietly(imports)),
        1.6,
    )
