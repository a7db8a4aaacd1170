"""An assistant walks a run, and a person finishes on the page what the walk waits for."""

import base64
import re

from runsheets import History, Session
from tests.mcp.client import RUNNING, connected, walk_on
from tests.support import entries, runsheets, until, write

HELLO = "## Go\n```bash run\necho hello\n```\n"
LABEL = "assistant for on-call"


def authors(root, kind):
    return [each["by"]["via"] for each in entries(History(root).find("latest")) if each["type"] == kind]


def code_on(walk):
    return re.search("data-code>([0-9a-f]+)<", walk.wait("data-code"))[1]


def test_every_view_says_that_an_assistant_acted_for_the_person(job, library, root):
    job(HELLO)
    with connected(library, root, *RUNNING) as assistant:
        assert not root.exists()
        walked, page = assistant.walk(), assistant.page()
        assert (walked["state"], walked["outcome"]) == ("walk_ended", "finished")
        assistant.call("add_note", runbook="job", text="all is well")
        assert f"Started by the {LABEL}" in page.get("/", runbook="job").text
        assert f"by the {LABEL}" in page.get("/session").text.partition("all is well")[2]
        assert assistant.call("finish_run", runbook="job")["state"] == "finished"
        record = History(root).find("latest")
        for path in ("/history", f"/history/job/runs/{record.id}", f"/runs/{record.id}?runbook=job"):
            assert LABEL in page.http.get(path).text, path
        assert assistant.call("open_run", runbook="job", why="INC-2")["run"] != walked["run"]
    assert {each["by"]["via"] for each in entries(record) if "by" in each} == {"mcp"}
    assert {each["by"]["name"] for each in entries(record) if "by" in each} == {"on-call"}
    transcript = (record.dir / "run.md").read_text()
    assert "- An assistant acted for on-call" in transcript
    assert f"marked done [by {LABEL}]" in transcript
    for words in (
        "run opened",
        "execute bash",
        "marked done",
        "note: all is well",
        "note: opened for: INC-2",
    ):
        assert re.search(rf"{words}.* \[by {LABEL}\]", page.log()), words
    run = walked["run"]
    assert History(root).inspect(run).data["metadata"]["assisted"]
    for command in (
        ["show", run],
        ["events", run],
        ["request", run],
        ["checklist", run],
        ["list", "-e", "on-call"],
        ["export", run],
        ["export", run, "--format", "html"],
        ["timeline", "--why", "INC-1"],
    ):
        assert LABEL in runsheets("history", *command, "--runs-dir", root).stdout, command
    assert History(root).verify(run).state == "intact"


def test_the_person_gives_a_secret_a_code_and_a_sign_off_and_none_reaches_the_assistant(
    job, library, root, tmp_path, monkeypatch
):
    secrets = ["typed-9f31c7aa", "default-77e1b0d2", "ambient-51d0c4ee", "fetched-03a9be6f"]
    monkeypatch.setenv("VAULT_TOKEN", secrets[2])
    write(tmp_path / "vault", secrets[3])
    write(tmp_path / "saved.conf", "saved-for-undo")
    front = f"""
        inputs:
          - {{name: TYPED, secret: true}}
          - {{name: PRESET, secret: true, default: {secrets[1]}}}
          - {{name: FETCHED, secret: true, fetch: cat {tmp_path}/vault}}
    """
    body = f"""
        ## Print
        <!-- backup: [{tmp_path}/saved.conf] -->
        ```bash run
        echo $TYPED $PRESET $VAULT_TOKEN $FETCHED; printf %s $TYPED | base64; cat {tmp_path}/link
        echo new > {tmp_path}/saved.conf
        ```
        ## Delete
        ```bash destructive
        echo deleted
        ```
        ## Look
        Look at the graphs.
    """
    job(body, front)
    with connected(library, root, *RUNNING, "--allow-output") as assistant:
        page = assistant.page()
        write(tmp_path / "link", page.link)
        refusal = assistant.refused("open_run", runbook="job", why="INC-1", inputs={"TYPED": "x"})
        assert "only a person can give TYPED, which is a secret" in refusal
        waiting = assistant.walk()["waiting"]
        assert (waiting["kind"], waiting["inputs"]) == ("values", ["TYPED"])
        assert "walk waits for you" in page.get("/library").text
        page.open("job")
        walk = walk_on(page)
        assert walk.answer("continue", inputs={"TYPED": secrets[0]}).status_code == 204
        state = assistant.wait("waiting_for_person", "confirm")
        code = code_on(walk)
        assert "only a person can stop" in assistant.refused("stop_walk", runbook="job")
        assert "only a person can finish" in assistant.refused("finish_run", runbook="job")
        calls = {
            "search_runbooks": {"query": "PRESET"},
            "read_runbook": {"runbook": "job"},
            "lint_draft": {"text": "---\ntitle: New\n---\n## Job\n<!-- include: job.md -->\n"},
            "show_plan": {"runbook": "job"},
            "list_runs": {},
            "add_note": {"runbook": "job", "text": "waiting"},
            "show_run": {"run": "latest"},
            "inspect_run": {"run": "latest"},
            "read_output": {"run": "latest"},
        }
        answers = {tool: assistant.call(tool, **arguments) for tool, arguments in calls.items()}
        called_above = {"open_run", "walk_run", "wait_for_run", "stop_walk", "finish_run"}
        assert set(assistant.tools()) == {*calls, *called_above}
        assert answers["read_output"]["text"].count("[redacted ") == 6
        assert "being run already" in assistant.refused("walk_run", runbook="job", version=state["version"])
        assert not re.search(rf"(?<![\w.]){code}(?![\w-])", "".join(assistant.heard))
        walk.answer("confirm", code)
        assistant.wait("waiting_for_person", "sign_off")
        walk.answer("yes", "they look fine")
        assert assistant.wait("walk_ended")["outcome"] == "finished"
        encoded = base64.b64encode(secrets[0].encode()).decode()[:16]
        for private in (*secrets, encoded, page.token, "saved-for-undo"):
            assert private not in "".join(assistant.heard)
    assert authors(root, "execute") == ["page", "page"]
    assert "marked done [by on-call] — they look fine" in History(root).find("latest").transcript()


