"""The manual's examples do what it says, its links lead somewhere, and it covers every option and export.

A `sh` fence holds commands that must succeed. A `console` fence is a transcript, in which a line of three
dots stands for lines left out. A runbook that follows "Save this as `NAME`" is saved under that name.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import runsheets
from runsheets import Runbook, Session
from tests import support
from tests.cli.terminal import Terminal
from tests.support import EXAMPLES, PROJECT, write
from tests.web.serving import free_port

PATHS = [PROJECT / "README.md", EXAMPLES / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
PAGES = {str(path.relative_to(PROJECT)).removeprefix("docs/"): path for path in PATHS}
TOKENS = {name: MarkdownIt("js-default").parse(path.read_text()) for name, path in PAGES.items()}

# A reader follows these from top to bottom. On other pages each example stands alone.
FOLLOWED = ["README.md", "tutorial.md", "ci.md", "ticket.md"]

# These install runsheets, or run these tests.
NOT_RUN = {"make demo", "make test", "pipx install ."}

# The examples that ask questions, and all that each says on standard error when nobody can answer.
REFUSALS = {
    "runsheets run examples/hello": [
        "block 040-run-it-yourself-1 is for your own terminal: give --skip 040-run-it-yourself",
        "block 050-delete-something-2 is destructive: give --confirm "
        "050-delete-something-2@71699e336460bc03.96e35decdf77",
        "nothing was run or recorded",
    ],
    "runsheets run --adopt docs/restart-web.md": [
        "block 010-restart-1 has a placeholder to fill: give --input POD_NAME=VALUE",
        "adopted blocks need review: read them with --dry-run, then give --no-review",
        "nothing was run or recorded",
    ],
}
REFUSALS["runsheets run examples/hello --resume"] = REFUSALS["runsheets run examples/hello"]

QUESTION = re.compile(r"^(.*(?:\[q\]uit|\([A-Z]+\) \[\w+\]):) ?(.*)$", re.MULTILINE)

# What differs from run to run. Later commands on the page use the real run id and digest.
RUN_ID, DIGEST = r"\d{8}T\d{6}(?:-\d+)?", r"[0-9a-f]{64}"
VARYING = [RUN_ID, DIGEST, r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(?::\d\d)?", r"\d+\.\d\ds"]


def fences(page, *languages):
    return [token for token in TOKENS[page] if token.type == "fence" and token.info in languages]


def examples(*languages, pages=PAGES):
    return [pytest.param(page, fence, id=page) for page in pages for fence in fences(page, *languages)]


def save_runbooks(page):
    for index, token in enumerate(TOKENS[page]):
        if token.info in ("markdown", "text"):  # As `text`, its blocks are not each run on their own.
            paragraph = TOKENS[page][index - 2].content
            if name := re.search(r"Save this(?: one)? as\s`(.+)`:$", paragraph):
                write(Path(name[1]), token.content)


def do_everything(session, runbook):
    run = session.open(runbook)
    for block in (block for step in runbook.documents.values() for block in step.blocks if block.executable):
        execution = run.execute(block.id).wait()
        assert execution.passed, execution.output()


class Reader:
    """Types a page's commands into a shell, and checks what comes back."""

    def __init__(self):
        self.real = {}  # A run id or digest as the manual shows it, and as it came out here.

    def follow(self, fences):
        steps = []
        for fence in fences:
            if fence.info == "console" and not fence.content.startswith("$ "):
                steps[-1][1] += fence.content  # The prose interrupted a transcript.
            else:
                steps.append([fence.info, fence.content])
        for language, text in steps:
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    self.run(re.sub(r" +# .*", "", line))
            else:
                for transcript in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    self.replay(*transcript.split("\n", 1))

    def run(self, command):
        if command in NOT_RUN:
            return
        status, printed, errors = self.shell(command, stderr=subprocess.PIPE)
        if command in REFUSALS:
            assert (status, errors.splitlines()) == (1, [f"runsheets: {line}" for line in REFUSALS[command]])
        else:
            assert status == 0, f"{command}\n{printed}{errors}"

    def shell(self, command, stderr):
        """Answer yes to an undo, and end a server once it is up."""
        arguments = ["bash", "-c", f"exec {self.with_real_values(command)}"]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        with subprocess.Popen(arguments, text=True, **streams) as process:
            process.stdin.write("y\n" if command.startswith("runsheets undo ") else "")
            process.stdin.close()
            printed = ""
            for line in process.stdout:
                printed += line
                if line.startswith("Open http"):
                    process.terminate()
            errors = process.stderr.read() if process.stderr else ""
        return process.returncode, printed, errors

    def replay(self, command, shown):
        if questions := QUESTION.findall(shown):
            with Terminal(*shlex.split(self.with_real_values(command))[1:]) as terminal:
                for question, answer in questions:
                    terminal.answer(re.escape(f"{question} "), answer)
                terminal.status()
                printed = terminal.text
        else:
            printed = self.shell(command, stderr=subprocess.STDOUT)[1]
        self.compare(shown.replace("/home/you", str(Path.home())), printed)

    def compare(self, shown, printed):
        shown, printed = (re.sub(r" +", " ", re.sub(r" +\n", "\n", text)) for text in (shown, printed))
        pieces = re.split(rf"(^\.\.\.\n|{'|'.join(VARYING)})", shown, flags=re.MULTILINE)
        values = pieces[1::2]
        pieces[0::2] = map(re.escape, pieces[0::2])
        pieces[1::2] = (f"({varying(value)})" for value in values)
        found = re.fullmatch("".join(pieces), printed)
        assert found, f"The manual shows:\n{shown}\nThe program printed:\n{printed}"
        for value, real in zip(values, found.groups(), strict=True):
            if varying(value) in (RUN_ID, DIGEST):
                assert self.real.setdefault(value, real) == real

    def with_real_values(self, command):
        return re.sub(f"{RUN_ID}|{DIGEST}", lambda shown: self.real[shown[0]], command)


