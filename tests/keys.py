"""Real SSH keys, a list of approvers, and an agent of the test's own."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from tests.hosts import need
from tests.support import until

SIGNED = "approvers: allowed_signers"


def make_key(directory, name):
    need("ssh-keygen")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
    return directory / name


def allow(directory, principal, key, options=""):
    with (directory / "allowed_signers").open("a") as file:
        file.write(f"{principal} {options} {Path(f'{key}.pub').read_text()}")


def make_keys(directory):
    """`on-call` and `second` are listed, and `stranger` is not."""
    keys = {name: make_key(directory, name) for name in ("on-call", "second", "stranger")}
    for name in ("on-call", "second"):
        allow(directory, f"{name}@example.org", keys[name])
    return keys


@contextlib.contextmanager
def agent(monkeypatch, *keys):
    need("ssh-agent", "ssh-add")
    with tempfile.TemporaryDirectory() as directory:  # A test's own directory is too long for a socket.
        socket = Path(directory, "agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
            try:
                until(socket.exists)
                monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
                subprocess.run(["ssh-add", "-q", *keys], check=True)
                yield
            finally:
                process.terminate()
