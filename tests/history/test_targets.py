"""The reports on a run with targets."""

import json
import os
import shutil
import signal
import threading

import pytest

from runsheets import History, RunRecord, Session
from runsheets.history import Index
from tests.engine.support import killed
from tests.fleet import fleet
from tests.history.support import cli, refused
from tests.support import runbook_from, until

ROLL = """
## Roll
<!-- on: web, batch: all, max_failures: 9 -->
```bash run
echo drained
```
```bash run
if [ -e ../../broken-$TARGET ]; then echo '<b>port in use'; exit 3; fi; echo restarted
```
"""
WAITS = "touch ../../began-$TARGET; until [ -e ../../go-$TARGET ]; do sleep 0.01; done"


def roll(*codes, attributes="on: web, batch: all"):
    return f"## Roll\n<!-- {attributes} -->\n" + "".join(f"```bash run\n{code}\n```\n" for code in codes)


def touch(directory, *names):
    for name in names:
        (directory / name).touch()


def walking(run):
    thread = threading.Thread(target=run.walk, daemon=True)
    thread.start()
    return thread


@pytest.fixture
def rolled(session, tmp_path):
    """web1 to web3 pass, web4 fails, web5 is unreachable and then skipped, and web6 is left out."""
    touch(tmp_path, "broken-web4", "down-web5")
    run = session.open(runbook_from(tmp_path, ROLL, fleet(tmp_path, "web[1-6]")))
    run.walk(limit=["web[1-5]"])
    run.skip_targets("010-roll", ["web5"], "it is being replaced")
    return run


def test_show_checklist_request_and_events(rolled):
    data = cli("history", "show", "latest", "--json").json["data"]
    assert data["limit"] == ["web1", "web2", "web3", "web4", "web5"]
    assert {(each["target"], each["attempt"]) for each in data["executions"]} == {
        (n, 1) for n in data["limit"]
    }
    (found,) = data["steps"][0]["sets"]
    assert (len(found["names"]), found["pins"], found["partway"]) == (6, {}, ["web4"])
    assert found["states"] == {
        "failed": ["web4"],
        "skipped": ["web5"],
        "left out": ["web6"],
        "ok": ["web1", "web2", "web3"],
    }
    assert (data["unresolved"], data["unreachable"], data["lost"]) == (1, 1, 0)
    for command in ("show", "checklist"):
        text = cli("history", command, "latest").out
        assert text.rindex("010-roll-2 on web4") < text.index("010-roll-2 on web[1-3]")
        assert "web4 got through 010-roll-1" in text
        assert "web5 skipped: it is being replaced" in text
    assert "web: web[1-6]" in cli("history", "request", "latest").out
    events = cli("history", "events", "latest").out
    for text in (
        "limited to web[1-5]",
        "targets web: web[1-6]",
        "010-roll-2 on web4: exit 3",
        "skipped on web5",
    ):
        assert text in events


def test_output_goes_by_target(rolled, tmp_path):
    (tmp_path / "broken-web4").unlink()
    rolled.execute("010-roll-2", target="web4").wait()
    output = ("history", "output", "latest")
    refused(cli(*output, "010-roll-2"), "name one with --target: web[1-4]")
    refused(cli(*output, "010-roll-2", "--target", "web5"), "did not run on web5; it ran on web[1-4]")
    refused(cli(*output, "--target", "web1", "--attempt", 2), "no attempt 2 of 010-roll-2 on web1")
    assert cli(*output, "--target", "web4").out == "restarted\n"
    assert cli(*output, "010-roll-2", "--target", "web4", "--attempt", 1, "--raw").out == "<b>port in use\n"
    assert "tried again" in cli("history", "export", "latest").out


@pytest.mark.parametrize("format", ["md", "html"])
def test_an_export_has_the_code_once_and_folds_equal_targets(rolled, format):
    text = cli("history", "export", "latest", "--format", format).out
    assert (text.count("echo drained"), text.count("drained"), text.count("restarted")) == (1, 2, 2)
    results = text[text.index("echo restarted") :]
    assert results.index("web4") < results.index("port in use") < results.index("web[1-3]")
    for words in (
        "Limited to",
        "web[1-6]",
        "got through 010-roll-1",
        "it is being replaced",
        "no route to web5",
    ):
        assert words in text
    assert format == "md" or "<b>" not in text


def test_inspect_gives_no_name_even_without_the_journal(rolled, session):
    session.end()
    for _ in range(2):
        text = cli("history", "inspect", "latest", "exit_status=3").out
        assert "target=#4" in text
        assert "web" not in text
        assert cli("history", "inspect", "latest", "web").json["data"]["matches"] == []
        (rolled.record.dir / "record.jsonl").unlink(missing_ok=True)


def test_diff_stats_last_time_and_drift(rolled, session, root, tmp_path):
    session.finish(rolled)
    block, history = rolled.runbook.find_block("010-roll-2"), History(root)
    assert Index(root).past(rolled.runbook).of_block(block).outcome == "tried"
    for name in ("broken-web4", "down-web5"):
        (tmp_path / name).unlink()
    edited = runbook_from(tmp_path, ROLL.replace("drained", "out"), fleet(tmp_path, "web[1-6]"))
    assert [each["block_id"] for each in rolled.record.drift(edited)] == ["010-roll-1"]
    run = session.open(edited)
    run.walk(limit=["web1"])
    assert history.stats().data["steps"][0]["last_success"] is None
    assert run.walk(limit=["all"]).ok
    session.finish(run)
    assert history.stats().data["steps"][0]["last_success"]
    assert Index(root).past(edited).of_block(block).outcome == "succeeded"
    rows = {(row["kind"], row["name"]) for row in history.diff(rolled.record.dir, run.record.dir).data}
    assert rows >= {
        ("run", "limit"),
        ("skip", "010-roll on web5"),
        ("code", "010-roll-1 on web[1-5]"),
        ("output", "010-roll-1 on web[1-4]"),
        ("outcome", "010-roll-2 on web4"),
        ("outcome", "010-roll-2 on web5,web6"),
    }


