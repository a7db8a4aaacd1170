"""Shell completion."""

import os
import shlex
import shutil
import subprocess

import pytest

from tests.support import RUNSHEETS, runsheets, write


@pytest.fixture
def shell(job, tmp_path):
    """Run a script in a shell that has `runsheets` on its path, beside a runbook."""
    job.write(drain="true", restart="true")
    (job.dir / "runbooks").mkdir()
    write(tmp_path / "bin" / "runsheets", f'#!/bin/sh\nexec {shlex.join(RUNSHEETS)} "$@"\n').chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}

    def run(name, script):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        done = subprocess.run([name, "-c", script], env=env, cwd=job.dir, capture_output=True, text=True)
        return [line.partition("\t")[0] for line in done.stdout.split("\n") if line]

    return run


CASES = [
    ("ru", ["run", "runbooks/"]),
    ("run --res", ["--resume"]),
    ("run job.md --from ", ["runbook", "010-drain", "020-restart"]),
    ("run job.md --skip drain --step re", ["restart"]),
    ("run nope.md --from ", []),
    ("job.md --run 01", ["010-drain"]),
    ("-q hist", []),
    ("--che", ["--check"]),
]


@pytest.mark.parametrize(("line", "offered"), CASES)
def test_bash(shell, line, offered):
    words = ["runsheets", *line.split(" ")]
    script = f"""
        eval "$(_RUNSHEETS_COMPLETE=bash_source runsheets)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _runsheets_completion runsheets
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert shell("bash", script) == offered


@pytest.mark.parametrize(("line", "offered"), CASES)
def test_fish(shell, line, offered):
    script = f"_RUNSHEETS_COMPLETE=fish_source runsheets | source; complete -C 'runsheets {line}'"
    assert sorted(shell("fish", script)) == sorted(offered)


def test_zsh_is_given_each_step_with_its_title(shell):
    script = (
        "COMP_WORDS='runsheets run job.md --from 01' COMP_CWORD=4 _RUNSHEETS_COMPLETE=zsh_complete runsheets"
    )
    assert shell("sh", script) == ["plain", "010-drain", "drain"]
    assert shell("sh", "_RUNSHEETS_COMPLETE=zsh_source runsheets")[0] == "#compdef runsheets"


@pytest.mark.parametrize("instruction", ["csh_source", "bash_complete", "bash"])
def test_a_bad_instruction_says_what_is_accepted(instruction):
    done = runsheets(env=os.environ | {"_RUNSHEETS_COMPLETE": instruction})
    assert (done.returncode, "bash_source, zsh_source, fish_source" in done.stderr) == (1, True)
