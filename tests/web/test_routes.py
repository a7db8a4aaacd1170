import json
import re
import shutil
from types import SimpleNamespace

import httpx
import pytest

from runsheets import Runbook, RunRecord, limits
from runsheets.config import Settings
from runsheets.engine import Workspace
from runsheets.web import ServerState
from runsheets.web.app import create_app
from runsheets.web.server import address, listen, running
from tests.support import EXAMPLES, GEM, write


def test_nothing_executes_before_the_run_is_opened(hello):
    refused = hello.post("/blocks/010-say-hello-1/execute")
    assert refused.status_code == 409
    assert refused.json() == {"error": "start the run for Hello, runsheets before executing blocks"}


def test_inputs_cannot_change_before_the_run_is_opened(hello):
    assert hello.post("/run/inputs").status_code == 409


def test_an_input_reaches_the_block_as_data(hello):
    hello.open(NAME='5" disk & $(id)')
    assert hello.run("010-say-hello-1")["output"] == 'Hello, 5" disk & $(id)!\n'


def test_an_execution_has_the_recorded_keys_and_its_verdicts(hello):
    hello.open()
    done = hello.run("010-say-hello-1")
    extra = ["output", "output_size", "output_truncated", "success", "expected", "result"]
    assert list(done) == [*hello.record("hello")["executions"][0], *extra]
    assert done["success"]
    assert done["expected"]["match"]


def test_an_unknown_unrunnable_or_stale_block_is_refused(hello):
    hello.open()
    for block, fields in (("nope-1", {}), ("010-say-hello-2", {}), ("010-say-hello-1", {"digest": "stale"})):
        assert hello.post(f"/blocks/{block}/execute", **fields).status_code == 409


def test_a_refusal_is_logged(hello):
    hello.open()
    hello.post("/blocks/nope-1/execute")
    assert "WARN  [web] POST /blocks/nope-1/execute refused: unknown block nope-1" in hello.log()


def test_returning_to_an_open_run_ignores_the_inputs(hello):
    hello.open(NAME="first")
    assert hello.post("/runs", inputs={"NAME": "ignored"}).headers["location"] == "/"
    assert hello.run("010-say-hello-1")["output"] == "Hello, first!\n"


def test_changed_inputs_reach_the_next_execution(hello):
    hello.open(NAME="first")
    assert hello.post("/run/inputs", inputs={"NAME": "again"}).headers["location"] == "/"
    assert hello.run("010-say-hello-1")["output"] == "Hello, again!\n"


def test_a_destructive_block_asks_for_its_code(hello):
    hello.open()
    asked = hello.post("/blocks/050-delete-something-2/execute")
    assert (asked.status_code, list(asked.json())) == (428, ["error", "challenge", "block_id"])


def test_a_code_works_once(hello):
    hello.open()
    code = hello.post("/blocks/050-delete-something-2/execute").json()["challenge"]
    hello.run("050-delete-something-2", confirm=code)
    assert hello.post("/blocks/050-delete-something-2/execute", confirm=code).status_code == 428


def test_a_running_block_has_no_expect_verdict(job):
    server = job("## Go\n```bash run\nsleep 99\n```\n```text expect\nlater\n```")
    assert server.start("010-go-1")["expected"] is None


def test_stop_ends_a_block_and_may_be_repeated(hello):
    hello.open()
    watching = hello.start("030-watch-in-the-background-1")
    assert hello.post(f"/executions/{watching['id']}/stop").status_code == 202
    assert hello.wait(watching)["state"] == "stopped"
    assert hello.post(f"/executions/{watching['id']}/stop").status_code == 202


def test_an_unknown_execution_cannot_be_stopped(hello):
    hello.open()
    assert hello.post("/executions/abc/stop").status_code == 409


def test_only_a_terminal_block_can_be_acknowledged(hello):
    hello.open()
    confirmed = hello.post("/blocks/040-run-it-yourself-1/acknowledge", note="fine")
    assert (confirmed.status_code, list(confirmed.json())) == (201, ["at", "step", "note", "block_id"])
    assert hello.post("/blocks/010-say-hello-1/acknowledge").status_code == 409


def mark(server, slug, status):
    """Where marking leads, or the status that refuses it."""
    answer = server.post(f"/steps/{slug}/mark", status=status)
    return answer.headers.get("location", answer.status_code)


def test_a_mark_is_recorded_and_leads_to_the_next_step(hello):
    hello.open()
    assert mark(hello, "010-say-hello", "done") == "/steps/020-keep-a-secret"
    assert mark(hello, "050-delete-something", "skipped") == "/"
    assert hello.record("hello")["steps"] == {"010-say-hello": "done", "050-delete-something": "skipped"}


