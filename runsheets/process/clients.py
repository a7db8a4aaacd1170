"""The command that gives a shell on a target."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from runsheets import humanize
from runsheets.errors import TargetError
from runsheets.process import connections
from runsheets.targets import TARGET, TargetList, TargetSet, check_name, substitute

_SSH_OPTIONS = (
    "BatchMode=yes",  # Fail rather than ask for a password, or about an unknown host key.
    "LogLevel=INFO",  # A quiet ssh gives no reason, and a verbose one would mix with a block's stderr.
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ControlMaster=auto",
    "ControlPersist=600",
    "ServerAliveInterval=15",  # So that a dead connection is not offered to later blocks.
    "ServerAliveCountMax=4",
)
# ssh may put these in a ProxyCommand, which a shell reads.
_PLAIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*")
_HOST_FIELDS = {
    "address": ("", re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]*")),
    "user": ("-l", _PLAIN),
    "port": ("-p", re.compile(r"[0-9]{1,5}")),
    "key": ("-i", re.compile(r"[^\x00-\x1f{}]+")),
    "jump": ("-J", re.compile(r"[A-Za-z0-9_\[][A-Za-z0-9_.:@,\[\]-]*")),
}


class Target(NamedTuple):
    name: str
    set: TargetSet
    list: TargetList
    values: Mapping[str, str]  # For each `$NAME` in the set.
    directory: Path  # The runbook's, where the client runs.

    def __repr__(self) -> str:
        return f"Target({self.name!r})"  # A value may be a secret.


class Client(NamedTuple):
    argv: list[str]
    directory: Path
    env: dict[str, str]  # Beside our own.
    sudo: str | None
    socket: Path | None  # Of the connection that it shares.


def client_for(target: Target, sockets: Callable[[], Path]) -> Client:
    """Raises TargetError. Every login shell reads the one word `sh` alike, and the rest goes to its stdin."""
    name, targets, pins = target.name, target.set, target.list["pins"]
    check_name(name)
    values = {**target.values, TARGET: name}
    env, socket = {}, None
    if targets.kind in ("ssh", "inventory"):
        host = host_arguments(name, target.list["hosts"].get(name, {}))
        socket = sockets() / connections.socket_name(str(target.directory), *host)
        options = (f"-o{option}" for option in (*_SSH_OPTIONS, f"ControlPath={socket}"))
        argv = ["ssh", "-T", *options, *host]
        env = {"SSH_ASKPASS_REQUIRE": "never"}  # BatchMode does not reach the ssh for a jump host.
    elif targets.kind == "kubectl":
        container = [f"--container={word(targets.container, values)}"] if targets.container else []
        argv = [*kubectl(targets, values, pins), "exec", "--stdin", *container, name, "--"]
    elif targets.kind == "docker":
        argv = [*docker(pins), "exec", "--interactive", name]
    elif targets.kind == "command":
        argv = words(targets.command, values)
    else:
        raise TargetError(f"{targets.text} lists items, which are not places to run a block")
    return Client([*argv, "sh"], target.directory, env, sudo_user(targets, values), socket)


def host_arguments(name: str, host: Mapping[str, str]) -> list[str]:
    """As in Ansible, ssh is given the address, so that is what a `Host` line of the user's must match."""
    for field, (_, form) in _HOST_FIELDS.items():
        if field in host and not form.fullmatch(host[field]):
            raise TargetError(f"{humanize.clip(host[field], 80)!r} cannot be the {field} of {name}")
    options = [flag + host[field] for field, (flag, _) in _HOST_FIELDS.items() if flag and field in host]
    return [*options, "--", host.get("address", name)]


def kubectl(targets: TargetSet, values: Mapping[str, str], pins: Mapping[str, str]) -> list[str]:
    """The pins come last, because the last of a repeated option counts."""
    pinned = (f"--{name}={pins[name]}" for name in ("context", "namespace", "server"))
    return ["kubectl", *words(targets.options, values), *pinned]


def docker(pins: Mapping[str, str]) -> list[str]:
    if pins["program"] == "docker":
        # Only a context brings its TLS files. Its endpoint is on record, so a change shows on a resume.
        return [
            "docker",
            f"--context={pins['context']}" if "context" in pins else f"--host={pins['endpoint']}",
        ]
    if pins["program"] != "podman":
        raise TargetError(f"{pins['program']!r} is neither docker nor podman")
    if "connection" in pins:
        return ["podman", f"--connection={pins['connection']}"]
    return ["podman", "--remote=false" if pins["endpoint"] == "local" else f"--url={pins['endpoint']}"]


def sudo_user(targets: TargetSet, values: Mapping[str, str]) -> str | None:
    user = None if targets.sudo is None else word(targets.sudo, values)
    if user is not None and not _PLAIN.fullmatch(user):
        raise TargetError(f"{targets.sudo!r} does not give the name of a user for sudo")
    return user


def words(texts: Iterable[str], values: Mapping[str, str]) -> list[str]:
    return [word(text, values) for text in texts]


def word(text: str, values: Mapping[str, str]) -> str:
    """One argument. Errors quote it as written, because a value may be a secret."""
    result = substitute(text, values)
    if result.startswith("-") and not text.startswith("-"):
        raise TargetError(f"the value of {text} starts with -, so it would be read as an option")
    if "\0" in result:
        raise TargetError(f"the value of {text} holds a NUL")
    if text and not result:
        raise TargetError(f"the value of {text} is empty")
    return result
