"""Blocks on a real sshd: what goes in, what comes out, and how it can fail to start."""

import os
import socket
import tempfile

import psutil
import pytest

from runsheets.process import remote
from tests.hosts import cannot_run, need
from tests.process.conftest import Block
from tests.support import alive, until, write

AWKWARD = 'it\'s "$(id)" `id` \\n %s !x\n\tsecond line é \udc81\udcff *\n'
THROUGH_COMMAND = {"kind": "command", "command": ("ssh", "$TARGET")}

pytestmark = pytest.mark.usefixtures("hosts")


def result(block):
    return block.outcome.state, block.outcome.exit_status


@pytest.mark.parametrize("name", ["web1", "fish", "tcsh", "busybox", "jumped"])
def test_code_and_values_arrive_byte_for_byte_and_only_the_output_comes_back(reach, name):
    need("fish", "tcsh", "busybox")
    code = f"printf %s \"$V\"\ncat <<'EOF'\n{AWKWARD}EOF\nprintf 'a\\0\\036' >&2; printf '\\036'"
    plain, split = (reach(code, name, env={"V": AWKWARD}, split_stdout=each).wait() for each in (False, True))
    assert (result(plain), plain.text, plain.notices) == (("finished", 0), AWKWARD * 2 + "a\0\x1e\x1e", [])
    assert (os.fsdecode(bytes(split.split)), split.text) == (AWKWARD * 2 + "\x1e", "a\0\x1e")


def test_large_code_and_output(reach):
    code = ": a line of padding\n" * 20_000 + "head -c 5000000 /dev/zero; head -c 3000000 /dev/zero >&2"
    block = reach(code, split_stdout=True).wait()
    assert (result(block), block.split, block.out) == (("finished", 0), bytes(5_000_000), bytes(3_000_000))


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_block_cannot_eat_its_own_script(reach, shell):
    code = "cat\n" + ": padding\n" * 10_000 + "exec 9>/dev/null\necho after\n"
    assert reach(code, command=[shell]).wait().text == "after\n"


def test_another_interpreter(reach):
    block = reach("print $ENV{V}; exit 3", command=[need("perl"), "-w"], env={"V": "hello"})
    assert (result(block), block.text) == (("finished", 3), "hello")


@pytest.mark.parametrize(("code", "status"), [("exit 255", 255), ("kill -9 $$", 137), ("kill -INT $$", 130)])
@pytest.mark.parametrize("on", [{}, THROUGH_COMMAND])
def test_the_blocks_own_status(reach, code, status, on):
    block = reach(code, on=on)
    assert (result(block), block.text, block.outcome.error) == (("finished", status), "", None)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("closed", "Connection refused"),
        ("stranger", "Host key verification failed"),
        ("password", "Permission denied"),
    ],
)
def test_unreachable_with_the_reason_that_ssh_gives(reach, name, reason):
    block = reach("echo ran", name)
    assert (result(block), block.text) == (("unreachable", None), "")
    assert reason in block.outcome.error


@pytest.mark.parametrize("timeout", [None, 0.3])
def test_a_server_that_never_answers(reach, monkeypatch, timeout):
    monkeypatch.setattr(remote, "REACH", 600 if timeout else 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = ("ssh", "-p", str(server.getsockname()[1]), "$TARGET")
        block = reach("echo ran", on={"kind": "command", "command": command}, timeout=timeout)
        assert result(block) == ("unreachable", None)
    assert "No answer" in block.outcome.error
    assert not alive(block.child.pid)


def test_a_stop_before_the_target_answers_runs_nothing(reach, hosts):
    block = reach(
        f"touch {hosts.shared}/ran", on={"kind": "command", "command": ("sh", "-c", "exec sleep 99")}
    )
    block.child.stop()
    assert (result(block), block.notices, os.listdir(hosts.shared)) == (("stopped", None), [], [])


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"command": ["no-such-program"]}, "No such program on the target: no-such-program"),
        ({"command": ["/etc/passwd"]}, "No such program on the target: /etc/passwd"),
        ({"cwd": "/no/such"}, "Cannot enter the directory on the target: /no/such"),
        ({"cwd": "-"}, "Cannot enter the directory on the target: -"),
        ({"env": {"OPTIND": "x"}}, "Illegal number"),
        ({"on": {"sudo": "nobody"}}, "sudo: a password is required"),
    ],
)
def test_reached_but_could_not_start(reach, options, error, split):
    need("sudo")
    block = reach("echo ran", split_stdout=split, **options)
    assert (result(block), block.out + block.split) == (("failed", None), b"")
    assert error in block.outcome.error
    assert "Authorised" not in block.outcome.error


