"""Turn a set of targets into a list of them, and pin what their names depend on."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from runsheets import limits
from runsheets.errors import TargetError
from runsheets.process import clients, inventory
from runsheets.process.query import ask, ask_json
from runsheets.targets import TARGET, TargetList, TargetSet, check_name

_PASSWORD_IN_URL = re.compile(r"://[^/@]*:[^/@]*@|^https?://[^/]*@")

# A set that the run has resolved, its values, and its pins.
Pinned = tuple[TargetSet, Mapping[str, str], dict[str, str]]


def resolve(
    targets: TargetSet, values: Mapping[str, str], directory: Path, earlier: Sequence[Pinned] = ()
) -> TargetList:
    """Raises TargetError. The list may be empty, and holds no password or token.

    What a set leaves to its client's current choice, it takes from an `earlier` set that did the same.
    """
    found: TargetList = {"names": targets.listed_names(values), "pins": {}, "hosts": {}}
    if not targets.is_remote:
        return found
    if targets.kind == "inventory":
        limit = targets.limit and clients.word(targets.limit, values)
        found["hosts"] = inventory.read(clients.word(targets.inventory or "", values), limit, directory)
        found["names"] = list(found["hosts"])
    elif targets.kind == "kubectl":
        options = clients.words(targets.options, values)
        found["pins"] = _kubernetes(options, directory, _shared_pins(options, earlier))
        if targets.selector:
            found["names"] = _pods(targets, values, found["pins"], directory)
    elif targets.kind == "docker":
        found["pins"] = _container_engine(targets, directory, earlier)
    _check(targets, values, found)
    return found


def _check(targets: TargetSet, values: Mapping[str, str], found: TargetList) -> None:
    """Refuse now what would otherwise fail on each target in turn."""
    if (count := len(found["names"])) > limits.TARGETS:
        raise TargetError(f"there are {count:,} names, which is over the limit of {limits.TARGETS:,}")
    for pin in ("server", "endpoint"):
        if _PASSWORD_IN_URL.search(found["pins"].get(pin, "")):
            raise TargetError(f"the {pin}'s address holds a password, so it cannot go on record")
    for name in found["names"]:
        check_name(name)
    if found["names"]:
        values = {**values, TARGET: found["names"][0]}
        clients.sudo_user(targets, values)
        clients.words((*targets.command, targets.container or ""), values)


def _shared_pins(options: list[str], earlier: Sequence[Pinned]) -> dict[str, str]:
    """Each pin of the first earlier set that has the same options for it."""
    context = [("--kubeconfig",), ("--context",)]
    depends_on: dict[str, list[tuple[str, ...]]] = {
        "context": [*context],
        "namespace": [*context, ("--namespace", "-n")],
        "server": [*context, ("--cluster",), ("--server", "-s")],
    }
    shared: dict[str, str] = {}
    for targets, values, pins in earlier:
        if targets.kind == "kubectl":
            theirs = clients.words(targets.options, values)
            for pin, names in depends_on.items():
                if all(_option(options, *name) == _option(theirs, *name) for name in names):
                    shared.setdefault(pin, pins[pin])
    return shared


def _kubernetes(options: list[str], directory: Path, shared: dict[str, str]) -> dict[str, str]:
    """`config view` heeds --kubeconfig and --context, but no other option."""
    with ask_json(["kubectl", *options, "config", "view", "--output=json"], directory) as config:
        name = shared.get("context") or _option(options, "--context") or config.get("current-context")
        contexts = {each["name"]: each["context"] for each in config.get("contexts") or ()}
        if name not in contexts:
            raise TargetError(
                f"kubectl has no context named {name}" if name else "kubectl has no current context"
            )
        servers = {each["name"]: each["cluster"]["server"] for each in config.get("clusters") or ()}
        cluster = _option(options, "--cluster") or contexts[name]["cluster"]
        if not (server := _option(options, "--server", "-s") or servers.get(cluster)):
            raise TargetError(f"kubectl has no cluster named {cluster}")
        namespace = _option(options, "--namespace", "-n") or contexts[name].get("namespace") or "default"
        return {"context": name, "namespace": namespace, "server": server} | shared


def _option(options: list[str], long: str, short: str | None = None) -> str | None:
    value = None
    for word, following in zip(options, [*options[1:], ""], strict=False):
        if word in (long, short):
            value = following
        elif word.startswith(f"{long}="):
            value = word.partition("=")[2]
        elif short and word.startswith(short):
            value = word.removeprefix(short).removeprefix("=")
        if value == "":  # kubectl would quietly use its default.
            raise TargetError(f"kubectl's {long} is empty")
    return value


def _pods(targets: TargetSet, values: Mapping[str, str], pins: dict[str, str], directory: Path) -> list[str]:
    """Those that are running and are not being deleted. No other can run a block."""
    selector = clients.word(targets.selector or "", values)
    command = [
        *clients.kubectl(targets, values, pins),
        "get",
        "pods",
        f"--selector={selector}",
        "--output=json",
    ]
    with ask_json([*command, "--field-selector=status.phase=Running"], directory) as answer:
        pods = [pod["metadata"] for pod in answer["items"]]
        return [pod["name"] for pod in pods if not pod.get("deletionTimestamp")]


def _container_engine(targets: TargetSet, directory: Path, earlier: Sequence[Pinned]) -> dict[str, str]:
    only_podman = shutil.which("podman") and not shutil.which("docker")
    program = targets.program or ("podman" if only_podman else "docker")
    shared = next((pins for _, _, pins in earlier if pins.get("program") == program), None)
    return shared or {"program": program, **(_podman if program == "podman" else _docker)(directory)}


def _docker(directory: Path) -> dict[str, str]:
    with ask_json(["docker", "context", "inspect"], directory) as contexts:
        name, endpoint = contexts[0]["Name"], contexts[0]["Endpoints"]["docker"]["Host"]
        has_own_tls = name != "default" and endpoint.startswith("tcp://")
        return {"endpoint": endpoint, **({"context": name} if has_own_tls else {})}


def _podman(directory: Path) -> dict[str, str]:
    name = os.environ.get("CONTAINER_CONNECTION")
    if not name and (endpoint := os.environ.get("CONTAINER_HOST")):
        return {"endpoint": endpoint}
    if (
        not name
        and ask(["podman", "info", "--format={{.Host.ServiceIsRemote}}"], directory).strip() == "false"
    ):
        return {"endpoint": "local"}
    with ask_json(["podman", "system", "connection", "list", "--format=json"], directory) as connections:
        for each in connections:
            if each["Name"] == name or (not name and each["Default"]):
                return {"endpoint": each["URI"], "connection": each["Name"]}
    raise TargetError(
        f"podman has no connection named {name}" if name else "podman has no default connection"
    )
