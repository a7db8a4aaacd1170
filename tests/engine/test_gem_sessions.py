"""Do again what was done with the gem, and compare all that is written."""

import json
import re

import pytest

from runsheets import ConfirmationRequired, Library, Runbook, RunError, Session
from tests.support import GEM

CLEAN = GEM / "runbooks" / "clean"
REFUSALS = {
    case: text.split(": ", 1)[1] for case, text in json.loads((GEM / "refusals.json").read_text()).items()
}

_VARYING = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{3})?([-+]\d\d:\d\d)?", "TIME"),
    (r"\d{8}T\d{6}", "ID"),
    (r"\b[0-9a-f]{12}\b", "EXECUTION"),
    (r'(pid"?:? |pid=|"duration": | in |after )[\d.]+', r"\1N"),
    (r'(host=|"host": "|runsheets=|"runsheets": ")[^\s"]+', r"\1X"),
]


def steady(path, root):
    text = path.read_text().replace(str(root), "/srv/ops/runs").replace(str(GEM), "/srv/ops")
    for pattern, replacement in _VARYING:
        text = re.sub(pattern, replacement, text)
    return text


def test_the_key_rotation_is_recorded_as_the_gem_recorded_it(root):
    library = Library.load(CLEAN)
    with Session(
        engineer="operator-a", why="Quarterly key rotation", runs_root=root, library=library
    ) as session:
        run = session.open(library.find("rotate-keys").runbook, {"QUEUE": "refunds", "API_KEY": "k" * 16})
        for block in ("runbook-1", "010-count-consumers-1"):
            run.execute(block).wait()
        run.mark_step("010-count-consumers", status="done")
        for _ in range(2):
            run.change_inputs({"QUEUE": "refunds", "TICKET": "OPS-41"})
        for n in (1, 2, 3):
            run.execute(f"020-load-new-key-{n}").wait()
        note = '**bold** _it_ `code` [link](x) <b>tag</b> & back\\slash # | ~ "q"\n\n  second line é'
        run.mark_step("020-load-new-key", status="done", note=note)
        run.acknowledge("030-tell_the-Owners-1", note="first try")
        run.acknowledge("030-tell_the-Owners-1", note="sent <again>\nto *both* lists")
        run.acknowledge("030-tell_the-Owners-2")
        run.mark_step("030-tell_the-Owners", status="done")
        for typed in (None, "wrong"):
            with pytest.raises(ConfirmationRequired) as asked:
                run.execute("040-revoke-old-key-1", confirm=typed)
        run.execute("040-revoke-old-key-1", confirm=f" {asked.value.challenge} ").wait()
        run.mark_step("040-revoke-old-key", status="done")
        run.mark_step("050-look-at-graphs", status="done")
        run.mark_step("050-look-at-graphs", status="skipped", note="graphs were down")
        run.execute("060-probe-1").wait()
        run.mark_step("060-probe", status="done")
        run.execute("verify-1").wait()
        session.note("A note with <i>HTML</i>, *markdown*\n\nand a third line / slash \u2028 ü")
        session.open(library.find("data/reindex").runbook).execute("010-drain-writers-1").wait()
        session.open(library.find("data/cold/archive").runbook)
        session.end("runsheets stopped")

    for folder in ("sessions", "rotate-keys", "data/reindex", "data/cold/archive"):
        theirs = GEM / "runs" / folder / "20261225T052209"
        files = [path for path in theirs.rglob("*") if path.is_file()]
        assert files, theirs
        for file in files:
            ours = root / folder / session.id / file.relative_to(theirs)
            assert steady(ours, root) == steady(file, root), file


def test_every_ending_is_recorded_as_the_gem_recorded_it(session):
    theirs = json.loads((GEM / "runs/endings/20261225T052211/run.json").read_text())["executions"]
    theirs = [execution for execution in theirs if execution["state"] != "stopped"][:-2]
    run = session.open(Runbook.load(CLEAN / "endings.md"))
    started = [run.execute(execution["block_id"]) for execution in theirs]
    for execution, expected in zip(started, theirs, strict=True):
        ours = execution.wait().to_dict()
        assert list(ours) == list(expected)
        for key in ("pid", "started_at", "finished_at", "duration", "error"):
            assert (ours[key] is None) == (expected[key] is None), key
        same = ("command", "background", "state", "cmd", "log")
        assert [ours[key] for key in same] == [expected[key] for key in same]
        if "signalled" not in execution.block_id:  # USR1 has another number on macOS.
            assert (execution.exit_status, execution.signal) == (expected["exit_status"], expected["signal"])
        assert execution.output() == (GEM / "runs/endings/20261225T052211/blocks" / execution.log).read_text()


REFUSED = {
    "two blank inputs": lambda session, run: run.execute("020-load-new-key-1"),
    "one blank input": lambda session, run: (
        run.change_inputs({"TICKET": "1"}),
        run.execute("020-load-new-key-1"),
    ),
    "wrong confirmation code": lambda session, run: run.execute("040-revoke-old-key-1", "nope"),
    "unknown block": lambda session, run: run.execute("nope-1"),
    "execute an expect block": lambda session, run: run.execute("010-count-consumers-2"),
    "execute a terminal block": lambda session, run: run.execute("030-tell_the-Owners-1"),
    "acknowledge a run block": lambda session, run: run.acknowledge("060-probe-1"),
    "stale digest": lambda session, run: run.execute("060-probe-1", digest="0" * 16),
    "mark unknown step": lambda session, run: run.mark_step("nope"),
    "mark verify": lambda session, run: run.mark_step("verify"),
    "stop unknown execution": lambda session, run: session.stop("abc"),
    "empty note": lambda session, run: session.note(" "),
    "execute after the end": lambda session, run: (session.end(), run.execute("060-probe-1")),
    "open after the end": lambda session, run: (session.end(), session.open(run.runbook)),
    "blank engineer": lambda session, run: Session(engineer=" ", why="x", runs_root=session.root),
    "blank why": lambda session, run: Session(engineer="x", why="", runs_root=session.root),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_keep_the_gems_words(session, case, monkeypatch):
    monkeypatch.delenv("API_KEY", raising=False)
    run = session.open(Runbook.load(CLEAN / "rotate-keys"))
    with pytest.raises(RunError) as refusal:
        REFUSED[case](session, run)
    assert re.sub("type [0-9a-f]{4}$", "type 9914", str(refusal.value)) == REFUSALS[case]
    assert run.record.executions == []
