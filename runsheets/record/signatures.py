"""Signing and checking with SSH keys, through `ssh-keygen -Y`, as git does."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from runsheets.errors import RecordError, SignatureError, cause
from runsheets.humanize import clip

NAMESPACE = "runsheets"
_TIME_LIMIT = 120  # Seconds. Long enough to type a passphrase or to touch a security key.
_FINGERPRINT = re.compile(r" key (SHA256:\S+)\s*\Z")


class Signer(NamedTuple):
    principals: list[str]  # The names that the allowed_signers file gives this key.
    key: str  # Its fingerprint.

    @property
    def name(self) -> str:
        return ",".join(self.principals)

    def is_also(self, other: "Signer") -> bool:
        return self.key == other.key or not set(self.principals).isdisjoint(other.principals)


def sign(data: bytes, key: str | os.PathLike[str] | None, allowed: str, name: str) -> str:
    """With no `key`, use one of the agent's that `allowed` lists, and prefer one that it lists for `name`."""
    with _files(key=None if key else _agent_key(allowed, name)) as written:
        path = os.path.abspath(os.path.expanduser(key)) if key else written["key"]
        done = _run("ssh-keygen", "-Y", "sign", "-n", NAMESPACE, "-f", path, data=data)
    if done.returncode:
        raise SignatureError(f"cannot sign with {key or 'the agent'}: {_reason(done)}")
    return done.stdout.decode(errors="replace")


def require_key(key: Path | None, allowed: str, name: str) -> None:
    """What can be told without signing, which may need a person."""
    if key is None:
        _agent_key(allowed, name)
    elif not key.is_file():
        raise SignatureError(f"there is no key {key}")


def verify(data: bytes, signature: str, allowed: str, at: datetime) -> Signer:
    """Raise SignatureError unless a key that `allowed` listed at that time signed these very bytes."""
    with _files(allowed=allowed, signature=signature) as written:
        # In local time, as OpenSSH before 9.1 takes no zone here.
        common = ["-f", written["allowed"], "-s", written["signature"]]
        common.append(f"-Overify-time={at.astimezone():%Y%m%d%H%M%S}")
        found = _run("ssh-keygen", "-Y", "find-principals", *common)
        principals = [] if found.returncode else found.stdout.decode(errors="replace").splitlines()
        if not principals:
            raise SignatureError("its key is not among the approvers, or is not valid at that time")
        checks = (
            _run("ssh-keygen", "-Y", "verify", "-n", NAMESPACE, "-I", each, *common, data=data)
            for each in principals
        )
        for done in checks:
            if not done.returncode and (key := _FINGERPRINT.search(done.stdout.decode(errors="replace"))):
                return Signer(principals, key[1])
    raise SignatureError(f"its signature does not hold: {_reason(done)}")


def _agent_key(allowed: str, name: str) -> str:
    listed = _run("ssh-add", "-L")
    keys = [] if listed.returncode else listed.stdout.decode(errors="replace").splitlines()
    lines = [line.split() for line in allowed.splitlines() if not line.lstrip().startswith("#")]
    found = [(line[0], key) for key in keys for line in lines if set(key.split()[1:2]) & set(line[1:])]
    if "cert-authority" in allowed:
        found += [("", key) for key in keys if "-cert-" in key.partition(" ")[0]]
    if not found:
        why = "has no key that the approvers list" if keys else "has no keys, or is not running"
        raise SignatureError(f"this must be signed, and the SSH agent {why}; give --key FILE")
    wanted = name.casefold()
    own = (key for names, key in found if wanted in re.split("[,@]", names.casefold()) or wanted == names)
    return next(own, found[0][1])


@contextlib.contextmanager
def _files(**texts: str | None) -> Iterator[dict[str, str]]:
    with TemporaryDirectory(prefix="runsheets-") as directory:
        paths = {name: os.path.join(directory, name) for name in texts}
        for name, text in texts.items():
            Path(paths[name]).write_bytes(f"{text or ''}\n".encode(errors="replace"))
        yield paths


def _run(*argv: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(argv, input=data, capture_output=True, timeout=_TIME_LIMIT)
    except OSError as error:  # Not a SignatureError: it says nothing of the signature.
        raise RecordError(f"signatures need OpenSSH's {argv[0]} ({cause(error)})") from error
    except subprocess.TimeoutExpired:
        raise RecordError(f"{argv[0]} gave no answer in {_TIME_LIMIT}s") from None


def _reason(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    return clip(lines[-1].strip() if lines else f"ssh-keygen exited {done.returncode}", 200)
