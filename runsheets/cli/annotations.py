"""GitHub Actions' annotations: lines of a job's log that put a message on a file in a pull request."""

import os
import re
from pathlib import Path

from runsheets.ansi import visible

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)")


def error(message: str, rule: str, file: Path | None, line: int | None) -> str:
    properties = {"file": file and _in_workspace(file), "line": line, "title": f"runsheets {rule}"}
    given = ",".join(
        f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    return visible(f"::error {given}::{message.translate(_IN_MESSAGE)}")


def as_plain_text(line: str) -> str:
    """The runner would obey a title such as `::stop-commands::x`, so a space goes into its marker."""
    return _COMMAND.sub(r"\g<0> ", line)


def _in_workspace(file: Path) -> Path:
    workspace = Path(os.path.abspath(os.environ.get("GITHUB_WORKSPACE") or "."))
    # Links are resolved, because a pull request shows the lines of the real file.
    real, root = Path(os.path.realpath(file)), os.path.realpath(workspace)
    return real.relative_to(root) if real.is_relative_to(root) else file
