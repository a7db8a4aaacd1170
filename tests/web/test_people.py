"""Links for colleagues: what each can do, who is on record, handover, revoking, and HTTPS."""

import json
import re
import ssl
import subprocess

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from runsheets import RunRecord
from runsheets.web.app import ROUTES
from tests.engine.test_walk import fence
from tests.hosts import need
from tests.support import entries, runsheets, until

WAITS = "echo began; until [ -e go ]; do sleep 0.01; done"
BODY = f"## Go\n{fence(WAITS)}## Wipe\n{fence('touch wiped', 'bash destructive')}"
BODY += f"## Drop\n<!-- approval: true -->\n{fence('touch dropped')}"


def journal(server):
    return entries(RunRecord.list(server.root, "job")[0])


def who(server):
    return [(each["type"], each["by"]["name"]) for each in journal(server) if "by" in each]


@pytest.mark.parametrize("role", ["watch", "approve"])
def test_a_link_that_cannot_operate_changes_nothing_and_gets_no_token_or_code(job, tmp_path, role):
    server = job(BODY, "", "--commands")
    (tmp_path / "books" / "server.log").write_text(server.printed())
    execution = server.start("010-go-1")
    walk = server.walk("step", "020-wipe")
    code = re.search(r"data-code>(\w+)<", walk.wait("data-code"))[1]
    request = server.post("/steps/030-drop/approval").json()["id"]
    server.post("/drafts", keep={"typed": f"the code is {code}"})
    with server.colleague("helper", "operate") as helper, server.colleague("reader", role) as reader:
        server.post("/session/notes", note=f"{helper.link} {server.link}")
        run, before = server.record("job")["id"], (journal(server), server.log())
        names = {"slug": "020-wipe", "block_id": "020-wipe-1", "execution_id": execution["id"], "run_id": run}
        names |= {"link_id": helper.id, "request_id": request, "path": "server.log", "name": f"job/{run}"}
        fields = {"code": "touch ran", "note": "x", "status": "skipped", "confirm": code, "walk": walk.id}
        fields |= {"name": "me", "role": "operate", "to": "helper"}
        seen = []
        for method, path, _ in ROUTES:
            url = re.sub(r"\{(\w+)[^}]*\}", lambda found: names.get(found[1], run), path)
            answer = reader.http.request(method, url, data=fields if method == "POST" else None)
            seen.append(answer.text + str(answer.headers))
            is_its_own = role == "approve" and path == "/approvals/{request_id}"
            assert answer.status_code == 403 or method == "GET" or is_its_own, path
            assert answer.status_code < 500, path
        for method in ("PUT", "PATCH", "DELETE"):
            assert reader.http.request(method, "/run/finish").status_code in (403, 405)
        regions = ["walk:", "approval:030-drop", "commands:", "hand_over:", "everyone:", "needs:020-wipe-1"]
        with reader.tab(regions=regions, runbook="job") as tab:
            assert "is destructive" in tab.first["regions"]["walk:"]
            seen.append(json.dumps(tab.first))
        assert (journal(server), server.log()) == before
    text = "\n".join(seen)
    assert "touch wiped" in text
    assert [each for each in (server.token, helper.token, f">{code}<", f"is {code}") if each in text] == []


def test_every_action_is_on_record_under_its_own_name(job, tmp_path):
    server = job(BODY, opened=False)
    with server.colleague("helper", "operate") as helper:
        helper.open()
        execution = server.start("010-go-1")
        helper.post(f"/executions/{execution['id']}/stop")
        server.wait(execution)
        helper.post("/steps/010-go/mark", status="skipped")
        walk = server.walk("step", "020-wipe")
        code = re.search(r"data-code>(\w+)<", walk.wait("data-code"))[1]
        type(walk)(helper, walk.id).answer("confirm", code)
        walk.wait("finished")
        until(lambda: len(server.record("job")["steps"]) == 2)
        helper.post("/session/notes", note="of the run")
        helper.post("/session/notes", note="of the session", scope="session")
        for path in (
            "/session/end",
            "/links",
            f"/links/{helper.id}/revoke",
            "/steps/030-drop/approval/override",
        ):
            assert helper.post(path, name="x", role="watch", note="x").status_code == 403
        helper.post("/run/finish")
    assert who(server) == [
        ("open", "helper"),
        ("execute", "on-call"),
        *((kind, "helper") for kind in ("stop", "step", "execute", "step", "note", "closed")),
    ]
    for line in ("gave helper a link to operate", "marked skipped [by helper]", "of the session [by helper]"):
        assert line in server.log()


def test_a_link_needs_a_name_of_its_own_and_a_role(job):
    server = job(BODY)
    with server.colleague("helper", "watch"):
        for name, role in (
            (" ", "watch"),
            ("On-Call", "approve"),
            ("HELPER", "operate"),
            ("x", "own"),
            ("a\x1b", "watch"),
        ):
            assert server.post("/links", name=name, role=role).status_code == 422


def test_a_revoked_link_loses_its_sockets_and_every_route(job):
    server = job(BODY)
    with server.colleague("helper", "operate") as helper, helper.client() as browser:
        browser.get(helper.link)
        with (
            helper.tab("010-go-1") as tab,
            helper.socket() as silent,
            server.tab(regions=["presence:"]) as own,
        ):
            assert "helper" in own.first["regions"]["presence:"]
            assert server.post(f"/links/{helper.id}/revoke").status_code == 303
            for connection in (tab.connection, silent):
                with pytest.raises(ConnectionClosed) as closed:
                    until(lambda: not connection.recv(30))  # noqa: B023
                assert closed.value.rcvd.code == 4001
            own.news(lambda news: "helper" not in news["regions"].get("presence:", "helper"))
        for answer in (
            helper.get("/"),
            helper.post("/blocks/010-go-1/execute"),
            browser.get("/"),
            browser.get(helper.link),
        ):
            assert (answer.status_code, "has been revoked" in answer.text) == (401, True)
        with pytest.raises(InvalidStatus), helper.socket():
            pass
    assert "revoked the link of helper" in server.log()


