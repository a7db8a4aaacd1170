"""The manual's examples run, its links lead somewhere, and it names every option."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

import runsheets
from runsheets import Runbook, Session
from runsheets.cli.main import SUBCOMMANDS, load_command
from tests.support import EXAMPLES, PROJECT, write
from tests.web.serving import free_port

PAGES = {path.name: path for path in (PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md")))}
TOKENS = {name: MarkdownIt("js-default").parse(path.read_text()) for name, path in PAGES.items()}
MANUAL = "\n".join(path.read_text() for path in PAGES.values())
NEEDS_A_PERSON = "nothing was run or recorded|A script can pass --yes"


def fences(page, language):
    return [token.content for token in TOKENS[page] if token.type == "fence" and token.info == language]


def examples(language):
    return [pytest.param(code, id=page) for page in PAGES for code in fences(page, language)]


def do_everything(session, runbook):
    run = session.open(runbook)
    for block in (block for block in runbook.blocks.values() if block.executable):
        execution = run.execute(block.id).wait()
        assert execution.passed, execution.output()


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A directory with the files that the examples speak of, an unfinished run, and a run with a backup."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("RUNSHEETS_PORT", str(free_port()))
    monkeypatch.setenv("BROWSER", "true")
    for library in ("examples", "ops/runbooks"):
        shutil.copytree(EXAMPLES, library)
    write(tmp_path / "space.md", fences("README.md", "markdown")[0])
    write(tmp_path / "docs/restart-web.md", "# Restart\n```console\n$ echo restarting <pod name>\n```\n")
    write(tmp_path / "pgbouncer.ini", "default_pool_size = 20\n")
    front = "---\ntitle: Pool\ninputs: [{name: ENV, default: live}]\n---\n"
    pool = write(tmp_path / "pool.md", front + fences("history.md", "markdown")[0])
    with Session(engineer="on-call", why="a test") as session:
        session.open(Runbook.load("examples/hello")).mark_step("010-say-hello")
    with Session(engineer="on-call", why="a test") as session:
        do_everything(session, Runbook.load(pool))


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples(reader, code):
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


@pytest.mark.parametrize("code", [each for each in examples("markdown") if each.values[0].startswith("---")])
def test_runbook_examples(session, tmp_path, code):
    runbook = Runbook.load(write(tmp_path / "example.md", code))
    assert runbook.warnings == ()
    do_everything(session, runbook)


@pytest.mark.parametrize("code", [each for each in examples("sh") if each.values[0].startswith("runsheets ")])
def test_command_examples(reader, code, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_ENGINEER", "on-call")
    monkeypatch.setenv("RUNSHEETS_WHY", "the manual")
    for line in (line for line in code.splitlines() if line.startswith("runsheets ")):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash", "-c", f"exec {line}"], text=True, **streams) as command:
            said = ""
            for printed in command.stdout:
                said += printed
                if printed.startswith("Open http"):
                    command.terminate()
        assert command.returncode == 0 or re.search(NEEDS_A_PERSON, said), f"{line}\n{said}"


@pytest.mark.parametrize("code", examples("console"))
def test_transcripts(reader, code):
    command, _, expected = code.removeprefix("$ ").partition("\n")
    done = subprocess.run(
        ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.stdout == expected


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    inline = (child for token in TOKENS[page] for child in token.children or ())
    for target in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        file, _, anchor = target.partition("#")
        path = PAGES[page].parent / file if file else PAGES[page]
        assert "://" in target or path.exists(), target
        assert "://" in target or not anchor or anchor in anchors(path), target
    assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"].read_text()


def commands(command):
    yield command
    for child in command.commands.values() if isinstance(command, click.Group) else ():
        yield from commands(child)


@pytest.mark.parametrize("name", ["root", *SUBCOMMANDS])
def test_every_option_is_in_the_manual_and_every_help_has_an_example(name):
    for command in commands(load_command(name)):
        assert "Example" in command.get_help(click.Context(command)), command.name
        for option in (each for each in command.params if isinstance(each, click.Option)):
            assert option.help, option.opts
            assert re.search(rf"{option.opts[-1]}(?![\w-])", MANUAL), option.opts


def test_every_export_is_in_the_manual():
    names = [name for name in runsheets.__all__ if name != "__version__"]
    assert [name for name in names if not (hasattr(runsheets, name) and f"`{name}" in MANUAL)] == []
