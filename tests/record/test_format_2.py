"""What was stored in journal format 2 must open, whole, in every later release."""

import json
from pathlib import Path
from typing import get_args

import pytest

from runsheets import History, Undo
from runsheets.record.entries import Entry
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
    approvals = [each["summary"] for each in shown.data.get("approvals", ())]
    assert approvals == expected.get("approvals", [])
    assert shown.data["people"] == expected.get("people", shown.data["people"])
    assert "port in use" in history.export(name)


def test_a_saved_file_is_still_found(monkeypatch):
    monkeypatch.setattr("runsheets.undo.undo.host_name", lambda: "ops-host")
    files = Undo(
        STORED / "runs", next(name for name in EXPECTED if name.startswith("people/")), all=True
    ).files
    assert sorted(Path(each.path).name for each in files) == ["pool.conf", "pool.old"]


def test_every_type_of_entry_is_in_a_stored_journal():
    """A new type needs a stored run too, or a later release could stop reading it unnoticed."""
    journals = STORED.parent.glob("format-*/runs/**/record.jsonl")
    stored = {json.loads(line)["type"] for path in journals for line in path.read_bytes().splitlines()}
    declared = {name for each in get_args(Entry) for name in get_args(each.__annotations__["type"])}
    assert declared - stored == {"unknown"}
