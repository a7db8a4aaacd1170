"""However `runsheets run` is ended, and whatever becomes of its output, the record is whole."""

import json
import os
import signal
import subprocess

import pytest

from runsheets.signals import Interrupted, own_signals
from tests.cli.terminal import fence
from tests.support import alive, until

FLOOD = "yes | head -c 5000000"


def session_status(job):
    (path,) = job.root.glob("sessions/*/session.json")
    return json.loads(path.read_text())["status"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_stops_the_block_and_starts_no_more(job, number):
    job.write(one="true", two="touch began; sleep 99", three="touch made")
    with job.started() as process:
        until(lambda: job.made("began"))
        process.send_signal(number)
        shown = process.communicate()[0].decode()
    assert process.returncode == 128 + number
    assert job.endings == [("010-one-1", "ok"), ("020-two-1", "stopped")]
    assert (job.record.steps, session_status(job)) == ({"010-one": "done"}, "ended")
    assert "stopped  020-two" in shown
    assert "Digest: " in shown


def test_more_signals_cannot_cut_the_ending_short(job):
    job.write(one="trap '' TERM; echo $$ > pid; sleep 99")
    with job.started() as process:
        pid = int(until(lambda: job.made("pid") and (job.dir / "pid").read_text()))
        until(lambda: process.send_signal(signal.SIGINT) or session_status(job) == "ended")
        process.wait()
    assert (job.endings, job.record.status, alive(pid)) == ([("010-one-1", "stopped")], "partial", False)


def test_a_signal_between_attempts_ends_the_series(job):
    job.write(one=fence("false", "bash run retry=3 delay=99"))
    with job.started() as process:
        next(line for line in process.stdout if b"attempt 1 of 3" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert job.endings == [("010-one-1", "exit 1")]


def test_a_signal_is_raised_only_where_it_is_waited_for():
    before = signal.getsignal(signal.SIGINT)
    with own_signals() as signals:
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(Interrupted, match="SIGINT"):
            signals.wait()
    assert signal.getsignal(signal.SIGINT) is before


def test_under_nohup_a_hangup_is_ignored(job):
    job.write(one="touch began; until [ -e go ]; do sleep 0.01; done", two="true")
    with job.started(wrapper=["nohup"], stderr=subprocess.DEVNULL) as process:
        until(lambda: job.made("began"))
        process.send_signal(signal.SIGHUP)
        (job.dir / "go").touch()
        assert process.wait() == 0
    assert job.record.status == "completed"


@pytest.mark.parametrize("reader", ["gone", "stalled"])
def test_the_run_goes_on_when_nobody_reads_its_output(job, reader):
    job.write(one=FLOOD, two=FLOOD)
    with job.started(stderr=subprocess.PIPE) as process:
        if reader == "gone":
            process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")
    assert job.record.status == "completed"
    assert [each.out_path.stat().st_size for each in job.record.execution_records()] == [5_000_000] * 2


def test_ctrl_c_works_while_the_output_is_stalled(job):
    job.write(one=f"{FLOOD}; touch began; sleep 99")
    with job.started() as process:
        until(lambda: job.made("began"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert (job.endings, session_status(job)) == ([("010-one-1", "stopped")], "ended")


def test_with_its_standard_streams_closed_nothing_is_printed_into_the_record(job):
    job.write(one="echo hello")
    with job.started(wrapper=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]) as process:
        assert process.wait() == 0
    assert job.record.status == "completed"
    assert "== step" not in job.stored()
    assert "== step" in job.run().stdout


def test_closing_the_terminal_ends_the_session(job):
    job.write(one="touch began; sleep 99")
    with job.at_terminal("--yes") as terminal:
        until(lambda: job.made("began"))
        terminal.hang_up()
        assert terminal.process.wait() == 129
    assert (job.endings, session_status(job)) == ([("010-one-1", "stopped")], "ended")


def test_the_digest_reaches_the_terminal_when_the_pipe_has_gone(job):
    job.write(one="true")
    master, slave = os.openpty()
    with open(master, "rb", 0) as terminal, open(slave, "wb"), job.started(stderr=slave) as process:
        process.stdout.close()
        assert any(line.startswith(b"Digest: ") for line in terminal)
        assert process.wait() == 0


def test_ctrl_z_cannot_leave_a_block_running_unwatched(job):
    job.write(one="echo $((40 + 2)); until [ -e go ]; do sleep 0.01; done")
    with job.started(process_group=0) as process:
        next(line for line in process.stdout if line == b"42\n")
        os.killpg(process.pid, signal.SIGTSTP)
        (job.dir / "go").touch()
        assert process.wait(30) == 0
