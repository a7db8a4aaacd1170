"""The hosts of an Ansible inventory, and how ssh reaches each."""

import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from runsheets import humanize
from runsheets.errors import TargetError
from runsheets.process.clients import host_arguments
from runsheets.process.query import ask, ask_json

# By default Ansible only warns of a file that it cannot read, or of a name in a pattern that matches nothing.
_ENV = {
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    "ANSIBLE_VERBOSITY": "0",
    "ANSIBLE_FORCE_COLOR": "false",
}
_SSH = {"ssh", "smart", "paramiko", "paramiko_ssh"}
# Of two spellings, Ansible takes the first here.
_VARIABLES = {
    "address": ("ansible_ssh_host", "ansible_host"),
    "user": ("ansible_ssh_user", "ansible_user"),
    "port": ("ansible_ssh_port", "ansible_port"),
    "key": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
}
_ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
# These do not change which machine is reached. The first two are how an inventory relaxes host key checks.
_IGNORED_OPTIONS = (
    "stricthostkeychecking",
    "userknownhostsfile",
    "control",
    "serveralive",
    "connecttimeout",
    "forwardagent",
    "identitiesonly",
)


def read(inventory: str, limit: str | None, directory: Path) -> dict[str, dict[str, str]]:
    """In Ansible's order. `ansible` applies the pattern, because Debian 12's ansible-inventory cannot."""
    source, narrowed = f"--inventory={inventory}", [f"--limit={limit}"] if limit else []
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(ask, ["ansible", "all", source, "--list-hosts", *narrowed], directory, _ENV)
        with ask_json(["ansible-inventory", source, "--list"], directory, _ENV) as answer:
            names = [line[4:] for line in listing.result().splitlines() if line.startswith("    ")]
            return {name: _host(name, answer["_meta"]["hostvars"].get(name, {})) for name in names}


def _host(name: str, variables: Mapping[str, Any]) -> dict[str, str]:
    def text(variable: str) -> str:
        value = variables[variable]
        value = value.get("__ansible_unsafe") if isinstance(value, dict) else value
        if not isinstance(value, str | int) or "{{" in str(value) or "{%" in str(value):
            raise TargetError(f"{variable} of {name} is not plain text; templates and vaults are not read")
        return str(value)

    given = {variable for variable, value in variables.items() if value not in (None, "")}
    if "ansible_connection" in given and (way := text("ansible_connection")).rpartition(".")[2] not in _SSH:
        raise TargetError(
            f"{name} has ansible_connection={humanize.clip(way, 60)}, and only ssh is supported"
        )
    host = {}
    for field, spellings in _VARIABLES.items():
        if variable := next((each for each in spellings if each in given), None):
            host[field] = text(variable)
    for variable in _ARGUMENTS:
        if variable in given and (jump := _jump(text(variable), f"{variable} of {name}")):
            host.setdefault("jump", jump)
    host_arguments(name, host)
    return host


def _jump(arguments: str, where: str) -> str | None:
    """Any other option is refused: without its ProxyCommand, an address may be another machine's."""
    jump = None
    try:
        words = iter(shlex.split(arguments))
    except ValueError:
        raise TargetError(f"{where} has a quote that is not closed") from None
    for word in words:
        if word in ("-A", "-C", "-q"):
            continue
        flag, value = word[:2], word[2:] or next(words, "")
        option, _, setting = value.replace("=", " ", 1).partition(" ")
        if flag == "-J" or (flag == "-o" and option.lower() == "proxyjump"):
            jump = jump or (value if flag == "-J" else setting.strip())
        elif flag != "-o" or not option.lower().startswith(_IGNORED_OPTIONS):
            what = humanize.clip(option, 40) if flag == "-o" else flag
            raise TargetError(f"{where} has {what}, which is not supported; move it to your ssh config")
    return jump
