"""A runbook drafted from what worked in a run."""

import itertools
import math
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from runsheets import humanize, targets
from runsheets.ansi import visible
from runsheets.errors import RecordError, RunbookError
from runsheets.history.draft_sources import Copy
from runsheets.history.draft_work import Note, Work, read_work
from runsheets.history.stored import StoredRun, versions
from runsheets.history.transcript import Part, parts_of, visible_prose, visible_span
from runsheets.record import transcript
from runsheets.record.outline import words_in
from runsheets.redact import is_secret
from runsheets.runbook import ROLES, Block, load_runbook
from runsheets.runbook.header import BUILT_IN
from runsheets.runbook.ignored import name_problem, unused_shebang
from runsheets.runbook.model import DEFAULT_TIMEOUT
from runsheets.runbook.target_sets import IN_PLACE
from runsheets.variable_names import VARIABLE_NAME
from runsheets.yaml_text import Value

_LONGEST_DEFAULT = 1000


def render_draft(run: StoredRun) -> str:
    parts = parts_of(run)
    found = read_work(parts)
    if not any(isinstance(each, Work) and each.code for each in found):
        raise RecordError(f"nothing that was run in {run.name} passed, so there is nothing to draft")
    # A set can depend on more than a draft takes over. Its blocks are then left to be run by hand.
    for keep_sets in (True, False):
        text = _Draft(run, parts, found, keep_sets=keep_sets).text()
        if not (problem := _problem(text)):
            return text
    raise RecordError(f"no runbook can be drafted from {run.name}: {problem}")


def _problem(text: str) -> str | None:
    with tempfile.TemporaryDirectory(prefix="runsheets-") as directory:
        (path := Path(directory, "draft.md")).write_bytes(text.encode(errors="replace"))
        try:
            return next(iter(load_runbook(path).warnings), None)
        except RunbookError as error:
            return str(error).replace(f"{directory}/", "")


@dataclass
class _Step:
    first: Work
    attributes: dict[str, str]
    items: list[Work | Note] = field(default_factory=list)


