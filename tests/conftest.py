import os

import pytest
from hypothesis import HealthCheck, settings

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
