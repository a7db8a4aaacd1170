"""Inputs that are fetched by a command, as a program sees them."""

from tests.support import until, write
from tests.web.books import FETCHED, USES_KEY, words


def test_a_request_waits_for_the_value_and_a_failure_leaves_the_run_open(job, tmp_path):
    server = job(USES_KEY, FETCHED, opened=False)
    write(tmp_path / "books/gate", "")
    assert "done; cat key" in words(server.get("/"))
    answer = server.post("/runs")
    assert (answer.status_code, "could not fetch KEY" in answer.text) == (409, True)
    assert server.post("/run/fetch").status_code == 409
    write(tmp_path / "books/key", "hush-hush-1")
    assert server.post("/run/fetch").status_code == 204
    assert server.run("010-go-1")["output"] == "11 [redacted KEY]\n"
    assert "fetched KEY" in words(server.get("/run"))
    for path in ("/", "/steps/010-go", "/run", "/session"):
        assert "hush-hush-1" not in server.get(path).text


def test_a_value_that_is_given_is_not_fetched(job):
    server = job(USES_KEY, FETCHED, opened=False)
    server.open(KEY="typed-in")
    assert server.run("010-go-1")["output"] == "8 [redacted KEY]\n"


def test_a_resumed_background_block_starts_once_its_value_is_fetched(job, tmp_path):
    body = '## Go\n```bash background\necho "${#KEY} $KEY"; sleep 99\n```\n## Next\n'
    server = job(body, FETCHED, opened=False)
    server.open(KEY="typed-in")
    server.start("010-go-1")
    server.post("/steps/010-go/mark", status="done")
    runsheet = server.post("/run/finish").headers["location"]
    assert server.post(f"{runsheet}/resume", fetch="background").status_code == 303
    until(lambda: "Fetching KEY" in words(server.get("/")))
    write(tmp_path / "books/key", "hush-hush-1")
    write(tmp_path / "books/gate", "")
    until(lambda: "11 [redacted KEY]" in server.log())


def test_the_session_can_end_while_a_value_is_being_fetched(job):
    server = job(USES_KEY, FETCHED, opened=False)
    server.post("/runs", fetch="background")
    until(lambda: "Fetching KEY" in words(server.get("/")))
    server.end()
    assert "Traceback" not in server.printed()
