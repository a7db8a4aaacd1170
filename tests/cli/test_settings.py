import os
import subprocess

import pytest
import yaml

import runsheets as api
from tests.support import RUNSHEETS, runsheets, write


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dumped(*arguments):
    done = runsheets("--dump", *arguments)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)


def test_defaults(home):
    assert dumped("-w", "secret reasons") == {
        "port": 4567,
        "bind": "127.0.0.1",
        "runs_dir": f"{home}/.local/share/runsheets/runs",
        "dir": None,
        "open": False,
        "quiet": False,
        "engineer": None,
        "log_level": "info",
        "max_output": "4GiB",
        "fanout": 64,
    }


@pytest.mark.parametrize(
    ("given", "size"), [("10MiB", "10MiB"), ("1.5 g", "1536MiB"), ("2MB", "2000000B"), ("4096", "4KiB")]
)
def test_max_output_is_a_size(tmp_path, monkeypatch, given, size):
    assert dumped("-c", write(tmp_path / "c.yml", f"max_output: {given}"))["max_output"] == size
    monkeypatch.setenv("RUNSHEETS_MAX_OUTPUT", size)
    assert dumped()["max_output"] == size


@pytest.mark.parametrize("given", ["0", "-1", "10", "lots", "1e9", "10 MiBs", "1\u212a"])
def test_a_max_output_that_is_no_size(monkeypatch, given):
    monkeypatch.setenv("RUNSHEETS_MAX_OUTPUT", given)
    done = runsheets("--dump")
    assert done.returncode == 1
    assert "RUNSHEETS_MAX_OUTPUT must be a size of at least 1KiB, such as 10MiB" in done.stderr


def test_each_layer_beats_the_one_below(home, tmp_path, monkeypatch):
    write(home / ".config/runsheets/runsheets.yml", "port: 1\nquiet: on")
    assert dumped()["port"] == 1
    write(tmp_path / "config/runsheets.yml", "port: 2\nquiet:")
    assert dumped()["port"] == 2
    assert dumped("-c", write(tmp_path / "other.yml", "engineer: x"))["port"] == 1
    monkeypatch.setenv("RUNSHEETS_PORT", "3")
    monkeypatch.setenv("RUNSHEETS_QUIET", " ")
    assert (dumped()["port"], dumped()["quiet"]) == (3, True)
    given = dumped("-p", "4", "--no-quiet", "--log-level", "WARN")
    assert (given["port"], given["quiet"], given["log_level"]) == (4, False, "warn")


def test_a_dump_reads_back_the_same(tmp_path):
    first = runsheets("--dump", "-e", "010: yes #é", "--runs-dir", "a b", "-q", "--verbose").stdout
    assert runsheets("--dump", "-c", write(tmp_path / "dumped.yml", first)).stdout == first


def test_the_api_reads_the_same_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    write(tmp_path / "xdg/runsheets/runsheets.yml", "runs_dir: records")
    assert api.runs_dir() == tmp_path / "records"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.yml").write_bytes("\r\nengineer: équipe  \r\nport:\t80\r\n".encode(encoding))
    assert [dumped("-c", "c.yml")[name] for name in ("engineer", "port")] == ["équipe", 80]


def test_a_project_file_alone_cannot_open_the_server_to_the_network(tmp_path):
    write(tmp_path / "config/runsheets.yml", "bind: 0.0.0.0")
    refused = runsheets("--dump")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "--bind" in refused.stderr
    assert dumped("-b", "0.0.0.0")["bind"] == dumped("-c", "config/runsheets.yml")["bind"] == "0.0.0.0"


def test_a_project_file_cannot_switch_adopt_on(tmp_path):
    write(tmp_path / "config/runsheets.yml", "adopt: true")
    done = runsheets("--check", write(tmp_path / "plain.md", "# Plain"))
    assert "line 1: adopt is not a setting" in done.stderr
    assert "plain.md is not a runbook" in done.stderr


def test_a_relative_runbook_is_looked_for_under_dir(tmp_path, monkeypatch):
    write(tmp_path / "library/db/job.md", "---\ntitle: Job\n---\n## One\n")
    monkeypatch.setenv("RUNSHEETS_DIR", "library")
    assert runsheets("--check", "db/job.md").stdout == runsheets("--check", "db/job").stdout != ""


def test_a_subcommand_counts_only_as_the_first_argument(tmp_path):
    write(tmp_path / "run/job.md", "---\ntitle: Job\n---\n## One\n")
    assert runsheets("./run", "--check").stdout == runsheets("--check", "run").stdout != ""


@pytest.mark.parametrize(
    ("arguments", "config", "said"),
    [
        (["--port", "70000"], "", "--port must be a whole number from 0 to 65535"),
        (["--log-level", "loud"], "", "--log-level must be one of"),
        (["--nope"], "", "--nope"),
        (["-c", "absent.yml"], "", "absent.yml does not exist"),
        (["absent"], "", "no such runbook or directory: absent"),
        (["--strict"], "", "--strict goes with --check"),
        ([], "quiet: no\nport: many", "runsheets.yml line 2: port must be"),
        ([], "port: [1]", "line 1: port must be a single value"),
        ([], "a: 1\nb: c: d", "runsheets.yml line 2: the file is not valid YAML"),
        ([], "- a list", "must be a YAML mapping"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, config, said):
    write(tmp_path / "config/runsheets.yml", config)
    done = runsheets(*arguments, timeout=60)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith("runsheets: ")
    assert said in done.stderr


def test_version():
    assert runsheets("-v").stdout == f"runsheets {api.__version__}\n"


def test_a_closed_pipe_is_not_a_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as stdout:
        done = subprocess.run([*RUNSHEETS, "--dump"], stdout=stdout, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")
