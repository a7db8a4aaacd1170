"""What `--check --strict` finds beyond the warnings. It runs nothing from the runbook."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from runsheets.runbook import sections
from runsheets.runbook.blocks import KINDS, OPTIONS, is_extension
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.lint_targets import is_installed, missing_for, unused_set_problems
from runsheets.runbook.markdown import new_parser
from runsheets.runbook.model import Block, Runbook, Step
from runsheets.runbook.source import read_source
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.target_sets import LOCAL
from runsheets.shell import base_name, program_call
from runsheets.yaml_text import Fields, as_boolean, as_text

# Programs read these from the environment, so no block has to name them.
_READ_BY_PROGRAMS = re.compile(
    r"PG[A-Z_]+|KUBECONFIG|(?:AWS|AZURE|CLOUDSDK|GOOGLE|DOCKER|MYSQL|REDISCLI|VAULT|TF|GH|GITHUB)_\w+"
)

# Check syntax with the shell on PATH, never with the runbook's interpreter, which could be any program.
_CHECKERS = {
    "bash": ("bash", "-O", "extglob", "-n"),
    "sh": ("sh", "-n"),
    # Defining a function only parses its text. `zsh -n` expands some words, and so reads `$(<file)`.
    "zsh": ("zsh", "-f", "-c", 'IFS= read -rd "" code; functions[block]=$code'),
}
_SHELL_ERROR = re.compile(r"[^:]*: ?(?:line )?([0-9]+): (.*)")

_KEYS = {
    "runbook": (
        *("title", "when_to_use", "blast_radius", "escalation", "prerequisites", "tags"),
        *("inputs", "interpreters", "carry", "gem", "targets"),
    ),
    "input": ("name", "prompt", "default", "secret", "choices", "pattern"),
    "step": (),  # Every unknown one is in `Step.ignored`.
}
_FLAGS = (*KINDS, *OPTIONS, "interactive")

_GEM_ADVICE = "if this runbook is not for the gem, put `gem: false` in its front matter"
_EXTENSION_KEYS = {"runbook": ("carry",), "input": ("choices", "pattern"), "step": ("backup",)}
_TEXTS = ("title", "when_to_use", "blast_radius", "escalation", "prompt", "default")
_LISTS = ("tags", "prerequisites")
_SWITCHES = ("secret", "destructive")

# Unquoted scalars that Ruby's YAML converts, so that the gem would print them differently.
_CHANGED_BY_RUBY = re.compile(
    r"""(?i:yes|no|on|off|[-+]?\.inf|\.nan) | True|TRUE|False|FALSE | :\S.*
      | [-+]?0[0-7_,]+ | [-+]?0x[0-9a-fA-F_,]+ | [-+]?0b[01_,]+
      | \+[0-9][0-9.]* | [-+]?[1-9][0-9]*(?:[_,][0-9]+)+(?:\.[0-9]+)?
      | [-+]?(?:[0-9]+\.[0-9]+0|0[0-9]+\.[0-9]+|\.[0-9]+|[0-9]+\.|[0-9]*\.[0-9]*[eE][-+][0-9]+)
      | [-+]?[0-9]+(?::[0-5]?[0-9]){1,2}(?:\.[0-9]*)?
      | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2}[Tt ][0-9]{1,2}:[0-9]{2}:[0-9]{2}.*
    """,
    re.VERBOSE,
)


class Finding(NamedTuple):
    path: Path
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


@dataclass(frozen=True)
class _Mapping:
    """A YAML mapping as the author typed it, with its position. The model keeps neither."""

    of: Literal["runbook", "input", "step"]
    fields: Fields
    path: Path
    first_line: int
    spans_lines: bool = False  # It is a comment of several lines.

    def finding(self, key: str, text: str) -> Finding:
        return Finding(self.path, self.first_line + self.fields.line(key) - 1, text)


def _mappings(runbook: Runbook) -> Iterator[_Mapping]:
    """The front matter first, then each input and each step's attributes."""
    main = read_source(runbook.main_path, runbook.main_path.name, Stamps())
    yield _Mapping("runbook", main.fields, main.path, main.fields_line)
    listed = main.fields.get("inputs")
    for fields in listed if isinstance(listed, list) else ():
        if isinstance(fields, Fields):
            yield _Mapping("input", fields, main.path, main.fields_line)
    if runbook.single_file:
        for draft in sections.split(main, main.outline(main.body, main.body_line)):
            spans_lines = "\n" in (draft.comment or "")
            yield _Mapping("step", draft.attributes, main.path, draft.attributes_line, spans_lines)
        return
    for step in runbook.documents.values():
        if step is not runbook.landing:
            source = read_source(step.path, step.path.name, Stamps())
            yield _Mapping("step", source.fields, source.path, source.fields_line)


