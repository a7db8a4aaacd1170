"""Read the attributes that Runme keeps in braces after a fence's language."""

import json
import re
from typing import NamedTuple

_PAIR = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s,]*+))""")
_RUNME_KEYS = frozenset(
    {
        "id",
        "name",
        "cwd",
        "background",
        "interactive",
        "interpreter",
        "ignore",
        "excludeFromRunAll",
        "tag",
        "category",
    }
)


class Attributes(NamedTuple):
    present: bool = False  # Other tools use braces too, with other keys.
    name: str | None = None
    cwd: str | None = None
    interpreter: str | None = None
    background: bool = False
    interactive: bool = False
    ignore: bool = False
    in_run_all: bool = True
    problem: str | None = None


def read_attributes(info: str) -> Attributes:
    _, brace, inside = info.partition("{")
    if inside.lstrip().startswith('"'):
        try:
            values = {
                key: str(value) for key, value in json.loads(brace + inside).items() if value is not None
            }
        except (ValueError, RecursionError):
            # Disable the block: the attributes may say where to run it, or not to run it.
            return Attributes(problem="its attributes are not valid JSON")
    else:
        values = {key: "".join(forms) for key, *forms in _PAIR.findall(inside.rstrip().removesuffix("}"))}
    if not _RUNME_KEYS & values.keys():
        return Attributes()
    if not all(values.get(key, "").isprintable() for key in ("name", "cwd", "interpreter")):
        return Attributes(problem="its attributes hold a control character")
    true = {key for key, value in values.items() if value.lower() == "true"}
    return Attributes(
        present=True,
        name=values.get("name") or None,
        cwd=values.get("cwd") or None,
        interpreter=values.get("interpreter") or None,
        background="background" in true,
        interactive="interactive" in true,
        ignore="ignore" in true,
        in_run_all="excludeFromRunAll" not in true,
    )
