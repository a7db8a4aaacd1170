"""`runbook/DIGEST/`: a copy of each version of the markdown that a run used."""

import hashlib
from pathlib import Path
from typing import Any

from runsheets.record import layout, writing
from runsheets.runbook.model import Runbook, Step


def outline(step: Step) -> dict[str, Any]:
    """What a later reader needs to recognise a step, wherever it has moved."""
    return {
        "slug": step.slug,
        "title": step.title,
        "position": step.position,
        "blocks": {block.id: block.digest for block in step.blocks},
    }


def keep_version(run_dir: Path, runbook: Runbook, modes: writing.Modes) -> dict[str, Any]:
    """Copy the markdown, and give the fields that describe it in the journal."""
    for name, text in runbook.sources.items():
        path = run_dir / layout.VERSIONS / runbook.version / name
        writing.make_directories(path.parent, modes)
        writing.replace(path, [text], modes)
    return {
        "version": runbook.version,
        "files": {name: hashlib.sha256(text).hexdigest() for name, text in runbook.sources.items()},
        "outline": [outline(step) for step in runbook.documents.values()],
    }