def varying(value):
    return next((pattern for pattern in VARYING if re.fullmatch(pattern, value)), r"(?:.*\n)*?")


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A reader in a directory that has the runbooks which the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("RUNSHEETS_PORT", str(free_port()))
    monkeypatch.setenv("BROWSER", "true")
    for library in ("examples", "ops/runbooks"):
        shutil.copytree(EXAMPLES, library)
    write(tmp_path / "docs/restart-web.md", "# Restart\n```console\n$ echo restarting <pod name>\n```\n")
    save_runbooks("tutorial.md")
    return Reader()


def leave_earlier_runs(page):
    """The records that a page's examples take for granted."""
    if page == "step-failed.md":
        support.runsheets("run", "backup.md", "-e", "on-call", "-w", "INC-204", "--input", "FOLDER=archive")
        return
    with Session(engineer="on-call", why="a test") as session:
        session.open(Runbook.load("examples/hello")).mark_step("010-say-hello")
    write(Path("pgbouncer.ini"), "default_pool_size = 20\n")
    front = "---\ntitle: Pool\ninputs: [{name: ENV, default: live}]\n---\n"
    pool = write(Path("pool.md"), front + fences("undo.md", "markdown")[0].content)
    with Session(engineer="on-call", why="a test") as session:
        do_everything(session, Runbook.load(pool))


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_can_be_followed_from_top_to_bottom(reader, page):
    save_runbooks(page)
    reader.follow(fences(page, "sh", "console"))


@pytest.mark.parametrize(
    ("page", "fence"), examples("sh", "console", pages=[page for page in PAGES if page not in FOLLOWED])
)
def test_command_examples(reader, monkeypatch, request, page, fence):
    if "rolling-restart" in fence.content:
        request.getfixturevalue("example_fleet")
    save_runbooks(page)
    leave_earlier_runs(page)
    monkeypatch.setenv("RUNSHEETS_ENGINEER", "on-call")
    monkeypatch.setenv("RUNSHEETS_WHY", "the manual")
    reader.follow([fence])


@pytest.mark.parametrize(("page", "fence"), examples("python"))
def test_python_examples(reader, page, fence):
    leave_earlier_runs(page)
    subprocess.run([sys.executable, "-W", "error", "-c", fence.content], check=True)


@pytest.mark.parametrize(
    ("page", "fence"), [each for each in examples("markdown") if each.values[1].content.startswith("---")]
)
def test_runbook_examples(session, tmp_path, page, fence):
    runbook = Runbook.load(write(tmp_path / "example.md", fence.content))
    assert runbook.warnings == ()
    do_everything(session, runbook)


@pytest.mark.skipif(not shutil.which("curl"), reason="the example needs curl")
def test_the_http_example(reader):
    serve, script = (fence.content for fence in fences("http.md", "sh", "bash"))
    with subprocess.Popen(shlex.split(serve), stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line for line in server.stdout if line.startswith("Open http"))
            address, token = re.search(r"(http://\S+)/\?token=(\w+)", link).groups()
            script = f"TOKEN={token}\n" + script.replace("http://127.0.0.1:4567", address)
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], check=True)
            assert server.wait() == 0
        finally:
            server.terminate()
    record = runsheets.History().find("latest")
    assert record.inputs["NAME"] == "ci"
    assert [execution["block_id"] for execution in record.executions] == ["010-say-hello-1"]


