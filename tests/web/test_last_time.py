import json
import shutil

from runsheets import Session
from runsheets.history.last_time import Index
from tests.support import runbook_from

BODY = "## Check\n```bash run\ncat word\n```\n```text expect\nyes\n```\n"
BODY += "```bash run\nfalse\n```\n```bash run\ntrue\n```"


def work(root, runbook, engineer, word):
    (runbook.dir / "word").write_text(word)
    with Session(engineer=engineer, why="a test", runs_root=root) as session:
        run = session.open(runbook)
        for block in ("010-check-1", "010-check-3"):
            run.execute(block).wait()
    return run.record


def test_the_last_success_is_one_that_matched_and_survives_renumbering(tmp_path, root):
    runbook = runbook_from(tmp_path, BODY)
    work(root, runbook, "day shift", "yes")
    work(root, runbook, "night shift", "no")
    past = Index(root).past("job")
    last = past.of_block(runbook.find_block("010-check-1"))
    assert (last.outcome, last.run.engineer, last.execution.output(), last.changed) == (
        "succeeded",
        "day shift",
        "yes",
        False,
    )
    assert past.of_block(runbook.find_block("010-check-3")).outcome == "tried"
    assert past.of_block(runbook.find_block("010-check-4")) is None
    assert past.last_completed is None

    edited = runbook_from(tmp_path, "## New\n" + BODY.replace("cat word", "cat ./word"))
    assert past.of_block(edited.find_block("020-check-1")).changed
    assert past.of_block(edited.find_block("020-check-1"), renumbered=False) is None


def test_no_closed_run_is_read_twice_and_a_removed_one_is_dropped(tmp_path, root):
    record = work(root, runbook_from(tmp_path, BODY), "on-call", "yes")
    for year in range(1971, 2021):
        copy = record.dir.with_name(f"{year}0101T000000")
        copy.mkdir()
        (copy / "run.json").write_text(
            json.dumps(record.data | {"started_at": f"{year}-01-01T00:00:00+00:00"})
        )
    index = Index(root)
    runs = index.past("job").runs
    assert (len(runs), runs[0].name) == (51, record.id)
    shutil.rmtree(copy)
    (record.dir / "run.json").write_text("It would be left out if it were read again.")
    assert index.past("job").runs == [run for run in runs if run.dir != copy]
