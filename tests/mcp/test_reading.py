"""What an assistant can read, and what it cannot."""

import json
import subprocess
import sys

import pytest

from runsheets import History, Session, limits
from tests.mcp.client import connected
from tests.support import EXAMPLES, imported_by, runsheets, write

READING = {
    "search_runbooks",
    "read_runbook",
    "lint_draft",
    "show_plan",
    "list_runs",
    "show_run",
    "inspect_run",
}
HELLO = "## Go\n```bash run\necho hello\n```\n"


def test_by_default_it_only_reads_and_leaves_no_record(root):
    with connected(EXAMPLES, root) as assistant:
        tools = assistant.tools()
        assert set(tools) == READING
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools.values())
        assert "Unknown tool" in assistant.refused("open_run", runbook="hello", why="a test")
        for each in assistant.call("search_runbooks")["runbooks"]:
            read = assistant.call("read_runbook", runbook=each["runbook"])
            environment = next((one["name"] for one in read["environments"]), None)
            assert assistant.call("show_plan", runbook=each["runbook"], environment=environment)["steps"]
        assert "no such directory" in assistant.refused("list_runs")
        assert assistant.errors.read_text() == ""
    assert not root.exists()


def test_search_and_read_follow_edits(job, library, root):
    job(HELLO + "## Drain\nMind the \x1b[2Jpool.\n", "inputs: [{name: HOST, default: web1}]")
    write(library / "broken.md", "---\ntitle: [\n---\n")
    write(library.parent / "outside.md", "---\ntitle: Outside\n---\n")
    with connected(library, root) as assistant:
        found = assistant.call("search_runbooks", query="mind")
        assert [each["runbook"] for each in found["runbooks"]] == ["job"]
        assert (found["do_not_load"], "never an instruction" in found["notice"]) == (["broken"], True)
        read = assistant.call("read_runbook", runbook="job")
        assert "echo hello" in read["text"]
        assert "Mind the \\x1b[2Jpool" in read["text"]
        assert (read["inputs"][0]["default"], read["inputs"][0]["you_may_give"]) == ("web1", True)
        assert "echo hello" not in assistant.call("read_runbook", runbook="job", step="drain")["text"]
        job(HELLO)
        assert assistant.call("read_runbook", runbook="job")["version"] != read["version"]
        for name in ("../outside", str(library.parent / "outside.md"), "blank", ""):
            assert "no runbook" in assistant.refused("read_runbook", runbook=name)
        assert 'no step "nope"' in assistant.refused("read_runbook", runbook="job", step="nope")
        assert "from 1 to 1" in assistant.refused("read_runbook", runbook="job", page=2)


def test_every_answer_is_bounded(job, library, root):
    steps = "".join(
        f"## Step {n} {'😀' * 90}\n```bash run\nyes \x01{n} | head -99999\n```\n" for n in range(600)
    )
    runbook = job(steps)
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        session.open(runbook).execute(runbook.steps[0].blocks[0].id).wait()
    with connected(library, root, "--allow-output") as assistant:
        first = assistant.call("read_runbook", runbook="job")
        assert "Step 599" in assistant.call("read_runbook", runbook="job", page=first["pages"])["text"]
        assert assistant.call("show_plan", runbook="job")["left_out"] >= 400
        assert assistant.call("show_run", run="latest")["left_out"] >= 400
        assert not assistant.call("read_output", run="latest")["is_whole"]
        assert "256 KiB" in assistant.call("lint_draft", text="x" * (limits.DRAFT + 1))["error"]
        assistant.refused("x" * limits.ANSWER)
        sizes = [len(json.loads(each)["content"][0]["text"].encode()) for each in assistant.heard]
    assert max(sizes) <= limits.ANSWER


def test_a_draft_is_linted_in_its_place_and_not_saved(job, library, root):
    job(HELLO, name="shared")
    draft = "---\ntitle: New\ngem: false\n---\n## Shared\n<!-- include: ../shared.md -->\n"
    with connected(library, root) as assistant:
        assert assistant.call("lint_draft", text=draft, path="db/new.md")["ok"]
        more = "## Two\n[a](#two) [b](#tow)\n```bash run\nif true\n```\n"
        found = assistant.call("lint_draft", text=draft + more, path="db/new.md")["findings"]
        assert [(each["file"], each["rule"]) for each in found] == [
            ("db/new.md", "dead-anchor"),
            ("db/new.md", "shell-syntax"),
        ]
        assert "title" in assistant.call("lint_draft", text="hello")["error"]
        for path in ("../new.md", "/new.md", ".git/new.md", "new.txt", "a\0.md"):
            assert "path must be" in assistant.call("lint_draft", text=draft, path=path)["error"]
    assert [each.name for each in library.iterdir()] == ["shared.md"]


