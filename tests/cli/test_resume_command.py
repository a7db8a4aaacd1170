"""`runsheets resume RUN` and `runsheets rollback RUN`, and staging and production."""

import json
import os
import re
import shlex
import shutil
import signal
from xml.etree import ElementTree

import pytest

from runsheets import Library, RunRecord, Session
from tests.cli.terminal import WHO, fence
from tests.support import GEM, entries, runsheets, until, write

PRODUCTION = ("--input", "STAGE=production")


@pytest.fixture
def migration(job):
    job.write(
        "inputs: [{name: STAGE, default: staging}]",
        backup=fence('echo "backup $STAGE" >> done; echo "$STAGE.sql"', "bash run capture=DUMP"),
        migrate='test -e go && echo "migrate $STAGE" >> done',
        drop=fence('echo "drop $STAGE" >> done', "bash destructive"),
        rollback='echo "restore $DUMP to $STAGE" >> done',
    )
    return job


def done(job):
    return (job.dir / "done").read_text().splitlines()


def confirmation(job, *more):
    return re.search(r"Destructive: --confirm (\S+)", job.run("--dry-run", *more).stdout)[1]


def fail(job, *more):
    """Return the commands that the run's last lines offer."""
    failed = job.run("--confirm", confirmation(job, *more), *more)
    assert failed.returncode == 1
    resume, _, rollback = failed.stdout.splitlines()[-3:]
    return shlex.split(resume), shlex.split(rollback)


def paste(command, *more):
    assert command[0] == "runsheets"
    return runsheets(*command[1:], "-e", "relief", *more, cwd="/")


def test_the_commands_that_a_failed_run_prints_act_on_that_run(migration):
    resume, rollback = fail(migration, *PRODUCTION)
    (migration.dir / "go").touch()
    assert migration.run("--confirm", confirmation(migration)).returncode == 0
    assert "name it: `runsheets resume RUN`" in migration.run("--resume").stderr

    resumed = paste(resume, "--confirm", confirmation(migration, *PRODUCTION))
    assert "Verdict: succeeded" in resumed.stdout
    assert done(migration)[-2:] == ["migrate production", "drop production"]
    assert (entries(migration.record)[0]["engineer"], entries(migration.record)[0]["why"]) == (
        "relief",
        "a test",
    )
    for again in (resume, rollback):
        advice = f"go on from the run that did so: `runsheets {again[1]} job/{migration.record.id}`"
        assert advice in paste(again).stderr
    assert "succeeded" in paste([*resume[:2], "latest", *resume[3:]]).stderr


def test_rollback_has_the_runs_inputs_and_captured_values(migration):
    _, rollback = fail(migration, *PRODUCTION)
    assert "restore" in paste(rollback, "--dry-run").stdout
    rolled_back = paste(rollback, "--json")
    assert done(migration) == ["backup production", "restore production.sql to production"]
    assert (rolled_back.returncode, json.loads(rolled_back.stdout.splitlines()[-1])["verdict"]) == (
        0,
        "rolled_back",
    )


def test_a_run_that_succeeded_can_be_rolled_back_if_its_runbook_can(job):
    job.write(one="true")
    job.run()
    command = ["runsheets", "rollback", "latest", "--runs-dir", job.root]
    assert paste(command).stderr == "runsheets: job has no rollback\n"
    job.write(one="true", rollback="touch undone")
    assert (paste(command).returncode, job.made("undone")) == (0, True)


def test_stagings_backup_does_not_count_for_production(migration):
    fail(migration)
    (migration.dir / "go").touch()
    more = ("--resume", *PRODUCTION, "--confirm", confirmation(migration, *PRODUCTION))
    assert (
        "it was done with STAGE=staging, not STAGE=production: give --from 010-backup"
        in migration.run(*more).stderr
    )
    assert done(migration) == ["backup staging"]
    finished = migration.run(*more, "--from", "backup")
    assert done(migration)[1:] == ["backup production", "migrate production", "drop production"]
    assert finished.returncode == 0
    assert "exit 1 with STAGE=staging, and it passed only with STAGE=production" in finished.stdout


def test_a_change_of_inputs_at_the_failure_asks_about_the_backup(migration):
    with migration.at_terminal("--yes") as terminal:
        terminal.answer(r"What now\?.*: ", "i")
        terminal.answer(r"\(STAGE\).*: ", "production")
        terminal.answer(r"What now\?.*: ", "r")
        terminal.answer(r"needs a decision: it was done with STAGE=staging(?s:.*)\[q\]uit: ", "r")
        terminal.answer(r"What now\?.*: ", "q")
        assert terminal.status() == 1
    assert done(migration) == ["backup staging", "backup production"]


def test_a_fresh_rollback_does_not_fall_on_the_default(job):
    job.write("inputs: [{name: STAGE, default: staging}]", one="false", rollback="echo $STAGE >> done")
    job.run(*PRODUCTION)
    advice = f"runsheets rollback job/{job.record.id}"
    assert advice in job.run("--step", "rollback").stderr
    assert advice in runsheets("--run", "rollback", job.path, "--runs-dir", job.root, *WHO).stderr
    with job.at_terminal("--step", "rollback", "--yes") as terminal:
        terminal.answer(rf"{advice}(?s:.*)\[q\]uit: ", "q")
        assert terminal.status() == 1
    assert not job.made("done")
    assert job.run("--step", "rollback", "--input", "STAGE=staging").returncode == 0
    assert done(job) == ["staging"]


