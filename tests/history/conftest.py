import shutil

import pytest

from tests.history.support import make_run
from tests.support import GEM


@pytest.fixture(autouse=True)
def root_by_default(home, root, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_RUNS_DIR", str(root))


@pytest.fixture
def run(root):
    """A completed run with a success, a failure, a mismatch and a confirmation."""
    return make_run(root)


@pytest.fixture
def gem(root):
    return shutil.copytree(GEM / "runs", root)
