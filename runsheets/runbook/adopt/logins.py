"""Which commands open a prompt somewhere else, and where they lead."""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import Literal, NamedTuple

from runsheets.runbook.adoption import SeenTarget
from runsheets.shell import CLIENTS, SHELLS, SUDO_VALUE_OPTIONS, base_name, from_first_operand, scan, shorten
from runsheets.targets import TARGET
from runsheets.yaml_text import Value

_MAX_ARGUMENTS = 64
_SSH_VALUE_OPTIONS = tuple(f"-{letter}" for letter in "BbcDEeFIiJLlmOoPpQRSWw")
KUBECTL = frozenset({"kubectl", "oc", "k"})
AS_ROOT = frozenset({"sudo", "doas"})
_CONTAINER_TOOLS = KUBECTL | {"docker", "docker-compose", "podman", "nerdctl", "crictl", "lxc"}
_CONTAINER_VERBS = frozenset({"exec", "rsh", "debug", "attach", "run"})
_CONTAINER_VALUE_OPTIONS = (
    *("-n", "-c", "-u", "-e", "-w", "-v", "-p", "-f", "--namespace", "--container", "--context"),
    *("--kubeconfig", "--user", "--env", "--workdir", "--volume", "--name", "--image", "--network"),
    *("--entrypoint", "--target", "-H", "--host", "--cluster", "--server"),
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
_HARMLESS = re.compile(r"-(?:it|ti|i|[tAXYvqC46]+)|--(?:(?:stdin|tty|interactive)(?:=true)?)?")
_NEEDS_NO_QUOTES = re.compile(r"""[^\s'"\\]+""")
_CONSOLES = ("console", "dbconsole", "dbshell", "repl")
_MAX_CONSOLE_WORDS = 5
_CLUSTER_OPTIONS = ("-n", "--namespace", "--context", "--kubeconfig")
_SSH_OPTIONS = ("-p", "-i", "-J", "-F", "-o", "-l")


class Opened(Enum):
    SHELL = auto()
    CONTAINER = auto()
    CLIENT = auto()  # Such as psql.


class Login(NamedTuple):
    opened: Opened
    target: SeenTarget | None = None
    stays: bool = False  # It changes the user or the root directory, and not the machine.

    def without(self, *words: str) -> "Login":
        """For the words of its line that may say where it leads, and that a target would not get."""
        if not (self.target and (word := next(filter(None, words), None))):
            return self
        return self._replace(
            target=self.target._replace(doubt=f"a target would go without `{shorten(word)}`")
        )


def login_by(call: Sequence[str]) -> Login | None:
    """The prompt that a command opens when its stdin is the terminal, if any."""
    if not call or len(call) > _MAX_ARGUMENTS:
        return None
    program, rest = base_name(call[0]), call[1:]
    staying = Login(Opened.SHELL, stays=True)
    if program in AS_ROOT:
        if inner := from_first_operand(rest, SUDO_VALUE_OPTIONS):
            return (login := _login_by_inner(inner)) and login.without(program)
        return staying if any(map(_LOGIN_OPTION.fullmatch, rest)) else None
    if program == "ssh":
        return _ssh(rest)
    if program in ("chroot", "nsenter"):
        inner = from_first_operand(rest, ("-t", "--target"))[program == "chroot" :]
        return _login_by_inner(inner) if inner else staying
    if program in _CONTAINER_TOOLS:
        return _container(program, rest)
    if program == "su" or _LOGINS.match(" ".join((program, *rest))):
        if any(map(_ONE_COMMAND.fullmatch, rest)) or "--" in rest[:-1]:
            return None
        return Login(Opened.SHELL, stays=program == "su")
    if _client_prompts(program, rest):
        return Login(Opened.CLIENT)
    is_alias = from_first_operand(rest, _CONTAINER_VALUE_OPTIONS)[:1] == ["exec"] and _is_for_typing(rest)
    return (login := _container(program, rest) if is_alias else None) and login.without(program)


def may_open_console(call: Sequence[str]) -> bool:
    """By its words alone, as `shop console` and `shop-psql` may."""
    words = without_sudo(call)
    if "connect" in words and any(word.rpartition("-")[2] in _CONSOLES for word in words):
        return True
    if not 0 < len(words) <= _MAX_CONSOLE_WORDS:
        return False
    client = next((name for name in CLIENTS if words[0].endswith(f"-{name}")), None)
    return _client_prompts(client, words[1:]) if client else len(words) > 1 and words[-1] in _CONSOLES


def without_sudo(call: Sequence[str]) -> Sequence[str]:
    is_wrapped = call and base_name(call[0]) in AS_ROOT
    return from_first_operand(call[1:], SUDO_VALUE_OPTIONS) if is_wrapped else call


def reaches_another_machine(call: Sequence[str]) -> bool:
    """Whether it logs in by itself, if only for one command."""
    names = [base_name(word) for word in call[:_MAX_ARGUMENTS]]
    in_container = bool(_CONTAINER_TOOLS.intersection(names[:2]) and _CONTAINER_VERBS.intersection(names))
    return in_container or bool({"ssh", "pdsh", "pssh"}.intersection(names[:4])) or bool(login_by(call))


def set_entry(seen: SeenTarget) -> dict[str, Value]:
    """The set that reaches it, as it is written under `targets`."""
    options: list[Value] = [*seen.options]
    if seen.kind == "kubectl":
        is_plain = all(map(_NEEDS_NO_QUOTES.fullmatch, seen.options))
        entry: dict[str, Value] = {
            "kubectl": " ".join(seen.options) if is_plain else options,
            "pod": seen.name,
        }
        return {**entry, "container": seen.container} if seen.container else entry
    if options:
        return {"names": seen.name, "command": ["ssh", *options, f"${TARGET}"]}
    return {seen.kind: seen.name}


def _login_by_inner(inner: Sequence[str]) -> Login | None:
    """The prompt that `inner` opens when it is run by ssh, sudo or the like."""
    if base_name(inner[0]) in SHELLS | {"$SHELL"}:
        return None if from_first_operand(inner[1:], ()) else Login(Opened.SHELL, stays=True)
    return login_by(inner)


def _on(target: SeenTarget | None, inner: Sequence[str], opened: Opened) -> Login | None:
    """What a command that runs `inner` on a target opens, where `opened` is its kind of shell."""
    if not (login := _login_by_inner(inner) if inner else Login(Opened.SHELL)):
        return None
    if target and inner and login.opened is not Opened.CLIENT and base_name(inner[0]) not in SHELLS:
        target = (login.target or target)._replace(is_direct=False)
    return Login(opened if login.opened is Opened.SHELL else login.opened, target)


def _ssh(arguments: Sequence[str]) -> Login | None:
    operands = from_first_operand(arguments, _SSH_VALUE_OPTIONS)
    if not operands or any(re.fullmatch(r"-[a-zA-Z]*[NGO][a-zA-Z]?|-T", argument) for argument in arguments):
        return None
    inner = from_first_operand(operands[1:], _SSH_VALUE_OPTIONS)
    own = arguments[: len(arguments) - len(inner)]
    *first, last = re.split("&&|;", " ".join(inner))
    target = SeenTarget("ssh", operands[0], tuple(_options(own, _SSH_OPTIONS)))
    login = _on(target, last.split(), Opened.SHELL) if last.strip() or not first else None
    return login and login.without(*_other_options(own, _SSH_OPTIONS), *map(str.strip, first))


def _container(program: str, arguments: Sequence[str]) -> Login | None:
    operands = from_first_operand(arguments, _CONTAINER_VALUE_OPTIONS)
    is_service = program == "docker-compose" or operands[:1] == ["compose"]
    if operands[:1] in (["compose"], ["container"]):
        operands = from_first_operand(operands[1:], _CONTAINER_VALUE_OPTIONS)
    if not operands or operands[0] not in _CONTAINER_VERBS or "--help" in operands:
        return None
    verb, *rest = operands
    if verb == "run" and not _has_terminal(rest):
        return None
    named = from_first_operand(rest, _CONTAINER_VALUE_OPTIONS)
    if "--" in rest:
        inner = rest[rest.index("--") + 1 :]
    elif rest and base_name(rest[-1]) in SHELLS:
        inner = rest[-1:]
    else:
        inner = from_first_operand(named[1:], _CONTAINER_VALUE_OPTIONS)
    own = arguments[: len(arguments) - len(inner)]
    target = _target(program, named[0], own) if named and verb in ("exec", "rsh") and not is_service else None
    is_prompt = _has_terminal(own) and _script_opens_prompt(inner)
    login = Login(Opened.CONTAINER, target) if is_prompt else _on(target, inner, Opened.CONTAINER)
    kept = (
        (*_CLUSTER_OPTIONS, "-c", "--container") if target and target.kind == "kubectl" else ("-u", "--user")
    )
    return login and login.without(*_other_options(own, kept))


def _script_opens_prompt(inner: Sequence[str]) -> bool:
    """As `sh -c 'psql $DSN'` does."""
    if len(inner) < 3 or base_name(inner[0]) not in SHELLS or not _ONE_COMMAND.fullmatch(inner[1]):
        return False
    last = [each for each in scan(inner[2]).commands if each.call and not each.inside][-1:]
    return any(
        not each.has_input and each.program in CLIENTS | SHELLS and _login_by_inner(each.call)
        for each in last
    )


def _target(program: str, name: str, arguments: Sequence[str]) -> SeenTarget | None:
    kind: Literal["docker", "podman"] = "podman" if program == "podman" else "docker"
    if program == kind:
        as_other_user = any(_options(arguments, ("-u", "--user")))
        return SeenTarget(kind, name, is_direct=not as_other_user)
    if program not in KUBECTL and (program in _CONTAINER_TOOLS or "--" not in arguments):
        return None
    *_, container = None, *_options(arguments, ("-c", "--container"))
    return SeenTarget("kubectl", name, tuple(_options(arguments, _CLUSTER_OPTIONS)), container)


def _options(arguments: Sequence[str], wanted: Collection[str]) -> Iterator[str]:
    """Each wanted option and then its value, however the two are joined."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, _, value = argument.partition("=")
        if argument in wanted:
            yield from (argument, following)
        elif name in wanted:
            yield from (name, value)
        elif argument[:2] in wanted:
            yield from (argument[:2], argument[2:])


def _other_options(arguments: Sequence[str], kept: Collection[str]) -> Iterator[str]:
    for each in (each for each in arguments if each.startswith("-") and not _HARMLESS.fullmatch(each)):
        if each.partition("=")[0] not in kept and each[:2] not in kept:
            yield each


def _is_for_typing(arguments: Sequence[str]) -> bool:
    """One of the two options is not enough in a program that we do not know, such as `bundle exec`."""
    return not {"-it", "-ti"}.isdisjoint(arguments) or {"-i", "-t"}.issubset(arguments)


def _has_terminal(arguments: Sequence[str]) -> bool:
    return any(map(_TERMINAL_OPTION.fullmatch, arguments))


def _client_prompts(program: str, arguments: Sequence[str]) -> bool:
    if program == "redis-cli":
        return not from_first_operand(arguments, ("-h", "-p", "-a", "-n", "-u")) and "--scan" not in arguments
    if program == "sqlite3":
        return len(from_first_operand(arguments, ())) == 1
    unfilled = (re.sub("<[^<>]*>", "x", argument) for argument in arguments)
    return program in CLIENTS and not any(map(_CLIENT_WORK.match, unfilled))