def test_the_trace_does_not_depend_on_which_target_finished_first(session, root, tmp_path):
    runbook = runbook_from(tmp_path, roll(WAITS, "touch ../../done-$TARGET"), fleet(tmp_path, "a b"))
    traces = []
    for order in ("ab", "ba"):
        thread = walking(run := session.open(runbook))
        for name in order:
            touch(tmp_path, f"go-{name}")
            until((tmp_path / f"done-{name}").exists)
        thread.join()
        session.finish(run)
        assert "".join(each.target for each in run.executions.values()) == f"ab{order}"
        traces.append(History(root).export(run.record.dir, format="trace"))
        for path in [*tmp_path.glob("go-*"), *tmp_path.glob("done-*")]:
            path.unlink()
    assert traces[0] == traces[1]
    first = json.loads(traces[0])["events"][0]
    assert (first["block"], first["target"]) == ("010-roll-1", "a")


def test_a_lost_target_is_called_lost_everywhere(session, root, tmp_path):
    thread = walking(run := session.open(runbook_from(tmp_path, roll(WAITS), fleet(tmp_path, "web1"))))
    until((tmp_path / "began-web1").exists)
    os.kill(run.latest("010-roll-1", "web1").pid, signal.SIGKILL)  # The client, which this run started.
    thread.join()
    session.end()
    texts = [(run.record.dir / "run.md").read_text(), RunRecord.load(run.record.dir).transcript()]
    texts += [History(root).export("latest", format=format) for format in ("md", "html", "trace")]
    assert all("lost: " in text and "failed to start" not in text for text in texts)
    assert 'class="tl-lost"' in texts[3]
    assert History(root).show("latest").data["concerns"] == ["1 lost target"]


def test_confirmations_go_by_target(session, root, tmp_path):
    body = "## Roll\n<!-- on: web -->\n```bash terminal\nreboot-by-hand\n```\n"
    run = session.open(runbook_from(tmp_path, body, fleet(tmp_path)))
    for name in run.targets("010-roll-1"):
        run.acknowledge("010-roll-1", "slow" if name == "web4" else "fine", target=name)
    history = History(root)
    assert [each["target"] for each in history.checklist("latest").data[0]["confirmations"]][-1] == "web4"
    assert "010-roll-1 on web[1-3]: confirmed, fine" in cli("history", "checklist", "latest").out
    assert all("web[1-3]" in history.export("latest", format=format) for format in ("md", "html"))
    last = json.loads(history.export("latest", format="trace"))["events"][-1]
    assert (last["block"], last["target"], last["note"]) == ("010-roll-1", "web4", "slow")


def test_show_stays_short_when_every_target_fails_in_its_own_words(session, tmp_path):
    touch(tmp_path, *(f"down-web{number}" for number in range(1, 21)))
    body = roll("true", attributes="on: web, batch: all, max_failures: 100%")
    session.open(runbook_from(tmp_path, body, fleet(tmp_path, "web[1-21]"))).walk()
    text = cli("history", "show", "latest").out.partition("STEP AND BLOCK")[2]
    assert text.count("\n") < 15
    assert "web[1-20] in 20 ways" in text
    assert "on web21" in text
    assert (
        "11 more results: 10 unreachable, 1 ok" in cli("history", "export", "latest", "--format", "html").out
    )


def test_verify_holds_after_a_kill_and_after_compacting(session, tmp_path):
    runbook = runbook_from(tmp_path, roll("seq 20000", WAITS), fleet(tmp_path, "web1 web2"))
    walking(session.open(runbook))
    until(lambda: (tmp_path / "began-web1").exists() and (tmp_path / "began-web2").exists())
    history = History(root := killed(session, tmp_path / "after"))
    assert history.verify("latest").state == "unsealed"
    Session(engineer="relief", why="to close it", runs_root=root).end()
    assert (before := history.verify("latest")).state == "intact"
    assert cli("store", "compact", "--yes", "--runs-dir", root).status == 0
    _, second = sorted(root.glob("job/*/blocks/010-roll-1@*.out.gz"))
    assert history.verify("latest") == before
    assert history.export("latest").count("\n20000\n") == 1
    assert "outcome unknown" in history.export("latest")
    shutil.copy(next(root.glob("job/*/blocks/010-roll-2@web1*.cmd")), second)
    assert history.verify("latest").state == "altered"


def test_undo_puts_back_what_each_item_changed(session, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.conf").write_text("old")
    attributes = 'each: NAME in a b, batch: all, backup: ["${NAME}.conf"]'
    assert (
        session.open(runbook_from(tmp_path, roll("echo new > $NAME.conf", attributes=attributes))).walk().ok
    )
    session.end()
    assert (tmp_path / "b.conf").read_text() == "new\n"
    assert cli("undo", "latest", "--yes", "-e", "on-call", "-w", "a test").status == 0
    assert [(tmp_path / f"{name}.conf").read_text() for name in "ab"] == ["old", "old"]


def test_the_time_of_a_step_counts_targets_that_overlap_once(session, root, tmp_path):
    thread = walking(run := session.open(runbook_from(tmp_path, roll(WAITS), fleet(tmp_path, "a b"))))
    until(lambda: (tmp_path / "began-a").exists() and (tmp_path / "began-b").exists())
    touch(tmp_path, "go-a", "go-b")
    thread.join()
    times = [each.duration for each in run.executions.values()]
    assert History(root).stats().data["steps"][0]["median_duration"] < round(sum(times), 3)
