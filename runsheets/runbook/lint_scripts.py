"""The code that a runbook runs, as lint reads it: its blocks, and the commands that fetch its inputs."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runsheets.runbook.adoption import NOT_VALID, PLACEHOLDER_PREFIX
from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.lint_mappings import Mapping, texts_of
from runsheets.runbook.model import Block, Runbook
from runsheets.shell import SHELLS, Call, Scanner, base_name, calls_in, names_set, program_call, scan
from runsheets.yaml_text import as_text

# Check syntax with the shell on PATH, never with the runbook's interpreter, which could be any program.
_CHECKERS = {
    "bash": ("bash", "-O", "extglob", "-n"),
    "sh": ("sh", "-n"),
    # Defining a function only parses its text. `zsh -n` expands some words, and so reads `$(<file)`.
    "zsh": ("zsh", "-f", "-c", 'IFS= read -rd "" code; functions[block]=$code'),
}
_SHELL_ERROR = re.compile(r"[^:]*: ?(?:line )?([0-9]+): (.*)")
_READS_A_PROFILE = re.compile(r"-[a-z]*[li][a-z]*|--(?:login|rcfile|init-file)|(?:BASH_)?ENV=.*")
_PLACEHOLDER = re.compile(rf"""['"]*\$\{{?{PLACEHOLDER_PREFIX}""")
_SCANNED = ("bash", "sh", "dash", "ash")  # zsh and ksh have other builtins, variables and syntax.


@dataclass(frozen=True)
class Script:
    code: str
    command: tuple[str, ...]
    path: Path
    line: int  # Of the fence, or of the `fetch` key.
    directory: Path
    block: Block | None = None
    carries: bool = False

    @property
    def runs(self) -> bool:
        return not self.block or _would_run(self.block)

    @property
    def is_remote(self) -> bool:
        return bool(self.block and self.block.is_remote)

    @cached_property
    def program(self) -> str:
        return next(map(base_name, program_call(self.command)), "")

    @cached_property
    def shell(self) -> str | None:
        """The shell that it is written for, even if something such as `sudo` starts that shell."""
        names = (self.program, *map(base_name, self.command), self.block.lang if self.block else "")
        return next((name for name in names if name in SHELLS), None)

    @property
    def is_readable(self) -> bool:
        """Whether it goes straight to a shell that the scanner knows, which can parse it."""
        return self.runs and self.program in _SCANNED and not self.syntax_error

    @cached_property
    def scanned(self) -> Scanner:
        return scan(self.code if self.shell else "")

    @cached_property
    def calls(self) -> list[Call]:
        return list(calls_in(self.scanned))

    @cached_property
    def names_set(self) -> set[str]:
        # Adopting asks for a variable that nothing sets, but only where there is a review.
        asked = (
            {each.text[1:] for each in self.block.placeholders if each.text[0] == "$"}
            if self.block
            else set()
        )
        return names_set(f"{' '.join(self.command)}\n{self.code}", self.scanned) - asked

    @cached_property
    def unseen_from(self) -> int | None:
        """The offset from which any variable or function may exist, because unseen code has run."""
        if any(map(_READS_A_PROFILE.fullmatch, self.command)):
            return 0
        sourcing = [call for call in self.calls if call.name in ("source", ".", "eval")]
        if sourcing and "()" in self.code:
            return 0  # A function above it may be called below it.
        return min((call.command.words[0].start for call in sourcing), default=None)

    @cached_property
    def syntax_error(self) -> Finding | None:
        checker = _CHECKERS.get(self.program) or _CHECKERS.get(self.block.lang if self.block else "")
        if not (self.runs and checker and (shell := shutil.which(checker[0]))):
            return None
        code = self.code.encode(errors="replace")
        checked = subprocess.run([shell, *checker[1:]], input=code, capture_output=True, env={"LC_ALL": "C"})
        # A here-document that never ends is only a warning to bash, but it swallows the rest of the block.
        if not (message := checked.stderr.decode(errors="replace").partition("\n")[0]):
            return None
        found = _SHELL_ERROR.fullmatch(message)
        line, text = (int(found[1]), found[2]) if found else (1, message)
        return self.finding(line, f"shell syntax: {text}", "shell-syntax")

    def line_at(self, offset: int) -> int:
        return self.code.count("\n", 0, offset) + 1

    def finding(self, line: int, text: str, rule: Rule) -> Finding:
        """`line` is of the code, from 1."""
        return Finding(self.path, self.line + self._below_fence(line), text, rule)

    def _below_fence(self, line: int) -> int:
        if not self.block:
            return 0
        line = min(line, self.code.count("\n"))
        if not self.block.adoption:
            return line
        # An adopted block's script has lost its prompts and output, so look for the line's text.
        wanted = _PLACEHOLDER.split(self.code.split("\n")[line - 1])[0].strip()
        written = enumerate(self.block.fence.split("\n"), 1)
        return next((number for number, text in written if wanted and wanted in text), 0)


def _would_run(block: Block) -> bool:
    """Adopting disables a block that cannot be parsed, and lint must still give the line."""
    return block.executable or (block.disabled or "").startswith(NOT_VALID)


def scripts_of(runbook: Runbook, mappings: Sequence[Mapping]) -> list[Script]:
    """In the order of running. Blocks for the operator's terminal count, for what they leave behind."""
    blocks = [
        Script(
            block.code,
            block.command,
            text.path,
            block.line,
            runbook.own_directory(block) or runbook.dir,
            block,
            runbook.carry and block.runs_in_bash and not block.is_remote,
        )
        for text in texts_of(runbook)
        for block in text.blocks
        if _would_run(block) or block.kind == "terminal"
    ]
    return [*_fetches(runbook, mappings), *blocks]


def _fetches(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Script]:
    for declared in runbook.inputs:
        for mapping in mappings if declared.fetch else ():
            code = as_text(mapping.fields.get("fetch")).strip()
            if mapping.of == "input" and code == str(declared.fetch).strip():
                directory = declared.fetch_in or runbook.dir
                yield Script(f"{code}\n", ("bash",), mapping.path, mapping.line("fetch"), directory)
                break