def test_a_bad_mark_is_refused_and_not_recorded(hello):
    hello.open()
    bad = [("010-say-hello", "x"), ("verify", "done"), ("nope", "done")]
    assert [mark(hello, slug, status) for slug, status in bad] == [422, 422, 404]
    assert hello.record("hello")["steps"] == {}


def test_notes_go_back_only_to_a_local_path(hello):
    def back(path):
        return hello.post("/session/notes", note="n", back=path).headers["location"]

    assert back("/verify?a=b") == "/verify?a=b"
    assert {back(path) for path in ("", "//x.invalid", "/\\x.invalid", "http://x.invalid", "/\r\nA: b")} == {
        "/session"
    }
    assert hello.post("/session/notes", note=" ").status_code == 422


def test_pages_that_are_not_there(hello):
    for path in (
        "/library",
        "/steps/nope",
        "/run",
        "/runs/20200101T000000",
        "/runs/%00",
        "/?runbook=nope",
        "/nope",
    ):
        assert hello.get(path).status_code == 404, path


def test_a_library_has_one_runbook_on_screen(serve, tmp_path):
    for slug in ("one", "team/two é"):
        write(
            tmp_path / "lib" / f"{slug}.md",
            f"---\ntitle: T {slug}\n---\n## Go\n```bash run\necho {slug}\n```\n",
        )
    write(tmp_path / "lib" / "bad.md", "---\ntitle: [\n---\n")
    write(tmp_path / "lib" / "team" / "README.md", "Read **me**.")
    server = serve(tmp_path / "lib")
    assert {server.get(path).headers["location"] for path in ("/", "/verify", "/run", "/steps/x")} == {
        "/library"
    }
    assert "Read <strong>me</strong>" in server.get("/library/team").text
    assert "This runbook is broken" in server.get("/library/bad").text
    assert server.get("/library/nope").status_code == 404
    assert {server.post("/runs", slug=slug).status_code for slug in ("nope", "bad", "")} == {404}
    server.open("one")
    server.open("team/two é")
    assert server.run("010-go-1")["output"] == "team/two é\n"
    assert server.run("010-go-1", runbook="one")["output"] == "one\n"
    assert (
        server.post("/steps/010-go/mark", status="done", runbook="one").headers["location"] == "/?runbook=one"
    )
    assert "Return to the run" in server.get("/library/one").text
    assert server.get("/docs/one.md").headers["location"] == "/?runbook=one"


def test_an_edit_is_taken_up_and_a_broken_one_is_not(job, tmp_path):
    server, path = job("## Go\n```bash run\necho first\n```"), tmp_path / "books" / "job.md"
    path.write_text(path.read_text().replace("first", "the second"))
    assert "second" in server.get("/steps/010-go").text
    path.write_text("---\ntitle: [\n---\n")
    assert "no longer loads" in server.get("/steps/010-go").text
    assert server.run("010-go-1")["output"] == "the second\n"


def test_large_output_is_cut_and_the_whole_is_a_download(job):
    server = job(
        "## Go\n```bash run\nhead -c 5000000 /dev/zero | tr '\\0' x\n```\n```bash run\ntrue\n```", "", "-q"
    )
    done = server.run("010-go-1")
    assert (len(done["output"]), done["output_size"], done["output_truncated"]) == (
        256 * limits.KIB,
        5_000_000,
        True,
    )
    whole = server.get(f"/executions/{done['id']}/output")
    assert whole.content == b"x" * 5_000_000
    assert whole.headers["content-disposition"].startswith("attachment")
    assert server.run("010-go-2")["success"]


@pytest.fixture
def ended(job, root):
    """A run that was completed on the page in spite of a failure, and whose session has ended."""
    server = job("## Go\n```bash run\necho old; exit 7\n```\n```bash run\necho gone\n```")
    failed = server.run("010-go-1")
    server.run("010-go-2")
    server.post("/steps/010-go/mark", status="done")
    page = server.end().text
    (record,) = RunRecord.list(root, "job")
    digest = server.printed().partition("Digest: ")[2].strip()
    return SimpleNamespace(failed=failed, page=page, record=record, digest=digest)


@pytest.fixture
def later(ended, serve, tmp_path):
    """The next session's server, after the runbook was edited."""
    text = "---\ntitle: Job\n---\n## Go\n```bash run\necho new\n```"
    return serve(write(tmp_path / "books" / "job.md", text))


def test_ending_shows_the_digest_and_what_is_unresolved(ended):
    assert len(ended.digest) == 64
    assert ended.digest in ended.page
    assert "<span>failed</span>" in ended.page
    assert "block 010-go-1: exit 7" in ended.page


