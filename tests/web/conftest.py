import contextlib
import textwrap

import pytest

from tests.support import EXAMPLES, write
from tests.web.serving import serving


@pytest.fixture
def serve(root):
    """A function that serves a path until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda path, *arguments, **options: stack.enter_context(
            serving(path, root, *arguments, **options)
        )


@pytest.fixture
def job(serve, tmp_path):
    """A function that serves a single-file runbook, `job`, with this body, and opens its run."""

    def serve_job(body, front="", *arguments, opened=True, **options):
        text = f"---\ntitle: Job\n{textwrap.dedent(front).strip()}\n---\n\n{textwrap.dedent(body)}"
        server = serve(write(tmp_path / "books" / "job.md", text), *arguments, **options)
        if opened:
            server.open()
        return server

    return serve_job


@pytest.fixture
def hello(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return serve(EXAMPLES / "hello")