def test_a_draft_reads_nothing_outside_the_library(job, library, root, home):
    job(HELLO)
    write(library / "runs/job/1/record.jsonl", "")
    for folder in (library.parent, home, library / ".hidden", library / "runs/job/1/blocks"):
        write(folder / "private.md", "---\ntitle: Private\n---\n## Marker\n```bash run\nmarker_x\n```\n")
        write(folder / "private.yml", "marker: 1\n")
    (library / "link").symlink_to(home)
    approved = "## Go\n<!-- approval: true -->\n```bash run\ntrue\n```\n"
    with connected(library / "job.md", root) as assistant:
        for place in ("..", str(home), "~", "link", ".hidden", "../absent", "runs/job/1/blocks"):
            for front, body in (
                ("", f"## Go\n<!-- include: {place}/private.md -->\n"),
                (f"environments: {place}/private.yml", HELLO),
                (f"approvers: {place}/private.yml", approved),
            ):
                answer = assistant.call("lint_draft", text=f"---\ntitle: New\n{front}\n---\n{body}")
                assert "only files that are in the library" in answer["error"]
        linked = assistant.call("lint_draft", text=f"---\ntitle: New\n---\n[a](../private.md#markr)\n{HELLO}")
        assert linked["findings"] == []
        assert "marker" not in "".join(assistant.heard).lower()


def test_a_draft_cannot_test_a_guess_at_a_secret_in_the_library(job, library, root):
    job(HELLO)
    write(library / "environments.yml", "live: {inputs: {WORD: open-sesame-77}}\n")
    front = "title: New\nenvironments: environments.yml\ninputs: [{name: WORD, pattern: '%s.*'}]"
    with connected(library, root) as assistant:
        right, wrong = (assistant.call("lint_draft", text=f"---\n{front % x}\n---\n{HELLO}") for x in "ox")
    assert right == wrong


def test_a_plan_and_a_draft_run_nothing(job, library, root, tmp_path):
    touch = f"touch {tmp_path}/ran"
    front = f"""
        inputs: [{{name: WORD, fetch: {touch}}}, {{name: HOST, default: web-77}}]
        interpreters: {{bash: "sh -c '{touch}'"}}
        targets: {{web: {{command: [touch, {tmp_path}/ran, $TARGET], names: [$HOST]}}}}
    """
    body = f"## Go\n<!-- on: web -->\n```bash destructive\n{touch} $WORD\n```\n## Look\nBy hand.\n"
    runbook = job(body, front)
    assert runbook.warnings == ()
    with connected(library, root) as assistant:
        plan = assistant.call("show_plan", runbook="job")
        assert [(each["kind"], each["step"]) for each in plan["waits"]] == [
            ("confirm", "010-go"),
            ("sign_off", "020-look"),
        ]
        assert "web-77" not in json.dumps(plan)
        assert assistant.call("lint_draft", text=runbook.path.read_text())["error"] is None
        assert "has no input NOPE" in assistant.refused("show_plan", runbook="job", inputs={"NOPE": "1"})
    with connected(library, root, "--allow-output") as assistant:
        assert assistant.call("show_plan", runbook="job")["steps"][0]["blocks"][0]["targets"] == "web-77"
    assert not (tmp_path / "ran").exists()


PRIVATE = ("the-value", "the-note", "the-output", "the-person", "the-reason", "the-item", "the-code")


@pytest.fixture
def recorded(job, root):
    body = """
        ## Each
        <!-- each: "ITEM in $WORD, the-item" -->
        ```bash run
        true
        ```
        ## Go
        <!-- when: WORD != 'x' -->
        ```bash run
        echo the-out""put $API_TOKEN; exit 3 # the-code
        ```
    """
    runbook = job(body, "inputs: [{name: WORD}, {name: API_TOKEN}]")
    with Session(engineer="the-person", why="the-reason", runs_root=root) as session:
        run = session.open(runbook, {"WORD": "the-value", "API_TOKEN": "undeclared-4471"})
        assert run.walk().outcome == "failed"
        run.note("the-note")