def test_the_runsheet_shows_how_the_run_went(later):
    page = later.get("/run").text
    for words in ("Failed</h2>", "block 010-go-1: exit 7", '<svg class="timeline'):
        assert words in page


def test_the_runsheet_shows_drift(later, tmp_path):
    assert "-echo gone" in later.get("/run").text
    with (tmp_path / "books" / "job.md").open("a") as file:
        file.write("\n```bash run\necho gone\n```")
    page = later.get("/run").text
    assert ("+echo new" in page, "-echo gone" in page) == (True, False)


def test_the_runsheet_shows_whether_the_record_was_altered(ended, later):
    page = later.get("/run").text
    assert "intact" in page
    assert ended.digest in page
    assert "altered" not in page
    (ended.record.dir / "blocks" / ended.failed["log"]).write_text("new\n")
    assert "altered" in later.get(f"/runs/{ended.record.id}").text


def test_the_overview_shows_an_earlier_runs_failure(later):
    assert "block 010-go-1: exit 7" in later.get("/").text


def test_an_earlier_runs_output_is_served(ended, later):
    assert later.get(f"/runs/{ended.record.id}/output/{ended.failed['id']}").text == "old\n"


def test_a_run_downloads_as_html_or_markdown_only(ended, later):
    for kind in ("html", "md"):
        download = later.get(f"/runs/{ended.record.id}/download", format=kind)
        assert download.headers["content-disposition"].endswith(f"job-{ended.record.id}.{kind}")
        assert "echo old" in download.text
    assert later.get(f"/runs/{ended.record.id}/download", format="x").status_code == 422


def test_a_run_id_too_long_for_a_file_name_is_not_found(later):
    assert later.get("/runs/" + "x" * 5000).status_code == 404


def test_every_run_and_runbook_of_the_gems_is_shown(serve, root, tmp_path):
    shutil.copytree(GEM / "runs", root)
    for kind in ("clean", "warns"):
        shutil.copytree(GEM / "runbooks" / kind, tmp_path / "lib", dirs_exist_ok=True)
    server = serve(tmp_path / "lib")
    runs = [json.loads(path.read_text()) for path in root.glob("**/run.json")]
    assert runs
    for run in runs:
        for path in (
            f"/runs/{run['id']}",
            "/",
            *(f"/steps/{event['step']}" for event in run["events"] if "step" in event),
        ):
            assert server.get(path, runbook=run["runbook"]).status_code == 200, (run["runbook"], path)
    assert "Last succeeded" in server.get("/steps/010-count-consumers", runbook="rotate-keys").text