def lint_runbook(runbook: Runbook) -> list[Finding]:
    findings = [*_cannot_run(runbook), *_broken_links(runbook)]
    findings += [
        Finding(step.path, *each) for step in runbook.documents.values() for each in step.ignored_lines
    ]
    if not runbook.adopted:  # An adopted file's keys and flags are some other tool's.
        findings += _authoring(runbook, list(_mappings(runbook)))
    return sorted(set(findings))


def _authoring(runbook: Runbook, mappings: list[_Mapping]) -> Iterator[Finding]:
    front = mappings[0]
    for_gem = "gem" not in front.fields or as_boolean(front.fields["gem"]) is not False
    yield from _misspelt_flags(runbook)
    yield from _extension_flags(runbook) if for_gem else ()
    words = _words_used(runbook)
    if "targets" in front.fields and not runbook.has_targets and not runbook.warnings:
        yield from (front.finding("targets", text) for text in unused_set_problems(front.fields))
    for mapping in mappings:
        yield from _misspelt_keys(mapping)
        yield from _cut_values(mapping) if mapping.of != "input" else ()  # Inputs are in the front matter.
        yield from _differing_values(mapping) if for_gem else ()
        name = as_text(mapping.fields.get("name"))
        if mapping.of == "input" and name and name not in words and not _READ_BY_PROGRAMS.fullmatch(name):
            yield mapping.finding("name", f"input {name} is not used by any block")
    if runbook.destructive and not runbook.rollback:
        yield _no_rollback(runbook, front)


def _words_used(runbook: Runbook) -> set[str]:
    """Every word of the code, since a language other than shell has no `$` before a name."""
    texts = [block.code for block in runbook.blocks.values() if block.kind not in ("display", "expect")]
    texts += [path for step in runbook.documents.values() for path in step.backup]
    texts += [word for command in runbook.interpreters.values() for word in command]
    sets = {step.on for step in runbook.documents.values()} | {block.on for block in runbook.blocks.values()}
    texts += [name for each in sets if each for name in (*each.variables, *each.send)]
    return set(re.findall(r"\w+", "\n".join(texts)))


def _no_rollback(runbook: Runbook, front: _Mapping) -> Finding:
    where = "a ## Rollback section" if runbook.single_file else "rollback.md"
    text = f"the runbook is destructive and has no rollback; add {where}"
    if not (step := next((step for step in runbook.steps if step.destructive), None)):
        return front.finding("blast_radius", text)
    return Finding(step.path, next((b.line for b in step.blocks if b.destructive), step.body_line), text)


def _cannot_run(runbook: Runbook) -> Iterator[Finding]:
    """What would keep a block from running on this machine."""
    for step in runbook.documents.values():
        reported: set[str] = set()
        for block in (block for block in step.blocks if block.executable):
            for problem in set(_missing(runbook, block)) - reported:
                reported.add(problem)
                yield Finding(step.path, block.line, problem)
            if error := _syntax_error(block):
                yield Finding(step.path, block.line + error[0], f"shell syntax: {error[1]}")


def _missing(runbook: Runbook, block: Block) -> Iterator[str]:
    if block.on and block.is_remote:
        yield from missing_for(block.on, runbook.dir)
        return
    directory, program = runbook.own_directory(block), block.command[0]
    if directory and not os.path.isdir(directory):
        yield f"the working directory {directory} does not exist"
        if not os.path.isabs(program) and "/" in program:
            return  # The interpreter would be in the missing directory.
    if not is_installed(program, directory or runbook.dir):
        yield f"the interpreter {program} for {block.lang} blocks is not installed"


def _syntax_error(block: Block) -> tuple[int, str] | None:
    program = next(map(base_name, program_call(block.command)), "")
    checker = _CHECKERS.get(program) or _CHECKERS.get(block.lang)
    if not (checker and (shell := shutil.which(checker[0]))):
        return None
    code = block.code.encode(errors="replace")
    checked = subprocess.run([shell, *checker[1:]], input=code, capture_output=True, env={"LC_ALL": "C"})
    # A here-document that never ends is only a warning to bash, but it swallows the rest of the block.
    if not (message := checked.stderr.decode(errors="replace").partition("\n")[0]):
        return None
    found = _SHELL_ERROR.fullmatch(message)
    line, text = (int(found[1]), found[2]) if found else (1, message)
    # An adopted block's script does not line up with its fence.
    return 0 if block.adoption else min(line, block.code.count("\n")), text


