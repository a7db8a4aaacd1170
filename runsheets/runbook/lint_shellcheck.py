"""ShellCheck's warnings and errors, where it is installed. It only reads the code."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runsheets.humanize import clip
from runsheets.runbook.adoption import PLACEHOLDER_PREFIX
from runsheets.runbook.lint_finding import Finding
from runsheets.runbook.lint_scripts import Script

_DIALECTS = {"bash": "bash", "sh": "sh", "dash": "dash", "ash": "dash", "ksh": "ksh"}
_FILES_AT_ONCE = 2000  # Their short names fit on any command line.

_NEVER = frozenset(
    {2034, 2154}  # Variables come from the environment, and may be for a later block. Lint has its own rule.
    | {1008, 1071, 1084, 1104, 1113, 1114, 1115, 1128, 2096, 2148, 2239}  # The #! line is not used.
    | {1010}  # It objects to `echo done`. A missing semicolon is a syntax error, which the shell reports.
    | {1090, 1091}  # It does not read the files that a block sources.
)
_CANNOT_PARSE = 1072
_UNCHECKED_CD = 2164
_UNCALLED_FUNCTION = 2120
_EXITS_ON_ERROR = re.compile(r"-[a-z]*e[a-z]*|errexit")

Comment = dict[str, Any]


def shellcheck_findings(groups: Sequence[Sequence[Script]]) -> list[list[Finding]]:
    """The findings of each group of scripts. They all share a few processes."""
    found: list[list[Finding]] = [[] for _ in groups]
    if not (program := shutil.which("shellcheck")):
        return found
    by_dialect: dict[str, list[tuple[Script, list[Finding]]]] = defaultdict(list)
    for group, findings in zip(groups, found, strict=True):
        for script in group:
            if script.runs and script.shell in _DIALECTS and not script.syntax_error:
                by_dialect[_DIALECTS[script.shell]].append((script, findings))
    for dialect, work in by_dialect.items():
        codes = list(dict.fromkeys(script.code for script, _ in work))
        try:
            comments = _run(os.path.abspath(program), dialect, codes)
        except (OSError, ValueError) as error:
            script, findings = work[0]
            findings.append(script.finding(0, f"ShellCheck failed: {clip(str(error), 200)}", "shellcheck"))
            continue
        for script, findings in work:
            findings += _findings(script, comments[script.code])
    return found


def _run(program: str, dialect: str, codes: Sequence[str]) -> dict[str, list[Comment]]:
    comments: dict[str, list[Comment]] = {code: [] for code in codes}
    command = [program, "--norc", "--format=json1", "--severity=warning", f"--shell={dialect}"]
    with tempfile.TemporaryDirectory(prefix="runsheets-lint-") as directory:
        names = [str(number) for number in range(len(codes))]
        for name, code in zip(names, codes, strict=True):
            Path(directory, name).write_bytes(code.encode(errors="replace"))
        for start in range(0, len(names), _FILES_AT_ONCE):
            files = names[start : start + _FILES_AT_ONCE]
            done = subprocess.run(
                [*command, *files], cwd=directory, stdin=subprocess.DEVNULL, capture_output=True
            )
            if done.returncode not in (0, 1) or not done.stdout.startswith(b'{"comments"'):
                said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
                raise ValueError(said or f"it gave no report, and exit status {done.returncode}")
            for comment in json.loads(done.stdout)["comments"]:
                if comment["file"].isdigit():
                    comments[codes[int(comment["file"])]].append(comment)
    return comments


def _findings(script: Script, comments: Sequence[Comment]) -> Iterator[Finding]:
    if any(comment["code"] == _CANNOT_PARSE for comment in comments):
        return  # The shell itself accepted the code.
    ignored = set(_NEVER)
    if any(map(_EXITS_ON_ERROR.fullmatch, script.command)):
        ignored.add(_UNCHECKED_CD)
    if script.carries:
        ignored.add(_UNCALLED_FUNCTION)
    lines = script.code.split("\n")
    for comment in comments:
        is_rewritten = PLACEHOLDER_PREFIX in lines[min(comment["line"], len(lines)) - 1]
        if comment["code"] not in ignored and not is_rewritten:
            yield script.finding(comment["line"], f"SC{comment['code']}: {comment['message']}", "shellcheck")