def test_no_answer_holds_a_secret(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shutil.copytree(EXAMPLES / "hello", tmp_path / "lib" / "hello")
    for copy in ("runbook.md~", "old.txt"):
        shutil.copy(EXAMPLES / "hello" / "runbook.md", tmp_path / "lib" / "hello" / copy)
    server, default, typed = serve(tmp_path / "lib"), "not-a-real-key", "typed-in-secret"
    paths = ["/library/hello", "/search?q=DEMO_KEY", "/docs/hello/runbook.md", "/session"]
    paths += [f"/files/hello/{name}" for name in ("runbook.md", "runbook.md~", "old.txt")]
    answers = [server.http.get(path, follow_redirects=True) for path in paths]
    assert "No runbook" in server.get("/search", q=default).text
    server.open("hello", DEMO_KEY=typed, NAME=f"has {typed}")
    with server.tab("020-keep-a-secret-1", regions=["inputs:", "facts:020-keep-a-secret-1", "notes:"]) as tab:
        server.post("/session/notes", note=typed)
        done = server.run("020-keep-a-secret-1")
        heard = str(tab.first) + str(tab.output())
    paths += [
        "/",
        "/run",
        "/steps/020-keep-a-secret",
        "/steps/040-run-it-yourself",
        f"/executions/{done['id']}",
    ]
    answers += [server.http.get(path, follow_redirects=True) for path in paths]
    assert {answer.status_code for answer in answers} == {200}
    said = heard + "".join(answer.text for answer in answers)
    assert "[redacted DEMO_KEY]" in heard
    assert default not in said
    assert typed not in said


def test_a_value_that_a_form_showed_redacted_is_kept(job):
    front = "inputs: [{name: URL, default: db/hunter22}, {name: KEY, default: hunter22, secret: true}]"
    server = job("## Go\n```bash run\necho ${#URL}\n```", front)
    assert 'value="db/[redacted KEY]"' in server.get("/").text
    server.post("/run/inputs", inputs={"URL": "db/[redacted KEY]"})
    assert server.run("010-go-1")["output"] == "11\n"


def test_pages_outlive_their_runbook_and_their_records(job, root, tmp_path):
    server = job("## Go\n```bash run\necho hi\n```")
    server.run("010-go-1")
    for directory in (root, tmp_path / "books"):
        shutil.rmtree(directory)
    assert {server.get(path).status_code for path in ("/", "/steps/010-go", "/session", "/search")} == {200}
    assert server.get("/run").status_code == 404
    assert "the record could not be sealed" in server.post("/session/end").text
    assert server.process.wait(30) == 1


def test_files_and_documents_stay_inside_what_is_served(job, tmp_path):
    books = tmp_path / "books"
    for name in ("a.txt", "a.svg", "a.html", "a.js", ".env", ".git/config", "../outside.md"):
        write(books / name, "text")
    write(books / "notes" / "guide.md", "# Guide\n```bash run\nrm x\n```")
    (books / "out.md").symlink_to(tmp_path / "outside.md")
    (books / "env.txt").symlink_to(books / ".env")
    (books / "in.txt").symlink_to(books / "a.txt")
    server = job("## Go\n### Deep down\n```bash run\ntrue\n```", "", "--runs-dir", books / "records")
    for name, how in (
        ("a.txt", "inline"),
        ("a.svg", "inline"),
        ("in.txt", "inline"),
        ("a.html", "attachment"),
        ("a.js", "attachment"),
    ):
        headers = server.get(f"/files/{name}").headers
        assert headers["content-disposition"].startswith(how)
        assert headers["content-security-policy"].startswith("sandbox")
        assert headers["x-content-type-options"] == "nosniff"
        assert "script" not in headers["content-type"]
    hidden = (
        ".env",
        ".git/config",
        "out.md",
        "env.txt",
        "%2e%2e/outside.md",
        "notes",
        "%00",
        next(books.glob("records/job/*/run.md")).relative_to(books),
        "x" * 5000,
    )
    assert {server.get(f"/{route}/{name}").status_code for route in ("files", "docs") for name in hidden} == {
        404
    }
    guide = server.get("/docs/notes/guide.md").text
    assert "Guide" in guide
    assert not re.search(r"data-run\b", guide)
    assert re.search(r"data-run\b", server.get("/steps/010-go").text)
    assert server.get("/docs/a.txt").status_code == 404
    assert server.get("/docs/job.md").headers["location"] == "/"
    assert server.get("/docs/job.md", at="deep-down").headers["location"] == "/steps/010-go"


def test_a_hidden_answer_is_not_sent_to_a_prompt_that_would_echo_it(job):
    server = job("## Go\n```bash run interactive\nread -p 'name? ' x; echo got $x\n```")
    asking = server.wait(server.start("010-go-1"), lambda now: "name?" in now["output"])
    assert server.post(f"/executions/{asking['id']}/keys", keys="hunter2\n", hidden="1").status_code == 409
    assert server.post(f"/executions/{asking['id']}/keys", keys="ops\n").status_code == 204
    assert "got ops" in server.wait(asking)["output"]


def test_a_review_cannot_be_waived_over_http(serve, tmp_path):
    server = serve(write(tmp_path / "plain.md", "# Plain\n## Go\n```sh\necho hi\n```\n"), "--adopt")
    server.open()
    assert {server.post("/blocks/010-go-1/execute", review=word).status_code for word in ("", "waived")} == {
        409
    }
    assert server.run("010-go-1", review="agreed")["output"] == "hi\n"


def test_after_the_end_only_the_session_page_answers(root):
    workspace = Workspace(Runbook.load(EXAMPLES / "hello"), Settings(root), via="page", echo=None)
    state = ServerState(workspace, on_end=lambda: None)
    workspace.start("on-call", "a test")
    # In this process, where nothing stops the server once the session has ended.
    with listen("127.0.0.1", 0) as listener, running(create_app(state), listener):
        url = address(*listener.getsockname(), secure=False)
        headers = {"X-Runsheets-Token": state.people.owner.token}
        with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
            assert client.post("/session/end").status_code == 200
            assert {client.get("/").status_code, client.post("/session/end").status_code} == {410}
            assert "Session ended" in client.get("/session").text


def test_home_leads_from_any_page_to_the_runbook_on_screen(serve, tmp_path):
    for name in ("one", "two"):
        write(tmp_path / "books" / f"{name}.md", f"---\ntitle: Book {name}\n---\n")
    server = serve(tmp_path / "books")
    server.open("two")
    assert '<a class="brand" href="/" data-key="h">' in server.get("/search", q="book").text
    assert "<h1>Book two</h1>" in server.get("/").text
