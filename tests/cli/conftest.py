import pytest

from tests.cli.terminal import Job


@pytest.fixture
def job(tmp_path, root):
    return Job(tmp_path / "book", root)
