"""A real sshd on loopback, for tests and benchmarks.

    def test_it(hosts):  # The fixture puts an `ssh` on PATH, by which any name reaches the server.
        ...              # ssh:web[01-12]; `hosts.shared` is a directory that both ends can write to.

Outside pytest: `with Hosts() as hosts:`, and give `hosts.env` to the processes.

Names that begin with these words are special:

    closed      nothing listens on its port
    stranger    its host key is unknown
    password    it asks for a password
    jumped      it is reached through a jump host
    fish, tcsh  that is the login shell, and it prints a banner
    busybox     its PATH has busybox and nothing else

For a `command` target with no server, use `(*unprivileged(), "sh", "-c")`.

Root never logs in, because a wrong `kill` would reach every process on the machine. It makes two
unprivileged accounts: `hosts.user`, and `hosts.other`, whom the first may become with sudo.
"""

import fcntl
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import until, write

USER, OTHER = "runsheets-test", "runsheets-other"
IS_ROOT = os.getuid() == 0


def need(*programs):
    """Return the first one's path. A test without them is skipped, or in CI fails."""
    paths = [shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in programs]
    if not all(paths):
        cannot_run(f"needs {', '.join(programs)}; run `make hosts` as root")
    return paths[0]


def cannot_run(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def make_accounts():
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in {USER, OTHER} - {account.pw_name for account in pwd.getpwall()}:
            # `*` matches no password. The default, `!`, would make sshd refuse keys too.
            add = [
                need("useradd"),
                "--system",
                "--create-home",
                "--shell",
                "/bin/sh",
                "--password",
                "*",
                name,
            ]
            subprocess.run(add, check=True)
        rule = Path("/etc/sudoers.d") / USER
        if rule.parent.is_dir() and not rule.exists():
            write(rule, f"{USER} ALL=({OTHER}) NOPASSWD: ALL\n").chmod(0o440)


def unprivileged():
    """The start of a command that runs as the test account, for a `command` target that needs no server."""
    if not IS_ROOT:
        return ()
    make_accounts()
    return (need("setpriv"), f"--reuid={USER}", f"--regid={USER}", "--clear-groups")


class Hosts:
    def __init__(self, quick=False):
        """`quick` is a cheaper key exchange than OpenSSH's default: good for tests, untrue for benchmarks."""
        self._key_exchange = "KexAlgorithms curve25519-sha256" if quick else ""

    def __enter__(self):
        sshd, ssh = need("sshd"), need("ssh", "ssh-keygen")
        if IS_ROOT:
            make_accounts()
        self.account = pwd.getpwnam(USER) if IS_ROOT else pwd.getpwuid(os.getuid())
        self.user, self.other = self.account.pw_name, OTHER if IS_ROOT else None
        with ExitStack() as self._owned:
            # pytest's own directories are closed to other accounts.
            self.dir = Path(
                self._owned.enter_context(tempfile.TemporaryDirectory(prefix="hosts-", dir="/tmp"))
            )
            self.dir.chmod(0o755)
            self.shared = self.new_directory()
            self.port = free_port()
            self._make_keys()
            self._configure_server()
            self._configure_client(ssh)
            self._serve(sshd)
            self._owned = self._owned.pop_all()
        return self

    def __exit__(self, *error):
        self._owned.close()

    @property
    def env(self):
        return {**os.environ, "PATH": f"{self.dir / 'bin'}:{os.environ['PATH']}"}

    def new_directory(self):
        path = Path(tempfile.mkdtemp(dir=self.dir))
        path.chmod(0o777)
        return path

    def _make_keys(self):
        for name in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.dir / name], check=True)
        os.chown(self.dir / "host_key", self.account.pw_uid, -1)
        (self.dir / "key.pub").chmod(0o644)
        write(self.dir / "known_hosts", f"loopback {(self.dir / 'host_key.pub').read_text()}")

    def _configure_server(self):
        """One account has one login shell, so a forced command stands in for the others."""
        (self.dir / "busybox").mkdir()
        if busybox := shutil.which("busybox"):
            subprocess.run([busybox, "--install", "-s", self.dir / "busybox"], check=True)
        self.home = self.new_directory()
        write(self.home / ".config/fish/config.fish", "echo Welcome to fish; printf 'no newline' >&2\n")
        write(self.home / ".tcshrc", "echo -n Welcome to tcsh\n")
        write(self.dir / "banner", "Authorised use only\n")
        keys = [(self.dir / "key.pub").read_text()]
        logins = {"fish": "fish", "tcsh": "tcsh", "busybox": f"env PATH={self.dir}/busybox sh"}
        for name, shell in logins.items():
            key = self.dir / f"{name}_key"
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
            public = key.with_suffix(".pub").read_text()
            keys.append(f'command="exec {shell} -c \\"$SSH_ORIGINAL_COMMAND\\"" {public}')
        write(self.dir / "authorized_keys", "".join(keys))
        write(
            self.dir / "sshd_config",
            f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.dir}/host_key
            AuthorizedKeysFile {self.dir}/authorized_keys
            AllowUsers {self.user}
            Banner {self.dir}/banner
            SetEnv HOME={self.home}
            PidFile none
            StrictModes no
            MaxStartups 200
            """,
        )

    def _configure_client(self, ssh):
        self.config = write(
            self.dir / "ssh_config",
            f"""
            Host closed*
              Port {free_port()}
            Host stranger*
              HostKeyAlias stranger
            Host password*
              PubkeyAuthentication no
            Host jumped*
              ProxyJump gateway
            Host fish*
              IdentityFile {self.dir}/fish_key
            Host tcsh*
              IdentityFile {self.dir}/tcsh_key
            Host busybox*
              IdentityFile {self.dir}/busybox_key
            Host *
              HostName 127.0.0.1
              Port {self.port}
              User {self.user}
              IdentityFile {self.dir}/key
              IdentityAgent none
              HostKeyAlias loopback
              UserKnownHostsFile {self.dir}/known_hosts
              GlobalKnownHostsFile /dev/null
              {self._key_exchange}
            """,
        )
        write(self.dir / "bin/ssh", f'#!/bin/sh\nexec {ssh} -F {self.config} "$@"\n').chmod(0o755)

    def _serve(self, sshd):
        """The server itself is unprivileged, so it can log nobody in but its own account."""
        who = (
            {"user": self.account.pw_uid, "group": self.account.pw_gid, "extra_groups": []} if IS_ROOT else {}
        )
        log = self.dir / "sshd.log"
        command = [sshd, "-D", "-e", "-f", self.dir / "sshd_config"]
        with log.open("w") as stderr:
            server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr, cwd="/", **who)
        self._owned.enter_context(server)
        self._owned.callback(server.terminate)
        until(lambda: "Server listening" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()

    def logins(self):
        """How many connections the server has accepted."""
        return (self.dir / "sshd.log").read_text().count("Accepted publickey")


@pytest.fixture(scope="session")
def sshd():
    with Hosts(quick=True) as hosts:
        yield hosts


@pytest.fixture
def hosts(sshd, monkeypatch):
    monkeypatch.setenv("PATH", sshd.env["PATH"])
    sshd.shared = sshd.new_directory()
    return sshd


@pytest.fixture
def example_fleet(monkeypatch):
    """Put an `sh` on PATH by which the targets of examples/rolling-restart.md run unprivileged."""
    with tempfile.TemporaryDirectory(prefix="hosts-", dir="/tmp") as name:
        Path(name).chmod(0o777)
        script = f"""
            #!/bin/sh
            case $2 in *runsheets-fleet*) TMPDIR={name} exec {" ".join(unprivileged())} /bin/sh "$@";; esac
            exec /bin/sh "$@"
            """
        write(Path(name, "sh"), script).chmod(0o755)
        monkeypatch.setenv("PATH", f"{name}:{os.environ['PATH']}")
        yield
