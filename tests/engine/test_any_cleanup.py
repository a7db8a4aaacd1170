"""Whatever fails, and whatever the operator answers, work is done under the lock and the record is true."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import given, settings, strategies as st

from runsheets import History, Session
from runsheets.engine import Answer, WalkResult
from tests.engine.support import verdict_of
from tests.engine.test_walk import fence, start, until_needed
from tests.faults.support import scaled
from tests.support import runbook_from

FRONT = "inputs: [{name: WAY, choices: [a, b]}]"


def work(name, attributes=""):
    code = f"test -e lock || touch unlocked; touch began-{name}; test ! -e fail-{name} && touch done-{name}"
    return f"## {name}\n{attributes}\n" + fence(code)


def undo(name):
    return fence(f"test -e began-{name} || touch needless; rm -f done-{name}", f"bash run undoes={name}")


BODY = "".join(
    [
        "## Lock\n" + fence("touch lock"),
        work("first", "<!-- ask: WAY -->"),
        *(work(way, f"<!-- when: WAY == '{way}' -->") for way in "ab"),
        work("last"),
        "## Unlock\n<!-- always: true -->\n" + fence("rm -f lock"),
        "## Rollback\n" + "".join(map(undo, ("last", "b", "a", "first"))),
    ]
)
walks = st.tuples(
    st.sampled_from(["first", "a", "b", "last"]),  # The step that fails.
    st.sampled_from(["quit", "rollback", "stop", "stop and clean up"]),
    st.sampled_from("ab"),
    st.booleans(),  # Whether the next walk is in a resumed run.
)


def walk_once(run, reaction, way):
    walk = start(run)
    while not isinstance(update := until_needed(walk), WalkResult):
        choices = {"ask": "answer", "decide": "run", "again": "run", "start": "start", "failure": reaction}
        choice = choices.get(update.kind) or ("yes" if "clean" in reaction else "no")
        if choice.startswith("stop"):
            walk.stop()
        else:
            walk.answer(update.id, Answer(choice, way if update.kind == "ask" else ""))
    return update


@settings(max_examples=scaled(25, 500))
@given(st.lists(walks, max_size=3))
def test_any_walks(plan):
    directory = Path(tempfile.mkdtemp())
    runbook = runbook_from(directory, BODY, FRONT)
    with Session(engineer="on-call", why="a test", runs_root=directory / "runs") as session:
        run = session.open(runbook)
        for failing, reaction, way, resumes in [*plan, ("none", "quit", "a", False)]:
            (directory / f"fail-{failing}").touch()
            result = walk_once(run, reaction, way)
            (directory / f"fail-{failing}").unlink()
            assert (
                (directory / "lock").exists()
                == bool(run.cleanups_due)
                == (reaction == "stop" and not result.ok)
            )
            assert not {"unlocked", "needless"} & {path.name for path in directory.iterdir()}
            done = {path.name.removeprefix("done-") for path in directory.glob("done-*")}
            if result.ok:
                assert done >= {"first", run.values["WAY"], "last"}
                break
            assert verdict_of(run).state == ("rolled_back" if reaction == "rollback" else "failed")
            if resumes:
                session.finish(run)
                run = session.resume(runbook, record=run.record)
        assert result.ok
    assert History(directory / "runs").verify(run.record.dir).state == "intact"
    shutil.rmtree(directory)
