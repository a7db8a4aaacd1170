import subprocess

from playwright.sync_api import expect

from tests.browser.support import block, button, clipboard, output, status, step, type_the_code

INPUTS = """
    blast_radius: The whole table
    escalation: The database team
    inputs:
      - name: TABLE
        default: it's "x" $(id)
      - name: KEY
        default: very-secret-key
        secret: true
      - name: TICKET
        pattern: INC-[0-9]+
      - name: REGION
        choices: [east, west]
"""


def test_a_double_click_acts_once(job, visit):
    server = job(step("true") + "## Next\n## Last\n")
    page = visit(server)
    button(page, "Run").dblclick(delay=80)
    expect(status(page)).to_contain_text("ok")
    expect(button(page, "Run")).to_be_enabled()
    button(page, "Mark done").dblclick()
    expect(page.get_by_role("heading", name="Next")).to_be_visible()
    assert [event["type"] for event in server.record("job")["events"]] == ["execute", "step"]


def test_the_destructive_dialog(job, visit, tmp_path):
    server = job(step('echo drop "$TABLE" "$KEY"', flags="destructive"), INPUTS)
    page = visit(server)
    button(page, "Run…").click()
    dialog = page.get_by_role("dialog")
    for words in (
        'echo drop "$TABLE"',
        'it\'s "x" $(id)',
        "[secret]",
        str(tmp_path / "books"),
        "The whole table",
        "The database team",
    ):
        expect(dialog).to_contain_text(words)
    expect(dialog).to_be_visible()
    assert dialog.evaluate("e => e.matches(':modal')")
    page.keyboard.type("nope\n")
    expect(dialog.get_by_role("alert")).to_have_text("That is not the code.")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()

    button(page, "Run…").click()
    expect(dialog).to_be_visible()
    server.post("/run/inputs", inputs={"TABLE": "another"})
    type_the_code(dialog)
    expect(dialog.get_by_role("alert")).to_contain_text("Something has changed")
    expect(dialog).to_contain_text("another")
    assert server.record("job")["executions"] == []
    type_the_code(dialog)
    expect(output(page)).to_have_text("drop another [redacted KEY]")


def test_a_blank_input_is_asked_for_in_place(job, visit):
    server = job(step('echo "$TICKET $REGION $TABLE"'), INPUTS)
    page = visit(server)
    page.get_by_role("textbox", name="TICKET").fill("wrong")
    page.get_by_role("combobox", name="REGION").select_option("west")
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_have_text("TICKET must match the pattern INC-[0-9]+")
    page.get_by_role("textbox", name="TICKET").fill("INC-7")
    button(page, "Run").click()
    expect(output(page)).to_have_text('INC-7 west it\'s "x" $(id)')


def test_a_refused_form_loses_nothing(job, visit):
    page = visit(job(step("true"), INPUTS, opened=False), "/")
    page.get_by_label("KEY secret").fill("typed-secret")
    page.get_by_label("TICKET").fill("wrong")
    button(page, "Start run").click()
    expect(page.get_by_role("alert")).to_contain_text("TICKET must match")
    expect(page.get_by_label("TICKET")).to_be_focused()
    expect(page.get_by_label("TICKET")).to_have_value("wrong")
    expect(page.get_by_label("KEY secret")).to_have_value("typed-secret")


def test_marking_a_failed_step_done_asks_first(job, visit):
    server = job(step("echo a; echo b") + "```text expect\na\nc\n```\n")
    page = visit(server)
    button(page, "Run").click()
    expect(page.get_by_role("row").last).to_have_text("≠bc")
    button(page, "Mark done").click()
    expect(page.get_by_role("dialog")).to_contain_text("output not as expected")
    button(page, "Go back").click()
    assert server.record("job")["steps"] == {}
    button(page, "Mark done").click()
    button(page, "Mark done anyway").click()
    expect(page.get_by_text("1 unresolved failure")).to_be_visible()


def test_a_terminal_block_is_copied_and_confirmed(job, visit):
    code = 'echo "$TABLE" "${KEY:-no key}"'
    page = visit(job(step(code, flags="terminal"), INPUTS))
    button(page, "Copy with exports").click()
    assert subprocess.check_output(["bash", "-c", clipboard(page)], text=True) == 'it\'s "x" $(id) no key\n'
    page.reload()
    button(page, "Copy").click()
    assert clipboard(page) == code
    page.get_by_label("Note on running").fill("went <b>well</b>")
    button(page, "I ran this").click()
    expect(block(page)).to_contain_text("Confirmed by on-call at")
    expect(block(page)).to_contain_text("went <b>well</b>")


def test_run_all_runs_each_plain_check_in_order_and_reports_a_failure(job, visit):
    body = "## Verify\n```bash run\nsleep 0.2; touch a; false\n```\n<details><summary>More</summary>\n\n"
    server = job(body + "```bash run\nls a\n```\n\n</details>\n\n```bash destructive\ntrue\n```\n")
    page = visit(server, "/verify")
    page.get_by_text("More").click()
    button(page, "Run all").click()
    expect(page.locator(".region-checked")).to_have_text("1 failed 1 passed")
    expect(output(block(page, "verify-2"))).to_be_visible()
    expect(button(page, "Run all")).to_be_enabled()
    assert [each["block_id"] for each in server.record("job")["executions"]] == ["verify-1", "verify-2"]