def headings(tokens):
    return [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]


def anchors(path):
    found = headings(MarkdownIt("js-default").parse(path.read_text()))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in found}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    inline = (child for token in TOKENS[page] for child in token.children or ())
    for target in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        file, _, anchor = target.partition("#")
        path = PAGES[page].parent / file if file else PAGES[page]
        assert "://" in target or path.exists(), target
        assert "://" in target or not anchor or anchor in anchors(path), target
    assert page.endswith("README.md") or f"(docs/{page})" in PAGES["README.md"].read_text()


def table_rows(page, section=None):
    """The cells of each table row directly under this heading, or on the whole page."""
    rows, heading = [], None
    for previous, token in zip(TOKENS[page], TOKENS[page][1:], strict=False):
        if previous.type == "heading_open":
            heading = token.content
        elif section in (None, heading) and (previous.type, token.type) == ("tr_open", "td_open"):
            rows.append([])
        elif section in (None, heading) and previous.type == "td_open":
            rows[-1].append(token.content)
    return rows


def options_in(cells):
    return {option for cell in cells for option in re.findall(r"`(--?[a-z][\w-]*)[ `]", cell)}


def options_table(page, section):
    return options_in(row[0] for row in table_rows(page, section))


def documented_options(command):
    """The options that the manual gives to this command, and those that it shares among several."""
    shared = options_table("history.md", "Shared options")
    match command:
        case []:
            return options_table("settings.md", "Options"), set()
        case ["run"]:
            return options_table("terminal.md", "Options"), set()
        case ["resume" | "rollback"]:
            return (options_table("terminal.md", "Options") - {"--resume", "--blank"}) | options_table(
                "terminal.md", "Resuming"
            ), set()
        case ["approve"]:
            return options_table("approval.md", "Options"), set()
        case ["mcp"]:
            return options_table("assistants.md", "Options"), set()
        case ["adopt"]:
            return options_table("adopting.md", "Making it a runbook"), set()
        case ["test"]:
            return options_table("testing.md", "Options"), set()
        case ["undo"]:
            return options_table("undo.md", "`runsheets undo`"), shared
        case ["history"]:
            return set(), shared
        case ["history", name]:
            return options_in_row("`runsheets history`", name), shared
        case ["store", *_]:
            return options_in_row("`runsheets store`", " ".join(command)), shared
    pytest.fail(f"say here where the manual describes {command}")


def options_in_row(section, name):
    rows = [row for row in table_rows("history.md", section) if re.match(rf"`{name}(`| [A-Z[])", row[0])]
    assert len(rows) == 1, f"{name} needs one row under {section}"
    return options_in(rows[0][-1:])


def help_entries(text, heading):
    """Each entry under a heading of the help, as a name and a description."""
    section = re.search(rf"^{heading}:\n((?:.+\n)+)", text, re.MULTILINE)
    entries = re.split(r"^  (?=\S)", section[1], flags=re.MULTILINE)[1:] if section else []
    return [(*re.split(r"\s{2,}", entry.strip(), maxsplit=1), "")[:2] for entry in entries]


def helps(*command):
    """The help of a command, and of every command under it."""
    text = support.runsheets(*command, "--help", check=True).stdout
    yield list(command), text
    names = [name for name, _ in help_entries(text, "Commands")]
    if not command:
        names = re.findall(r"^ +runsheets ([a-z]+) \S+  ", text, re.MULTILINE)
        assert names, "the help lists no commands"
    for name in names:
        yield from helps(*command, name)


def test_each_option_is_documented_with_its_command_and_each_help_has_an_example():
    for command, text in helps():
        assert "Example" in text, command
        entries = help_entries(text, "Options")
        assert [name for name, description in entries if not description] == [], command
        real = {option for name, _ in entries for option in re.findall(r"(?<!\S)--?[a-z][\w-]*", name)}
        own, shared = documented_options(command)
        assert real - own - shared - {"-h", "--help"} == set(), f"{command} has options not in the manual"
        assert own - real == set(), f"the manual gives {command} options that it lacks"


def test_each_export_has_its_own_heading_or_row_in_the_api_reference():
    named = {*headings(TOKENS["python-api.md"]), *(row[0] for row in table_rows("python-api.md", "Errors"))}
    exports = [name for name in runsheets.__all__ if name != "__version__"]
    assert [name for name in exports if not (hasattr(runsheets, name) and f"`{name}`" in named)] == []


def test_the_api_reference_describes_each_member():
    rows = table_rows("python-api.md")
    assert rows
    assert [row for row in rows if not all(row)] == []
