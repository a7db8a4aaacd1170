"""The verdict on the page, and the runsheet of a run that was resumed."""

from runsheets import Runbook, Session
from tests.fleet import fleet
from tests.history.test_resumed import BODY, failed, resumed, shift
from tests.history.test_targets import ROLL
from tests.support import runbook_from, write

__all__ = ["failed", "resumed"]


def buttons(page):
    return [label for label in ("Resume", "Roll back") if f">{label}</a>" in page]


def test_a_failed_run_leads_with_why_and_offers_a_way_on(failed, serve):
    server = serve(failed.runbook.path)
    page = server.get("/run").text
    assert page.index("outcome-bad") < page.index("block 020-move-1: exit 1") < page.index("Timeline")
    assert buttons(page) == ["Resume", "Roll back"]
    assert f"/runs/{failed.record.id}/rollback" in page
    assert "data-refresh" not in page
    assert "block 020-move-1: exit 1" in server.get("/").text


def test_the_runsheet_has_the_runs_before_it_and_they_link_on(failed, resumed, serve):
    server = serve(failed.runbook.path)
    page = server.get("/run").text
    story = [
        "Succeeded",
        failed.digest,
        "prepared-2",
        "the folder is missing",
        resumed.digest,
        "Carried over",
        "moved at last",
    ]
    assert sorted(story, key=page.index) == story
    assert page.count("the folder is missing") == 1
    assert buttons(page) == ["Roll back"]
    page = server.get(f"/runs/{failed.record.id}").text
    assert f'Resumed later</strong> by night shift, in run <a href="/runs/{resumed.record.id}"' in page
    assert buttons(page) == []


def test_a_library_knows_the_runs_of_its_files_from_the_command_line(root, tmp_path, serve):
    runs = {}
    for folder in ("db", "web"):
        path = write(tmp_path / "books" / folder / "job.md", f"---\ntitle: Job\n---\n{BODY}")
        write(tmp_path / "books/web/folder", "there")
        with shift(root, "day shift") as session:
            runs[folder] = session.open(Runbook.load(path))
            runs[folder].walk()
    server = serve(tmp_path / "books")
    assert "block 020-move-1: exit 1" in server.get("/library/db").text
    assert "Last succeeded" in server.get("/library/web").text
    page = server.get("/library/db/job").text
    assert ["did not get to the end" in page, runs["web"].record.id in page] == [True, False]
    assert "No such file" in server.get(f"/runs/{runs['db'].record.id}?runbook=db/job").text


def test_targets_that_went_the_same_way_are_shown_once(serve, root, tmp_path):
    runbook = runbook_from(tmp_path / "books", ROLL, fleet(tmp_path / "books", "web[1-5]"))
    (tmp_path / "books" / "broken-web4").touch()
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        session.open(runbook).walk(limit=["web[1-4]"])
    page = serve(runbook.path).get("/run").text
    summary, _, transcript = page.partition(">Transcript<")
    assert all(text in summary for text in ("Limited to", "web[1-5]", "web4 got through", "left out"))
    assert (transcript.count('<pre class="code">'), transcript.count('<pre class="screen"')) == (2, 3)
    assert transcript.index("<code>web4</code>") < transcript.index("<code>web[1-3]</code>")
