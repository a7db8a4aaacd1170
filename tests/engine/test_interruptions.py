import json
import signal

import pytest

from runsheets import RunRecord, Session
from runsheets.process.supervisor import Supervisor
from runsheets.record.journal import Journal, read_journal
from tests.engine.support import block, opened
from tests.support import alive


@pytest.fixture
def handle():
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield signal.signal
    for number, handler in before.items():
        signal.signal(number, handler)


def signal_after(monkeypatch, owner, method, number):
    """Send ourselves a signal the next time that a method returns."""
    real = getattr(owner, method)

    def signalling(*arguments, **options):
        monkeypatch.setattr(owner, method, real)
        result = real(*arguments, **options)
        signal.raise_signal(number)
        return result

    monkeypatch.setattr(owner, method, signalling)


def assert_sealed_and_true(run):
    journal = read_journal(run.record.dir)
    assert [entry["type"] for entry in journal.entries].count("closed") == 1
    assert journal.digest == run.digest
    assert RunRecord.replay(run.record.dir, journal).data == json.loads(
        (run.record.dir / "run.json").read_text()
    )


@pytest.mark.parametrize("moment", [(Journal, "append"), (Supervisor, "start"), (Journal, "append_fact")])
def test_ctrl_c_as_a_block_starts_leaves_it_stopped_and_on_record(
    root, tmp_path, monkeypatch, handle, moment
):
    session = Session(engineer="on-call", why="a test", runs_root=root)
    run = opened(session, tmp_path, "sleep 99")
    signal_after(monkeypatch, *moment, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), session:
        run.execute(block(1))
    (execution,) = run.record.execution_records()
    assert (execution.state, alive(execution.pid)) == ("stopped", False)
    assert_sealed_and_true(run)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_waits_for_the_end(session, tmp_path, monkeypatch, handle):
    run = opened(session, tmp_path, "sleep 99")
    run.execute(block(1))
    signal_after(monkeypatch, Supervisor, "close", signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        session.end()
    assert_sealed_and_true(run)


def test_a_signal_handler_may_end_the_session(session, tmp_path, monkeypatch, handle):
    run = opened(session, tmp_path, "sleep 99")
    handle(signal.SIGTERM, lambda *_: session.end())
    signal_after(monkeypatch, Journal, "append_fact", signal.SIGTERM)
    assert run.execute(block(1)).state == "stopped"
    assert_sealed_and_true(run)
    assert session.status == "ended"
