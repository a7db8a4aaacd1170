"""Commands that look destructive only by their verb."""

import pytest

from tests.runbook.adopt.helpers import fence


@pytest.mark.parametrize(
    "command",
    [
        "shopctl tenant destroy",
        "shopctl orders delete 41",
        "sudo shopctl -n eu purge-queue",
        "bin/rake db:drop",
        "ipmitool chassis power off",
        "git push origin --delete pear",
        "git push origin :pear",
    ],
)
def test_a_verb_looks_destructive_in_any_program(last, command):
    block = last(fence(command))
    assert (block.kind, block.destructive, block.adoption.danger) == ("destructive", True, command)


@pytest.mark.parametrize(
    "command", ["shopctl help delete", "shopctl delete --help", "tr --delete a", "mkdir drop", "git log"]
)
def test_a_verb_that_does_nothing(last, command):
    assert last(fence(command)).kind == "run"
