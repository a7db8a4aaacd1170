"""However a block on a target ends, nothing of it is left there, and nothing else is touched."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from runsheets.process import far_side, remote
from tests.hosts import cannot_run, need, unprivileged
from tests.support import alive, until, write

# It prints its own pid, and those of a child, an orphan and a daemon.
FAMILY = """
sleep 99 & child=$!
orphan=$(sleep 99 >/dev/null & echo $!)
daemon=$(/usr/bin/setsid sleep 99 >/dev/null & echo $!)
echo $$ $child $orphan $daemon started
while :; do sleep 1; done
"""

pytestmark = pytest.mark.usefixtures("hosts")


def family(block):
    pids = [int(word) for word in block.shows("started").text.split() if word.isdigit()]
    assert pids
    assert all(map(alive, pids))
    return pids


def with_programs(hosts, names, **scripts):
    """A target whose PATH has only these. Another process shares the group of its login shell."""
    for name in names.split():
        (hosts.shared / name).symlink_to(need(name))
    for name, text in scripts.items():
        write(hosts.shared / name, f"#!/bin/sh\n{text}\n").chmod(0o755)
    bystander = f"sleep 99 </dev/null >/dev/null 2>&1 & echo $! >{hosts.shared}/bystander;"
    return {"kind": "command", "command": ("ssh", "$TARGET", bystander, f"PATH={hosts.shared}")}


def assert_bystander_was_spared(hosts):
    bystander = psutil.Process(int((hosts.shared / "bystander").read_text()))
    until(lambda: bystander.status() == psutil.STATUS_SLEEPING)  # It may only just have started.
    bystander.kill()


class Relay:
    """Stands between ssh and the server, so that the connection can be cut, or fall silent."""

    def __init__(self, port):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.on = {"kind": "command", "command": ("ssh", "-p", str(self.server.getsockname()[1]), "$TARGET")}
        self.silent = False
        self.ends = []
        threading.Thread(target=self._serve, args=(port,), daemon=True).start()

    def _serve(self, port):
        self.ends += [self.server.accept()[0], socket.create_connection(("127.0.0.1", port))]
        threading.Thread(target=self._copy, args=self.ends, daemon=True).start()
        self._copy(*reversed(self.ends))

    def _copy(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self.silent:
                sink.sendall(data)

    def cut(self):
        for end in (self.server, *self.ends):
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(hosts):
    relay = Relay(hosts.port)
    yield relay
    relay.cut()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(far_side, "BEAT", 1)
    monkeypatch.setattr(far_side, "SILENCE", 3)


@pytest.mark.parametrize("name", ["web1", "busybox", "fish"])
def test_stop_leaves_no_survivor(reach, name):
    need("busybox", "fish")
    block = reach(FAMILY, name)
    pids = family(block)
    block.child.stop()
    assert (block.outcome.state, block.outcome.exit_status, block.notices) == ("stopped", 143, [])
    assert not any(map(alive, pids))


def test_a_timeout_kills_what_ignores_term(reach):
    reach("true").wait()
    block = reach("trap '' TERM" + FAMILY, timeout=2)
    pids = family(block)
    assert (block.outcome.state, block.outcome.exit_status, block.notices) == ("timed_out", 137, [])
    assert not any(map(alive, pids))


def test_a_stopped_block_can_clean_up(reach):
    block = reach("trap 'echo tidied; exit 7' TERM; echo started; sleep 99 & wait").shows("started")
    block.child.stop()
    assert (block.outcome.state, block.outcome.exit_status, block.text) == ("stopped", 7, "started\ntidied\n")


def test_a_stop_at_any_moment(reach, hosts):
    reach("true").wait()
    for delay in range(0, 60, 3):
        block = reach(f"echo $$ >>{hosts.shared}/pids; exec sleep 99")
        threading.Timer(delay / 1000, block.child.stop).start()
        assert block.outcome.state == "stopped"
    with suppress(FileNotFoundError):
        assert not any(alive(int(pid)) for pid in (hosts.shared / "pids").read_text().split())


@pytest.mark.parametrize(
    ("names", "scripts"),
    [
        ("sh sleep grep", {}),
        ("sh sleep grep", {"setsid": 'exec /usr/bin/setsid --fork "$@"'}),
        ("sleep grep setsid", {"sh": 'exec /bin/bash --posix "$@"'}),
    ],
    ids=["no setsid", "setsid forks", "sh is bash"],
)
def test_other_systems(reach, hosts, names, scripts):
    on = with_programs(hosts, names, **scripts)
    block = reach(FAMILY, on=on)
    pids = family(block)
    block.child.stop()
    assert (block.outcome.state, block.notices, any(map(alive, pids))) == ("stopped", [], False)
    assert_bystander_was_spared(hosts)
    block = reach("sleep 99 & echo $!; sleep 0.2; exit 3", on=on)
    assert (block.outcome.state, block.outcome.exit_status, alive(int(block.text))) == ("finished", 3, False)
    assert_bystander_was_spared(hosts)


@pytest.mark.parametrize("names", ["sh sleep ps", "sh sleep setsid"])
def test_a_system_without_proc(reach, hosts, monkeypatch, names):
    monkeypatch.setattr(far_side, "PROC", "/no/proc")
    block = reach("sleep 99 & echo $$ $! started; wait", on=with_programs(hosts, names))
    pids = family(block)
    block.child.stop()
    assert (block.outcome.state, any(map(alive, pids))) == ("stopped", False)
    assert_bystander_was_spared(hosts)


def test_a_system_with_only_sh(reach, hosts):
    on = with_programs(hosts, "sh")
    assert reach("echo hello", on=on).wait().text == "hello\n"
    assert_bystander_was_spared(hosts)
    block = reach("echo $$ started; exec /bin/sleep 99", on=on)
    pids = family(block)
    block.child.stop()
    assert (block.outcome.state, any(map(alive, pids))) == ("stopped", False)
    assert_bystander_was_spared(hosts)


def test_no_signal_goes_to_a_pid_that_is_empty_0_or_1():
    """`kill` is a function here, which only prints."""
    calls = "".join(
        f"rs_leader='{pid}'; rs_kill TERM '{pid}'; rs_kill_group TERM\n"
        for pid in ("", "0", "00", "1", "01", "-1", "+1", " 1", "7 1", "x", "4242")
    )
    code = f'kill() {{ echo "$@"; }}\n{far_side._functions()}\n{calls}'
    assert code.count(' kill "') == 2  # So every signal goes through those two.
    printed = subprocess.check_output([*unprivileged(), "sh"], input=code, text=True)
    assert printed == "-TERM 4242\n-TERM -4242\n"


@pytest.mark.parametrize(("code", "status"), [("trap 'kill 0' EXIT", 143), ("kill -9 0", 137)])
def test_a_block_that_signals_its_own_group(reach, code, status):
    block = reach(code)
    assert (block.outcome.state, block.outcome.exit_status, block.text) == ("finished", status, "")


def test_leftovers_are_ended_and_daemons_are_not(reach):
    block = reach("sleep 99 & echo $!; setsid sleep 99 & echo $!").wait()
    leftover, daemon = map(int, block.text.split())
    assert (alive(leftover), alive(daemon)) == (False, True)
    psutil.Process(daemon).kill()
    assert block.notices == [f"ended a leftover process on the target: sleep (pid {leftover})"]


def test_a_process_that_cannot_be_ended_is_named(reach, hosts):
    need("sudo")
    if not hosts.other:
        cannot_run("only root can make a second account")
    block = reach(f"sudo -u {hosts.other} sh -c 'sleep 99 & echo $! started'; sleep 99")
    (survivor,) = map(psutil.Process, family(block))
    block.child.stop()
    block.wait()
    survivor.kill()
    assert block.notices == [f"could not end sleep (pid {survivor.pid}) on the target: it is still running"]


def test_our_own_helpers_end_with_the_block(reach):
    block = reach("echo $PPID started; exec sleep 99")
    shell = next(
        each for each in psutil.Process(family(block)[0]).parents() if each.parent().name() == "sshd"
    )
    helpers = [each.pid for each in (shell, *shell.children(recursive=True))]
    block.child.stop()
    until(lambda: not any(map(alive, helpers)) and not block.child.watched, timeout=4)


@pytest.mark.parametrize("split", [False, True])
def test_a_cut_connection(reach, relay, split):
    block = reach(f"exec >&2{FAMILY}", on=relay.on, split_stdout=split)
    pids = family(block)
    relay.cut()
    assert (block.outcome.state, block.outcome.exit_status) == ("lost", None)
    assert "127.0.0.1" in block.outcome.error or "client_loop" in block.outcome.error
    assert block.text.endswith("started\n")
    until(lambda: not any(map(alive, pids)))


@pytest.mark.parametrize("work", ["sleep 1", "head -c 1000000 /dev/zero"])
def test_a_silent_cut_is_noticed_at_both_ends(reach, relay, impatient, work):
    block = reach(FAMILY.replace("do sleep 1", f"do {work}; sleep 0.1"), on=relay.on)
    pids = family(block)
    relay.silent = True
    assert (block.outcome.state, block.outcome.error) == ("lost", "No answer from the target for 3s")
    until(lambda: not any(map(alive, pids)))


def test_a_quiet_block_is_not_a_cut(reach, impatient):
    block = reach("sleep 6; echo done")
    assert (block.outcome.state, block.text) == ("finished", "done\n")


def test_a_stop_that_cannot_be_confirmed_says_so(reach, relay, monkeypatch):
    monkeypatch.setattr(remote, "CONFIRM", 0.5)
    block = reach(FAMILY, on=relay.on)
    family(block)
    relay.silent = True
    block.child.stop()
    assert (block.outcome.state, block.outcome.exit_status) == ("stopped", None)
    assert "could not confirm that the block has ended" in block.notices[0]


@pytest.mark.parametrize("name", ["web1", "jumped"])
def test_ending_the_block_that_opened_a_connection_spares_the_others(reach, hosts, monkeypatch, name):
    first = reach(FAMILY, name)
    family(first)
    logins = hosts.logins()
    second = reach(f"echo started; until [ -e {hosts.shared}/go ]; do sleep 0.05; done", name).shows(
        "started"
    )
    monkeypatch.setattr(remote, "CONFIRM", 0)  # So that its client is killed.
    first.child.stop()
    first.wait()
    (hosts.shared / "go").touch()
    assert (second.outcome.state, second.outcome.exit_status, hosts.logins()) == ("finished", 0, logins)


def test_more_blocks_on_a_host_than_one_connection_may_carry(reach, hosts):
    reach("true").wait()
    code = f"echo started >&2; until [ -e {hosts.shared}/go ]; do sleep 0.2; done"
    blocks = [reach(code, split_stdout=True).shows("started") for _ in range(11)]
    (hosts.shared / "go").touch()
    assert {(each.outcome.exit_status, each.text) for each in blocks} == {(0, "started\n")}


DOOMED = """
import os, sys, time
from pathlib import Path
from runsheets.process import Request, Supervisor, Target, resolve
from runsheets.targets import TargetSet

class Listener:
    def output(self, data):
        os.write(1, data)

targets, here, supervisor = TargetSet("set", "ssh", ("jumped",)), Path(), Supervisor()
target = Target("jumped", targets, resolve(targets, {}, here), {}, here)
supervisor.start(Request(["sh"], Path(sys.argv[1]), None, {}), Listener(), target)
print(supervisor._sockets, flush=True)
time.sleep(99)
"""


def test_kill_9_leaves_no_process_and_no_connection(tmp_path):
    command = [sys.executable, "-c", DOOMED, write(tmp_path / "code", FAMILY)]
    with ExitStack() as owner:
        process = owner.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        owner.callback(process.kill)
        sockets, pids = Path(process.stdout.readline().strip()), process.stdout.readline().split()[:-1]
        local = [each.pid for each in psutil.Process(process.pid).children(recursive=True)]
        local += [
            each.pid for each in psutil.process_iter(["cmdline"]) if f"ssh: {sockets}" in str(each.info)
        ]
        assert (len(pids), len(local), len(os.listdir(sockets))) == (4, 4, 1)  # Guard, client, jump, master.
    until(lambda: not any(map(alive, [*map(int, pids), *local])) and not sockets.exists())