def _broken_links(runbook: Runbook) -> Iterator[Finding]:
    for step in runbook.documents.values():
        for line, target in _targets(step):
            try:
                parts = urlsplit(target)
            except ValueError:
                continue
            relative = parts.path and not (parts.scheme or parts.netloc or parts.path.startswith("/"))
            if relative and not os.path.exists(os.path.normpath(step.path.parent / unquote(parts.path))):
                yield Finding(step.path, line, f"the link to {unquote(parts.path)} leads to no file")


def _targets(step: Step) -> Iterator[tuple[int, str]]:
    line = step.body_line
    for token in new_parser().parse(step.body):
        line = step.body_line + token.map[0] if token.map else line
        for child in token.children or ():
            line += child.type in ("softbreak", "hardbreak")
            if target := child.attrGet("href") or child.attrGet("src"):
                yield line, str(target)


def _misspelt_keys(mapping: _Mapping) -> Iterator[Finding]:
    for key in mapping.fields:
        if meant := suggestion(key, _KEYS[mapping.of]):
            yield mapping.finding(key, f"unknown key '{key}' is ignored; did you mean '{meant}'?")


def _cut_values(mapping: _Mapping) -> Iterator[Finding]:
    for line in mapping.fields.lines_cut_at_hash():
        text = "YAML cuts this value at the #; put the value in quotes, or start a comment with `# `"
        yield Finding(mapping.path, mapping.first_line + line - 1, text)


def _misspelt_flags(runbook: Runbook) -> Iterator[Finding]:
    for block in runbook.blocks.values():
        for flag in block.flags:
            if meant := suggestion(word := flag.partition("=")[0], _FLAGS):
                text = f"unknown flag '{word}' is ignored; did you mean '{meant}'?"
                yield Finding(runbook.documents[block.step].path, block.line, text)


def _differing_values(mapping: _Mapping) -> Iterator[Finding]:
    """The values that the Ruby gem would read differently."""
    if mapping.spans_lines:
        text = f"the gem ignores a comment of several lines; {_GEM_ADVICE}"
        yield Finding(mapping.path, mapping.first_line, text)
    for key, value in mapping.fields.items():
        typed = mapping.fields.typed(key)
        if mapping.of == "step" and key in ("on", "each") and value != LOCAL:
            text = f"the gem ignores '{key}', and would run this step once, locally; {_GEM_ADVICE}"
            yield mapping.finding(key, text)
        elif key in _EXTENSION_KEYS[mapping.of]:
            yield mapping.finding(key, f"the gem ignores '{key}'; {_GEM_ADVICE}")
        elif key in _SWITCHES and typed.startswith(("'", '"')) and as_boolean(value):
            yield mapping.finding(key, f"the gem ignores {key}: {typed}; take off the quotes")
        elif key == "timeout" and re.fullmatch("0+[1-7][0-7]+", typed):
            yield mapping.finding(key, f"the gem reads timeout: {typed} as octal; take off the leading zero")
        elif key in _TEXTS and (_CHANGED_BY_RUBY.fullmatch(typed) or typed.startswith(("[", "{"))):
            # The value is left out, as it may be a secret's default.
            yield mapping.finding(key, f"the gem would not read this {key} as it is typed; put it in quotes")
        elif key in _LISTS:
            for item in value if isinstance(value, list) else [value]:
                if _CHANGED_BY_RUBY.fullmatch(str(item)) and not re.search(
                    f"['\"]{re.escape(str(item))}", typed
                ):
                    yield mapping.finding(
                        key, f"the gem would not read {item} as it is typed; put it in quotes"
                    )


def _extension_flags(runbook: Runbook) -> Iterator[Finding]:
    for block in runbook.blocks.values():
        if used := ", ".join(filter(is_extension, block.flags)):
            where = "locally, " if block.is_remote else ""
            text = f"the gem would run this block {where}without {used}; {_GEM_ADVICE}"
            yield Finding(runbook.documents[block.step].path, block.line, text)
