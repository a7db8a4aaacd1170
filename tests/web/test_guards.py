import itertools
import resource

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from runsheets import limits
from tests.support import EXAMPLES


def test_the_link_sets_a_cookie_and_drops_the_token(hello):
    with hello.client() as browser:
        for path in ("/", "/?token=" + "0" * 32, "/?token=é", "/files/runbook.md", "/nowhere"):
            refused = browser.get(path)
            assert refused.status_code == 401
            assert hello.token not in refused.text
        entered = browser.get("/search", params={"q": "a b", "token": hello.token})
        assert (entered.status_code, entered.headers["location"]) == (302, "/search?q=a+b")
        cookie = entered.headers["set-cookie"].lower()
        assert cookie.startswith(f"runsheets_{hello.port}=")
        assert "httponly" in cookie
        assert "samesite=lax" in cookie
        page = browser.get("/")
        assert f'<meta name="rs-token" content="{hello.token}">' in page.text
        assert page.headers["cache-control"] == "no-store"
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert browser.get(f"{hello.url}//x.invalid/?token={hello.token}").headers["location"] == "/"


def test_an_action_needs_the_token_itself_and_our_origin(hello):
    def note(client, headers=None, **fields):
        return client.post("/session/notes", data={"note": "n", **fields}, headers=headers).status_code

    with hello.client() as browser:
        assert note(browser, _token=hello.token) == 401
        browser.get(hello.link)
        assert [note(browser), note(browser, _token="wrong"), note(browser, _token=hello.token)] == [
            403,
            403,
            303,
        ]
    foreign = ("http://x.invalid", "null", f"http://127.0.0.1:{hello.port + 1}", "http://[", "")
    assert {note(hello.http, {"Origin": origin}) for origin in foreign} == {403}
    assert note(hello.http, {"Origin": hello.url}) == 303
    assert hello.log().count("note: n") == 2


def test_only_local_host_names_are_answered(hello):
    def status(host):
        return hello.http.get("/", headers={"Host": host}).status_code

    assert {status(host) for host in ("localhost", f"LOCALHOST:{hello.port}", "[::1]:1", "127.0.0.1")} == {
        200
    }
    assert {status(host) for host in ("x.invalid", "localhost.x.invalid", "x@localhost", "localhost:x")} == {
        403
    }


def test_the_socket_checks_its_origin_and_its_caller(hello):
    cookie = {"Cookie": f"runsheets_{hello.port}={hello.token}"}
    for options in ({"additional_headers": {}}, {"additional_headers": cookie, "origin": "http://x.invalid"}):
        with pytest.raises(InvalidStatus, match="403"), hello.socket(**options):
            pass
    for nonsense in ("[]", "{", '{"regions": 3}', b"bytes"):
        with hello.socket(additional_headers=cookie, origin=hello.url) as socket:
            socket.send(nonsense)
            with pytest.raises(ConnectionClosed, match="1003"):
                socket.recv(30)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can cap a running process")
@pytest.mark.parametrize("declared", [True, False])
def test_a_body_larger_than_the_memory_left_is_refused(hello, declared):
    assert hello.post("/session/notes", note="before").status_code == 303
    cap = psutil.Process(hello.process.pid).memory_info().data + 64 * limits.MIB
    resource.prlimit(hello.process.pid, resource.RLIMIT_DATA, (cap, cap))
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    headers |= {"Content-Length": str(256 * limits.MIB)} if declared else {}
    body = itertools.repeat(b"x" * limits.MIB, 256)
    answer = hello.http.post("/session/notes", content=body, headers=headers)
    assert (answer.status_code, "1 MiB" in answer.text) == (413, True)
    assert hello.post("/session/notes", note="after").status_code == 303


def test_a_large_or_malformed_body_is_refused(hello):
    body = b"note=" + b"x" * limits.REQUEST_BODY
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for content in (body, iter([body])):
        answer = hello.http.post("/session/notes", content=content, headers=form)
        assert answer.status_code == 413
        assert "1 MiB" in answer.text
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    assert hello.http.post("/session/notes", content=b"nonsense", headers=broken).status_code == 400
    assert "64 KiB" in hello.post("/session/notes", note="x" * (limits.NOTE + 1)).text


def test_errors_are_json_for_programs_and_pages_for_people(hello):
    assert hello.get("/executions/abc").json() == {"error": "no execution abc"}
    assert hello.get("/steps/<b>").headers["content-type"].startswith("text/html")
    assert "<b>" not in hello.get("/steps/<b>").text
    wants_json = {"Accept": "text/html;q=0.5, application/json"}
    assert hello.http.get("/steps/x", headers=wants_json).json() == {"error": "unknown step x"}
    assert hello.get("/blocks/x/execute").status_code == 405


def test_nothing_happens_before_the_session_starts(serve, root):
    server = serve(EXAMPLES, started=False)
    assert server.get("/library").headers["location"] == "/session/new"
    assert server.post("/runs", slug="hello").status_code == 409
    assert server.get("/session/new").status_code == 200
    assert server.post("/session", engineer=" ", why="w").status_code == 422
    assert server.post("/session", engineer="on-call", why="").status_code == 422
    assert not list(root.glob("sessions/*"))
    started = server.post("/session", engineer="on-call", why="w")
    assert (started.status_code, started.headers["location"]) == (303, "/library")
    assert server.post("/session", engineer="other", why="w").headers["location"] == "/session"
    assert server.get("/session/new").headers["location"] == "/session"


def test_the_token_reaches_no_record_and_no_block(job, root):
    server = job("## Look\n```bash run\nenv\n```", "", "--verbose")
    server.http.get(server.link)
    server.get("/search", q=server.token)
    server.get(f"/steps/{server.token}")
    server.post("/session/notes", note=f"working at {server.link}")
    assert "RUNSHEETS_BLOCK=" in server.run("010-look-1")["output"]
    server.end()
    assert "DEBUG [web] GET /search 200" in server.log()
    assert not [
        path for path in root.rglob("*") if path.is_file() and server.token.encode() in path.read_bytes()
    ]