def test_a_protected_environment_waits_to_be_opened_and_before_each_step(job, library, root):
    front = """
        inputs: [{name: HOST}, {name: SIZE, default: 1}]
        environments: {staging: {inputs: {HOST: a}}, live: {protected: true, inputs: {HOST: b}}}
    """
    version = job(HELLO + HELLO.replace("Go", "Again"), front).version
    with connected(library, root, *RUNNING) as assistant:
        arguments = {"runbook": "job", "why": "INC-1"}
        assert "needs an environment" in assistant.refused("open_run", **arguments)
        refusal = assistant.refused("open_run", **arguments, environment="staging", inputs={"HOST": "b"})
        assert "which an environment sets" in refusal
        asked = assistant.call("open_run", **arguments, environment="live", inputs={"SIZE": "2"})
        assert (asked["waiting"]["kind"], "were not kept" in asked["warning"]) == ("protected", True)
        assert assistant.call("wait_for_run", runbook="job", wait=0)["run"] is None
        assert "no open run" in assistant.refused("walk_run", runbook="job", version=version)
        page = assistant.page()
        assert "asks you to start a run" in page.get("/library").text
        assert (
            page.post("/runs", slug="job", environment="live", confirm_environment="live").status_code == 303
        )
        assert "asks you to start a run" not in page.get("/library").text
        version = assistant.wait("open")["version"]
        assert not assistant.call("show_plan", runbook="job", environment="staging")["protected"]
        assistant.call("walk_run", runbook="job", version=version)
        for step in ("010-go", "020-again"):
            until(lambda: assistant.wait("waiting_for_person", "start")["waiting"]["step"] == step)  # noqa: B023
            walk_on(page).answer("start")
        assert assistant.wait("walk_ended")["outcome"] == "finished"
    assert authors(root, "execute") == ["page", "page"]


def test_approval_takes_the_person_and_then_a_second_one(job, library, root):
    job("## Go\n<!-- approval: true -->\n```bash run\necho hello\n```\n")
    with connected(library / "job.md", root, *RUNNING) as assistant:
        assert assistant.walk()["waiting"]["kind"] == "start"
        walk_on(assistant.page()).answer("start")
        assistant.wait("waiting_for_person", "approval")
        approve = ("approve", "latest", "--runs-dir", root, "--yes", "-e")
        assert runsheets(*approve, "on-call").returncode == 1
        assert runsheets(*approve, "dba").returncode == 0
        assert assistant.wait("walk_ended")["outcome"] == "finished"


def test_it_is_told_that_someone_else_is_running_the_runbook(job, library, root):
    with Session(engineer="the-person", why="the-reason", runs_root=root) as session:
        other = session.open(job(HELLO))
        with connected(library, root, *RUNNING) as assistant:
            opened = assistant.call("open_run", runbook="job", why="INC-1")
    assert opened["other_runs"] == [f"job/{other.record.id}"]
    assert "Someone else" in opened["warning"]
    assert not re.search("the-person|the-reason", "".join(assistant.heard))


def test_an_adopted_block_waits_for_review(library, root):
    write(library / "job.md", "# Job\n## Go\n```bash\necho hello\n```\n")
    with connected(library / "job.md", root, *RUNNING, "--adopt") as assistant:
        assert assistant.walk()["waiting"]["kind"] == "review"
        assert authors(root, "execute") == []
        walk_on(assistant.page()).answer("yes")
        assert assistant.wait("walk_ended")["outcome"] == "finished"


