"""The History page: every stored run, whatever is being served."""

import shutil

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings, strategies as st

from runsheets import History, Session
from runsheets.history import stats
from tests.history.support import one_block
from tests.history.test_fuzz import mutated
from tests.history.test_incident import move, work
from tests.history.test_people import shared_run
from tests.history.test_resumed import BODY, failed, name, resumed
from tests.support import GEM, runbook_from

__all__ = ["failed", "resumed"]


@pytest.fixture(params=["library", "one runbook"])
def server(request, serve, tmp_path):
    path = runbook_from(tmp_path / "books", one_block("true"), name="served").path
    return serve(path.parent if request.param == "library" else path)


def look(server, path, **query):
    answer = server.get(path, **query)
    assert answer.status_code == 200, answer.text
    return BeautifulSoup(answer.text, "html.parser")


def listed(page):
    return [each["value"] for each in page.select(".history li input")]


def link(page, text):
    return (page.main.find("a", string=text) or page.find("a", string=text))["href"]


def test_each_filter_narrows_the_list(server, root, tmp_path):
    assert "Nothing has been run yet" in look(server, link(look(server, "/session"), "History")).text
    old, bad = work(root, "INC-2061"), work(root, "INC-206 <b>", "dba", one_block("false"), "db")
    move(old, "2026-03-04T12:00:00.000+00:00")
    with Session(engineer="second", why="inc-206", runs_root=root) as session:
        book = runbook_from(tmp_path, one_block("true"), "environments: {live: {}}", "web")
        live = session.open(book.in_environment("live"))
    for query, runs in [
        ({}, [live, bad, old]),
        ({"runbook": "db", "why": "", "verdict": ""}, [bad]),
        ({"environment": "live"}, [live]),
        ({"engineer": "DBA"}, [bad]),
        ({"verdict": "succeeded"}, [old]),
        ({"since": "2026-03-06"}, [live, bad]),
        ({"until": "2026-03-06"}, [old]),
        ({"why": "INC-206"}, [live, bad]),
        ({"why": "INC-206", "verdict": "succeeded"}, []),
    ]:
        page = look(server, "/history", **query)
        assert (listed(page), page.select("main b")) == ([*map(name, runs)], []), query
    for query, cause in [({"since": "soon"}, "is not a date"), ({"runbook": "no"}, "no runs of no")]:
        answer = server.get("/history", why="kept", **query)
        assert (answer.status_code, cause in answer.text, 'value="kept"' in answer.text) == (422, True, True)


def test_pages_keep_the_filters_and_miss_no_run(job, root):
    first = work(root, "INC-206")
    for number in range(2, 31):
        shutil.copytree(first.record.dir, f"{first.record.dir}-{number}")
    work(root, "another", slug="other")
    server = job(one_block("true"), opened=False)
    page = look(server, "/history", why="INC-206")
    older = look(server, link(page, "Older →"))
    assert (len(listed(page)), len({*listed(page), *listed(older)})) == (25, 30)
    assert listed(look(server, link(older, "← Newest"))) == listed(page)
    assert older.find("a", string="Older →") is None


def test_a_run_opens_without_its_runbook(server, failed, resumed):
    failed.runbook.path.unlink()
    page = look(server, link(look(server, "/history"), "Job"))
    assert "Succeeded" in page.select_one(".outcome").text
    assert [
        each for each in ("Resume", "Roll back", "Open with its runbook") if page.find("a", string=each)
    ] == []
    assert server.get(link(page, "Whole output")).text == "prepared-2\n"
    assert resumed.digest in server.get(link(page, "Download markdown")).text
    assert resumed.digest in server.get(link(page, "Download HTML")).text
    assert "Resumed later" in look(server, page.select_one(".chain a")["href"]).text


def test_a_served_run_leads_to_its_runbook_and_an_open_one_is_followed(server):
    server.open("served")
    page = look(server, link(look(server, "/history"), "Job"))
    assert "Finish run" not in page.select_one(".outcome").text
    assert "Finish run" in look(server, link(page, "Open with its runbook")).select_one(".outcome").text
    refresh = page.select_one("[data-refresh]")["data-refresh"]
    assert server.get(refresh).status_code == 204
    server.run("010-only-1")
    assert "1 execution" in look(server, refresh).text


