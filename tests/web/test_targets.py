"""The routes of a step with targets."""

import json
import os

import pytest

from runsheets.record import JOURNAL
from tests.fleet import LOG, fleet, ran
from tests.support import write
from tests.web.serving import Walk

JSON = {"Accept": "application/json"}


@pytest.fixture
def books(tmp_path):
    return tmp_path / "books"


@pytest.fixture
def server(job, books):
    blocks = f"```bash run\n{LOG}\n```\n\n```bash terminal\nreboot-by-hand\n```\n"
    return job(f"## Go\n<!-- on: web -->\n\n{blocks}", fleet(books))


def journal(server):
    return max(server.root.glob(f"job/*/{JOURNAL}")).read_text()


def test_looking_at_pages_resolves_nothing(server):
    before = journal(server)
    for path in ("/", "/steps/010-go"):
        assert "web[1-4]" in server.get(path).text
    with server.tab(regions=["lists:010-go", "grid:010-go", "all_lists:"]) as tab:
        assert "web[1-4]" in tab.first["regions"]["lists:010-go"]
    assert journal(server) == before


def test_named_pods_wait_until_their_context_has_been_seen(job, tmp_path, monkeypatch):
    config = {
        "current-context": "prod-eu",
        "contexts": [{"name": "prod-eu", "context": {"cluster": "one", "namespace": "shop"}}],
        "clusters": [{"name": "one", "cluster": {"server": "https://cluster.invalid"}}],
    }
    write(tmp_path / "bin" / "kubectl", f"#!/bin/sh\necho '{json.dumps(config)}'\n").chmod(
        0o755
    )  # A stand-in.
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    server = job("## Go\n<!-- on: pod:api-0 -->\n\n```bash run\ntrue\n```\n")
    assert "prod-eu" not in server.get("/steps/010-go").text
    assert "<dd>prod-eu</dd>" in server.walk("step", "010-go").wait("about to run on these targets")
    assert server.get("/steps/010-go").text.count("<dd>shop</dd>") == 2  # In the question, and in the panel.
    assert server.record("job")["executions"] == []


def test_a_grid_says_when_its_list_is_no_longer_the_one_that_would_run(job):
    server = job(
        "## Go\n<!-- each: N in $NS -->\n\n```bash run\ntrue\n```\n", "inputs: [{name: NS, default: a b}]"
    )
    server.run("010-go-1", target="a")
    assert "the list as it was" not in server.get("/steps/010-go").text
    server.post("/run/inputs", inputs={"NS": "c"})
    assert "the list as it was" in server.get("/steps/010-go").text


def test_one_targets_retry_does_not_decide_for_a_whole_step(server, books):
    server.run("010-go-1", target="web1")
    server.post("/steps/010-go/mark", status="done")
    server.post("/run/finish")
    write(books / "job.md", (books / "job.md").read_text().replace(LOG, f"{LOG}; true"))
    server.post(f"/runs/{server.record('job')['id']}/resume")
    answer = server.post("/run/walk", scope="target", step="010-go", target="web2", version=server.version())
    Walk(server, answer.json()["walk"]).wait("needs a decision")
    assert ran(books) == ["web1"]


def test_execute_and_acknowledge_take_a_target(server, books):
    done = server.run("010-go-1", target="web2")
    assert (done["block_id"], done["target"], done["result"], ran(books)) == (
        "010-go-1",
        "web2",
        "ok",
        ["web2"],
    )
    assert server.post("/blocks/010-go-2/acknowledge", target="web2").status_code == 201
    assert list(server.record("job")["acks"]) == ["010-go-2@web2"]


@pytest.mark.parametrize(
    ("path", "fields", "said"),
    [
        ("/blocks/010-go-1/execute", {}, "has 4 targets; name one"),
        ("/blocks/010-go-1/execute", {"target": "db1"}, "no target db1"),
        ("/blocks/010-go-2/acknowledge-targets", {"targets": "web[3-5]"}, "no target web5"),
        ("/blocks/010-go-2/acknowledge-targets", {"targets": " "}, "say which targets"),
        ("/blocks/nope/stop", {}, "unknown block"),
        ("/steps/010-go/skip-targets", {"targets": "web1", "note": " "}, "say why"),
        ("/steps/010-go/skip-targets", {"targets": "db1", "note": "down"}, "no target"),
        ("/run/limit", {"limit": "web9"}, "not among the targets"),
        ("/run/limit", {"limit": "web[2-1]"}, "not a range"),
        ("/run/targets", {"set": "db"}, "no set of targets db"),
        ("/run/targets", {"set": "web", "use": "both"}, "recorded or current"),
        ("/run/walk", {"scope": "failed", "step": "010-go"}, "no target of step 010-go has failed"),
    ],
)
def test_a_bad_request_does_nothing(server, path, fields, said):
    assert server.post("/run/targets", set="web").status_code == 204
    before = journal(server)
    answer = server.http.post(path, data={"version": server.version(), **fields}, headers=JSON)
    assert (answer.is_client_error, journal(server)) == (True, before)
    assert said in answer.json()["error"]


@pytest.mark.parametrize(("fields", "allowed"), [({}, 409), ({"limit": ""}, 202), ({"limit": "web2"}, 202)])
def test_a_resume_keeps_the_limit_unless_it_gives_one(server, fields, allowed):
    server.post("/run/limit", limit="web1")
    server.run("010-go-1")
    server.post("/run/finish")
    assert server.post(f"/runs/{server.record('job')['id']}/resume", **fields).status_code == 303
    assert server.post("/blocks/010-go-1/execute", target="web2").status_code == allowed


def test_an_items_name_stays_text(job):
    body = "## Go\n<!-- each: ITEM in $ITEMS -->\n\n```bash run\necho $ITEM; false\n```\n"
    server = job(body, "inputs: [{name: ITEMS, default: '\"><img/src=x> b'}]")
    server.walk("step", "010-go").wait("did not pass")
    page = server.get("/steps/010-go").text
    assert ("<img/src" in page, "&lt;img/src=x&gt;" in page) == (False, True)


def test_a_finished_runs_tab_says_that_what_is_running_is_of_the_next_run(job):
    server = job("## Go\n\n```bash background\nsleep 99\n```\n")
    finished = server.record("job")["id"]
    server.post("/run/finish")
    server.open()
    server.start("010-go-1")
    with server.socket() as connection:
        connection.send(f'{{"regions": ["running:"], "run": "{finished}"}}')
        assert "Stop 010-go-1 in the next run" in connection.recv(30)
