import errno
import fcntl
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import psutil
import pytest

from runsheets.process.request import WindowSize
from runsheets.process.shell_state import ShellState
from tests.process.conftest import Block
from tests.process.programs import DAEMON, DEAF, OWN_GROUP, python, sleeper
from tests.support import alive, until

KINDS = [{}, {"window": WindowSize(24, 80)}, {"restore": ShellState(), "report_state": True}]


@pytest.fixture(params=["native", "portable"])
def any_system(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.delattr(os, "pidfd_open", raising=False)
        monkeypatch.delattr(fcntl, "F_SETPIPE_SZ", raising=False)
        monkeypatch.setattr(sys, "platform", "darwin")


def held():
    return psutil.Process().num_fds(), threading.active_count(), len(psutil.Process().children())


def ending(block):
    return block.outcome.state, block.outcome.exit_status, block.outcome.signal


@pytest.mark.usefixtures("any_system")
class TestOnAnySystem:
    def test_output_in_order_and_exit_status(self, run, tmp_path):
        block = run('echo "$A"; pwd -P >&2; cat; printf "\\xff"; exit 7', env={"A": '5" disk & $(id)'})
        assert block.text == f'5" disk & $(id)\n{tmp_path.resolve()}\n\udcff'
        assert (ending(block), block.notices) == (("finished", 7, None), [])

    def test_a_signal(self, run):
        assert ending(run("kill -9 $$")) == ("finished", 137, 9)

    def test_much_output(self, run):
        assert run("head -c 30000000 /dev/zero").out == bytes(30_000_000)

    def test_a_timeout_leaves_no_survivor(self, run):
        block = run("sleep 99 & echo $!; wait", timeout=0.5)
        assert ending(block) == ("timed_out", 143, 15)
        assert block.outcome.duration >= 0.5
        assert not alive(int(block.text))

    def test_a_stop_reaches_other_groups_daemons_and_orphans(self, start, pid_in):
        orphan, unmarked = sleeper("orphan", "os.setsid()"), sleeper("unmarked", "os.setsid()")
        block = start(f"{OWN_GROUP} & {DAEMON} & ({orphan} &); env -i {unmarked} & wait")
        pids = [pid_in(name) for name in ("grouped", "daemon", "orphan", "unmarked")]
        block.child.stop()
        assert ending(block) == ("stopped", 143, 15)
        assert not any(map(alive, pids))

    def test_leftovers_are_ended_and_named(self, run, pid_in):
        block = run(f"{OWN_GROUP} >/dev/null 2>&1 & until [ -s grouped ]; do sleep 0.01; done")
        pid = pid_in("grouped")
        assert (ending(block), alive(pid)) == (("finished", 0, None), False)
        (notice,) = block.notices
        assert "ended a leftover process" in notice
        assert f"(pid {pid})" in notice

    def test_many_blocks_leak_nothing(self, start, run, supervisor):
        before = held()
        together = [start(f"echo {n}; sleep 3600") for n in range(50)]  # Longer than the soak takes.
        for n, block in enumerate(together):
            block.shows(f"{n}\n")
        for kind in KINDS + [{}] * (5000 if os.environ.get("SOAK") else 100):
            assert run("true", **kind).outcome.exit_status == 0
        supervisor.close()
        assert {block.outcome.state for block in together} == {"stopped"}
        until(lambda: held() == before)


def test_split_stdout(run):
    block = run("echo out; echo err >&2", split_stdout=True)
    assert (block.split, block.out) == (b"out\n", b"err\n")


def test_reading_the_terminal_fails_at_once(run):
    block = run("read x </dev/tty")
    assert block.outcome.exit_status == 1
    assert "/dev/tty" in block.text


@pytest.mark.parametrize("timeout", [1e12, float("inf")])
def test_a_huge_timeout(run, timeout):
    assert run("true", timeout=timeout).outcome.state == "finished"


def test_kill_follows_an_ignored_term(start, pid_in):
    block = start(f"exec {DEAF}")
    pid_in("deaf")
    block.child.stop()
    assert ending(block) == ("stopped", 137, 9)


def test_a_suspended_block_hears_term_once(start):
    block = start("trap 'echo tidy; exit 3' TERM; kill -STOP $$")
    until(lambda: psutil.Process(block.child.pid).status() == psutil.STATUS_STOPPED)
    block.child.stop()
    assert (ending(block), block.text) == (("stopped", 3, None), "tidy\n")


def test_a_stop_after_the_exit_changes_nothing(start):
    block = start("sleep 99 & echo ok")
    until(lambda: not alive(block.child.pid))
    block.child.stop()
    assert ending(block) == ("finished", 0, None)
    until(lambda: not block.child.watched)
    block.child.stop()


def test_a_stop_spares_other_blocks(start, pid_in):
    spared, stopped = start(f"{DAEMON} & wait"), start("sleep 99")
    pid = pid_in("daemon")
    stopped.child.stop()
    stopped.wait()
    assert alive(pid)
    assert alive(spared.child.pid)


def test_a_daemon_on_the_last_line_lives_on_and_its_output_is_dropped(run, pid_in, tmp_path):
    chatter = "while not os.path.exists('go'): time.sleep(0.01)\nprint('x' * 5000000, flush=True)"
    block = run(sleeper("daemon", f"os.setsid()\n{chatter}") + " &")
    assert block.notices == []
    (tmp_path / "go").touch()
    assert alive(pid_in("daemon"))
    assert (block.text, len(block.notices)) == ("", 1)


def test_a_daemon_that_never_stops_printing_holds_nothing_up(run, pid_in):
    flood = python("os.setsid(); open('daemon', 'w').write(str(os.getpid())); os.execvp('yes', ['yes'])")
    assert run(f"{flood} &").outcome.state == "finished"
    assert alive(pid_in("daemon"))


def test_a_process_that_cannot_be_ended_is_named(start, pid_in, monkeypatch):
    def refuse(*_):
        raise PermissionError

    block = start(f"exec {DEAF}")
    pid = pid_in("deaf")
    with monkeypatch.context() as patch:
        patch.setattr(os, "killpg", refuse)
        block.child.stop()
        assert ending(block) == ("stopped", None, None)
    assert "could not end" in block.notices[0]
    assert f"(pid {pid})" in block.notices[0]


def test_a_block_ends_even_if_processes_cannot_be_listed(start, monkeypatch):
    def refuse():
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(psutil, "pids", refuse)
    block = start("sleep 99", timeout=0)
    assert ending(block) == ("timed_out", 137, 9)
    assert "Too many open files" in block.notices[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_failed_start_names_the_cause_and_leaks_nothing(start, run, supervisor, tmp_path, kind):
    before = held()
    for options, filename in [
        ({"command": ["no-such-program"]}, "no-such-program"),
        ({"cwd": tmp_path / "gone"}, str(tmp_path / "gone")),
        ({"env": {"A": "\0"}}, "bash"),
    ]:
        with pytest.raises(OSError, match=filename) as caught:
            start("true", **options, **kind)
        assert caught.value.filename == filename
    supervisor.close()
    assert held() == before


def test_a_block_that_cannot_be_watched_is_ended(start, supervisor, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    before = held()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(OSError, match="new thread"):
        start("sleep 99")
    supervisor.close()
    assert held() == before


def test_nothing_starts_after_close(start, supervisor):
    supervisor.close()
    with pytest.raises(OSError, match="ended"):
        start("true")


def test_a_listener_that_raises_still_hears_the_end(run):
    class Faulty(Block):
        def output(self, data):
            raise ValueError(data)

    block = run("head -c 3000000 /dev/zero; exit 3", Faulty())
    assert block.outcome.exit_status == 3
    assert block.notices == ["runsheets failed while recording this block (ValueError)"]


def test_a_stuck_listener_does_not_hold_up_the_timeout(start):
    free = threading.Event()

    class Stuck(Block):
        def output(self, data):
            free.wait(60)

    block = start("yes", Stuck(), timeout=0.2)
    until(lambda: not alive(block.child.pid))
    free.set()
    assert block.outcome.state == "timed_out"


def test_ignored_and_blocked_signals_are_not_inherited(run):
    probe = python(
        "print(signal.getsignal(signal.SIGHUP).name, signal.pthread_sigmask(signal.SIG_BLOCK, ()))"
    )
    with ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_IGN))
        assert run(f"exec {probe}").text == "SIG_DFL set()\n"
        assert run("yes | head -1").text == "y\n"
    with ExitStack() as undo:
        undo.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGUSR1])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        assert run(f"exec {probe}").text == "SIG_DFL set()\n"


def test_an_inherited_ignored_sigchld_loses_no_exit_status():
    code = "signal.signal(signal.SIGCHLD, signal.SIG_IGN); Supervisor(); print(subprocess.call('false'))"
    imports = "import signal, subprocess; from runsheets.process.supervisor import Supervisor"
    assert subprocess.check_output([sys.executable, "-c", f"{imports}; {code}"]) == b"1\n"


@pytest.mark.parametrize("kind", KINDS)
def test_descriptors_past_1024(run, kind):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as undo:
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, limits[1]))
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1100):
            undo.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert run("printf hi", **kind).text == "hi"


def test_a_stop_names_a_daemon_that_cannot_be_traced_to_the_block(start, pid_in):
    """nginx and ssh-agent hide their environment too."""
    daemon = "import os, time; os.setsid(); open('daemon', 'w').write(str(os.getpid())); time.sleep(60)"
    block = start(f'(env -i {sys.executable} -c "{daemon}" &); echo left; sleep 60').shows("left")
    pid = pid_in("daemon")
    block.child.stop()
    assert any(f"(pid {pid}) started while the block ran" in notice for notice in block.wait().notices)
    assert alive(pid)
