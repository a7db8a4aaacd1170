"""The other files in the served directory: markdown as a page, and anything else unchanged."""

import contextlib
import mimetypes
import os
import re
from pathlib import Path
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from runsheets.engine import Workspace
from runsheets.record import BACKUPS, JOURNAL, SESSION_LOG
from runsheets.runbook import MAIN_FILE, find_front_matter, public_bytes, public_text, public_yaml
from runsheets.textfile import TextError
from runsheets.web.render.links import Links, is_markdown
from runsheets.web.render.markdown import Prose, render, sections_by_anchor
from runsheets.web.request import RequestContext
from runsheets.web.view import step_path

SANDBOX = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}

_MARKDOWN_OR_COPY = re.compile(r"\.(md|markdown)\b", re.IGNORECASE)  # Also `job.md~` and `job.md.orig`.
_YAML_OR_COPY = re.compile(r"\.ya?ml\b", re.IGNORECASE)


def file(context: RequestContext, path: str) -> Response:
    real = _servable(context.workspace, context.workspace.dir / path.lstrip("/"))
    kind = mimetypes.guess_type(real.name)[0] or "application/octet-stream"
    if not (kind.startswith("image/") or context.person.can("operate")):
        # The directory may hold a key, or the log into which this server printed its owner's link.
        raise HTTPException(
            403, f"a link to {context.person.role} opens runbooks and their images, and no other file"
        )
    inline = kind.startswith("image/") or real.suffix.lower() in (".pdf", ".txt")
    disposition = f"{'inline' if inline else 'attachment'}; filename*=utf-8''{quote(os.fsencode(real.name))}"
    headers = SANDBOX | {"Content-Disposition": disposition}
    if _YAML_OR_COPY.search(real.name) or _YAML_OR_COPY.search(path):
        # One that cannot be read as text cannot be a runbook's environments either.
        with contextlib.suppress(TextError):
            if (public := public_yaml(real)) != real.read_bytes():
                return Response(public, 200, headers, "application/octet-stream")
    if _MARKDOWN_OR_COPY.search(real.name) or _MARKDOWN_OR_COPY.search(path) or _has_front_matter(real):
        try:
            return Response(public_bytes(real), 200, headers, "text/markdown")
        except TextError as error:
            raise HTTPException(404, f"{path} {error}") from None
    # Any other type could be loaded as a script or a style of ours.
    return FileResponse(real, 200, headers, kind if inline else "application/octet-stream")


def document(context: RequestContext, path: str) -> Response:
    workspace = context.workspace
    workspace.refresh()
    if workspace.library and workspace.library.folder(slug := path.strip("/")):
        return context.redirect(f"/library/{slug}".rstrip("/"))
    given = workspace.dir / path.lstrip("/")
    if os.path.isdir(given):
        given = next((each for name in (MAIN_FILE, "README.md") if (each := given / name).exists()), given)
    real = _servable(workspace, given)
    if owner := _owner(workspace, real):
        slug, step = owner
        if (runbook := workspace.find(slug, fresh=False)[0]) is not None:
            section = sections_by_anchor(runbook, runbook.landing).get(context.field("at").lower(), step)
            return context.redirect(step_path(runbook, section), slug)
    if not is_markdown(given.name):
        raise HTTPException(404, f"{path} is not a markdown file")
    view = context.view(workspace.find(context.slug, fresh=False)[0] if context.slug else None)
    try:
        return context.page("document", view, path=path, prose=_render(workspace, given))
    except TextError as error:
        raise HTTPException(404, f"{path} {error}") from None


def render_file(workspace: Workspace, path: Path) -> Prose | None:
    with contextlib.suppress(HTTPException, TextError):
        _servable(workspace, path)
        return _render(workspace, path)
    return None


def _render(workspace: Workspace, path: Path) -> Prose:
    text = public_text(path)
    span = find_front_matter(text)
    return render(text[span.body :] if span else text, Links(workspace.dir, path))


def _servable(workspace: Workspace, path: Path) -> Path:
    """Where a path really leads, if that is a regular, unhidden file inside the served directory."""
    with contextlib.suppress(OSError, ValueError):
        real = Path(os.path.realpath(path, strict=True))
        parts = (
            *path.relative_to(workspace.dir).parts,
            *real.relative_to(os.path.realpath(workspace.dir)).parts,
        )
        if real.is_file() and not any(part.startswith(".") for part in parts) and not _is_in_a_record(real):
            return real
    raise HTTPException(404, "no such file")


def _is_in_a_record(path: Path) -> bool:
    """Records may be kept among the runbooks, and the backups of a run or an undo are not redacted."""
    if path.parent.name == BACKUPS and os.path.exists(path.parent.with_name(SESSION_LOG)):
        return True
    return any(os.path.exists(folder / JOURNAL) for folder in path.parents)


def _owner(workspace: Workspace, real: Path) -> tuple[str, str] | None:
    """If the file belongs to a runbook, return the slugs of the runbook and of the file's first step."""
    for runbook in workspace.runbooks():
        own = (each for each in reversed(runbook.documents.values()) if not each.home)
        for path, step in {each.path: each for each in own}.items():
            if os.path.realpath(path) == str(real):
                return runbook.slug, step.slug
    return None


def _has_front_matter(path: Path) -> bool:
    """A runbook that is named on the command line, or reached by a link, can have any suffix."""
    with contextlib.suppress(OSError), path.open("rb") as opened:
        return opened.read(64).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"---")
    return False
