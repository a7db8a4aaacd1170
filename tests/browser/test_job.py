import re

from playwright.sync_api import expect

from runsheets import RunRecord
from runsheets.history import verify_run
from tests.browser.support import block, button, output, status, type_the_code
from tests.support import EXAMPLES, write


def test_the_whole_job(serve, visit, root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    server = serve(EXAMPLES, started=False)
    page = visit(server, "/")
    page.get_by_label("Who are you?").fill("on-call")
    page.get_by_label("Why are you here?").fill("INC-204")
    button(page, "Start session").click()
    page.get_by_role("main").get_by_role("link", name="Hello, runsheets").click()
    page.get_by_label("Who to greet").fill("night shift")
    page.get_by_label("A made-up secret").fill("hunter2-hunter2")
    button(page, "Start run").click()
    page.get_by_role("link", name="Begin: Say hello").click()

    button(page, "Run").click()
    expect(output(page)).to_have_text("Hello, night shift!")
    expect(page.get_by_text("The output is as expected")).to_be_visible()
    page.get_by_label("Note on this step").fill("greeted")
    button(page, "Mark done").click()
    button(block(page, "020-keep-a-secret-1"), "Run").click()
    expect(output(page)).to_contain_text("plain:  [redacted DEMO_KEY]")
    button(page, "Mark done").click()
    button(page, "Start").click()
    expect(output(page)).to_contain_text("still here")
    button(page, "Mark done").click()
    button(page, "I ran this").click()
    expect(page.get_by_text("by on-call at")).to_be_visible()
    button(page, "Mark done").click()
    button(block(page, "050-delete-something-1"), "Run").click()
    expect(status(block(page, "050-delete-something-1"))).to_contain_text("ok")
    button(page, "Run…").click()
    type_the_code(page.get_by_role("dialog"))
    expect(status(block(page, "050-delete-something-2"))).to_contain_text("ok")
    button(page, "Mark done").click()
    button(page, "Finish run").click()
    expect(page.get_by_role("dialog")).to_contain_text("stop what is still running")
    button(page, "Finish anyway").click()
    expect(page.get_by_role("link", name="Download HTML")).to_be_visible()
    page.get_by_role("link", name="Session").click()
    button(page, "End session…").click()
    button(page, "End session").click()

    expect(page.get_by_role("heading", name="Session ended")).to_be_visible()
    assert server.process.wait(30) == 0
    (record,) = RunRecord.list(root, "hello")
    assert (record.status, record.inputs, list(record.acks)) == (
        "completed",
        {"NAME": "night shift"},
        ["040-run-it-yourself-1"],
    )
    assert [each.verdict for each in record.execution_records()] == ["ok", "ok", "stopped", "ok", "ok"]
    assert "marked done — greeted" in record.transcript()
    expect(page.get_by_text(verify_run(record).digest)).to_be_visible()


def tab_to(page, name):
    for _ in range(60):
        if page.evaluate("document.activeElement.innerText") == name:
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {name}")


def test_the_job_by_keyboard_alone(serve, visit, tmp_path):
    body = "## One\n```bash run\necho $WHO\n```\n"
    body += "## Two\n```bash destructive\ntrue\n```\n```bash terminal\nls\n```\n"
    write(
        tmp_path / "lib" / "db" / "job.md",
        f"---\ntitle: Job\ntags: [night]\ninputs:\n  - name: WHO\n---\n{body}",
    )
    write(tmp_path / "lib" / "other.md", "---\ntitle: Other\n---\n")
    server = serve(tmp_path / "lib", started=False)
    page = visit(server, "/")
    keys = page.keyboard

    def arrive(title):
        expect(page).to_have_title(re.compile(f"^{title} ·"))
        page.wait_for_load_state()

    page.get_by_label("Who are you?").focus()
    keys.type("on-call")
    keys.press("Tab")
    keys.type("INC-1\n")
    arrive("Library")
    keys.type("/night")
    expect(page.get_by_role("navigation", name="Library").get_by_role("link")).to_have_text(["Job"])
    keys.press("Escape")
    keys.type("jjjkj\n")
    arrive("Job · Library")
    with page.expect_navigation():
        keys.press("o")
    keys.press("ArrowRight")
    arrive("One")
    tab_to(page, "Run")
    expect(page.get_by_role("textbox", name="WHO")).to_be_focused()
    keys.type("keys\n")
    expect(button(page, "Run")).to_be_focused()
    keys.press("Enter")
    expect(output(page)).to_have_text("keys")
    expect(status(page)).to_contain_text("ok")
    keys.type("nall calm")
    keys.press("Control+Enter")
    expect(page.get_by_text("Note saved")).to_be_visible()
    tab_to(page, "Mark done")
    arrive("Two")
    tab_to(page, "Run…")
    type_the_code(page.get_by_role("dialog"))
    expect(status(page)).to_contain_text("ok")
    tab_to(page, "I ran this")
    expect(page.get_by_text("by on-call at")).to_be_visible()
    keys.press("s")
    expect(page.get_by_role("complementary")).to_be_hidden()
    for key, title in (
        ("ArrowLeft", "One"),
        ("r", "Library"),
        ("b", "Job"),
        ("ArrowRight", "One"),
        ("h", "Job"),
    ):
        keys.press(key)
        arrive(title)
    keys.type("fecho\n")
    arrive("Search")
    expect(page.locator("mark")).to_have_text("echo")
    tab_to(page, "Session · on-call")
    arrive("Session")
    tab_to(page, "End session…")
    keys.press("Tab")
    keys.press("Enter")
    assert server.process.wait(30) == 0
    assert server.record("db/job")["steps"] == {"010-one": "done"}
    assert "note: all calm" in server.log()
