"""Short ways to load a runbook from text."""

import textwrap

from runsheets.runbook.load import load_runbook


def load(directory, body, front="", **options):
    """A single-file runbook. Without `front`, its body starts on line 4."""
    path = directory / "book.md"
    front, body = (textwrap.dedent(text).lstrip("\n") for text in (front, body))
    path.write_bytes(f"---\ntitle: Book\n{front}---\n{body}".encode())
    return load_runbook(path, **options)


def book(title="Book", code="true"):
    return f"---\ntitle: {title}\n---\n\n## Go\n\n```bash run\n{code}\n```\n"


def runnable(runbook):
    return {block.id: block.code for block in runbook.blocks.values() if block.executable}
