"""`runsheets --new`: ask a few questions, and write a runbook from a template."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import yaml

from runsheets import limits
from runsheets.cli.terminal.console import Console, open_console
from runsheets.cli.terminal.inputs import offer
from runsheets.config import Settings, absolute
from runsheets.errors import RunbookError
from runsheets.runbook import MAIN_FILE, ROLES, step_slug, title_from_slug
from runsheets.signals import Interrupted

# Each template is a single-file runbook that lacks only its title.
TEMPLATES = {
    "checks": "checks that only look, with their expected output",
    "tasks": "a few steps in order, and a final check",
    "rollback": "a change, its check, and the way back",
    "timeouts": "quick and slow steps, each with its own limit",
    "inputs": "values and a secret, asked for at the start",
}

_SECTION = re.compile(r"^## (.+)\n(?:<!-- (.+) -->\n)?", re.MULTILINE)
_SHAPES = {"directory": "a file for each step", "single-file": "one file, with a ## heading for each step"}
_NAME = re.compile(r"\w[\w.-]{0,199}")
_RESERVED = ("sessions", "readme", "runbook")


def new_runbook(directory: str | None, settings: Settings) -> int:
    with open_console() as console:
        try:
            return _ask_and_write(console, directory, settings)
        except Interrupted as interrupted:
            console.say("Nothing was written.")
            return interrupted.status


def _ask_and_write(console: Console, directory: str | None, settings: Settings) -> int:
    parent = absolute(directory or _ask(console, "Directory", str(settings.dir or ".")))
    if os.path.lexists(parent) and not parent.is_dir():
        raise RunbookError(f"{parent} is not a directory")
    shape = _pick(console, "Shape", _SHAPES, "directory")
    template = _pick(console, "Template", TEMPLATES, "tasks")
    name = _ask(
        console, "Name", f"my-{template}", lambda name: _name_problem(parent, name.removesuffix(".md"))
    )
    name = name.removesuffix(".md")
    answers = {
        "title": _ask(console, "Title", title_from_slug(name) or name),
        "when_to_use": _ask(console, "When to use it"),
        "escalation": _ask(console, "Who to call if it goes wrong"),
    }
    fields = {key: answer for key, answer in answers.items() if answer}
    path = parent / (name if shape == "directory" else f"{name}.md")
    if (console.ask(f"Write {path}? [Y/n]: ") or "").strip().lower() not in ("", "y", "yes"):
        console.say("Nothing was written.")
        return 1
    if shape == "directory":
        _write_directory(path, _directory_files(template, fields))
    else:
        _write_file(path, _single_file_text(template, fields))
    console.say(f"Wrote {path}", fg="green")
    for purpose, words in (("Check it:", "--check --strict "), ("Open it:", ""), ("Run it:", "run ")):
        console.say(f"  {purpose:9} runsheets {words}{shlex.quote(str(path))}")
    return 0


def _ask(
    console: Console, question: str, default: str = "", validate: Callable[[str], str | None] | None = None
) -> str:
    while True:
        answer = (console.ask(f"{question}{offer(default)}: ") or "").strip() or default
        problem = _text_problem(answer) or (validate and validate(answer))
        if not problem:
            return answer
        if console.exhausted or not console.at_terminal:  # Piped input cannot be asked again.
            raise RunbookError(problem)
        console.say(f"  {problem}", fg="red")


def _pick(console: Console, question: str, choices: Mapping[str, str], default: str) -> str:
    """Ask for one of the choices, by number or by name, and return its name."""
    known = {str(number): name for number, name in enumerate(choices, 1)}
    for number, name in known.items():
        console.say(f"  {number}) {name:11}  {choices[name]}")
    known |= {name: name for name in choices}

    def problem(answer: str) -> str | None:
        return None if answer.lower() in known else f'"{answer}" is not one of {", ".join(choices)}'

    return known[_ask(console, question, default, problem).lower()]


def _text_problem(answer: str) -> str | None:
    if len(os.fsencode(answer)) > limits.VALUE:
        return f"that answer is over the limit of {limits.format_limit(limits.VALUE)}"
    if re.search("[\x00-\x08\x0a-\x1f\x7f\udc80-\udcff]", answer):
        return "that answer holds a control character, or bytes that are not text"
    return None


def _name_problem(parent: Path, name: str) -> str | None:
    if not _NAME.fullmatch(name):
        return f'"{name}" cannot be a name: use letters, digits, "-", "_" and "."'
    if name.lower() in _RESERVED:
        return f'"{name}" has a meaning of its own to runsheets; pick another name'
    taken = next(filter(os.path.lexists, (parent / name, parent / f"{name}.md")), None)
    return f"{taken} already exists; pick another name" if taken else None


def _single_file_text(template: str, fields: dict[str, str]) -> str:
    text = (Path(__file__).with_name("templates") / f"{template}.md").read_text(encoding="utf-8")
    front = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=2**30)
    return text.replace("---\n", f"---\n{front}", 1)


def _directory_files(template: str, fields: dict[str, str]) -> dict[str, str]:
    """Split the template into the files of a directory runbook, and return their text by path."""
    main, *parts = _SECTION.split(_single_file_text(template, fields))
    files = {MAIN_FILE: main}
    sections = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    for position, (title, attribute, body) in enumerate(sections, 1):
        name = title.lower() if title.lower() in ROLES else f"steps/{step_slug(position, title)}"
        front = f"---\n{attribute}\n---\n\n" if attribute else ""
        files[f"{name}.md"] = f"{front}# {title}\n{body}"
    return {name: text.rstrip("\n") + "\n" for name, text in files.items()}


def _write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        with path.open("x", encoding="utf-8") as file:
            cleanup.callback(path.unlink)
            file.write(text)
        cleanup.pop_all()


def _write_directory(path: Path, files: Mapping[str, str]) -> None:
    path.mkdir(parents=True)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, path)
        for name, text in files.items():
            _write_file(path / name, text)
        cleanup.pop_all()
