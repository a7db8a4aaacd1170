import shutil

import pytest

from runsheets.engine.hints import MissingCommands
from tests.cli.terminal import WHO, Job, Terminal, fence
from tests.engine.support import block, log_of, opened, said
from tests.support import runsheets, until
from tests.web.serving import serving

SHELLS = [name for name in ("bash", "sh", "zsh") if shutil.which(name)]


def notices(session, tmp_path, code, info="bash run"):
    return opened(session, tmp_path, (info, code)).execute(block(1)).wait().notices


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("name", ["pg_dumpx", "./absent.sh"])
def test_a_command_that_was_not_found_in_a_block_that_passed(session, tmp_path, shell, name):
    (notice,) = notices(session, tmp_path, f"{name} db\nseq 100000\n{name}\necho done", f"{shell} run")
    assert session.runs[0].latest(block(1)).passed
    assert f"not found: {name}, and the block went on" in notice
    assert f"`set -e`, or add `interpreters: {{{shell}: {shell} -e}}`" in notice
    assert notice in log_of(session)


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("code", ["kc get pods", "kc get pods 2>/dev/null"])
def test_an_alias_or_function_of_the_operators_shell(session, tmp_path, home, shell, code):
    for name in (".bashrc", ".zshrc", ".profile"):
        (home / name).write_text("alias kc=echo\n")
    (notice,) = notices(session, tmp_path, code, f"{shell} run")
    assert ("aliases and functions of your own shell" in notice, "set -e" in notice) == (True, False)


@pytest.mark.parametrize("info", ["bash run capture=V", "bash run capture-secret=V", "bash run interactive"])
def test_it_is_seen_however_the_output_is_taken(session, tmp_path, info):
    assert "not found: pg_dumpx" in notices(session, tmp_path, "pg_dumpx | cat; echo value", info)[-1]


@pytest.mark.parametrize("cut", [0, 1000, 1010, 1030, 2000])
def test_it_is_seen_wherever_the_output_is_cut(session, tmp_path, cut):
    execution = opened(session, tmp_path, "true").execute(block(1)).wait()
    output = f"{'x' * 999}\n{execution.cmd}: line 1: nope: command not found\n{'y' * 1000}".encode()
    missing = MissingCommands(execution)
    for piece in (output[:cut], output[cut:]):
        missing.feed(piece)
    assert missing.notice().startswith("command not found: nope")


def test_it_is_seen_in_a_carried_function(session, tmp_path):
    run = opened(session, tmp_path, "dump() { pg_dumpx; }", "dump; echo done", front="carry: true")
    assert "not found" in said(run, 1) + said(run, 2)
    assert "not found: pg_dumpx" in run.latest(block(2)).notices[0]


@pytest.mark.parametrize(
    "code",
    ["echo 'cron.sh: line 3: pg_dumpx: command not found'", "cd /no/such/place; true", "command -v kc"],
)
def test_other_output_gets_no_hint(session, tmp_path, code):
    assert notices(session, tmp_path, code) == []


def test_every_front_end_shows_the_hint(tmp_path, root):
    job, hint = Job(tmp_path / "book", root), "command not found: pg_dumpx, and the block went on"
    job.write(Dump="pg_dumpx db\necho done")
    step = ("--run", "dump", job.path, "--runs-dir", root, *WHO)
    for done in (job.run(), job.run("--quiet"), job.run("--json"), runsheets(*step), runsheets(*step, "-q")):
        assert (done.returncode, done.stdout.count(hint)) == (0, 1)
    with serving(job.path, root) as server:
        server.open()
        server.start("010-dump-1")
        until(lambda: hint in server.get("/steps/010-dump").text)


def test_one_interactive_step_shows_the_hint_too(tmp_path, root):
    job = Job(tmp_path / "book", root)
    job.write(Dump=fence("pg_dumpx db\necho done", "bash run interactive"))
    with Terminal("--run", "dump", job.path, "--runs-dir", root, *WHO) as terminal:
        terminal.expect("command not found: pg_dumpx, and the block went on")
