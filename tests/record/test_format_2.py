"""What was stored in journal format 2 must open, whole, in every later release."""

import json

import pytest

from runsheets import History
from tests.support import PROJECT

STORED = PROJECT / "tests" / "data" / "format-2"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_run_opens_and_verifies(name):
    history, expected = History(STORED / "runs"), EXPECTED[name]
    assert history.verify(name, expected["digest"]).state == "intact"
    shown = history.show(name)
    states = {step["step"]: each["states"] for step in shown.data["steps"] for each in step["sets"]}
    assert (shown.data["verdict"], states, shown.warnings) == (expected["verdict"], expected["states"], [])
    assert shown.data["environment"] == expected.get("environment")
    assert shown.data["reasons"] == expected.get("reasons", shown.data["reasons"])
    assert "port in use" in history.export(name)
