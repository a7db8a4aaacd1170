"""Work out which blocks of a file are meant for another machine or another program's prompt."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from runsheets.runbook.adopt.script import prompt_in_prose
from runsheets.shell import (
    CLIENTS,
    SHELLS,
    SUDO_VALUE_OPTIONS,
    Command,
    base_name,
    from_first_operand,
    shorten,
)

_NEW_PASSAGE = re.compile(r"^(?:\S|[ \t]*+(?:[-*+]|\d++[.)]) )", re.MULTILINE)

_MAX_ARGUMENTS = 64
_SSH_VALUE_OPTIONS = tuple(f"-{letter}" for letter in "BbcDEeFIiJLlmOoPpQRSWw")
_CONTAINER_TOOLS = frozenset(
    {"kubectl", "oc", "k", "docker", "docker-compose", "podman", "nerdctl", "crictl", "lxc"}
)
_CONTAINER_VERBS = frozenset({"exec", "rsh", "debug", "attach", "run"})
_CONTAINER_VALUE_OPTIONS = (
    *("-n", "-c", "-u", "-e", "-w", "-v", "-p", "-f", "--namespace", "--container", "--context"),
    *("--kubeconfig", "--user", "--env", "--workdir", "--volume", "--name", "--image", "--network"),
    *("--entrypoint", "--target"),
)
_LOGINS = re.compile(
    r"(?:mosh|telnet|toolbox|virtctl console|virsh console|machinectl shell)(?: |$)"
    r"|aws (?:\S+ )*?ssm start-session"
    r"|(?:vagrant|minikube|virtctl|tsh|cf|bosh|fly|gcloud|az) (?:\S+ )*?ssh(?: |$)|cephadm shell$"
)
_ONE_COMMAND = re.compile(r"-[A-Za-z]*c|--command(?:=.*)?", re.DOTALL)
_CLIENT_WORK = re.compile(
    r"-[A-Za-z]*[cefl]$|-[cef]|-V|--(?:command|execute|eval|file|list|version|help)|.*\s"
)
_LOGIN_OPTION = re.compile(r"-[A-Za-z]*[is]u?|--login|--shell")
_TERMINAL_OPTION = re.compile(r"-(?:it|ti|i|t)|--(?:stdin|tty|interactive)")


class _Opened(Enum):
    SHELL = auto()
    CONTAINER = auto()
    CLIENT = auto()  # Such as psql.


class RemoteTracker:
    """Reads a file in order, and remembers the shells that its blocks opened and did not exit."""

    def __init__(self) -> None:
        self._open_shells: list[tuple[_Opened, str]] = []
        self._prose_prompt: str | None = None

    def read_prose(self, prose: str, *, new_step: bool) -> None:
        """A prompt named in prose applies to the rest of its list item, and to adjacent fences."""
        prompt = prompt_in_prose(prose)
        if prompt or new_step or _NEW_PASSAGE.search(prose):
            self._prose_prompt = prompt

    def read_block(self, commands: Sequence[Command], foreign_prompt: str | None, line: int) -> str | None:
        """Return why the block belongs in the operator's terminal, or None."""
        inside = self._open_shells[-1][1] if self._open_shells else None
        opens = [reason for command in commands if (reason := self._follow(command, line))]
        if foreign_prompt:
            return f"its prompt, `{foreign_prompt}`, is that of another machine, user or program"
        if opens:
            return opens[0]
        if self._prose_prompt:
            return f"the text before it shows the prompt `{self._prose_prompt}`"
        return inside and f"it comes after {inside}, with no `exit` between"

    def _follow(self, command: Command, line: int) -> str | None:
        if command.inside or command.has_input:
            return None
        if command.program in ("exit", "logout") and not command.conditional:
            del self._open_shells[-1:]
        opened = _opened_by(command.call)
        if not opened:
            return None
        text = shorten(" ".join(command.call))
        if opened is _Opened.CLIENT:
            return f"`{text}` opens another program's prompt"
        # A container is not entered from another container, so assume that an `exit` was left out.
        if opened is _Opened.CONTAINER and self._open_shells and self._open_shells[-1][0] is opened:
            self._open_shells.pop()
        self._open_shells.append((opened, f"`{text}` (line {line})"))
        return f"`{text}` opens a shell elsewhere"


