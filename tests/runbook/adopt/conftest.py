import pytest

from runsheets.runbook import Runbook
from tests.support import write


@pytest.fixture
def load(tmp_path):
    return lambda *parts: Runbook.load(write(tmp_path / "notes.md", "\n\n".join(parts) + "\n"), adopt=True)


@pytest.fixture
def last(load):
    return lambda *parts: [*load(*parts).blocks.values()][-1]
