"""Read sets of targets: those under `targets` in the front matter, and those that `on` and `each` write."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from runsheets.errors import TargetError
from runsheets.humanize import clip
from runsheets.runbook.ignored import is_set_for_a_block, suggestion
from runsheets.targets import TARGET, TargetSet, check_written_names
from runsheets.variable_names import VARIABLE_NAME, mentioned
from runsheets.yaml_text import Fields, Value, as_boolean

LOCAL = "local"
IN_PLACE = ("ssh", "pod", "docker", "podman")

# By the key that gives a set its kind: its other keys, and an example.
_KINDS = {
    "ssh": ((), '{ssh: "web[01-12],db1"}'),
    "inventory": (("limit",), "{inventory: hosts.yml, limit: primary}"),
    "kubectl": (("selector", "pod", "names", "container"), '{kubectl: "-n shop", selector: "app=api"}'),
    "docker": ((), "{docker: redis}"),
    "podman": ((), "{podman: redis}"),
    "command": (("names",), "{names: [gw1, gw2], command: [tsh, ssh, $TARGET]}"),
}
_SET_NAME = re.compile(r"\w[\w.-]*")
_EACH = re.compile(r"(\S+) in (.+)")


class Sets:
    """A runbook's `targets`. Another tool may own that key, so a set is read only when it is asked for."""

    def __init__(self, front_matter: Fields) -> None:
        self._value = front_matter.get("targets")
        self._written = self._value if isinstance(self._value, Fields) else Fields()
        self._read: dict[str, TargetSet] = {}

    @property
    def names(self) -> list[str]:
        return list(self._written)

    @property
    def recognised(self) -> list[str]:
        """The names of the entries that have a kind, and so were written for runsheets."""
        entries = self._written.items()
        return [name for name, entry in entries if isinstance(entry, Fields) and entry.keys() & _KINDS]

    def named(self, name: str) -> TargetSet:
        if name not in self._read:
            self._read[name] = _read_set(name, self._written[name])
        return self._read[name]

    def on(self, value: Value, others: Sequence[str] = ()) -> TargetSet | None:
        """What `on` means. None is this machine. `others` are sets from elsewhere, for advice."""
        text = set_text(value)
        prefix, colon, names = text.partition(":")
        if colon and prefix in IN_PLACE:
            return _in_place(prefix, names.strip())
        if text in self._written:
            return self.named(text)
        if text == LOCAL:
            return None
        problem = f"'{clip(text, 80)}' is not a set under targets" if text else "on needs one name"
        if meant := suggestion(text, [*self.names, *others, LOCAL]):
            problem += f" (did you mean '{meant}'?)"
        elif self._value and not self._written:
            problem += f", which must map names to sets, as in web: {_KINDS['ssh'][1]}"
        raise TargetError(f"{problem}; on takes a set's name, local, ssh:HOST, pod:NAME or docker:NAME")


def set_text(value: Value) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def read_each(value: Value) -> TargetSet:
    text = set_text(value)
    try:
        if not (found := _EACH.fullmatch(text)) or not VARIABLE_NAME.fullmatch(found[1]):
            raise TargetError("it needs a variable's name and a list")
        if found[1].startswith("RUNSHEETS_") or is_set_for_a_block(found[1]):
            raise TargetError(f"the shell or runsheets sets {found[1]} itself")
        return _checked(TargetSet(text, "each", (found[2],), variable=found[1]))
    except TargetError as error:
        raise TargetError(
            f'each: {error}; write each: REGION in $REGIONS, or each: "REGION in eu, us"'
        ) from None


def _in_place(prefix: str, names: str) -> TargetSet:
    text = f"{prefix}:{names}"
    try:
        if prefix == "pod":
            return _checked(TargetSet(text, "kubectl", (names,)))
        return _checked(_hosts_or_containers(text, prefix, (names,)))
    except TargetError as error:
        raise TargetError(f"{clip(text, 80)}: {error}; write {prefix}:NAME or {prefix}:$NAMES") from None


def _hosts_or_containers(text: str, key: str, names: tuple[str, ...]) -> TargetSet:
    if key == "ssh":
        return TargetSet(text, "ssh", names)
    return TargetSet(text, "docker", names, program="podman" if key == "podman" else None)


