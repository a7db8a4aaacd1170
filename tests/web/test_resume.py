"""Resuming and rolling back a named run, notes, and which values are reused."""

import html
import json
import re

import pytest

from tests.support import runbook_from

BODY = """
## Backup
```bash run
echo "backup $STAGE"
```
## Migrate
```bash run
exit 3
```
```bash run
true
```
## Rollback
```bash run
echo "undo $STAGE $TICKET"
```
"""
FRONT = "inputs: [{name: STAGE, default: staging}, {name: TICKET}]"


def words(answer):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", answer.text)).split())


def fail(server, slug="job", **inputs):
    server.open(slug, **inputs)
    server.run("010-backup-1")
    server.post("/steps/010-backup/mark", status="done")
    server.run("020-migrate-1")
    return server.post("/run/finish").headers["location"]


@pytest.fixture
def server(job):
    return job(BODY, FRONT, opened=False)


def test_the_named_run_is_resumed_even_after_a_later_one(server):
    production = fail(server, STAGE="production", TICKET="INC-1")
    fail(server, STAGE="staging", TICKET="INC-2")
    shown = words(server.get(f"{production}/resume"))
    assert "STAGE production" in shown
    assert "Backup carried over as done" in shown
    assert "Migrate not finished 020-migrate-1 exit 3 020-migrate-2 not run" in shown
    assert server.post(f"{production}/resume").headers["location"] == "/"
    assert server.record("job")["inputs"] == {"STAGE": "production", "TICKET": "INC-1"}
    step = words(server.get("/steps/020-migrate"))
    assert "In the earlier run : exit 3" in step
    assert "It was not run in the earlier run" in step
    assert f"Unresolved: block 020-migrate-1 in run {production.rpartition('/')[2]}: exit 3" in step
    server.post("/run/finish")
    again = server.get(f"{production}/resume")
    assert (again.status_code, "has been resumed already" in again.text) == (409, True)


def test_rolling_back_runs_nothing_and_needs_the_open_run_finished(server):
    failed = fail(server, STAGE="production", TICKET="INC-1")
    server.open()
    assert "Finish the open run first" in server.get(f"{failed}/rollback").text
    refused = server.post(f"{failed}/rollback")
    assert (refused.status_code, "finish it first" in refused.text) == (409, True)
    server.post("/run/finish")
    assert server.post(f"{failed}/rollback").headers["location"] == "/steps/rollback"
    assert server.record("job")["executions"] == []
    assert server.run("rollback-1")["output"] == "undo production INC-1\n"


def test_an_emptied_input_is_blank_or_refused(server):
    failed = fail(server, STAGE="production", TICKET="INC-1")
    refused = server.post(f"{failed}/resume", inputs={"STAGE": "", "TICKET": "INC-1"})
    assert (refused.status_code, "STAGE cannot be blank" in refused.text) == (422, True)
    server.post(f"{failed}/resume", inputs={"STAGE": "production", "TICKET": ""})
    assert server.record("job")["inputs"] == {"STAGE": "production", "TICKET": ""}


def test_a_run_under_another_slug_is_resumed_and_a_namesakes_is_not(serve, tmp_path):
    db, web = (runbook_from(tmp_path / "books" / each, BODY, FRONT).path for each in ("db", "web"))
    failed = fail(serve(db))
    assert "another runbook of the same name" in serve(web).get(f"{failed}/resume").text
    library = serve(tmp_path / "books")
    assert "did not get to the end" in library.get("/library/db/job").text
    assert library.get("/runs/nope/resume", runbook="db/job").status_code == 404
    assert library.post(f"{failed}/resume", runbook="db/job").status_code == 303
    assert library.record("db/job")["steps"] == {"010-backup": "done"}


def test_damage_is_given_as_the_reason_that_resume_is_not_offered(job, server, root):
    failed = fail(server)
    server.end()
    server = job(BODY, FRONT, opened=False)
    (journal,) = root.glob("job/*/record.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    assert "Resume is not offered, because a record is damaged" in server.get("/").text
    for answer in (server.get(f"{failed}/resume"), server.post(f"{failed}/resume")):
        assert (answer.status_code, "did is unknown" in answer.text) == (409, True)


def test_a_note_belongs_to_the_run_that_is_named_or_on_screen(serve, tmp_path, root):
    for name in "ab":
        runbook_from(tmp_path / "books", BODY, name=name)
    server = serve(tmp_path / "books")
    server.post("/session/notes", note="before")
    server.open("a")
    server.open("b")
    server.post("/session/notes", note="on screen")
    server.post("/session/notes", note="named", runbook="a")
    server.post("/session/notes", note="general", scope="session")
    assert server.post("/session/notes", note="late", run="another").status_code == 409
    assert server.post("/session/notes", note="odd", scope="other").status_code == 422
    for slug, note in (("a", "named"), ("b", "on screen")):
        entries = map(json.loads, next(root.glob(f"{slug}/*/record.jsonl")).read_text().splitlines())
        assert [each["note"] for each in entries if each["type"] == "note"] == [note]
    listed = words(server.get("/session"))
    for note in (
        "before Session note",
        "on screen Run of Job (b)",
        "named Run of Job (a)",
        "general Session note",
    ):
        assert note in listed


def test_only_a_value_that_was_really_given_is_reused(serve, tmp_path):
    for name, default in (("a", "db-1"), ("b", "mail-1")):
        runbook_from(
            tmp_path / "books", BODY, f"inputs: [{{name: TARGET, default: {default}}}, {{name: T}}]", name
        )
    server = serve(tmp_path / "books")
    server.open("a", TARGET="db-1", T="INC-1")
    form = server.get("/library/b").text
    assert re.findall(r'name="inputs\[\w+\]" value="(.*?)"', form) == ["mail-1", "INC-1"]
    assert form.count("the value that was given to a in this session") == 1
    server.open("b", TARGET="mail-1", T="INC-1")
    assert server.record("b")["inputs"] == {"TARGET": "mail-1", "T": "INC-1"}


def test_signing_off_is_refused_for_a_bad_request(job):
    server = job("## Go\nDo it.\n## Rollback\nCall them.\n")
    for slug, fields, status in (
        ("010-go", {"status": "done"}, 422),
        ("nope", {"status": "done"}, 404),
        ("rollback", {"status": "maybe"}, 422),
        ("rollback", {"status": "done", "digest": "old"}, 409),
    ):
        assert server.post(f"/steps/{slug}/sign-off", **fields).status_code == status
    assert "nothing was done" in server.get("/").text
