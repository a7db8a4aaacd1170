"""Finding things on a page as an operator would."""

import textwrap

WAIT_FOR_GATE = "until [ -e gate ]; do sleep 0.02; done"


def step(*scripts, flags="run"):
    """A runbook's body: the step `010-go`, with a block for each script."""
    return "## Go\n\n" + "".join(
        f"```bash {flags}\n{textwrap.dedent(code).strip()}\n```\n\n" for code in scripts
    )


def block(page, block_id="010-go-1"):
    return page.get_by_role("group", name=f"Block {block_id}", exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def status(block):
    return block.locator(".region-status")


def output(block):
    return block.locator("[data-screen]")


def clipboard(page):
    page.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def type_the_code(dialog):
    code = dialog.locator("[data-code]:not(:empty)").inner_text()
    dialog.page.keyboard.type(code)
    dialog.page.keyboard.press("Enter")
