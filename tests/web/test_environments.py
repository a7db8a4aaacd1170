"""Choosing an environment, and keeping each one's runs and values apart."""

import re

import pytest

from tests.support import runbook_from, runsheets, write
from tests.web.books import ENVIRONMENTS, TWO_STEPS, words

PRODUCTION = {"environment": "production", "confirm_environment": "production"}


@pytest.fixture
def server(job):
    return job(TWO_STEPS, ENVIRONMENTS, opened=False)


def leave_unfinished(server, **fields):
    assert server.post("/runs", **fields).status_code == 303
    server.run("010-go-1")
    return server.post("/run/finish").headers["location"]


def test_a_run_opens_only_in_an_environment_that_was_chosen(server):
    assert 'action="/runs"' not in server.get("/").text
    assert server.get("/", environment="moon").status_code == 404
    refused = [{}, {"environment": "moon"}, {"environment": "production"}]
    refused.append(PRODUCTION | {"confirm_environment": "staging"})
    assert [server.post("/runs", **each).status_code for each in refused] == [409, 409, 422, 422]
    assert not (server.root / "job").exists()

    assert server.post("/runs", **PRODUCTION, inputs={"HOST": "db-other"}).status_code == 303
    assert server.run("010-go-1")["output"] == "on db-other\n"
    for path in ("/", "/steps/010-go", "/steps/rollback", "/run", "/session", "/search"):
        page = server.get(path)
        assert "<title>production (protected) · " in page.text, path
        assert "production protected Override: HOST=db-other" in words(page), path

    assert server.post("/runs").status_code == 303  # It returns to the open run.
    answer = server.post("/runs", environment="staging")
    assert (answer.status_code, "is open in production; finish it" in answer.text) == (409, True)
    assert "Finish it before you open one in staging" in words(server.get("/", environment="staging"))


def test_values_offers_and_last_time_stay_in_their_environment(server):
    leave_unfinished(server, environment="staging", inputs={"TICKET": "OPS-1"})
    assert re.findall(r"Resume in \w+", words(server.get("/"))) == ["Resume in staging"]
    for path, sign in (("/", "OPS-1"), ("/", "Resume in"), ("/steps/010-go", "Last succeeded")):
        assert sign in server.get(path, environment="staging").text
        assert sign not in server.get(path, environment="production").text
    assert "Last succeeded" not in server.get("/steps/010-go").text
    assert server.post("/run/resume", **PRODUCTION).status_code == 409


@pytest.mark.parametrize("verb", ["resume", "rollback"])
def test_a_protected_run_is_taken_up_only_there_and_with_its_name_typed(server, verb):
    runsheet = leave_unfinished(server, **PRODUCTION)
    server.post("/runs", environment="staging")
    page = server.get(runsheet)
    assert "<title>production (protected) · " in page.text
    assert f'{runsheet}/{verb}"' in page.text
    assert "is still open in staging" in words(server.get(f"{runsheet}/{verb}"))
    server.post("/run/finish")

    assert "Its inputs HOSTdb-production" in words(server.get(f"{runsheet}/{verb}"))
    assert "Type production to go on" in words(server.get(f"{runsheet}/{verb}"))
    assert server.post(f"{runsheet}/{verb}").status_code == 422
    assert server.post(f"{runsheet}/{verb}", environment="staging").status_code == 409
    assert server.post(f"{runsheet}/{verb}", confirm_environment="production").status_code == 303
    assert server.record("job")["inputs"]["HOST"] == "db-production"


def test_the_form_shows_its_targets_and_an_environment_that_lacks_them_is_not_offered(job):
    front = "environments:\n  staging: {targets: {web: {ssh: 'stage[1-2]'}}}\n  bare: {}"
    server = job("## Go\n<!-- on: web -->\n```bash run\ntrue\n```\n", front, opened=False)
    page = server.get("/")
    assert "environment=bare" not in page.text
    assert "cannot run in the environment bare" in words(page)
    assert "Choose an environment to see the list" in words(server.get("/steps/010-go"))
    assert "stage1,stage2 2 targets" in words(server.get("/", environment="staging"))


def test_the_library_shows_the_latest_test_and_the_review(serve, tmp_path, root):
    upkeep = "owner: <b>DBAs</b>\nlast_reviewed: 2020-01-01\nreview_every: 90d"
    body = "## Go\n## Verify\n```bash run\nfalse\n```\n## Rollback\nUndo it.\n"
    runbook_from(tmp_path / "lib", body, ENVIRONMENTS + upkeep)
    runbook_from(tmp_path / "lib", body, "last_reviewed: 2020-01-01", name="other")
    runsheets("test", tmp_path / "lib/job.md", "--env", "staging", "--runs-dir", root)
    server = serve(tmp_path / "lib")
    for path in ("/library", "/library/job"):
        text = words(page := server.get(path))
        assert "Tested in staging just now: failed" in text
        assert "<b>DBAs</b>" in text
        assert (text.count("review overdue"), "Last run" in text, "Resume in" in text) == (1, False, False)
    runsheet = server.get(re.search(r'href="([^"]+)">Tested', page.text)[1])
    assert "Runsheet of test" in words(runsheet)
    assert "<title>staging · " in runsheet.text
    assert not re.search(r'/(resume|rollback)\?runbook=job">(Resume|Roll back)<', runsheet.text)


def test_a_shared_file_of_environments_is_served_without_its_values(job, tmp_path):
    write(tmp_path / "books/environments.yml", "staging: {inputs: {HOST: db-staging}}\n")
    other = write(tmp_path / "books/other.yml", "name: db-staging\n")
    server = job(TWO_STEPS, "inputs: [{name: HOST}]\nenvironments: environments.yml", opened=False)
    shared = server.get("/files/environments.yml").text
    assert "HOST" in shared
    assert "db-staging" not in shared
    assert server.get("/files/other.yml").text == other.read_text()


def test_a_start_form_from_before_an_edit_is_refused(server):
    version = re.search(r'name="form_version" value="(\w+)"', server.get("/", environment="staging").text)[1]
    path = server.root.parent / "books" / "job.md"
    path.write_text(path.read_text().replace("db-", "host-"))
    answer = server.post("/runs", environment="staging", form_version=version)
    assert (answer.status_code, "changed on disk" in answer.text) == (409, True)