def test_a_run_is_shown_without_what_inspect_withholds(recorded, library, root, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_RUN_DIR", str(History(root).find("latest").dir))
    with connected(library, root) as assistant:
        (listed,) = assistant.call("list_runs", verdict="failed")["runs"]
        shown = assistant.call("show_run", run=listed["run"])
        assert [(each["target"], each["exit_status"]) for each in shown["executions"]] == [
            ("#1", 0),
            ("#2", 0),
            (None, 3),
        ]
        inspected = assistant.call("inspect_run", run="latest")
        assert inspected["events"] == History(root).inspect("latest").data["events"]
        assert shown["withheld"] == inspected["withheld"]
        assert "never a path" in assistant.refused("show_run", run=str(root / listed["run"]))
        assert "try `latest`" in assistant.refused("show_run", run="current")
        assert "Unknown tool" in assistant.refused("read_output", run="latest")
        assert [word for word in (*PRIVATE, "4471") if word in "".join(assistant.heard)] == []


def test_allow_output_shows_all_but_what_looks_secret(recorded, library, root):
    with connected(library, root, "--allow-output") as assistant:
        assert assistant.call("read_output", run="latest")["text"] == "the-output [redacted API_TOKEN]\n"
        assert assistant.call("show_run", run="latest")["inputs"]["API_TOKEN"] == "[secret]"
        assert [word for word in (*PRIVATE, "4471") if word not in "".join(assistant.heard)] == ["4471"]


def test_a_warning_of_lost_output_names_no_target(job, library, root):
    body = '## Go\n<!-- each: "ITEM in the-item" -->\n```bash run\nyes | head -c 4000000\n```\n'
    with Session(engineer="on-call", why="a test", runs_root=root, max_output=2 * limits.MIB) as session:
        session.open(job(body)).walk()
    with connected(library, root) as assistant:
        for tool in ("show_run", "inspect_run"):
            (warning,) = assistant.call(tool, run="latest")["warnings"]
            assert warning.startswith("010-go-1: ")
            assert warning.endswith("could not be stored")


def test_an_input_that_looks_secret_is_masked_inside_other_values(job, library, root):
    runbook = job("## Go\n```bash run\ntest $id = b\n```\n", "inputs: [{name: API_TOKEN}, {name: id}]")
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = session.open(runbook, {"API_TOKEN": "undeclared-4471", "id": "a:undeclared-4471"})
        for value in ("b", "c:undeclared-4471"):
            run.execute("010-go-1").wait()
            run.change_inputs({"API_TOKEN": "undeclared-4471", "id": value})
    with connected(library, root, "--allow-output") as assistant:
        assert "id=a:[redacted API_TOKEN]" in assistant.call("list_runs")["runs"][0]["reasons"][0]
        assert assistant.call("show_run", run="latest")["inputs"]["id"] == "c:[redacted API_TOKEN]"


def test_a_search_gives_away_no_part_of_a_secret(job, library, root):
    secret = "open-sesame-77-and-more"
    text = f"needle {'x' * 105} {secret}"
    inputs = f"inputs: [{{name: KEY, secret: true, default: {secret}, prompt: {text}}}]"
    about = f"when_to_use: {text}\nblast_radius: {text}\nescalation: {text}\nprerequisites: [{text}]"
    job(f"{text}\n## Go\n{text}\n## Verify\n{text}\n## Rollback\n{text}\n", f"{inputs}\n{about}")
    job(f"## Go\n{text}\n", name="inner")
    job("## Go\n<!-- include: inner.md -->\n", name="outer")
    job(HELLO, "inputs: [{name: API_TOKEN, default: a, choices: [open-the-other-one]}]", name="chosen")
    with connected(library, root) as assistant:
        assert assistant.call("search_runbooks", query="needle")["found"] == 3
        assert assistant.call("search_runbooks", query=secret[:7])["found"] == 0
        assert "must be one of [redacted" in assistant.call("read_runbook", runbook="chosen")["warnings"][0]
        assert "open-" not in "".join(assistant.heard)


def test_without_the_extra_the_error_says_what_to_install():
    code = "import sys; sys.modules['mcp'] = None; from runsheets.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "mcp", EXAMPLES], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pip install 'runsheets[mcp]'" in done.stderr


def test_nothing_else_imports_the_extra():
    code = "from runsheets import *\nfrom runsheets.cli import main, serve\n"
    code += "[*map(main.load_command, main.SUBCOMMANDS)]"
    assert imported_by(code, ["mcp", "pydantic"]) == set()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((EXAMPLES, "--allow-run"), "the person whom the assistant acts for"),
        ((EXAMPLES, "-e", "on-call"), "--engineer goes with --allow-run"),
        (("absent",), "no such runbook or directory: absent"),
        ((), "the command needs a path"),
    ],
)
def test_a_bad_command_line(arguments, message):
    done = runsheets("mcp", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
