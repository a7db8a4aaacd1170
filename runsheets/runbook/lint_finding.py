"""What lint reports. Scripts and `--ignore` use the rules' names, so a name never changes."""

from pathlib import Path
from typing import Literal, NamedTuple, get_args

Rule = Literal[
    "missing-program",
    "missing-script",
    "missing-path",
    "unset-variable",
    "shell-syntax",
    "shellcheck",
    "dead-link",
    "dead-anchor",
    "review-overdue",
    "review-invalid",
    "when-order",
    "when-choice",
    "unused-input",
    "environment-input",
    "targets",
    "misspelt",
    "no-effect",
    "cut-value",
    "no-rollback",
    "gem",
]
RULES: tuple[str, ...] = get_args(Rule)


class Finding(NamedTuple):
    path: Path
    line: int
    text: str
    rule: Rule

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"