def _read_set(name: str, entry: Value) -> TargetSet:
    fields = entry if isinstance(entry, Fields) else Fields()
    kinds = [key for key in fields if key in _KINDS]
    # With no kind, the other keys still show which example will help.
    likely = kinds or [kind for kind, (keys, _) in reversed(_KINDS.items()) if fields.keys() & keys]
    is_named_well = name != LOCAL and _SET_NAME.fullmatch(name)
    try:
        if name == LOCAL:
            raise TargetError("that name means this machine")
        if not is_named_well:
            raise TargetError("a set's name has only letters, digits and _ . -")
        if len(kinds) != 1:
            has = f"it has {' and '.join(kinds)}, but" if kinds else "it"
            raise TargetError(f"{has} needs exactly one of {', '.join(_KINDS)}")
        known = (kinds[0], *_KINDS[kinds[0]][0], "sudo", "send")
        if (unknown := next((key for key in fields if key not in known), None)) is not None:
            raise TargetError(
                f"'{clip(unknown, 40)}' is not one of its keys ({', '.join(known)}), "
                "and a value with a comma needs quotes"
            )
        send = _texts(fields, "send") if "send" in fields else ()
        send = tuple(dict.fromkeys(" ".join(send).replace(",", " ").split()))
        return _checked(replace(_of_kind(name, kinds[0], fields), sudo=_sudo(fields), send=send))
    except TargetError as error:
        example = f"{name if is_named_well else 'web'}: {_KINDS[likely[0] if likely else 'ssh'][1]}"
        raise TargetError(f"the set '{clip(name, 80)}': {error}; write it like {example}") from None


def _of_kind(name: str, key: str, fields: Fields) -> TargetSet:
    if key == "inventory":
        return TargetSet(name, "inventory", inventory=_text(fields, key), limit=_text(fields, "limit"))
    if key == "command":
        command = _words(fields, key)
        if TARGET not in mentioned(*command):
            raise TargetError("its command has no $TARGET, so every name would reach the same place")
        return TargetSet(name, "command", _texts(fields, "names"), command=command)
    if key != "kubectl":
        return _hosts_or_containers(name, key, _texts(fields, key))
    chosen = [each for each in ("selector", "pod", "names") if each in fields]
    if len(chosen) != 1:
        raise TargetError("it needs exactly one of selector, pod and names")
    options = _words(fields, key) if fields[key] else ()
    if options and not options[0].startswith(("-", "$")):
        raise TargetError("kubectl takes only options, such as -n and --context")
    return TargetSet(
        name,
        "kubectl",
        () if "selector" in fields else _texts(fields, chosen[0]),
        options=options,
        selector=_text(fields, "selector"),
        container=_text(fields, "container"),
    )


def _text(fields: Fields, key: str) -> str | None:
    """A key that is there may not be blank: a blank `limit` or `selector` would choose everything."""
    if key not in fields:
        return None
    if not (isinstance(value := fields[key], str) and value.strip()):
        raise TargetError(f"{key} must be text, and not blank")
    return value.strip()


def _texts(fields: Fields, key: str) -> tuple[str, ...]:
    value = fields.get(key)
    items = value if isinstance(value, list) else [value]
    texts = tuple(item for item in items if isinstance(item, str))
    if len(texts) < len(items) or not "".join(texts).strip():
        raise TargetError(f"{key} must be text or a list of texts, and not blank")
    return texts


def _words(fields: Fields, key: str) -> tuple[str, ...]:
    texts = _texts(fields, key)
    try:
        return texts if isinstance(fields[key], list) else tuple(shlex.split(texts[0]))
    except ValueError as error:
        raise TargetError(f"{key} cannot be split into words: {str(error).lower()}") from None


def _sudo(fields: Fields) -> str | None:
    if (user := _text(fields, "sudo")) is None or as_boolean(user) is False:
        return None
    if not re.fullmatch(r"[\w$][\w.@${}-]*", user):
        raise TargetError("sudo must be true, false or a user's name")
    return "root" if as_boolean(user) else user


def _checked(found: TargetSet) -> TargetSet:
    if TARGET in mentioned(*found.names, *found.settings):
        raise TargetError("$TARGET has no value until the names are known, so only a command can use it")
    if found.is_listed:
        check_written_names(" ".join(found.names), items=not found.is_remote)
    return found
