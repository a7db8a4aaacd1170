"""The command box, who can turn it on, and blank runs."""

import pytest

from tests.engine.test_walk import fence
from tests.fleet import LOG, fleet, ran
from tests.support import runbook_from, write

BODY = f"## Go\n{fence('true')}"


@pytest.mark.parametrize("source", ["nothing", "project", "named file", "environment", "user", "flag"])
def test_only_the_flag_or_the_user_s_own_file_turns_it_on(job, home, tmp_path, monkeypatch, source):
    settings = f"commands: true\nnotify: touch {tmp_path}/notified"
    files = {"project": tmp_path / "config", "named file": tmp_path, "user": home / ".config/runsheets"}
    if source in files:
        write(files[source] / "runsheets.yml", settings)
    if source == "environment":
        monkeypatch.setenv("RUNSHEETS_COMMANDS", "true")
    arguments = {"flag": ["--commands"], "named file": ["-c", tmp_path / "runsheets.yml"]}.get(source, [])
    server, is_on = job(BODY, "", *arguments, cwd=tmp_path), source in ("user", "flag")
    assert server.post("/run/commands", code="true").status_code == (202 if is_on else 403)
    assert ("start runsheets with <code>--commands</code>" in server.get("/steps/010-go").text) != is_on
    assert ("only your own file can set that" in server.printed()) == (not is_on and source != "nothing")
    server.end()
    assert source == "user" or not (tmp_path / "notified").exists()


def test_a_set_is_listed_and_a_destructive_command_needs_its_code(job, tmp_path):
    (books := tmp_path / "books").mkdir()
    server = job(BODY, fleet(books), "--commands")
    fields = {"code": f"{LOG}; rm -f old", "on": "web"}
    listed = server.post("/run/commands", **fields)
    assert (listed.status_code, listed.json()["targets"], listed.json()["count"]) == (428, "web[1-4]", 4)
    asked = server.post("/run/commands", **fields, targets="web[1-2]").json()
    assert (asked["reason"], ran(books)) == ("`rm -f old` looks destructive", [])
    started = server.post("/run/commands", **fields, targets="web[1-2]", confirm=asked["challenge"]).json()
    assert [server.wait(each)["unplanned"] for each in started["executions"]] == [True, True]
    assert sorted(ran(books)) == ["web1", "web2"]
    assert server.post("/run/commands", code="true", timeout="soon").status_code == 422


def test_all_targets_of_a_command_can_be_stopped_at_once(job, tmp_path):
    (books := tmp_path / "books").mkdir()
    server = job(BODY, fleet(books), "--commands")
    started = server.post("/run/commands", code="sleep 99", on="web", targets="web[1-3]").json()["executions"]
    assert "Stop all" in server.get("/").text
    server.post("/blocks/unplanned-1/stop")
    assert [server.wait(each)["state"] for each in started] == ["stopped"] * 3


def test_a_blank_run_keeps_clear_of_a_runbook_of_that_name(serve, tmp_path):
    runbook_from(tmp_path / "books", BODY, name="blank")
    server = serve(tmp_path / "books", "--commands", cwd=tmp_path)
    assert 'name="slug" value="blank-run"' in server.get("/library").text
    server.open("blank-run")
    (started,) = server.post("/run/commands", code="pwd").json()["executions"]
    assert server.wait(started)["output"] == f"{tmp_path}\n"
    runsheet = server.get(server.post("/run/finish").headers["location"])
    assert (runsheet.status_code, "unplanned" in runsheet.text) == (200, True)


def test_with_commands_off_there_is_no_blank_run(serve, tmp_path):
    runbook_from(tmp_path / "books", BODY)
    server = serve(tmp_path / "books")
    assert "--commands" in server.get("/library").text
    assert server.post("/runs", slug="blank").status_code == 409
