"""What `--check --strict` finds beyond the warnings. It runs nothing from the runbook."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import date

from runsheets.runbook import approval
from runsheets.runbook.blocks import KINDS, OPTIONS
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.lint_conditions import condition_findings
from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.lint_gem import gem_findings
from runsheets.runbook.lint_links import Links
from runsheets.runbook.lint_mappings import Mapping, mappings_of, texts_of
from runsheets.runbook.lint_programs import program_findings
from runsheets.runbook.lint_scripts import Script, scripts_of
from runsheets.runbook.lint_shellcheck import shellcheck_findings
from runsheets.runbook.lint_targets import is_installed, missing_for, unused_set_problems
from runsheets.runbook.lint_variables import READ_BY_PROGRAMS, variable_findings
from runsheets.runbook.model import Block, Runbook
from runsheets.runbook.steps import build_step
from runsheets.yaml_text import as_text

_KEYS = {
    "runbook": (
        *("title", "when_to_use", "blast_radius", "escalation", "prerequisites", "tags"),
        *("inputs", "interpreters", "carry", "backup", "gem", "targets", "environments"),
        *("owner", "last_reviewed", "review_every", *approval.KEYS),
    ),
    "input": ("name", "prompt", "default", "secret", "choices", "pattern", "optional", "fetch"),
    "step": (),  # Every unknown one is in `Step.ignored`.
}
_FLAGS = (*KINDS, *OPTIONS, "interactive")
_KEYS_THAT_READ_INPUTS = ("when", "ask", "with", "fetch")


def lint_runbook(runbook: Runbook) -> list[Finding]:
    return lint_runbooks([runbook])[0]


def lint_runbooks(runbooks: Sequence[Runbook]) -> list[list[Finding]]:
    """The findings of each. This is quicker than one at a time, as they share ShellCheck's processes."""
    links, found, all_scripts = Links(), [], []
    for runbook in runbooks:
        mappings = mappings_of(runbook)
        all_scripts.append(scripts := scripts_of(runbook, mappings))
        found.append({*links.findings(runbook), *_code(runbook, scripts), *_settings(runbook, mappings)})
    return [
        sorted({*ours, *more}) for ours, more in zip(found, shellcheck_findings(all_scripts), strict=True)
    ]


def _code(runbook: Runbook, scripts: Sequence[Script]) -> Iterator[Finding]:
    yield from (script.syntax_error for script in scripts if script.syntax_error)
    yield from program_findings(runbook, scripts)
    yield from variable_findings(runbook, scripts)
    for each in _in_each_environment(runbook):
        yield from _cannot_start(each)


def _settings(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Finding]:
    front = mappings[0]
    yield from _ignored_attributes(runbook, mappings)
    yield from condition_findings(runbook, mappings)
    yield from _overdue_review(runbook, front)
    if runbook.adopted:  # Its keys and flags are some other tool's.
        return
    yield from _invalid_review(runbook, front)
    yield from (front.finding("environments", text, "no-effect") for text in runbook.ignored_keys)
    if not any(step.approval for step in runbook.documents.values()):
        names_a_file = os.path.isfile(runbook.dir / as_text(front.fields.get("approvers")))  # Or is a note.
        for key in front.fields.keys() & {"approval_expires", *["approvers"] * names_a_file}:
            yield front.finding(key, f"{key} has no effect, as no step has approval", "no-effect")
    if isinstance(front.fields.get("backup"), list):  # Other text may be a note.
        text = "backup in the front matter can only be false; list the files in the step that changes them"
        yield front.finding("backup", text, "no-effect")
    yield from _uneven_environments(runbook, front)
    yield from _misspelt_flags(runbook)
    yield from gem_findings(runbook, mappings)
    yield from _unused_inputs(runbook, mappings)
    if "targets" in front.fields and not runbook.has_targets and not runbook.warnings:
        yield from (front.finding("targets", text, "targets") for text in unused_set_problems(front.fields))
    for mapping in mappings:
        yield from _misspelt_keys(mapping)
        yield from _cut_values(mapping) if mapping.of != "input" else ()  # Inputs are in the front matter.
    if runbook.destructive and not runbook.rollback:
        yield _no_rollback(runbook, front)
    for path, line, written in runbook.unincluded_rollbacks:
        text = f"the rollback of {written} never runs; include that file in this runbook's rollback too"
        yield Finding(path, line, text, "no-rollback")


def _uneven_environments(runbook: Runbook, front: Mapping) -> Iterator[Finding]:
    """Production would take whatever the operator's shell has left from staging."""
    environments = runbook.environments.values()
    for declared in (each for each in runbook.inputs if not (each.default or each.optional or each.fetch)):
        lacking = [each.name for each in environments if declared.name not in each.inputs]
        if 0 < len(lacking) < len(environments):
            text = f"{', '.join(lacking)} gives {declared.name} no value, though another environment does"
            yield front.finding("environments", text, "environment-input")


def _ignored_attributes(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Finding]:
    """The model has left out those of a step that never runs, but only a draft knows the file of each."""
    lines = {line for step in runbook.documents.values() for line, _ in step.ignored_lines}
    for draft in (mapping.draft for mapping in mappings if mapping.draft and lines):
        for line, text in build_step(draft, ()).ignored_lines:
            if line in lines:
                yield Finding(draft.path, line, text, "no-effect")


