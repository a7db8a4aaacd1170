"""What it costs to load many runbooks, and to list many runs."""

import json
import shutil

from runsheets import Library, RunRecord
from tests.benchmarks.measuring import Figure, in_turns, session_in
from tests.support import runbook_from, write

FRONT = """---
title: Job {n}
when_to_use: The alert has fired.
tags: [db, alert]
inputs:
  - name: HOST
    default: db{n}
---

Read this first.

"""
STEP = """Check the state of part {k}, and note what you see.

```bash run
echo "checking $HOST"
df -h /srv/{k}
```

"""
NESTED = (
    "Check the state of part {k}.\n\n1. Note what you see:\n\n   ```bash run\n   df -h /srv/{k}\n   ```\n\n"
)


def single_file(path, n, step=STEP):
    write(
        path.with_suffix(".md"),
        FRONT.format(n=n) + "".join(f"## Part {k}\n\n{step.format(k=k)}" for k in range(5)),
    )


def nested(path, n):
    single_file(path, n, NESTED)


def with_html(path, n):
    single_file(path, n, f"<details><summary>Why</summary>\n\n{STEP}</details>\n\n")


def of_files(path, n):
    write(path / "runbook.md", FRONT.format(n=n))
    for k in range(5):
        write(path / "steps" / f"0{k}0-part.md", f"# Part {k}\n\n{STEP.format(k=k)}")


def library(directory, scale):
    shapes = {
        "directories": of_files,
        "single files": single_file,
        "single files, fences in lists": nested,
        "single files, raw HTML in every step": with_html,
    }
    for name, make in shapes.items():
        yield from _library(directory / make.__name__, 1000 * scale, name, make)


def _library(top, count, name, make):
    for n in range(count):
        make(top / f"team-{n % 20}" / f"job-{n}", n)

    paths = list(top.rglob("*.md"))

    def read():
        return [path.read_text() for path in paths]

    yield Figure(
        f"Loading {count:,} five-step runbooks: {name}", *in_turns(5, lambda: Library.load(top), read), 25
    )
    if make is single_file:
        loaded = Library.load(top)

        def edit_one():
            with open(top / "team-0" / "job-0.md", "a") as file:
                file.write("More.\n")
            assert [entry.slug for entry in loaded.refresh()] == ["team-0/job-0"]

        yield Figure("Refreshing them after one edit, which reloads one", *in_turns(5, edit_one, read))


def runs(directory, scale):
    runbook = runbook_from(directory, "".join(f"## Part {k}\n```bash run\necho ok\n```\n" for k in range(5)))
    with session_in(directory) as session:
        run = session.open(runbook)
        for step in runbook.steps:
            run.execute(step.blocks[0].id).wait()
            run.mark_step(step.slug)
    count, parent = 2000 * scale, run.record.dir.parent
    for n in range(2, count + 1):
        (copy := parent / f"{run.record.id}-{n}").mkdir()
        for name in ("run.json", "record.jsonl"):
            shutil.copy(run.record.dir / name, copy)

    def summarise():
        assert len([record.summary() for record in RunRecord.list(session.root, "job")]) == count

    def parse():
        return [json.loads(path.read_bytes()) for path in parent.glob("*/run.json")]

    yield Figure(f"Listing and summarising {count:,} runs", *in_turns(9, summarise, parse), 1.5)