def test_a_token_that_a_block_prints_does_not_reach_a_watcher(job, tmp_path):
    server = job(f"## Go\n{fence('cat log')}")
    (tmp_path / "books" / "log").write_text(server.printed())
    with server.colleague("reader", "watch"):
        assert "token=[redacted token]" in server.run("010-go-1")["output"]


def test_a_run_is_handed_only_to_someone_who_can_operate_and_its_block_goes_on(job, tmp_path):
    server = job(BODY)
    execution = server.start("010-go-1")
    with server.colleague("reader", "watch"), server.colleague("next", "operate") as colleague:
        for name in ("reader", "nobody"):
            assert server.post("/run/handover", to=name, note="x").status_code == 422
        assert server.post("/run/handover", to="next", note="<b>waiting</b>").status_code == 204
        assert re.search("handed this run over to you(?s:.*)&lt;b&gt;waiting", colleague.get("/").text)
    (tmp_path / "books" / "go").touch()
    assert server.wait(execution)["success"]


def test_whoever_resumes_is_told_who_had_the_run_and_what_they_left(job):
    server = job(BODY, "", "--commands")
    with server.colleague("next", "operate") as colleague:
        server.post("/run/handover", to="next", note="<b>the lock is cleared</b>")
        colleague.start("010-go-1")
        assert colleague.post("/run/commands", code="true").is_success
    server.post("/run/finish")
    overview, page = (server.get(path).text for path in ("/", f"/runs/{journal(server)[0]['id']}/resume"))
    for text in (overview, page):
        assert re.search("on-call, next(?s:.*)over to next(?s:.*)&lt;b&gt;the lock is cleared", text)
    assert "1 unplanned command, which a resume does not repeat" in page
    server.post("/run/resume")
    assert re.findall(r"Last tried .*?</a> by (\w+)", server.get("/steps/010-go").text) == ["next"]


def test_no_new_request_is_offered_while_the_approved_step_runs(job, tmp_path):
    server = job(f"## Go\n<!-- approval: true -->\n{fence(WAITS)}")
    server.post("/steps/010-go/approval/override", note="nobody is awake")
    execution = server.start("010-go-1")
    assert "Ask for approval" not in server.get("/steps/010-go").text
    (tmp_path / "books" / "go").touch()
    server.wait(execution)
    assert "Ask for approval again" in server.get("/steps/010-go").text


def test_the_page_says_who_else_is_running_it_and_exclusive_refuses(job):
    first = job(BODY, "exclusive: true")
    second = job(BODY, "exclusive: true", opened=False)
    assert "Someone else is running this.</strong> on-call has been running it" in second.get("/").text
    refused = second.post("/runs")
    assert (refused.status_code, "is exclusive" in refused.text) == (409, True)
    first.end()
    second.open()


@pytest.fixture
def certificate(tmp_path):
    def make(name):
        need("openssl")
        paths = tmp_path / f"{name}.crt", tmp_path / f"{name}.key"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        options += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *options.split(), "-out", paths[0], "-keyout", paths[1]],
            check=True,
            capture_output=True,
        )
        return paths

    return make


def test_https_serves_pages_sockets_and_links(job, certificate):
    cert, key = certificate("ours")
    server = job(BODY, "", "--tls-cert", cert, "--tls-key", key)
    trust = ssl.create_default_context(cafile=cert)
    with (
        server.colleague("reader", "watch") as reader,
        httpx.Client(verify=trust, trust_env=False) as browser,
    ):
        assert reader.link.startswith("https://127.0.0.1:")
        assert "Secure" in browser.get(reader.link).headers["set-cookie"]
        assert browser.get(server.url).status_code == 200
        headers = {"X-Runsheets-Token": reader.token}
        with connect(
            f"wss://127.0.0.1:{server.port}/live", ssl=trust, proxy=None, additional_headers=headers
        ) as tab:
            tab.send(json.dumps({"regions": ["everyone:"]}))
            assert "reader" in tab.recv(30)
    server.end()


def test_a_certificate_that_cannot_be_used_is_one_line_and_no_session(tmp_path, root, certificate):
    (cert, key), (_, other) = certificate("ours"), certificate("other")
    for more, why in (
        ([], "go together"),
        (["--tls-key", other], "not that certificate's"),
        (["--tls-key", cert], "PEM files"),
        (["--tls-key", tmp_path / "none"], "cannot read"),
    ):
        done = runsheets(
            "-p", 0, "--runs-dir", root, "-e", "a", "-w", "b", "--tls-cert", cert, *more, timeout=60
        )
        assert (done.returncode, why in done.stderr, done.stderr.count("\n")) == (1, True, 1)
    assert (key.exists(), root.exists()) == (True, False)


def test_no_link_is_made_once_the_owner_s_own_is_on_record(job, tmp_path):
    server = job(f"## Go\n{fence('cat log')}")
    (tmp_path / "books" / "log").write_text(server.printed())
    server.run("010-go-1")
    refusal = server.post("/links", name="reader", role="watch")
    assert "your own link is on record" in refusal.text
    assert "gave reader" not in server.log()
