"""`runsheets run --resume`."""

import os

from tests.cli.terminal import fence
from tests.support import until

GATE = "test -e go"
SECRET_INPUT = "inputs:\n  - {name: PLACE}\n  - {name: KEY, secret: true}"


def fail_then_mend(job, *arguments, **options):
    assert job.run(*arguments, **options).returncode == 1
    (job.dir / "go").touch()
    return job.record


def ran(job):
    return [block for block, _ in job.endings]


def test_goes_on_where_it_failed_and_leaves_the_old_run_alone(job):
    job.write(SECRET_INPUT, before=fence("true"), one="true", two=f'{GATE} && echo "$PLACE $KEY"')
    with_key = os.environ | {"KEY": "hush-hush-1"}
    old = fail_then_mend(job, "--input", "PLACE=north", env=with_key)
    journal = (old.dir / "record.jsonl").read_bytes()
    assert "set KEY in the environment" in job.run("--resume").stderr
    assert "Carried over as done" in job.run("--resume", "--dry-run").stdout
    assert job.record.id == old.id

    done = job.run("--resume", env=with_key)
    assert (done.returncode, ran(job), job.record.status) == (0, ["020-two-1"], "completed")
    assert f"Resuming run {old.id} by on-call, last active" in done.stdout
    assert "In the earlier run, 020-two-1: exit 1" in done.stdout
    assert "north [redacted KEY]" in done.stdout
    assert job.notes["010-one"] == f"carried over from {old.id}"
    assert (old.dir / "record.jsonl").read_bytes() == journal
    assert "completed" in job.run("--resume").stderr


def test_background_blocks_and_secret_captures_run_again_and_other_values_come_back(job):
    job.write(
        one=fence("sleep 99", "bash background"),
        two=fence("echo 42", "bash run capture=N")
        + fence("echo hush-$((1 + 1))", "bash run capture-secret=S"),
        three=f'{GATE} && test "$N ${{#S}}" = "42 6"',
    )
    fail_then_mend(job)
    assert job.run("--resume").returncode == 0
    assert ran(job) == ["010-one-1", "020-two-2", "030-three-1"]


def changed_after_it_was_done(job):
    job.write(one="true", two="true", three=GATE)
    fail_then_mend(job)
    job.write(one="echo changed", two="true", three=GATE)


def test_a_changed_step_needs_a_decision(job):
    changed_after_it_was_done(job)
    refused = job.run("--resume")
    assert refused.returncode == 1
    assert "its code has changed since it was done: give --from 010-one" in refused.stderr
    assert job.run("--resume", "--from", "one").returncode == 0
    assert ran(job) == ["010-one-1", "030-three-1"]


def test_starting_after_an_undecided_step_skips_it_on_the_record(job):
    changed_after_it_was_done(job)
    assert job.run("--resume", "--from", "three").returncode == 0
    assert (ran(job), job.record.steps["010-one"]) == (["030-three-1"], "skipped")
    assert job.notes["010-one"].startswith("passed over with --from")


def test_the_operator_decides_at_a_terminal_even_with_yes(job):
    changed_after_it_was_done(job)
    with job.at_terminal("--resume", "--yes") as terminal:
        terminal.answer(r"needs a decision: its code has changed(?s:.*)\[q\]uit: ", "r")
        assert terminal.status() == 0
    assert ran(job) == ["010-one-1", "030-three-1"]


def test_a_finished_step_that_is_run_again_and_fails_is_not_marked_done(job):
    job.write(one="test ! -e go", two=GATE)
    fail_then_mend(job)
    assert job.run("--resume", "--from", "one").returncode == 1
    assert (ran(job), job.record.steps) == (["010-one-1"], {})


def test_a_live_run_cannot_be_resumed_and_a_killed_one_needs_a_decision(job):
    job.write(one="touch began; sleep 99", two="true")
    with job.started() as process:
        until(lambda: job.made("began"))
        assert "still live" in job.run("--resume").stderr
        process.kill()
    assert "was running when the process died" in job.run("--resume").stderr
    with job.at_terminal("--resume") as terminal:
        terminal.answer(r"010-one-1: outcome unknown(?s:.*)\[q\]uit: ", "q")
        assert terminal.status() == 1
    assert job.run("--resume", "--skip", "one").returncode == 0
    assert job.record.steps == {"010-one": "skipped", "020-two": "done"}


def test_a_secret_is_asked_for_again(job):
    job.write(
        "inputs:\n  - {name: KEY, secret: true, default: a-default}", one=f'{GATE} && test "${{#KEY}}" = 4'
    )
    fail_then_mend(job)
    with job.at_terminal("--resume", "--yes") as terminal:
        terminal.answer(r"\(KEY\).*: ", "hush")
        assert terminal.status() == 0
