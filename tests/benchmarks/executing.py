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
        3,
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
        ("of 80-byte lines, 3 secrets", LINE * 100, 2.5),
        ("as one line", LINE.replace("\n", " ") * 100, 2.5),
        ("with a secret in every 100th line", LINE * 99 + leaking, 6),
    ]
    declared = ", ".join(
        f"{{name: {name}, secret: true, default: {value}}}" for name, value in SECRETS.items()
    )
    code = f"for n in $(seq {10 * scale}); do cat {directory}/data; done"
    runbook = runbook_from(directory, f"## One\n```bash run\n{code}\n```\n", f"inputs: [{declared}]")
    script, scratch = write(directory / "loud", code), directory / "scratch"

    def afresh(*command, **options):
        scratch.mkdir()
        try:
            return timed(lambda: printed.append(subprocess.check_output(command, cwd=scratch, **options)))
        finally:
            shutil.rmtree(scratch)

    for name, hundred_lines, target in shapes:
        (directory / "data").write_text(hundred_lines * 2500)
        ours, peaks, baseline = [], [], []
        for _ in range(7 if scale == 1 else 3):
            printed = []
            # By way of a shell: a direct child would start with our own peak memory as its.
            afresh(
                "sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", RUNS_THE_BLOCK, scratch, runbook.path
            )
            took, peak = map(float, printed[0].split())
            ours.append(took)
            peaks.append(peak)
            baseline.append(afresh("sh", "-c", f"bash {script} | tee a > b"))
        memory = f", {max(peaks) / 1e6:.0f} MB of memory"
        yield Figure(
            f"{200 * scale:,} MB {name}", statistics.median(ours), statistics.median(baseline), target, memory
        )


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