def _in_each_environment(runbook: Runbook) -> list[Runbook]:
    """One in which it cannot run is left out: that is a warning already."""
    usable = [each for each in runbook.bound.values() if isinstance(each, Runbook)]
    return usable if usable and not runbook.environment else [runbook]


def _cannot_start(runbook: Runbook) -> Iterator[Finding]:
    """What would keep a block from starting on this machine."""
    for text in texts_of(runbook):
        reported: set[tuple[str, Rule]] = set()
        for block in (block for block in text.blocks if block.executable):
            for problem in set(_missing(runbook, block)) - reported:
                reported.add(problem)
                yield Finding(text.path, block.line, *problem)


def _missing(runbook: Runbook, block: Block) -> Iterator[tuple[str, Rule]]:
    if block.on and block.is_remote:
        yield from missing_for(block.on, runbook.dir)
        return
    directory, program = runbook.own_directory(block), block.command[0]
    if directory and not os.path.isdir(directory):
        yield f"the working directory {directory} does not exist", "missing-path"
        if not os.path.isabs(program) and "/" in program:
            return  # The interpreter would be in the missing directory.
    if not is_installed(program, directory or runbook.dir):
        yield f"the interpreter {program} for {block.lang} blocks is not installed", "missing-program"


def _overdue_review(runbook: Runbook, front: Mapping) -> Iterator[Finding]:
    if runbook.review_overdue:
        text = f"a review was due on {runbook.review_due}"
        yield front.finding("last_reviewed", text, "review-overdue")


def _invalid_review(runbook: Runbook, front: Mapping) -> Iterator[Finding]:
    last, every = front.fields.get("last_reviewed"), front.fields.get("review_every")
    if last is not None and not runbook.last_reviewed:
        yield front.finding("last_reviewed", "last_reviewed must be a date, as YYYY-MM-DD", "review-invalid")
    # It may be tomorrow already where the reviewer is.
    if runbook.last_reviewed and (runbook.last_reviewed - date.today()).days > 1:
        yield front.finding("last_reviewed", "last_reviewed is in the future", "review-invalid")
    if every is not None and runbook.review_every is None:
        yield front.finding("review_every", "review_every must be a period, such as 90d", "review-invalid")
    if every is not None and last is None:
        yield front.finding("review_every", "review_every needs a last_reviewed date", "review-invalid")


def _unused_inputs(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Finding]:
    own = [mapping for mapping in mappings if not mapping.included]
    words = _words_used(runbook, mappings)
    for mapping in own:
        name = as_text(mapping.fields.get("name"))
        if mapping.of == "input" and name and name not in words and not READ_BY_PROGRAMS.fullmatch(name):
            yield mapping.finding("name", f"input {name} is not used by any block", "unused-input")


def _words_used(runbook: Runbook, mappings: Sequence[Mapping]) -> set[str]:
    """Every word of the code, since a language other than shell has no `$` before a name."""
    blocks = [block for each in _in_each_environment(runbook) for block in each.blocks.values()]
    texts = [block.code for block in blocks if block.kind not in ("display", "expect")]
    texts += [name for block in blocks for each in block.bindings for name in each.sources]
    texts += [path for text in texts_of(runbook) for path in text.backup]
    texts += [word for command in runbook.interpreters.values() for word in command]
    texts += [str(each.fields.get(key) or "") for each in mappings for key in _KEYS_THAT_READ_INPUTS]
    sets = {step.on for each in _in_each_environment(runbook) for step in each.documents.values()}
    sets |= {block.on for block in blocks}
    texts += [name for each in sets if each for name in (*each.variables, *each.send)]
    return set(re.findall(r"\w+", "\n".join(texts)))


def _no_rollback(runbook: Runbook, front: Mapping) -> Finding:
    where = "a ## Rollback section" if runbook.single_file else "rollback.md"
    text = f"the runbook is destructive and has no rollback; add {where}"
    if not (step := next((step for step in runbook.steps if step.destructive), None)):
        return front.finding("blast_radius", text, "no-rollback")
    if block := next((block for block in step.blocks if block.destructive), None):
        return Finding(runbook.part_of(block).path, block.line, text, "no-rollback")
    return Finding(step.path, step.body_line, text, "no-rollback")


def _misspelt_keys(mapping: Mapping) -> Iterator[Finding]:
    for key in mapping.fields:
        if meant := suggestion(key, _KEYS[mapping.of]):
            yield mapping.finding(key, f"unknown key '{key}' is ignored; did you mean '{meant}'?", "misspelt")


def _cut_values(mapping: Mapping) -> Iterator[Finding]:
    for line in mapping.fields.lines_cut_at_hash():
        text = "YAML cuts this value at the #; put the value in quotes, or start a comment with `# `"
        yield Finding(mapping.path, mapping.first_line + line - 1, text, "cut-value")


def _misspelt_flags(runbook: Runbook) -> Iterator[Finding]:
    for block in runbook.blocks.values():
        for flag in block.flags:
            if meant := suggestion(word := flag.partition("=")[0], _FLAGS):
                text = f"unknown flag '{word}' is ignored; did you mean '{meant}'?"
                yield Finding(runbook.part_of(block).path, block.line, text, "misspelt")