def test_a_confirmation_from_staging_does_not_hold_for_production(migration):
    (migration.dir / "go").touch()
    refused = migration.run(*PRODUCTION, "--confirm", confirmation(migration))
    assert "was made for other inputs" in refused.stderr
    assert not migration.made("done")
    code_only = re.search(r"If they vary: (\S+)", migration.run("--dry-run").stdout)[1]
    assert migration.run(*PRODUCTION, "--confirm", code_only).returncode == 0


def test_a_confirmation_says_nothing_of_a_secret(job):
    job.write("inputs: [{name: KEY, secret: true}, {name: URL}]", one=fence("true", "bash destructive"))
    plans = (
        job.run("--dry-run", "--input", f"URL=x/{key}", env=os.environ | {"KEY": key})
        for key in ("hush-1234", "hush-5678")
    )
    assert len({re.search(r"--confirm (\S+\.\S+)", plan.stdout)[1] for plan in plans}) == 1


def test_a_resume_says_what_a_stopped_run_had_run(job):
    job.write(one=fence("true") + fence("touch began; sleep 99"))
    with job.started() as process:
        until(lambda: job.made("began"))
        process.send_signal(signal.SIGTERM)
        process.wait()
    plan = job.run("--resume", "--dry-run").stdout
    assert "In the earlier run, 010-one-1: ok." in plan
    assert "In the earlier run, 010-one-2: stopped." in plan


def test_a_failed_verify_can_be_resumed_by_name(job):
    job.write(one="echo >> done", verify="test -e go")
    failed = job.run()
    assert (job.record.status, "Verdict: failed" in failed.stdout) == ("completed", True)
    assert f"`runsheets resume job/{job.record.id}`" in job.run("--resume").stderr
    (job.dir / "go").touch()
    assert "Verdict: succeeded" in paste(shlex.split(failed.stdout.splitlines()[-1])).stdout
    assert done(job) == [""]


def test_a_report_is_red_if_the_verdict_is(job):
    job.write(one="false", two="true")
    job.run()
    assert job.run("--resume", "--skip", "one", "--junit", job.dir / "junit.xml").returncode == 0
    suites = ElementTree.parse(job.dir / "junit.xml").getroot()
    assert suites.find("testsuite/properties/property[@name='verdict']").get("value") == "failed"
    assert (suites.get("failures"), suites.get("skipped"), suites[0].get("skipped")) == ("1", None, "1")


def test_a_run_from_a_library_keeps_its_slug_and_a_moved_runbook_can_be_named(root, tmp_path):
    write(tmp_path / "books/db/job.md", f"# Job\n## One\n{fence('test -e go', 'bash')}")
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        runbook = Library.load(tmp_path / "books", adopt=True).find("db/job").runbook
        session.open(runbook).walk(review="waived")
    moved = (tmp_path / "books").rename(tmp_path / "moved") / "db"
    (moved / "go").touch()
    command = ["runsheets", "resume", "db/job", "--runs-dir", root, "--no-review"]
    assert "is no longer at" in paste(command).stderr
    assert paste(command, "--runbook", moved / "job.md").returncode == 0
    assert [record.status for record in RunRecord.list(root, "db/job")] == ["completed", "partial"]


def test_a_run_of_the_gems_is_resumed_by_name(root):
    shutil.copytree(GEM / "killed" / "before", root)
    where = ("--runbook", GEM / "runbooks/clean/data/cold/archive")
    plan = paste(["runsheets", "resume", "latest", "--runs-dir", root], "--dry-run", *where).stdout
    assert "Carried over as done" in plan
    assert "its outcome is unknown" in plan


@pytest.mark.parametrize("name", ["resume", "rollback"])
def test_without_a_run_the_word_still_names_a_runbook(tmp_path, name):
    assert f"as in `runsheets {name} latest`" in runsheets(name, cwd=tmp_path).stderr
    write(tmp_path / name / "runbook.md", "---\ntitle: Mine\n---\n")
    assert runsheets(name, "--check", "--runs-dir", "runs", cwd=tmp_path).stdout.startswith("Mine: ")
    assert f"runsheets {name} [OPTIONS] RUN" in runsheets(name, "--help", cwd=tmp_path).stdout


def test_a_note_can_be_added_at_any_question(job):
    job.write("inputs: [{name: CHANNEL}]", one=fence("false $CHANNEL", "bash destructive"))
    with job.at_terminal() as terminal:
        terminal.answer(r"\(CHANNEL\): ", "# before the run")
        terminal.answer(r"Noted(?s:.*)\(CHANNEL\): ", "#ops")
        terminal.answer(r"\[q\]uit: ", "# at the start")
        terminal.answer(r"Noted(?s:.*)\[q\]uit: ")
        code = terminal.expect(r"Type (\w+) to run it: ")[1]
        terminal.send("# at the code\r")
        terminal.answer(r"Noted(?s:.*)to run it: ", code)
        terminal.answer(r"What now\?.*: ", "# after the failure")
        terminal.answer(r"Noted(?s:.*)What now\?.*: ", "q")
        assert terminal.status() == 1
    notes = [entry["note"] for entry in job.entries("note")]
    assert notes == ["before the run", "at the start", "at the code", "after the failure"]
    assert job.record.inputs == {"CHANNEL": "#ops"}


def test_json_has_a_refusal_for_what_cannot_be_planned(job):
    job.write(one="true")
    for more in (["--resume"], ["--step", "none"]):
        assert json.loads(job.run("--json", *more).stdout)["event"] == "refused"
