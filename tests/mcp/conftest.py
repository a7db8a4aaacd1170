import pytest

from tests.support import runbook_from


@pytest.fixture
def library(tmp_path):
    (tmp_path / "library").mkdir()
    return tmp_path / "library"


@pytest.fixture
def job(library):
    """A function that writes a runbook into the library, and returns it."""
    return lambda body, front="", name="job": runbook_from(library, body, front, name)
