"""What would keep a block from running on this machine."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.model import Block, Runbook

# The shell on PATH checks the syntax, never the runbook's own interpreter, which could be any program.
_CHECKERS = {"bash": ("bash", "-O", "extglob", "-n"), "sh": ("sh", "-n"), "zsh": ("zsh", "-f", "-n")}
_COMPLAINT = re.compile(r"[^:]*: ?(?:line )?([0-9]+): (.*)")


def cannot_run(runbook: Runbook) -> Iterator[Finding]:
    for step in runbook.documents.values():
        said: set[str] = set()
        for block in (block for block in step.blocks if block.executable):
            for problem in set(_missing(runbook, block)) - said:
                said.add(problem)
                yield Finding(step.path, block.line, problem)
            if error := _syntax_error(block):
                yield Finding(step.path, block.line + error[0], f"shell syntax: {error[1]}")


def _missing(runbook: Runbook, block: Block) -> Iterator[str]:
    directory, program = runbook.own_directory(block), block.command[0]
    if directory and not os.path.isdir(directory):
        yield f"the working directory {directory} does not exist"
        if not os.path.isabs(program) and "/" in program:
            return  # It would be in there.
    if not shutil.which(os.path.join(directory or runbook.dir, program) if "/" in program else program):
        yield f"the interpreter {program} for {block.lang} blocks is not installed"


def _syntax_error(block: Block) -> tuple[int, str] | None:
    checker = _CHECKERS.get(os.path.basename(block.command[0])) or _CHECKERS.get(block.lang)
    if not (checker and (shell := shutil.which(checker[0]))):
        return None
    code = block.code.encode(errors="replace")
    checked = subprocess.run([shell, *checker[1:]], input=code, capture_output=True, env={"LC_ALL": "C"})
    # A here-document that never ends is only a warning to bash, but it swallows the rest of the block.
    if not (complaint := checked.stderr.decode(errors="replace").partition("\n")[0]):
        return None
    found = _COMPLAINT.fullmatch(complaint)
    line, text = (int(found[1]), found[2]) if found else (1, complaint)
    # A script made from an adopted fence has lines of its own.
    return 0 if block.adoption else min(line, block.code.count("\n")), text