def _opened_by(call: Sequence[str]) -> _Opened | None:
    """The kind of prompt that a command opens when its stdin is the terminal, if any."""
    if not call or len(call) > _MAX_ARGUMENTS:
        return None
    program, rest = base_name(call[0]), call[1:]
    if program in ("sudo", "doas"):
        inner = from_first_operand(rest, SUDO_VALUE_OPTIONS)
        if inner:
            return _opened_by_inner(inner)
        return _Opened.SHELL if any(map(_LOGIN_OPTION.fullmatch, rest)) else None
    if program == "ssh":
        return _ssh(rest)
    if program in ("chroot", "nsenter"):
        inner = from_first_operand(rest, ("-t", "--target"))[program == "chroot" :]
        return _opened_by_inner(inner) if inner else _Opened.SHELL
    if program in _CONTAINER_TOOLS:
        return _container(rest)
    if program == "su" or _LOGINS.match(" ".join((program, *rest))):
        return None if any(map(_ONE_COMMAND.fullmatch, rest)) or "--" in rest[:-1] else _Opened.SHELL
    return _Opened.CLIENT if _client_prompts(program, rest) else None


def _opened_by_inner(inner: Sequence[str]) -> _Opened | None:
    """The kind of prompt that `inner` opens when it is run by ssh, sudo or the like."""
    if base_name(inner[0]) in SHELLS | {"$SHELL"}:
        return None if from_first_operand(inner[1:], ()) else _Opened.SHELL
    return _opened_by(inner)


def _ssh(arguments: Sequence[str]) -> _Opened | None:
    operands = from_first_operand(arguments, _SSH_VALUE_OPTIONS)
    if not operands or any(re.fullmatch(r"-[a-zA-Z]*[NGO][a-zA-Z]?|-T", argument) for argument in arguments):
        return None
    inner = " ".join(from_first_operand(operands[1:], _SSH_VALUE_OPTIONS)).split()
    return _opened_by_inner(inner) if inner else _Opened.SHELL


def _container(arguments: Sequence[str]) -> _Opened | None:
    operands = from_first_operand(arguments, _CONTAINER_VALUE_OPTIONS)
    if operands[:1] in (["compose"], ["container"]):
        operands = from_first_operand(operands[1:], _CONTAINER_VALUE_OPTIONS)
    if not operands or operands[0] not in _CONTAINER_VERBS or "--help" in operands:
        return None
    verb, *rest = operands
    if verb == "run" and not any(map(_TERMINAL_OPTION.fullmatch, rest)):
        return None
    if "--" in rest:
        inner = rest[rest.index("--") + 1 :]
    elif rest and base_name(rest[-1]) in SHELLS:
        inner = rest[-1:]
    else:
        target = from_first_operand(rest, _CONTAINER_VALUE_OPTIONS)
        inner = from_first_operand(target[1:], _CONTAINER_VALUE_OPTIONS)
    opened = _opened_by_inner(inner) if inner else _Opened.SHELL
    return _Opened.CONTAINER if opened is _Opened.SHELL else opened


def _client_prompts(program: str, arguments: Sequence[str]) -> bool:
    if program == "redis-cli":
        return not from_first_operand(arguments, ("-h", "-p", "-a", "-n", "-u")) and "--scan" not in arguments
    if program == "sqlite3":
        return len(from_first_operand(arguments, ())) == 1
    unfilled = (re.sub("<[^<>]*>", "x", argument) for argument in arguments)
    return program in CLIENTS and not any(map(_CLIENT_WORK.match, unfilled))