class _Draft:
    def __init__(
        self, run: StoredRun, parts: list[Part], found: list[Work | Note], *, keep_sets: bool
    ) -> None:
        self._run, self._parts, self._keep_sets = run, parts, keep_sets
        self._sets: dict[str, Value] = {}
        self._found = [self._placed(each) if isinstance(each, Work) else each for each in found]
        self._work = [each for each in self._found if isinstance(each, Work)]
        self._interpreters: dict[str, tuple[str, ...]] = {}
        self._values = self._read_values()
        self._home = _directory(run)
        self._carries = any(
            each["type"] == "variables" and {"variables", "functions", "cwd"} & each.keys()
            for part in parts
            for each in part.run.entries
        )

    def text(self) -> str:
        preamble, steps = self._steps()
        sections = [self._section(step, is_last=step is steps[-1]) for step in steps]
        body = "".join([*self._introduction(), *_losses(self._run), *map(_note, preamble), *sections])
        return f"---\n{_yaml(self._front_matter())}---\n\n{body}".removesuffix("\n")

    def _placed(self, work: Work) -> Work:
        """What ran on targets must never come to run here instead."""
        if work.on is None:
            return work
        remarks = [*work.remarks, f"It passed on {targets.fold(work.targets)}."]
        is_written_out = _is_each(work.on) or (":" in work.on and work.on.partition(":")[0] in IN_PLACE)
        is_named = work.definition and self._sets.get(work.on, work.definition) == work.definition
        if self._keep_sets and work.local is not None and (is_written_out or is_named):
            self._sets |= {} if is_written_out else {work.on: work.definition}
            return replace(work, remarks=remarks)
        remarks.append("Its targets could not be taken over, so run it on them by hand, or add them.")
        if work.kind == "destructive":
            remarks.append("It is destructive.")
        return Work(
            work.step,
            work.title,
            work.code,
            work.language,
            kind="terminal",
            by=work.by,
            remarks=remarks,
            inputs=work.inputs,
            approval=work.approval,
        )

    def _read_values(self) -> dict[str, str | None]:
        """Each input's last value. A secret has None."""
        values: dict[str, str | None] = {}
        for work in self._work:
            values |= work.inputs
        values |= {name: str(value) for name, value in self._run.record.inputs.items()}
        for entry in (entry for part in self._parts for entry in part.run.entries):
            if entry["type"] == "open" or entry["type"] == "inputs":
                values |= dict.fromkeys(entry["secrets"])
        return {
            name: None if value is None or is_secret(name, value) else value
            for name, value in values.items()
            if VARIABLE_NAME.fullmatch(name) and not name_problem(name, is_input=True)
        }

    def _front_matter(self) -> dict[str, Any]:
        run = self._run
        protection = {"protected": True} if run.opening.get("protected") else {}
        fields = {
            "title": f"Draft: {_title((run.why or '') if run.record.is_blank else run.record.title)}",
            "inputs": [_input(name, value) for name, value in self._values.items()],
            "environments": run.state.environment and {run.state.environment: protection},
            "targets": _plain(self._sets),
            "interpreters": {
                language: shlex.join(command)
                for language, command in self._interpreters.items()
                if command != BUILT_IN.get(language)
            },
            "carry": self._carries,
        }
        return {key: value for key, value in fields.items() if value}

    def _introduction(self) -> Iterator[str]:
        run = self._run
        why = f" Its reason was: {_prose(run.why)}" if run.why else ""
        yield f"Drafted from run {visible_span(run.name)} ({run.headline}).{why}\n\n"
        yield "Read every step before you use it. It has what passed, in order, and no failed attempt.\n\n"
        if self._home:
            yield f"It ran in {visible_span(self._home)}, where its paths start.\n\n"
        for part in (part for part in self._parts if part.verification.state == "altered"):
            yield f"**The record of run {_prose(part.run.name)} has been altered.**\n\n"
        if run.missing:
            yield f"**Run {_prose(run.missing)} came before, and is missing, so its work is not here.**\n\n"
        for approval in (each for each in run.state.tracker.people.approvals if each.state == "overridden"):
            yield f"In that run, the approval of {_prose(f'{approval.step.slug} was {approval.summary}')}\n\n"

    def _steps(self) -> tuple[list[Note], list[_Step]]:
        """A step's blocks stay together, as each target goes through them all before the next starts."""
        preamble: list[Note] = []
        steps: list[_Step] = []
        for each in self._found:
            if isinstance(each, Note):
                (steps[-1].items if steps else preamble).append(each)
                continue
            attributes = self._attributes(each)
            if not (steps and _continues(steps[-1], each, attributes)):
                steps.append(_Step(each, {}))
            steps[-1].attributes |= attributes
            steps[-1].items.append(each)
        return preamble, steps

    def _attributes(self, work: Work) -> dict[str, str]:
        attributes = {}
        if work.on:
            attributes["each" if _is_each(work.on) else "on"] = work.on
        if work.on and not _is_each(work.on):
            cwd = None if work.local or work.cwd == "~" else work.cwd
        elif work.cwd and self._home and Path(work.cwd).is_relative_to(self._home):
            cwd = os.path.relpath(work.cwd, self._home)
        else:
            cwd = work.cwd
        return attributes | ({"cwd": cwd} if cwd and cwd != "." else {})

    def _section(self, step: _Step, *, is_last: bool) -> str:
        work = [each for each in step.items if isinstance(each, Work)]
        attributes = [f"{key}: {_attribute(value)}" for key, value in step.attributes.items()]
        longest = max(each.seconds if each.kind != "background" else 0 for each in work)
        if 2 * longest > DEFAULT_TIMEOUT:
            attributes.append(f"timeout: {math.ceil(2 * longest)}")
        if any(each.approval for each in work):
            attributes.append("approval: true")
        comment = f"<!-- {', '.join(attributes)} -->\n" if attributes else ""
        texts = (self._block(each) if isinstance(each, Work) else _note(each) for each in step.items)
        return f"## {_heading(step.first, is_last=is_last)}\n{comment}\n{''.join(texts)}"

    def _block(self, work: Work) -> str:
        remarks = [f"An unplanned command{f', run by {work.by}' if work.by else ''}."] * (work.step is None)
        words = set(words_in(work.code or ""))
        for name, value in work.values.items():
            if name in words and self._values.get(name) not in (None, value):
                remarks.append(f"It ran with {name}={humanize.clip(value, 200)}.")
        text = f"{_prose(' '.join(said))}\n\n" if (said := remarks + work.remarks) else ""
        if work.code is None:
            return text
        language = work.language if work.kind == "terminal" else self._language(work)
        code = work.code
        if work.step is None and self._carries and not work.on:  # The command carried nothing forward.
            code = f"(\n{code})\n"
        if unused_shebang(Block("", "", language, (), work.kind, code, 0, work.command)):
            code = f"# The next line is only a comment.\n{code}"
        text += _fence(code, language, work.kind, *work.options, *["on=local"] * bool(work.local))
        return text + (_fence(work.expected, "text", "expect") if work.expected else "")

    def _language(self, work: Work) -> str:
        """An unplanned command ran with plain bash, even if the runbook had changed what `bash` means."""
        names = itertools.chain([work.language], (f"{work.language}-{n}" for n in itertools.count(2)))
        return next(
            name for name in names if self._interpreters.setdefault(name, work.command) == work.command
        )


