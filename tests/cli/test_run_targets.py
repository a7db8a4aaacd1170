"""`runsheets run` of a step that has targets."""

import json
import re
import shlex
import signal

import pytest

from tests.cli.terminal import WHO, fence
from tests.fleet import LOG, fleet, ran
from tests.support import alive, runsheets, until

FAILS_ON = 'echo "on $TARGET"; test ! -e ../../broken-$TARGET'


def rolling(job, *blocks, attributes="on: web", names="web[1-3]"):
    body = "".join(each if each.endswith("\n") else fence(each) for each in blocks)
    job.write(fleet(job.dir, names), roll=f"<!-- {attributes} -->\n{body}")


def test_shows_the_list_the_output_by_target_and_a_recap(job):
    rolling(job, LOG, FAILS_ON)
    (job.dir / "broken-web2").touch()
    failed = job.run()
    lines = [re.sub(" +", " ", line.strip()) for line in failed.stdout.splitlines()]
    shown = [
        "On web (3): web[1-3]",
        "web1 | on web1",
        "web1 : ok",
        "web2 | on web2",
        "Recap of web:",
        "failed web2 (010-roll-2: exit 1)",
        "not started web3",
        "ok web1",
        "partway web2 got through 010-roll-1, and not 010-roll-2",
    ]
    assert (failed.returncode, [line for line in lines if line in shown]) == (1, shown)
    (job.dir / "broken-web2").unlink()
    assert runsheets(*shlex.split(lines[-1])[1:], *WHO).returncode == 0
    assert ran(job.dir) == ["web1", "web2", "web2", "web3"]


def test_a_block_that_runs_here_is_not_said_to_run_on_the_targets(job):
    rolling(job, fence("true", "bash run on=local"), "true", names="web1")
    started = re.findall("^-> (.*): true", job.run().stdout, re.MULTILINE)
    assert started == ["010-roll-1 here, for each of web", "010-roll-2 on web"]


def test_a_dry_run_names_the_targets_and_reaches_none(job):
    rolling(job, fence(LOG, "bash destructive"), attributes="on: web, batch: 50%")
    plan = job.run("--dry-run").stdout
    assert ("On web: web[1-3]; batch 50%" in plan, job.made("hosts")) == (True, False)
    confirmation = re.search(r"--confirm (\S+)", plan)[1]
    assert "was made for other" in job.run("--confirm", confirmation, "--limit", "web1").stderr
    assert (job.run("--confirm", confirmation).returncode, ran(job.dir)) == (0, ["web1", "web2", "web3"])
    rolling(job, fence(LOG, "bash destructive"), names="prod[1-3]")
    assert "was made for other" in job.run("--confirm", confirmation).stderr


def test_a_limit_leaves_the_rest_for_the_command_that_it_prints(job):
    rolling(job, LOG)
    assert "not among the targets" in job.run("--limit", "web7").stderr
    canary = job.run("--limit", "web1")
    assert (canary.returncode, job.entries("limit")[0]["names"], ran(job.dir)) == (0, ["web1"], ["web1"])
    assert "Verdict: succeeded" in runsheets(*shlex.split(canary.stdout.splitlines()[-1])[1:], *WHO).stdout
    assert ran(job.dir) == ["web1", "web2", "web3"]


def test_a_changed_list_stops_an_unattended_resume_until_one_is_chosen(job):
    rolling(job, LOG, "test -e ../../go", names="web1")
    job.run()
    (job.dir / "go").touch()
    rolling(job, LOG, "test -e ../../go", names="prod1")
    refused = job.run("--resume")
    assert (refused.returncode, "new: prod1; gone: web1" in refused.stdout) == (1, True)
    assert (job.run("--resume", "--targets", "recorded").returncode, ran(job.dir)) == (0, ["web1", "web1"])


def test_at_a_terminal_the_list_comes_before_the_start_and_a_failed_target_can_be_dropped(job):
    rolling(job, fence(FAILS_ON, "bash destructive"))
    (job.dir / "broken-web1").touch()
    with job.at_terminal() as terminal:
        terminal.answer(r"On web \(3\): web\[1-3\]\n.*\[q\]uit: ")
        for names in (r"3 targets: web\[1-3\]", "2 targets: web2,web3"):
            terminal.send(terminal.expect(rf"For {names}\n.*Type (\w+) to run it: ")[1] + "\r")
            if names.startswith("3"):
                terminal.answer(r"\[d\]rop web1 and go on.*: ", "d")
                terminal.answer("Why skip it.*: ", "being replaced")
        assert terminal.status() == 0
    assert (job.entries("skip")[0]["targets"], "Verdict: failed" in terminal.text) == (["web1"], True)


def test_an_interactive_block_has_the_terminal_for_one_target_at_a_time(job):
    asks = fence('read -p "name for $TARGET? " name; echo "$name" >> ../../ran', "bash run interactive")
    rolling(job, asks, attributes="on: web, batch: all", names="a b")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"name for a\? ", "first")
        terminal.answer(r"name for b\? ", "second")
        assert terminal.status() == 0
    assert ran(job.dir) == ["first", "second"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_running_on_a_target(job, number):
    rolling(
        job,
        "true",
        "sleep 99 & echo $! > pid; mv pid ../../pid-$TARGET; wait",
        attributes="on: web, batch: all",
    )
    with job.started() as process:
        until(lambda: len(list(job.dir.glob("pid-*"))) == 3)
        process.send_signal(number)
        printed = process.communicate()[0].decode()
    until(lambda: not any(alive(int(path.read_text())) for path in job.dir.glob("pid-*")))
    assert ("web[1-3] got through 010-roll-1" in printed) == (number == signal.SIGINT)


def test_json_events_go_by_target(job):
    rolling(job, "echo $TARGET", attributes="on: web, batch: all")
    events = [json.loads(line) for line in job.run("--json").stdout.splitlines()]
    by_name = {event["event"]: event for event in events}
    assert sorted((each["target"], each["text"]) for each in events if "text" in each) == [
        (f"web{n}", f"web{n}\n") for n in (1, 2, 3)
    ]
    assert by_name["targets"]["targets"] == by_name["recap"]["states"]["ok"] == ["web1", "web2", "web3"]


def test_the_gems_one_step_command_rolls_too(job):
    rolling(job, LOG)
    assert runsheets("--run", "roll", job.path, "--runs-dir", job.root, *WHO).returncode == 0
    assert ran(job.dir) == ["web1", "web2", "web3"]


def test_a_resume_does_not_repeat_a_limited_step_on_the_targets_that_passed(job):
    job.write(fleet(job.dir), roll=f"<!-- on: web -->\n{fence(LOG)}", gate="test -e go")
    job.run("--limit", "web1")
    (job.dir / "go").touch()
    assert (job.run("--resume").returncode, ran(job.dir)) == (0, ["web1"])
