"""The runsheet's list of changed files, and Undo."""

import pytest

from tests.history.support import one_block
from tests.support import runbook_from
from tests.web.test_history import link, look


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app.conf").write_text("what-was-there\n")
    (tmp_path / "app.conf").chmod(0o644)
    return tmp_path / "app.conf"


@pytest.fixture
def server(serve, app, tmp_path):
    server = serve(runbook_from(tmp_path, one_block("echo new | tee app.conf caf; cp caf dump")).path)
    server.open()
    server.run("010-only-1")
    return server


def finished(server):
    server.post("/run/finish")
    return look(server, "/run")


def submit(server, page):
    form = page.main.find("form")
    return server.post(form["action"], **{each["name"]: each["value"] for each in form.select("input")})


def test_an_open_run_lists_its_files_and_is_not_undone(server, app):
    listed = look(server, "/run").select_one(".changed-files")
    assert (str(app) in listed.text, "finish it first" in listed.text, listed.a) == (True, True, None)
    assert server.get(f"/history/job/runs/{server.record('job')['id']}/undo").status_code == 409


def test_one_file_is_undone_and_its_lines_are_shown_only_on_request(server, app, tmp_path):
    sheet = finished(server)
    plan = look(server, link(sheet, "Undo…"))
    assert "what-was-there" not in sheet.text + plan.text
    assert "+what-was-there" in look(server, link(plan, "Show the lines that would change")).text
    assert "it came back" in submit(server, plan).text
    assert (app.read_text(), (tmp_path / "dump").exists()) == ("what-was-there\n", True)
    assert server.get(link(sheet, "Undo all…"), file="9").status_code == 404


def test_only_what_was_shown_is_done(server, app, tmp_path):
    path = link(finished(server), "Undo all…")
    plan = look(server, path)
    app.write_text("by hand\n")
    assert (submit(server, plan).status_code, (tmp_path / "dump").exists()) == (409, True)
    assert submit(
        server, look(server, link(look(server, path), "Include files that were left alone…"))
    ).is_success
    assert (app.read_text(), (tmp_path / "dump").exists()) == ("what-was-there\n", False)


def test_what_is_removed_is_kept_or_needs_force(serve, app, tmp_path):
    code = "cat app.conf | tee copy private >/dev/null; chmod 644 copy; chmod 600 private; rm app.conf"
    server = serve(runbook_from(tmp_path, one_block(code)).path)
    server.open()
    server.run("010-only-1")
    plan = look(server, link(finished(server), "Undo all…"))
    assert "keeps a copy of 1 file" in plan.text
    assert "no copy is kept" in look(server, link(plan, "Include files that were left alone…")).text
    result = submit(server, plan).text
    (kept,) = tmp_path.rglob("sessions/*/backups/*")
    assert (kept.name in result, "what-was-there" in result) == (True, False)
    assert kept.read_text() == (tmp_path / "private").read_text() == "what-was-there\n"


@pytest.mark.parametrize("role", ["watch", "approve", "operate"])
def test_a_colleague_sees_the_list_and_no_more(server, app, role):
    path = link(finished(server), "Undo all…")
    seen = look(server, path).select_one("[name=seen]")["value"]
    with server.colleague("next", role) as other:
        listed = look(other, "/run").select_one(".changed-files")
        assert (str(app) in listed.text, listed.a) == (True, None)
        assert [other.get(path, diff=1).status_code, other.post(path, seen=seen).status_code] == [403, 403]
    assert app.read_text() == "new\n"


def test_a_colleague_cannot_fetch_what_undo_kept(server, tmp_path):
    submit(server, look(server, link(finished(server), "Undo…")))
    (kept,) = tmp_path.rglob("sessions/*/backups/*")
    with server.colleague("next", "operate") as other:
        paths = ("caf", kept.relative_to(tmp_path))
        assert [other.get(f"/files/{path}").status_code for path in paths] == [200, 404]