def test_a_failure_waits_and_a_new_walk_does_not_get_round_it(job, library, root):
    job("## Go\n```bash run\necho $WORD; exit 3\n```\n", "inputs: [{name: WORD, default: the-value}]")
    with connected(library, root, *RUNNING) as assistant:
        failed = assistant.walk()
        assert failed["waiting"]["kind"] == "failure"
        assert assistant.call("stop_walk", runbook="job")["state"] == "walk_ended"
        assert "only a person can finish" in assistant.refused("finish_run", runbook="job")
        assert "open already" in assistant.refused("open_run", runbook="job", why="again")
        assert (
            assistant.call("walk_run", runbook="job", version=failed["version"])["waiting"]["kind"] == "start"
        )
        assert "the-value" not in "".join(assistant.heard)
    assert authors(root, "execute") == ["mcp"]


def test_a_walk_outlasts_its_call_and_a_block_cannot_touch_the_protocol(job, library, root, tmp_path):
    body = f"""
        ## Go
        ```bash run
        cat; echo '{{"jsonrpc": "2.0", "id": 3, "result": {{}}}}'; echo noise >&2
        until [ -e {tmp_path}/go ]; do sleep 0.02; done
        ```
    """
    job(body)
    with connected(library, root, *RUNNING) as assistant:
        assert assistant.walk(wait=0)["state"] == "walking"
        until(lambda: assistant.call("wait_for_run", runbook="job", wait=0.1)["running"] == ["010-go-1"])
        assert assistant.call("list_runs")["runs"][0]["status"] == "running"
        (tmp_path / "go").touch()
        assert assistant.call("wait_for_run", runbook="job")["outcome"] == "finished"
        assert "noise" not in assistant.errors.read_text() + "".join(assistant.heard)
    assert History(root).output("latest").data["text"] == '{"jsonrpc": "2.0", "id": 3, "result": {}}\nnoise\n'


def test_it_walks_only_the_version_that_it_read(job, library, root):
    job(HELLO)
    with connected(library, root, *RUNNING) as assistant:
        version = assistant.call("open_run", runbook="job", why="INC-1")["version"]
        job(HELLO.replace("hello", "changed"))
        assert "read it again" in assistant.refused("walk_run", runbook="job", version=version)
        assert "has no argument input;" in assistant.refused("open_run", runbook="job", why="a", input={})
        assert "say why" in assistant.refused("open_run", runbook="job", why=" ")
        assert "needs some text" in assistant.refused("add_note", runbook="job", text="")
    assert authors(root, "execute") == []


def test_the_page_is_on_loopback_and_opens_when_it_is_needed(job, library, root, tmp_path, monkeypatch):
    job("## Look\nBy hand.\n")
    browser = write(tmp_path / "browser", f'#!/bin/sh\necho noise; echo "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("RUNSHEETS_BIND", "0.0.0.0")
    with connected(library, root, *RUNNING, "--open") as assistant:
        page = assistant.page()
        assert page.url.startswith("http://127.0.0.1:")
        assert not (tmp_path / "opened").exists()
        assistant.walk()
        until(lambda: (tmp_path / "opened").exists() and page.link in (tmp_path / "opened").read_text())
        assert assistant.wait("waiting_for_person")["waiting"]["kind"] == "sign_off"


def test_it_walks_items_branches_fetches_and_checks_until_a_step_asks(job, library, root):
    body = """
        ## Each
        <!-- each: "ITEM in a, b" -->
        ```bash run
        echo $ITEM $WORD $FETCHED
        ```
        ## Not this time
        <!-- when: WORD == 'other' -->
        ```bash run
        false
        ```
        ## This time
        <!-- when: WORD == 'given' -->
        ```bash background
        sleep 600
        ```
        ## Decide
        <!-- ask: SURE -->
        ## Verify
        ```bash run
        test $SURE = yes
        ```
    """
    job(body, "inputs: [{name: WORD}, {name: FETCHED, fetch: echo fetched}, {name: SURE}]")
    with connected(library / "job.md", root, *RUNNING, "--allow-output") as assistant:
        state = assistant.walk(inputs={"WORD": "given"})
        assert (state["waiting"]["kind"], state["waiting"]["inputs"]) == ("ask", ["SURE"])
        assert [each["state"] for each in state["steps"]][:3] == ["done", "skipped", "done"]
        output = assistant.call("read_output", run=state["run"], block="010-each-1", target="b")
        assert output["text"] == "b given fetched\n"
        walk_on(assistant.page()).answer("answer", "yes")
        assistant.wait("walk_ended")
        assert assistant.call("finish_run", runbook="job")["verdict"] == "succeeded"
    assert authors(root, "execute") == ["mcp", "mcp", "mcp", "page"]