def test_every_run_of_the_gem_opens_and_plots(job, root):
    shutil.copytree(GEM / "runs", root)
    server = job(one_block("true"), opened=False)
    links = [each["href"] for each in look(server, "/history").select(".history .row > a")]
    assert len(links) == History(root).list().summary["counted"] > 5
    assert all("Transcript" in look(server, each).text for each in links)
    assert look(server, "/history/trends", runbook="endings").select(".chart .tone-bad")


def test_damaged_records_do_not_break_the_list(job, root):
    runs = [work(root, "INC-206") for _ in range(3)]
    (runs[0].record.dir / "run.json").write_text("{")
    (runs[1].record.dir / "record.jsonl").write_text("nonsense\n")
    (root / "job" / "20200101T000000").mkdir()
    server = job(one_block("true"), opened=False)
    page = look(server, "/history")
    assert (len(page.select(".history li")), listed(page)) == (4, [name(runs[2])])
    assert "3 runs cannot be read" in look(server, "/history", why="INC-206").text
    assert "the journal cannot be read" in look(server, f"/history/job/runs/{runs[1].record.id}").text
    answer = server.get(f"/history/job/runs/{runs[0].record.id}")
    assert (answer.status_code, "run.json" in answer.text) == (404, True)
    assert "left out, as unavailable" in look(server, "/history/trends", runbook="job").text


def test_only_runs_in_the_runs_directory_are_read(job, root, tmp_path):
    outside = work(tmp_path / "elsewhere", "private")
    server = job(one_block("true"))
    (root / "linked").symlink_to(outside.record.dir.parent)
    for slug in ("linked", "%2E%2E/elsewhere/job", "%2F" + str(outside.record.dir.parent), "a%00"):
        for ending in ("", "/download?format=md"):
            assert server.get(f"/history/{slug}/runs/{outside.record.id}{ending}").status_code == 404
    names = [f"../elsewhere/{name(outside)}", "latest"]
    assert server.get("/history/compare", run=names).status_code == 404


def test_two_runs_are_compared_with_the_earlier_first(server, root):
    good, bad = (work(root, "a test", body=one_block(code)) for code in ("echo '<b>'", "echo no; exit 3"))
    page = look(server, "/history/compare", run=[name(bad), name(good)])
    rows = [[cell.text for cell in row.select("th, td")] for row in page.select(".changes tbody tr")]
    assert ["outcome 010-only-1", "ok", "exit 3"] in rows
    assert [each.text for each in page.select(".diff-removed")] == ["-echo '<b>'\n", "-<b>\n"]
    answer = server.get("/history/compare", run=[name(bad)] * 2)
    assert (answer.status_code, "choose two runs" in answer.text) == (422, True)


def test_a_resumed_run_is_compared_with_the_work_that_it_took_over(job, root, failed, resumed):
    clean = work(root, "a test", body=BODY)
    page = look(job(one_block("true"), opened=False), "/history/compare", run=[name(resumed), name(clean)])
    rows = [[cell.text for cell in row.select("th, td")] for row in page.select(".changes tbody tr")]
    assert rows == [["attempts 020-move-1", "2", "1"]]
    assert link(page, name(failed)).endswith(failed.record.id)


def test_the_plot_has_a_bar_for_each_run_that_reached_a_step(
    job, root, tmp_path, failed, resumed, monkeypatch
):
    clean = work(root, "a test", body=BODY)
    (tmp_path / "folder").unlink()
    broken = work(root, "a test", body=BODY)
    server = job(one_block("true"), opened=False)
    page = look(server, link(look(server, "/history", runbook="job"), "Plot step times and failures"))
    prepare, moving = page.select(".trend")
    assert [bar["class"] for bar in prepare.select(".chart a")] == [["tone-good"]] * 3
    assert [(bar["class"][0], bar["href"].rpartition("/")[2]) for bar in moving.select(".chart a")] == [
        ("tone-warn", resumed.record.id),
        ("tone-good", clean.record.id),
        ("tone-bad", broken.record.id),
    ]
    assert "Failed in 2 of 3 runs, and later succeeded in 1 " in moving.text
    assert "Failed in 0 of 3 runs · " in prepare.text
    assert "succeeded after a failure" in moving.table.text
    assert server.get("/history/trends", runbook="no").status_code == 404
    monkeypatch.setattr(stats, "_TREND_RUNS", 2)
    assert [each["run"] for each in History(root).trends("job").data[0]["runs"]] == [
        name(clean),
        name(broken),
    ]


