"""Turn a set of targets into a list of them."""

from collections.abc import Mapping
from pathlib import Path

from runsheets.errors import TargetError
from runsheets.targets import TargetList, TargetSet


def resolve(targets: TargetSet, values: Mapping[str, str], directory: Path) -> TargetList:
    if targets.kind not in ("ssh", "command", "each"):
        raise TargetError(f"{targets.kind} targets are not supported")
    return {"names": targets.listed_names(values), "pins": {}, "hosts": {}}
