import os
import time

import pytest
from hypothesis import HealthCheck, settings

from runsheets import Session
from tests.hosts import example_fleet, hosts, sshd  # noqa: F401

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000)
settings.load_profile("long" if os.environ.get("SOAK") else "quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test, and every process that it starts, away from the real home and settings."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    for name in list(os.environ):
        if name.startswith(("RUNSHEETS_", "XDG_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    return home


@pytest.fixture
def root(tmp_path):
    """A runs directory that does not exist yet."""
    return tmp_path / "runs"


@pytest.fixture
def session(root):
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        yield session


@pytest.fixture
def time_zone():
    """A function that moves this process to another zone for the rest of the test."""
    with pytest.MonkeyPatch.context() as patch:

        def move(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        yield move
    time.tzset()
