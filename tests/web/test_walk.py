"""The routes behind Run step, Run the rest and Run all."""

import pytest

from tests.engine.support import steps
from tests.support import runbook_from, until, write

JSON = {"Accept": "application/json"}


def test_the_walk_goes_on_with_no_tab_open(job):
    server = job(steps(("bash run", "true"), ("bash run", "true"), ("bash run", "true")))
    server.walk("rest", "020-s2")
    until(lambda: len(server.record("job")["steps"]) == 2)
    assert list(server.record("job")["steps"]) == ["020-s2", "030-s3"]


def test_values_come_with_the_answer_and_a_secret_is_in_no_page(job):
    front = "inputs: [{name: N, pattern: '[0-9]+'}, {name: KEY, secret: true}]"
    server = job(steps(("bash run", 'echo "$N $KEY"; false')), front)
    walk = server.walk("step", "010-s1")
    assert walk.answer("continue", inputs={"N": "x", "KEY": "hush-hush-1"}).status_code == 422
    assert walk.answer("continue", inputs={"N": "4", "KEY": "hush-hush-1"}).status_code == 204
    assert "4 [redacted KEY]" in walk.wait("a block failed")


@pytest.mark.parametrize(
    ("fields", "status", "said"),
    [
        ({"scope": "all"}, 422, "scope must be"),
        ({"scope": "step", "step": "nope"}, 409, "no step"),
        ({"scope": "rest", "version": ""}, 409, "reload the page"),
        ({"scope": "checks"}, 409, "nothing left to run"),
    ],
)
def test_a_bad_start_is_refused(job, fields, status, said):
    server = job(steps(("bash run", "true")))
    answer = server.http.post("/run/walk", data={"version": server.version(), **fields}, headers=JSON)
    assert (answer.status_code, said in answer.json()["error"]) == (status, True)
    assert server.record("job")["events"] == []


@pytest.mark.parametrize("loads", [True, False])
def test_a_page_from_before_an_edit_starts_nothing(job, tmp_path, loads):
    server = job(steps(("bash run", "true")))
    version = server.version()
    edited = runbook_from(tmp_path / "books", steps(("bash run", "touch unseen")))
    if not loads:
        write(edited.path, "---\ntitle: [\n---\n")
    assert server.post("/run/walk", scope="rest", version=version).status_code == 409


def test_the_last_good_version_can_be_walked_once_the_error_has_been_given(job, tmp_path):
    server = job(steps(("bash run", "true")))
    write(tmp_path / "books" / "job.md", "---\ntitle: [\n---\n")
    assert "no longer loads" in server.post("/run/walk", scope="rest", version=server.version()).text
    server.walk("rest").wait("rest: finished")


def test_an_old_tab_cannot_stop_or_answer_a_later_walk(job):
    server = job(steps(("text", "Look.")))
    old = server.walk("rest")
    old.post("stop")
    old.wait("rest: stopped")
    new = server.walk("rest")
    assert (old.post("stop").status_code, old.answer("yes").status_code) == (409, 409)
    assert new.answer("yes", "seen").status_code == 204
    new.wait("rest: finished")
    assert server.record("job")["events"][0]["note"] == "seen"


@pytest.mark.parametrize("first", [("bash run", "sleep 99"), ("text", "Look.")], ids=["running", "asking"])
def test_ending_the_session_ends_the_walk(job, first):
    server = job(steps(first, ("bash run", "true")))
    server.walk("rest").wait("010-s1-1|data-question")
    server.end()
    record = server.record("job")
    assert (record["steps"], [each["step"] for each in record["executions"][1:]]) == ({}, [])
    assert "Traceback" not in server.printed()
