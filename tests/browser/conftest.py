import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import chromium
from tests.web.conftest import hello, job, serve

__all__ = ["hello", "job", "serve"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    with sync_playwright() as playwright:
        browser = chromium.launch(playwright, env=os.environ | {"HOME": str(tmp_path_factory.mktemp("home"))})
        if not browser:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "no Chromium was found; set CHROMIUM to one"
            )
        yield browser
        browser.close()


@pytest.fixture
def context(browser):
    """Any uncaught error in a page fails the test."""
    errors = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert errors == []


@pytest.fixture
def visit(context):
    """A function that opens a server's page in a new tab."""

    def open_tab(server, path="/steps/010-go"):
        page = context.new_page()
        page.goto(f"{server.url}{path}{'&' if '?' in path else '?'}token={server.token}")
        return page

    return open_tab
