"""Settings, from the highest layer down: command line, environment, project file, user file, defaults."""

import ipaddress
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from runsheets import limits
from runsheets.errors import ConfigError
from runsheets.textfile import TextError, read_text
from runsheets.yaml_text import YamlError, read_mapping

LEVELS = ("debug", "info", "warn", "error", "fatal")
PROJECT_FILE = "config/runsheets.yml"
DEFAULT_RUNS_DIR = "~/.local/share/runsheets/runs"

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(ib|b)?|b?)", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Settings:
    runs_dir: Path
    port: int = 4567
    bind: str = "127.0.0.1"
    dir: Path | None = None
    open: bool = False
    check: bool = False
    dump: bool = False
    quiet: bool = False
    engineer: str | None = None
    why: str | None = None
    log_level: str = "info"
    max_output: int = limits.OUTPUT
    fanout: int = 64
    commands: bool = False
    notify: str | None = None
    key: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    files: tuple[Path, ...] = ()  # The config files that were read.
    warnings: tuple[str, ...] = ()
    bind_from_project: bool = False

    def require_chosen_bind(self) -> None:
        """Refuse a network address from a project file: a cloned repository must not expose the shell."""
        if self.bind_from_project and not is_loopback(self.bind):
            raise ConfigError(
                f"./{PROJECT_FILE} sets bind to {self.bind}, which other machines could reach; "
                "if you mean it, say so with --bind"
            )

    def as_file(self) -> str:
        values = {name: getattr(self, name) for name in _READERS if name not in ("dump", "check", "why")}
        values = {name: value for name, value in values.items() if value or name not in _DUMPED_IF_SET}
        plain = {name: str(value) if isinstance(value, Path) else value for name, value in values.items()}
        plain["max_output"] = limits.format_limit(self.max_output).replace(" ", "")
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=2**30)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
        raise ValueError("must be a whole number from 0 to 65535")
    return int(text)


def _flag(text: str) -> bool:
    return text.lower() in ("1", "true", "yes", "on")


def _level(text: str) -> str:
    if text.lower() not in LEVELS:
        raise ValueError(f"must be one of {', '.join(LEVELS)}")
    return text.lower()


def _size(text: str) -> int:
    if found := _SIZE.fullmatch(text):
        base = 1000 if (found[3] or "").lower() == "b" else 1024
        size = int(float(found[1]) * base ** " kmgt".index((found[2] or " ").lower()))
        if size >= limits.KIB:
            return size
    raise ValueError("must be a size of at least 1KiB, such as 10MiB or 4GiB")


def _fanout(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,5}", text) and 1 <= int(text) <= limits.TARGETS):
        raise ValueError(f"must be a whole number from 1 to {limits.TARGETS}")
    return int(text)


_READERS: Mapping[str, Callable[[str], Any]] = {
    "port": _port,
    "bind": str,
    "runs_dir": absolute,
    "dir": absolute,
    "open": _flag,
    "check": _flag,
    "dump": _flag,
    "quiet": _flag,
    "engineer": str,
    "why": str,
    "log_level": _level,
    "max_output": _size,
    "fanout": _fanout,
    "commands": _flag,
    "notify": str,
    "key": absolute,
    "tls_cert": absolute,
    "tls_key": absolute,
}
# A cloned repository must not open a shell to a link, run a command, or pick a key: not by its config file,
# and not by the variables that tools such as direnv take from it.
_USERS_OWN = ("commands", "notify", "key")
_DUMPED_IF_SET = (*_USERS_OWN, "tls_cert", "tls_key")

Layer = dict[str, tuple[str, str]]  # Maps a setting to its text and to where that was set.


def load_settings(
    given: Mapping[str, object] | None = None, config_file: str | None = None, *, only: str | None = None
) -> Settings:
    """`given` holds the command line's values by setting; a value of None is not set.

    With `only`, the other settings are left at their defaults, so that a mistake in one does not matter.
    """
    chosen = config_file or os.environ.get("RUNSHEETS_CONFIG", "").strip()
    if chosen and not os.path.exists(absolute(chosen)):
        raise ConfigError(f"config file {chosen} does not exist")
    user, project = user_file(), absolute(chosen or PROJECT_FILE)
    warnings: list[str] = []
    from_user, from_project = _file_layer(user, warnings), _file_layer(project, warnings)
    from_environment = _environment_layer()
    for layer, name in ((layer, name) for layer in (from_project, from_environment) for name in _USERS_OWN):
        if (ignored := layer.pop(name, None)) and ignored != from_user.get(name):
            warnings.append(f"{ignored[1]} is ignored; only your own file can set that: {user}")
    above = from_environment | _command_layer(given or {})
    values = {"runs_dir": absolute(DEFAULT_RUNS_DIR)}
    for name, (text, where) in (from_user | from_project | above).items():
        if only in (None, name):
            values[name] = _read(name, text, where)
    project_bind, user_bind = (layer.get("bind", [None])[0] for layer in (from_project, from_user))
    return Settings(
        **values,  # type: ignore[arg-type]
        files=tuple(path for path in (project, user) if os.path.exists(path)),
        warnings=tuple(warnings),
        bind_from_project=not chosen and "bind" not in above and project_bind not in (None, user_bind),
    )


def user_file() -> Path:
    return absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "runsheets" / "runsheets.yml"


def cache_dir() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")  # The XDG specification says to ignore a relative one.
    return absolute(home if os.path.isabs(home) else "~/.cache") / "runsheets"


def notify_command() -> str | None:
    found = _file_layer(user_file(), []).get("notify")
    return found[0] if found else None


def runs_dir() -> Path:
    """Where records go, by the settings in force."""
    return load_settings().runs_dir


def number(name: str, given: int | str | None) -> int:
    """`max_output` or `fanout`: the value that is given, or else the one in the settings."""
    return int(getattr(load_settings(only=name), name) if given is None else _read(name, str(given), name))


def _read(name: str, text: str, where: str) -> Any:
    try:
        return _READERS[name](text)
    except ValueError as error:
        raise ConfigError(f"{where} {error}, not {text!r}") from None


def _command_layer(given: Mapping[str, object]) -> Layer:
    texts = {name: str(value).strip() for name, value in given.items() if value is not None}
    return {name: (text, f"--{name.replace('_', '-')}") for name, text in texts.items() if text}


def _environment_layer() -> Layer:
    variables = {name: f"RUNSHEETS_{name.upper()}" for name in _READERS}
    return {
        name: (text, where)
        for name, where in variables.items()
        if (text := os.environ.get(where, "").strip())
    }


def _file_layer(path: Path, warnings: list[str]) -> Layer:
    if not os.path.exists(path):
        return {}
    try:
        fields = read_mapping(read_text(path))
    except TextError as error:
        raise ConfigError(f"{path} {error}") from None
    except YamlError as error:
        raise ConfigError(f"{path} line {error.line}: the file {error}") from None
    layer = {}
    for name, value in fields.items():
        where = f"{path} line {fields.line(name)}: {name}"
        if name not in _READERS:
            warnings.append(f"{where} is not a setting; they are {', '.join(_READERS)}")
        elif not isinstance(value, str | None):
            raise ConfigError(f"{where} must be a single value")
        elif value and value.strip():
            layer[name] = (value.strip(), where)
    return layer
