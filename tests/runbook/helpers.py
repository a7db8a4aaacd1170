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


def load_files(directory, **files):
    """Each file is a body, or front matter and a body; `a__b` is `a/b.md`. Loads the first."""
    paths = [directory / f"{name.replace('__', '/')}.md" for name in files]
    for path, text in zip(paths, files.values(), strict=True):
        front, body = text if isinstance(text, tuple) else ("", text)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\ntitle: {path.stem.title()}\n{front}\n---\n{body}")
    return load_runbook(paths[0])


def section(heading, attributes="", flags=None):
    """With `flags`, it has a block."""
    comment = f"<!-- {attributes} -->\n" if attributes else ""
    return f"## {heading}\n{comment}" + ("" if flags is None else f"```bash run {flags}\ntrue\n```\n")