def test_directories(reach, hosts):
    (hosts.home / "it's $here").mkdir(exist_ok=True)
    places = {None: hosts.account.pw_dir, "~": hosts.home, "~/it's $here": hosts.home / "it's $here"}
    assert {cwd: reach("pwd", cwd=cwd).wait().text for cwd in places} == {
        k: f"{v}\n" for k, v in places.items()
    }


def test_sudo(reach, hosts):
    need("sudo")
    if not hosts.other:
        cannot_run("only root can make a second account")
    block = reach('id -un; echo "$V $$"; exec sleep 99', on={"sudo": hosts.other}, env={"V": "sent"}).shows(
        "sent"
    )
    block.child.stop()
    user, _, pid = block.wait().text.split()
    assert (block.outcome.state, user, alive(int(pid))) == ("stopped", hosts.other, False)


def test_a_secret_is_in_no_argument_list_and_no_file(reach, hosts):
    secret = os.urandom(8).hex()
    block = reach(f': {secret}\necho "${{#KEY}}"; sleep 99', env={"KEY": secret}).shows("16")
    processes = [each.info for each in psutil.process_iter(["cmdline", "username"])]
    assert any("/dev/fd/9" in (each["cmdline"] or ()) for each in processes)
    assert [each for each in processes if secret in str(each["cmdline"])] == []
    places = [tempfile.gettempdir(), hosts.home, hosts.account.pw_dir]
    files = [each for place in places for each in os.scandir(place) if each.is_file(follow_symlinks=False)]
    for file in filter(lambda each: each.stat().st_uid == hosts.account.pw_uid, files):
        with open(file, "rb") as opened:
            assert secret.encode() not in opened.read(1 << 20)
    block.child.stop()


def test_our_own_environment_stays_here(reach, monkeypatch):
    monkeypatch.setenv("LOCAL_ONLY", "1")
    text = reach("env", env={"SENT": "1"}).wait().text
    assert ("SENT=1" in text, "LOCAL_ONLY" in text, "\nrs_" in text) == (True, False, False)


@pytest.mark.parametrize("env", [{"A;B": "x"}, {"A": "x\0"}, {"A": "\ud800"}])
def test_what_a_shell_cannot_hold_is_refused(reach, env):
    with pytest.raises(OSError, match="cannot be"):
        reach("true", env=env)


def test_a_command_that_mixes_its_streams_cannot_capture(reach):
    on = {"kind": "command", "command": ("sh", "-c", "exec ssh web1 sh 2>&1")}
    assert reach("echo fine", on=on).wait().text == "fine\n"
    assert "mixes stderr" in reach("echo fine", on=on, split_stdout=True).outcome.error


@pytest.mark.parametrize("temporary", ["t", "x" * 150, "100% sure"])
def test_connections_are_shared_and_closed(reach, supervisor, hosts, monkeypatch, temporary):
    (hosts.shared / temporary).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(hosts.shared / temporary))
    before = hosts.logins()
    assert [result(reach("true", name)) for name in ["a", "b"] * 3] == [("finished", 0)] * 6
    assert hosts.logins() - before == 2
    sockets = supervisor._sockets
    masters = [each.pid for each in psutil.process_iter(["cmdline"]) if f"ssh: {sockets}" in str(each.info)]
    assert len(masters) == 2
    supervisor.close()
    until(lambda: not any(map(alive, masters)))
    assert not sockets.exists()


def test_a_block_that_waits_for_its_listener_is_still_stopped(reach, hosts):
    class Stuck(Block):
        def output(self, data):
            until(lambda: not alive(int(pid.read_text())))

    pid = write(hosts.shared / "pid", "")
    pid.chmod(0o666)
    block = reach(f"echo $$ >{pid}; yes", block=Stuck())
    until(pid.read_text)
    block.child.stop()
    assert (block.outcome.state, block.notices) == ("stopped", [])
