import contextlib

import pytest

from tests.support import EXAMPLES, runbook_from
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
        server = serve(runbook_from(tmp_path / "books", body, front).path, *arguments, **options)
        if opened:
            server.open()
        return server

    return serve_job


@pytest.fixture
def hello(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return serve(EXAMPLES / "hello")
