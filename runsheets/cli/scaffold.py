"""The files of a new runbook, from a template: a single-file runbook that lacks only its title."""

import re
from pathlib import Path

import yaml

from runsheets.runbook.directory import MAIN_FILE
from runsheets.runbook.sections import step_slug
from runsheets.runbook.steps import ROLES

TEMPLATES = {
    "checks": "checks that only look, with their expected output",
    "tasks": "a few steps in order, and a final check",
    "rollback": "a change, its check, and the way back",
    "timeouts": "quick and slow steps, each with its own limit",
    "inputs": "values and a secret, asked for at the start",
}

_SECTION = re.compile(r"^## (.+)\n(?:<!-- (.+) -->\n)?", re.MULTILINE)


def single_file(template: str, fields: dict[str, str]) -> str:
    text = (Path(__file__).with_name("templates") / f"{template}.md").read_text(encoding="utf-8")
    front = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=2**30)
    return text.replace("---\n", f"---\n{front}", 1)


def directory(template: str, fields: dict[str, str]) -> dict[str, str]:
    """The same runbook as several files, by their paths."""
    main, *parts = _SECTION.split(single_file(template, fields))
    files = {MAIN_FILE: main}
    sections = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    for position, (title, attribute, body) in enumerate(sections, 1):
        name = title.lower() if title.lower() in ROLES else f"steps/{step_slug(position, title)}"
        front = f"---\n{attribute}\n---\n\n" if attribute else ""
        files[f"{name}.md"] = f"{front}# {title}\n{body}"
    return {name: text.rstrip("\n") + "\n" for name, text in files.items()}
