"""A browser that meets more than one server."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest
from playwright.sync_api import expect

from tests.browser.support import button, output, step
from tests.web.serving import free_port


@contextlib.contextmanager
def forwarding(host, port):
    """Forward a port of 127.0.0.1, as `ssh -L` does, and give its number."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection((host, port)) as far:
                other = {self.request: far, far: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as tunnel:
        tunnel.daemon_threads = True
        threading.Thread(target=tunnel.serve_forever).start()
        try:
            yield tunnel.server_address[1]
        finally:
            tunnel.shutdown()


def test_a_server_behind_a_tunnel_signs_nobody_out_of_a_local_one_on_the_same_port(job, visit):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("this system has only one loopback address")
    local = job(step("echo hi"), "", "--port", free_port())
    remote = job(step("echo hi"), "", "--bind", "127.0.0.2", "--port", local.port)
    with forwarding("127.0.0.2", remote.port) as port:
        remote.url = f"http://127.0.0.1:{port}"
        for page in [visit(local), visit(remote)]:
            assert page.reload().ok
            button(page, "Run").click()
            expect(output(page)).to_have_text("hi")


@pytest.mark.parametrize("signed_in", [False, True])
def test_a_tab_from_before_a_restart_says_to_reload(job, visit, context, signed_in):
    first = job(step("echo hi"))
    page = visit(first)
    first.process.kill()
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    context.set_offline(True)
    second = job(step("echo hi"), "", "--port", first.port)
    if signed_in:
        context.add_cookies([{"name": f"runsheets_{second.port}", "value": second.token, "url": second.url}])
    context.set_offline(False)
    expect(page.get_by_text("runsheets has been restarted")).to_be_visible()
    expect(page.get_by_text("The server cannot be reached")).to_be_hidden()
    expect(button(page, "Run")).to_be_disabled()
    visit(second)
    with page.expect_navigation():
        button(page, "Reload").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("hi")