def test_the_timeline_is_offered_for_a_reason(server, root):
    work(root, "INC-206")
    assert look(server, "/history").select("form[aria-label=Timeline]") == []
    assert look(server, "/history", why="inc-206").select("form[aria-label=Timeline]")
    answer = server.get("/history/timeline", why="INC-206", format="md", zone="Asia/Tokyo")
    assert answer.text == History(root).timeline("INC-206", zone="Asia/Tokyo")
    assert answer.headers["content-disposition"].endswith("timeline-INC-206.md")
    for wrong in ({"zone": "Mars"}, {"why": ""}, {"why": "INC-9"}, {"format": "pdf"}):
        assert (
            server.get("/history/timeline", **{"why": "INC-206", "format": "md"} | wrong).status_code == 422
        )


def test_a_secret_that_is_typed_as_a_filter_is_not_shown(job):
    server = job(one_block("true"), "inputs: [{name: PASSWORD, secret: true}]", opened=False)
    server.open(PASSWORD="correct-horse-battery")
    for field in ("why", "engineer", "runbook", "since", "cursor"):
        assert "correct-horse" not in server.get("/history", **{field: "correct-horse-battery"}).text


def test_the_runsheet_has_commands_people_and_approvals(job, root, tmp_path):
    run = shared_run(root, tmp_path)
    server = job(one_block("true"), opened=False)
    listing = look(server, "/history", engineer="second")
    assert [each.text for each in listing.select(".history .badge")] == [
        "2 unplanned commands",
        "approval overridden",
    ]
    page = look(server, f"/history/job/runs/{run.record.id}")
    heads = [" ".join(each.text.split()) for each in page.select(".was-unplanned .block-head > :first-child")]
    assert heads == [
        "Unplanned commandunplanned-1 by dba",
        "Unplanned commandunplanned-2 by oncall, stopped by dba",
    ]
    transcript = page.select_one(".transcript").text
    story = [
        "approval asked for by oncall (not signed)",
        "approved by second (not signed)",
        "handed over by oncall to dba",
    ]
    assert sorted(story, key=transcript.index) == story
    assert "overridden by oncall: private-emergency <b>" in page.select_one(".transcript .notice").text
    assert server.get(link(page, "Draft a runbook")).text == History(root).export(name(run), format="runbook")


def test_a_blank_run_opens(server, root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        session.open_blank().execute_command("echo looked").wait()
    page = look(server, link(look(server, "/history"), "Blank run"))
    assert server.get(link(page, "Whole output")).text == "looked\n"
    assert "It has no steps" in look(server, "/history/trends", runbook="blank").text


@pytest.mark.parametrize("file", ["run.json", "record.jsonl"])
def test_no_damage_breaks_a_page(job, root, tmp_path, file):
    good, run = work(root, "INC-206"), shared_run(root, tmp_path)
    server, path = job(one_block("true"), opened=False), run.record.dir / file
    original = path.read_text()

    @settings(max_examples=settings.default.max_examples // 5)
    @given(st.data())
    def check(data):
        path.write_text(mutated(data, original, file == "record.jsonl"))
        for query in ({}, {"why": "INC-206", "engineer": "oncall", "verdict": "succeeded"}):
            assert name(good) in listed(look(server, "/history", **query))
        look(server, "/history/trends", runbook="job")
        assert server.get(f"/history/job/runs/{run.record.id}").status_code in (200, 404)
        assert server.get("/history/compare", run=[name(good), name(run)]).status_code in (200, 404, 422)

    check()
