"""`runsheets run` without a terminal."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from runsheets import Runbook, RunRecord
from tests.cli.terminal import WHO, fence
from tests.support import EXAMPLES, RUNSHEETS, alive, runsheets, write

ROLLBACK = "touch rolled-back"
INPUTS = """inputs:
  - {name: PLACE, choices: [north, south]}
  - {name: KEY, secret: true}
  - {name: FREE}"""


def approval(job, block_id):
    return f"{block_id}@{Runbook.load(job.path).find_block(block_id).digest}"


def test_walks_the_preamble_the_steps_and_verify_but_not_the_rollback(job):
    job.write(
        before=fence("echo zero"),
        Verify="echo three",
        one="Some prose. <!-- not this -->\n" + fence("echo o''ne"),
        two="echo two",
        Rollback=ROLLBACK,
    )
    done = job.run()
    assert (done.returncode, done.stderr) == (0, "")
    assert [block for block, _ in job.endings] == ["runbook-1", "010-one-1", "020-two-1", "verify-1"]
    assert (job.record.status, job.record.steps) == ("completed", {"010-one": "done", "020-two": "done"})
    assert re.search(r"step 1 of 2: one.*Some prose.*echo o''ne.*\none\n.*step 2 of 2", done.stdout, re.S)
    assert "not this" not in done.stdout
    assert f"Record: {job.record.dir} (completed)\nDigest: " in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("step", "status", "said"),
    [
        ("exit 7", 7, "finished exit 7"),
        ("false", 1, "finished exit 1"),
        ("kill -9 $$", 137, "finished exit 137"),
        (fence("echo 4") + fence("5", "text expect"), 1, "  - 5\n  + 4\n"),
        ("<!-- cwd: nowhere -->\n" + fence("true"), 1, "failed to start"),
        ("read x </dev/tty", 1, "wanted a terminal"),
        (fence("echo no port; exit 3", "bash background"), 3, "> no port"),
        (fence("printf 'a\\0b'", "bash run capture=X"), 1, "X was not captured"),
        (fence("exit 4", "bash run retry=2 delay=0"), 4, "attempt 1 of 2"),
    ],
)
def test_stops_at_the_first_failure_with_its_status(job, step, status, said):
    job.write(one=step, two="touch made", Rollback=ROLLBACK)
    done = job.run()
    assert done.returncode == status
    assert said in done.stdout
    assert job.record.steps == {}
    assert not job.made("made")
    assert not job.made("rolled-back")


def test_a_timeout_is_124_and_leaves_no_survivor(job):
    job.write(one="<!-- timeout: 1 -->\n" + fence("sleep 99 & echo $! > pid; wait"))
    done = job.run()
    assert (done.returncode, job.endings) == (124, [("010-one-1", "timed out")])
    assert not alive(int((job.dir / "pid").read_text()))


def test_waits_until_a_block_holds(job):
    job.write(
        one=fence("echo x >> n; wc -l < n | tr -d ' '", "bash run retry=5 delay=0") + fence(3, "text expect")
    )
    assert job.run().returncode == 0
    assert (len(job.endings), job.record.status) == (3, "completed")


def test_large_output_stdin_and_leftovers_do_not_hold_up_the_next_block(job):
    job.write(
        one="head -c 3000000 /dev/zero | tr '\\0' '~'", two="cat", three="sleep 99 & echo ok", four="true"
    )
    done = job.run(input="for nobody\n")
    assert done.returncode == 0
    assert "~" * 3_000_000 in done.stdout
    assert "for nobody" not in done.stdout
    assert re.search("030-three-1: .*sleep", done.stdout.partition("\nok\n")[2])


def test_output_without_a_newline_is_shown_at_once(job):
    job.write(one="printf 'go%s ' '?'; sleep 99")
    with job.started() as process:
        seen = b""
        while b"go? " not in seen:
            seen += (piece := process.stdout.read1())
            assert piece


def test_blocks_start_in_the_runbooks_directory_with_a_relative_runs_dir(job, tmp_path):
    job.write(one="pwd")
    assert runsheets("run", job.path, *WHO, "--runs-dir", "runs", cwd=tmp_path).returncode == 0
    assert job.record.execution_records()[0].output() == f"{job.dir.resolve()}\n"


def test_an_input_is_data_and_a_secret_is_in_no_file_or_output(job):
    job.write(INPUTS, one='echo "$FREE"; set -x; echo "$KEY"')
    done = job.run("--input", 'FREE=5" disk & $(id)=x', "--verbose", env=os.environ | {"KEY": "hush-hush-1"})
    assert '\n5" disk & $(id)=x\n' in done.stdout
    assert "[redacted KEY]" in done.stdout
    assert "DEBUG" in job.stored()
    assert "hush-hush-1" not in done.stdout + job.stored()


def test_a_background_block_stays_up_until_the_end(job):
    job.write(
        one=fence("echo $$ > pid; sleep 99", "bash background"),
        two='until [ -s pid ]; do sleep 0.01; done; kill -0 "$(cat pid)"',
    )
    assert job.run().returncode == 0
    assert job.endings == [("010-one-1", "stopped"), ("020-two-1", "ok")]


def test_a_background_block_that_dies_later_is_reported(job):
    job.write(
        one=fence("until [ -e go ]; do sleep 0.01; done; echo tunnel lost; exit 9", "bash background"),
        two='touch go; until grep -q \'"exit_status": 9\' "$RUNSHEETS_RUN_DIR/run.json"; do sleep 0.01; done',
    )
    shown = job.run().stdout
    assert "010-one-1: the background block has ended: finished exit 9" in shown
    assert "> tunnel lost" in shown
    assert "010-one-1 failed: exit 9" in shown.partition("== summary")[2]


def test_lists_all_that_needs_a_person_before_anything_starts(job):
    job.write(
        INPUTS,
        first="touch made",
        values='echo "$PLACE $KEY $LATE"',
        late=fence("echo x", "bash run capture=LATE"),
        manual="Look at it.\n",
        hand=fence("top", "bash terminal"),
        ask=fence("read x", "bash run interactive"),
        wipe=fence("true", "bash destructive"),
        half=fence("true") + fence("select 1", "sql run"),
        judged="<!-- kind: manual -->\n" + fence("true"),
    )
    done = runsheets("run", job.path, "--runs-dir", job.root)
    assert (done.returncode, done.stdout) == (1, "")
    for need in (
        "-e NAME",
        "-w TEXT",
        "--input PLACE=VALUE",
        "set KEY in the environment",
        "needs LATE, and block 030-late-1",
        "step 040-manual is manual",
        "block 050-hand-1 is for your own terminal",
        "block 060-ask-1 is interactive",
        f"--confirm {approval(job, '070-wipe-1')}",
        "block 080-half-2 cannot run (sql has no interpreter)",
        "step 090-judged is manual",
    ):
        assert need in done.stderr
    assert "FREE" not in done.stderr
    assert not job.made("made")
    assert not job.root.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--input", "KEY=hush-hush-1"], "set KEY in the environment"),
        (["--input", "hush-hush-1"], "--input takes NAME=VALUE"),
        (["--input", "PLACE=west"], "PLACE must be one of north, south"),
        (["--input", "NOPE=1"], "job has PLACE, KEY, FREE"),
        (["--input", "FREE=" + "x" * 70_000], "over the limit of 64 KiB"),
        (["--confirm", "nope@1"], "has no block nope"),
        (["--confirm", "010-one-1@1"], "is not destructive"),
        (["--skip", "nope"], 'no step "nope"'),
        (["--from", "1"], "is a number"),
        (["--from", "rollback"], "--step rollback"),
        (["--from", "one", "--step", "one"], "cannot be combined"),
        (["--no-review"], "goes with --adopt"),
        (["--resume"], "nothing to resume"),
        (["--junit", "/dev/null/report.xml"], "cannot write the JUnit report"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_command_line_is_refused_with_its_cause(job, arguments, said):
    job.write(INPUTS, one="touch made", Rollback=ROLLBACK)
    done = job.run(*arguments)
    assert done.returncode == 1
    assert said in done.stderr
    assert "hush-hush-1" not in done.stdout + done.stderr
    assert not job.root.exists()


def test_a_library_is_refused():
    done = runsheets("run", EXAMPLES, *WHO)
    assert (done.returncode, "is a library" in done.stderr) == (1, True)


def test_confirm_approves_a_block_only_as_it_now_reads(job):
    job.write(wipe=fence("touch wiped", "bash destructive"))
    plan = job.run("--dry-run")
    value = re.search(r"--confirm (\S+)", plan.stdout)[1]
    assert (plan.returncode, "touch wiped" in plan.stdout, job.root.exists()) == (0, True, False)
    assert job.run("--confirm", value).returncode == 0
    assert job.entries("execute")[0]["confirmed"] == "flag"

    job.write(wipe=fence("touch other", "bash destructive"))
    refused = job.run("--confirm", value)
    assert (refused.returncode, "is stale" in refused.stderr, job.made("other")) == (1, True, False)
    assert job.run("--confirm", value, "--dry-run").returncode == 1


def test_a_dry_run_shows_no_secret(job):
    job.write(INPUTS, one="true")
    shown = job.run(
        "--dry-run", "--input", "FREE=a hush-hush-1", env=os.environ | {"KEY": "hush-hush-1"}
    ).stdout
    assert "KEY=[secret]" in shown
    assert "hush-hush-1" not in shown


def test_skipping_is_on_the_record(job):
    job.write(one="Look.\n", two="true", Verify="false")
    assert job.run("--skip", "one", "--skip", "verify").returncode == 0
    assert job.record.steps == {"010-one": "skipped", "020-two": "done"}
    assert job.notes["010-one"] == "skipped with --skip"
    assert "skipped verify of job" in job.stored()


@pytest.mark.parametrize(
    ("arguments", "ran"),
    [
        (["--from", "two"], ["020-two", "030-three", "verify"]),
        (["--step", "three", "--step", "010-one"], ["010-one", "030-three"]),
        (["--step", "rollback"], ["rollback"]),
    ],
)
def test_runs_and_marks_only_the_steps_chosen(job, arguments, ran):
    job.write(before=fence("true"), one="true", two="true", three="true", Verify="true", Rollback="true")
    assert job.run(*arguments).returncode == 0
    assert [each["step"] for each in job.record.executions] == ran
    assert list(job.record.steps) == [slug for slug in ran if slug[0].isdigit()]


def test_a_captured_value_needs_its_giver_in_the_plan(job):
    job.write(one=fence("echo 42", "bash run capture=N"), two='test "$N" = 42')
    assert job.run().returncode == 0
    assert "block 010-one-1, which gives it" in job.run("--skip", "one").stderr


def test_a_commented_out_block_is_no_part_of_its_step(job):
    job.write(one=fence("true") + "\n<!--\n" + fence("touch made") + "-->\n")
    done = job.run()
    assert (done.returncode, job.made("made"), "touch made" in done.stdout) == (0, False, False)


def test_quiet_shows_only_the_end_of_a_failure(job):
    job.write(one="echo $((40 + 2))", two="seq 1000 1100; false")
    shown = job.run("--quiet").stdout
    assert ("\n42\n" in shown, "> 1100" in shown, "> 1050" in shown) == (False, True, False)


def test_neither_text_nor_output_can_drive_the_terminal(job):
    job.write(one="Hi \x1b]0;x\x07\n" + fence("printf '\\e]0;title\\a\\e[2J\\e[31mred\\n' # \x1b[8m"))
    shown = job.run().stdout
    assert re.findall("\x1b[^m]*m?", shown) == ["\x1b[31m", "\x1b[0m"]
    assert r"Hi \x1b]0;x\x07" in shown
    assert "\x1b" not in job.run(env=os.environ | {"NO_COLOR": "1"}).stdout


def test_an_ascii_locale_is_no_trouble(job):
    job.path = job.dir / "mon café.md"
    job.write("inputs: [{name: WHO}]", one="Café\n" + fence('echo "é $WHO $LC_ALL $PYTHONUTF8"'))
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = job.run("--input", "WHO=ü", env=plain)
    assert (done.returncode, "Café" in done.stdout, "é ü C 0" in done.stdout) == (0, True, True)
    assert [record.inputs for record in RunRecord.list(job.root, "mon café")] == [{"WHO": "ü"}]
    assert "é ü" in runsheets("history", "grep", "Ü", "--runs-dir", job.root, env=plain).stdout


@pytest.fixture
def latin_1(tmp_path):
    build = ["localedef", "-i", "en_US", "-f", "ISO-8859-1", tmp_path / "latin"]
    if not shutil.which("localedef") or subprocess.run(build, capture_output=True).returncode:
        pytest.skip("this system cannot build a Latin-1 locale")
    return os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "latin", "PYTHONUTF8": "0"}


@pytest.mark.parametrize(
    ("folder", "step", "misread"), [("café", "1-go", 1), ("job", "1-thé", 1), ("job", "1-go", 0)]
)
def test_a_name_that_the_locale_misreads_is_warned_of(tmp_path, latin_1, folder, step, misread):
    write(tmp_path / "é" / folder / "runbook.md", "---\ntitle: Café\n---\n")
    write(tmp_path / "é" / folder / f"steps/{step}.md", fence("true"))
    check = [*RUNSHEETS, "--check", tmp_path / "é" / folder]
    done = subprocess.run(check, env=latin_1, capture_output=True)
    assert (done.stdout + done.stderr).count(b"use a UTF-8 locale") == misread
    assert subprocess.run(check, capture_output=True).returncode == 0


def test_the_advice_of_a_refusal_can_be_pasted(job):
    job.path = job.dir
    write(job.dir / "runbook.md", "---\ntitle: Job\n---\n")
    write(job.dir / "steps/1 look (twice).md", "Look.\n")
    write(job.dir / "steps/2 don't.md", fence("touch gone", "bash destructive"))
    advice = shlex.split(" ".join(re.findall(": give (.*)", job.run().stderr)))
    assert shlex.join(advice[-2:]) in job.run("--dry-run").stdout.partition("Destructive: ")[2].split("\n")[0]
    assert (job.run(*advice).returncode, job.made("gone")) == (0, True)


def test_a_dry_run_says_which_adopted_blocks_are_not_run_here(job):
    write(job.path, "# Job\n" + fence("[root@db-1 ~]# uptime", "console"))
    assert "  | uptime\n  For your own terminal (its prompt" in job.run("--adopt", "--dry-run").stdout


def test_plain_markdown_is_pointed_to_adopt(job):
    write(job.path, "# Job\n")
    assert job.run().stderr.endswith("with a title; for plain markdown, give --adopt\n")


def test_an_option_of_run_is_not_taken_for_a_misspelling():
    assert runsheets("--resume").stderr == "runsheets: --resume goes with `runsheets run RUNBOOK`\n"
    assert "--port" in runsheets("--prot").stderr


def test_adopted_blocks_need_no_review_and_their_values(job):
    left_out = fence("touch extra", 'sh {"excludeFromRunAll":true}')
    write(
        job.path,
        "# Job\n## About\nText.\n## Go\n" + fence("$ touch <pod name>", "sh") + "## More\n" + left_out,
    )
    refused = job.run("--adopt", env=os.environ | {"POD_NAME": "no"}).stderr
    assert ("--no-review" in refused, "--input POD_NAME=VALUE" in refused) == (True, True)

    assert job.run("--adopt", "--no-review", "--input", "POD_NAME=web 1").returncode == 0
    assert (job.made("web 1"), job.made("extra")) == (True, False)
    assert job.record.steps == {"010-about": "skipped", "020-go": "done", "030-more": "skipped"}
    assert job.entries("execute")[0]["review"] == "waived"

    assert job.run("--adopt", "--no-review", "--step", "more").returncode == 0
    assert job.made("extra")


def test_no_review_never_runs_a_block_that_belongs_elsewhere(job):
    write(job.path, "# Job\n" + fence("admin@db-1$ touch made", "console"))
    done = job.run("--adopt", "--no-review")
    assert (done.returncode, "for your own terminal" in done.stderr, job.made("made")) == (1, True, False)