def _losses(run: StoredRun) -> Iterator[str]:
    """A guard that the draft lacks must not go unmentioned."""
    if not (known := versions(run.entries)):
        yield "**The record has no copy of its runbook, so any settings of its steps are lost.**\n\n"
        return
    lines = [
        f"- In {_prose(_title(place))}: {', '.join(visible_span(humanize.clip(each)) for each in lost)}\n"
        for place, lost in Copy(run, known[-1]["version"]).not_taken_over()
        if lost
    ]
    if lines:
        yield "**The runbook had these settings, and this draft does not.** Put back those that you need.\n\n"
        yield "".join([*lines, "\n"])


def _directory(run: StoredRun) -> str | None:
    """That of the runbook, which is where its blocks ran unless they said otherwise."""
    if not (path := run.opening.get("path")):
        return None
    is_file = run.record.is_blank or os.path.basename(path) in run.opening["files"]
    return str(os.path.dirname(path) if is_file else path)


def _is_each(on: str) -> bool:
    return bool(re.match(r"\w+ in ", on))


def _continues(step: _Step, work: Work, attributes: dict[str, str]) -> bool:
    if work.step is None or (step.first.step, step.first.on) != (work.step, work.on):
        return False
    # A step's `cwd` is not for its `on=local` blocks.
    others = [each for each in step.items if isinstance(each, Work) and not each.local]
    return bool(work.local) or not others or step.attributes == attributes


def _input(name: str, value: str | None) -> dict[str, Any]:
    if value is None:
        return {"name": name, "secret": True}
    if not value:
        return {"name": name, "optional": True}
    return {"name": name} | ({"default": value} if len(value) <= _LONGEST_DEFAULT else {})


def _heading(work: Work, *, is_last: bool) -> str:
    if work.step is None:
        words = itertools.takewhile(re.compile(r"[\w./-]{1,30}").fullmatch, (work.code or "").split())
        return f"Run {' '.join(itertools.islice(words, 4)) or 'a command'}"
    if is_last and work.step == "rollback":
        return "Rollback"
    title = _title(work.title)
    return f"{title} step" if title.lower() in ROLES else title  # Or it would leave its place in the order.


def _title(text: str) -> str:
    return humanize.clip(" ".join(re.sub(r"[<>#`]", " ", visible(text)).split()), 100) or "Untitled"


def _prose(text: str) -> str:
    return visible_prose(text.replace("\r", "\n"))


def _note(note: Note) -> str:
    """The words in front keep a note from being read as a heading, a list, a rule or a fence."""
    return f"{_prose(f'Note by {note.by}' if note.by else 'Note')}: {_prose(note.text)}\n\n"


def _fence(code: str, *words: str) -> str:
    ticks, _, rest = transcript.fence(code, "").partition("\n")
    return f"{ticks}{' '.join(words).replace('`', '')}\n{rest}"


def _attribute(value: str) -> str:
    if re.fullmatch(r"[A-Za-z/][\w./]*", value) and value.lower() != "null":
        return value
    quoted = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
    return quoted.replace("<", r"\x3c").replace(">", r"\x3e")  # Or it could end the comment.


class _Dumper(yaml.SafeDumper):
    """Each text stays on one line, so that no line of it can end the front matter."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml(fields: dict[str, Any]) -> str:
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value
