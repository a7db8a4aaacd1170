"""`runsheets mcp` as a real subprocess, driven by the official client."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support import RUNSHEETS
from tests.web.serving import Server, Walk

RUNNING = ("--allow-run", "-e", "on-call")


class Assistant:
    def __init__(self, portal, client, root, errors, stack):
        self._portal, self.client, self._root, self.errors, self._stack = portal, client, root, errors, stack
        self.heard = []  # Every answer, whole.

    def tools(self):
        listed = self._portal.call(self.client.list_tools)
        self.heard.append(listed.model_dump_json())
        return {tool.name: tool for tool in listed.tools}

    def _call(self, tool, arguments):
        result = self._portal.call(self.client.call_tool, tool, arguments)
        self.heard.append(result.model_dump_json())
        return result.is_error, result.content[0].text

    def call(self, tool, **arguments):
        is_error, text = self._call(tool, arguments)
        assert not is_error, text
        return json.loads(text)

    def refused(self, tool, **arguments):
        is_error, text = self._call(tool, arguments)
        assert is_error, text
        return text

    def walk(self, runbook="job", wait=20, **arguments):
        """Open a run and walk it."""
        opened = self.call("open_run", runbook=runbook, why="INC-1", **arguments)
        return self.call("walk_run", runbook=runbook, version=opened["version"], wait=wait)

    def wait(self, state, kind=None, runbook="job"):
        for _ in range(100):
            now = self.call("wait_for_run", runbook=runbook, wait=0.3)
            if now["state"] == state and kind in (None, now.get("waiting", {}).get("kind")):
                return now
        raise AssertionError(now)

    def page(self):
        """What the person has, with the link from standard error."""
        page = Server(SimpleNamespace(poll=lambda: None), self._root, self.errors)
        page.http = self._stack.enter_context(page.client(headers={"X-Runsheets-Token": page.token}))
        return page


def walk_on(page):
    return Walk(page, Walk(page, "").wait("data-walk=").split('data-walk="')[1].split('"')[0])


@contextlib.contextmanager
def connected(path, root, *arguments):
    with contextlib.ExitStack() as stack:
        errors = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stderr"
        words = [*RUNSHEETS, "mcp", path, "--runs-dir", root, *arguments]
        command, *rest = map(str, words)
        server = StdioServerParameters(command=command, args=rest, env=dict(os.environ))
        transport = stdio_client(server, errlog=stack.enter_context(errors.open("w")))
        portal = stack.enter_context(start_blocking_portal())
        manager = portal.wrap_async_context_manager(Client(transport))
        client = manager.__enter__()
        try:
            yield Assistant(portal, client, root, errors, stack)
        finally:
            manager.__exit__(None, None, None)  # A failed assertion would come back in a group.
        assert "Traceback" not in errors.read_text()
