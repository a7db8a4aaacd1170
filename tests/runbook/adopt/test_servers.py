"""Runbooks that take it for granted that their reader has logged in somewhere."""

import pytest

from runsheets import Runbook
from tests.engine.test_reviews import shell
from tests.engine.test_walk import fence
from tests.support import write

ALERT = "This alert fires when a queue stalls.\n"


def kinds(tmp_path, body):
    """With a review, and without one."""
    runbook = Runbook.load(write(tmp_path / "notes.md", f"# Notes\n{body}"), adopt=True)
    return [[block.kind for block in each.blocks.values()] for each in (runbook, runbook.without_review())]


@pytest.mark.parametrize(
    "code",
    ["sudo systemctl status relay", "journalctl -u relay", "sudo -u relay relayctl", "ls /var/spool/relay"],
)
def test_a_server_s_command_is_a_guess_where_the_text_is_about_servers(tmp_path, code):
    assert kinds(tmp_path, ALERT + shell(code, "ls queue", "kubectl get pods")) == [
        ["terminal", "terminal", "run"],
        ["run", "run", "run"],
    ]
    assert kinds(tmp_path, f"Set up the tools.\n{shell(code)}")[0] == ["run"]
    assert kinds(tmp_path, f"{ALERT}\nOn your laptop, run:\n{shell(code, code)}")[0] == ["run", "run"]


@pytest.mark.parametrize("code", ["df -h", "systemctl --user status relay", "ssh relay-1 ls /var/log/relay"])
def test_what_is_as_likely_here_stays_here(tmp_path, code):
    assert kinds(tmp_path, ALERT + shell(code))[0] == ["run"]


def test_a_program_that_was_run_after_a_login_stays_there_under_a_new_heading(tmp_path):
    body = f"SSH to the jump host.\n{shell('relayctl list')}### More\n{shell('relayctl show', 'git status')}"
    assert kinds(tmp_path, body)[0] == ["terminal", "terminal", "run"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (ALERT + shell("doas nginx -t"), "terminal"),
        (ALERT + shell("blkdiscard /dev/nvme1n1"), "terminal"),
        (ALERT + shell("sudo apt-get install jq"), "run"),
        (f"Get a shell with the disk mounted:\n{shell('relayctl attach', 'ls')}", "terminal"),
        (f"On `relay1` run:\n{shell('relayctl list')}", "terminal"),
        (f"On the mail server, take a dump. Then:\n{shell('scp me@mail:/tmp/dump .')}", "run"),
        (f"## In\n{shell('ssh jump')}## Allow\n{shell('aws s3 ls')}", "run"),
    ],
)
def test_where_the_last_block_runs(tmp_path, body, kind):
    assert kinds(tmp_path, body)[0][-1] == kind


def test_more_ways_to_say_where_a_block_runs(tmp_path):
    for prose in (
        "On the edge proxy:",
        "When inside the pod it has a client.",
        "On the mail server we keep a script.",
    ):
        assert kinds(tmp_path, f"{prose}\n{shell('relayctl list')}")[0] == ["terminal"]
    body = f"{fence('me@relay-1$ relayctl list', 'console')}\nDelete it from there:\n{shell('aws s3 ls')}"
    assert kinds(tmp_path, body)[0] == ["terminal", "run"]
