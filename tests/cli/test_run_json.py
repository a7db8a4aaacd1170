"""`runsheets run --json`."""

import json
import os
import signal

from tests.cli.terminal import fence
from tests.support import until


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def of(events, kind):
    return [event for event in events if event["event"] == kind]


def test_every_line_is_an_event_and_the_last_has_the_digest(job):
    job.write(one="echo hi", two="exit 7", three="true")
    done = job.run("--json")
    events = parsed(done.stdout)
    step = ["step_started", "block_started", "block_ended", "step_ended"]
    assert [each["event"] for each in events] == [
        "run_started",
        *step[:2],
        "output",
        *step[2:],
        *step,
        "run_ended",
    ]
    assert [(each["result"], each["exit_status"]) for each in of(events, "block_ended")] == [
        ("ok", 0),
        ("failed", 7),
    ]
    last = events[-1]
    assert (done.returncode, done.stderr, last["outcome"], last["exit_status"]) == (7, "", "failed", 7)
    assert (last["dir"], last["status"], last["digest"]) == (
        str(job.record.dir),
        "partial",
        job.record.journal.digest,
    )


def test_output_is_whole_redacted_and_cannot_drive_a_terminal(job):
    job.write("inputs: [{name: KEY, secret: true}]", one="echo $KEY; printf '\\e[2J\\377'; seq 300000")
    shown = job.run("--json", env=os.environ | {"KEY": "hush-hush-1"}).stdout
    assert shown.isascii()
    assert "\x1b" not in shown
    text = "".join(each["text"] for each in of(parsed(shown), "output"))
    assert text == job.record.execution_records()[0].output()
    assert text.startswith("[redacted KEY]\n\x1b[2J\ufffd1\n")
    assert of(parsed(job.run("--json", "--quiet", env=os.environ | {"KEY": "k"}).stdout), "output") == []


def test_it_asks_nothing_even_at_a_terminal(job):
    job.write(one="Look.\n")
    with job.at_terminal("--json") as terminal:
        assert terminal.status() == 1
    refusal = {"event": "refused", "problems": ["step 010-one is manual: give --skip 010-one"]}
    assert (json.loads(terminal.text.split("\n")[0]), job.root.exists()) == (refusal, False)


def test_a_dry_run_gives_the_value_for_confirm(job):
    job.write(wipe=fence("true", "bash destructive"))
    planned, ended = parsed(job.run("--json", "--dry-run").stdout)
    assert (len(ended["needs"]), job.root.exists()) == (1, False)
    assert job.run("--json", "--confirm", planned["blocks"][0]["confirm"]).returncode == 0


def test_a_background_block_that_dies_later_is_reported(job):
    job.write(
        one=fence("until [ -e go ]; do sleep 0.01; done; exit 9", "bash background"),
        two='touch go; until grep -q \'"exit_status": 9\' "$RUNSHEETS_RUN_DIR/run.json"; do sleep 0.01; done',
    )
    ended = of(parsed(job.run("--json").stdout), "block_ended")
    assert {(each["block"], each["result"]) for each in ended} == {
        ("010-one-1", "failed"),
        ("020-two-1", "ok"),
    }


def test_a_signal_stops_the_block_though_nobody_reads(job):
    job.write(one="head -c 5000000 /dev/zero | tr '\\0' x; touch began; sleep 99", two="touch made")
    with job.started("--json") as process:
        until(lambda: job.made("began"))
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 143
    assert (job.endings, job.made("made")) == ([("010-one-1", "stopped")], False)


def test_the_run_goes_on_when_the_reader_has_gone(job):
    job.write(one="until [ -e go ]; do sleep 0.01; done; seq 100000", two="true")
    with job.started("--json") as process:
        assert json.loads(process.stdout.readline())["event"] == "run_started"
        process.stdout.close()
        (job.dir / "go").touch()
        assert process.wait(30) == 0
    assert job.record.status == "completed"
