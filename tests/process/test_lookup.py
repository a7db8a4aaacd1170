"""Lists and pins, from the real ansible, kubectl and docker.

No cluster or engine runs here. The real clients talk to a server that notes each request and refuses to
exec, which shows that they understand our arguments. To run a block, a stand-in goes through ssh instead.
"""

import json
import os
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from runsheets import limits
from runsheets.errors import TargetError
from runsheets.process import Request, Target, query, resolve
from runsheets.targets import TargetSet
from tests.hosts import need
from tests.process.conftest import Block
from tests.support import alive, runbook_from, until, write


def pod(name, **metadata):
    spec = {"containers": [{"name": "sidecar"}, {"name": "app"}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", **metadata},
        "spec": spec,
    }


PODS = [pod("api-1"), pod("api-2"), pod("api-3", deletionTimestamp="2020-01-01T00:00:00Z")]
ANSWERS = {
    "/api": {"versions": ["v1"]},
    "/apis": {"groups": []},
    "/api/v1": {
        "groupVersion": "v1",
        "resources": [{"name": "pods", "kind": "Pod", "namespaced": True, "verbs": ["list"]}],
    },
    "/api/v1/namespaces/shop/pods": {"apiVersion": "v1", "kind": "PodList", "items": PODS},
    "/api/v1/namespaces/shop/pods/api-1": PODS[0],
    "/_ping": {},
    "/containers/redis/json": {"Id": "redis"},
}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests[url.path] = json.loads(body) if body else parse_qs(url.query)
        found = next((value for path, value in ANSWERS.items() if url.path.endswith(path)), None)
        refusal = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "not today"}
        data = json.dumps(refusal if found is None else found).encode()
        self.send_response(403 if found is None else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_HEAD = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api(monkeypatch, tmp_path):
    """Every client is pointed at this server, so that none can reach a real one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.address = {}, f"127.0.0.1:{server.server_port}"
        for name in [
            name for name in os.environ if name.startswith(("DOCKER_", "CONTAINER_", "KUBERNETES_"))
        ]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{server.address}")
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        write_kubeconfig(tmp_path, server, "prod")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_kubeconfig(directory, api, current, prod=""):
    write(
        directory / "kubeconfig",
        f"""
        current-context: {current}
        clusters:
          - {{name: prod, cluster: {{server: "http://{api.address}{prod}"}}}}
          - {{name: test, cluster: {{server: "http://{api.address}/test"}}}}
        contexts:
          - {{name: prod, context: {{cluster: prod, user: me, namespace: shop}}}}
          - {{name: test, context: {{cluster: test, user: me}}}}
        users: [{{name: me, user: {{token: hush-hush}}}}]
        """,
    )


@pytest.fixture
def look_up(tmp_path):
    def look_up(kind, values=(), **fields):
        targets = TargetSet("set", kind, **fields)
        found = resolve(targets, dict(values), tmp_path)
        return Target(next(iter(found["names"]), ""), targets, found, dict(values), tmp_path)

    return look_up


@pytest.fixture
def run_on(supervisor, tmp_path):
    def run_on(target, code="echo hello"):
        block = Block()
        supervisor.start(Request(["sh"], write(tmp_path / "code", code), None, {}), block, target)
        return block.wait()

    return run_on


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    def stand_in(name, code):
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{code}\n").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    return stand_in


@pytest.mark.parametrize("name", ["-oProxyCommand=touch x", "../../x", "a;b", "$(id)"])
def test_a_name_that_is_not_one(look_up, run_on, hosts, name):
    with pytest.raises(TargetError, match="cannot be the name"):
        look_up("ssh", {"HOSTS": name}, names=("$HOSTS",))
    with pytest.raises(OSError, match="cannot be the name"):  # As from a record that was edited.
        run_on(look_up("ssh", names=("web1",))._replace(name=name))


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("-oProxyCommand=x", {"command": ("ssh", "$V")}),
        ("", {"command": ("ssh", "$V")}),
        ("-s", {"sudo": "$V"}),
        ("a b", {"sudo": "$V"}),
    ],
)
def test_a_value_cannot_become_an_option(look_up, value, fields):
    with pytest.raises(TargetError, match=r"\$V"):
        look_up("command", {"V": value}, names=("a",), **fields)


def test_an_empty_list_and_items(look_up):
    assert look_up("ssh", {"HOSTS": ""}, names=("$HOSTS",)).list == {"names": [], "pins": {}, "hosts": {}}
    assert look_up("each", names=("../a,-b",)).list["names"] == ["../a", "-b"]


def test_an_inventory(look_up, run_on, hosts, tmp_path):
    need("ansible", "ansible-inventory")
    write(
        tmp_path / "hosts.ini",
        f"""
        [db]
        closed ansible_host=127.0.0.1 ansible_port={hosts.port} ansible_user={hosts.user}
        db2 ansible_private_key_file=keys/db ansible_ssh_common_args='-o ControlPersist=5 -J gw'
        db1 ansible_password=hush
        db3 ansible_connection=winrm
        """,
    )
    target = look_up("inventory", {"GROUP": "db"}, inventory="hosts.ini", limit="$GROUP:!db3")
    assert target.list["names"] == ["closed", "db2", "db1"]
    assert target.list["hosts"] == {
        "closed": {"address": "127.0.0.1", "user": hosts.user, "port": str(hosts.port)},
        "db2": {"key": "keys/db", "jump": "gw"},
        "db1": {},
    }
    assert [run_on(target._replace(name=name)).text for name in ("closed", "db1")] == ["hello\n"] * 2


def test_an_inventory_cannot_relax_host_key_checks(look_up, run_on, hosts, tmp_path):
    need("ansible", "ansible-inventory")
    write(tmp_path / "hosts.ini", "stranger ansible_ssh_common_args='-o StrictHostKeyChecking=no'\n")
    assert "Host key verification failed" in run_on(look_up("inventory", inventory="hosts.ini")).outcome.error


@pytest.mark.parametrize(
    ("hosts_text", "limit", "error"),
    [
        ("a: {ansible_connection: local}", None, "a has ansible_connection=local"),
        ("a: {ansible_host: -oProxyCommand=x}", None, "cannot be the address of a"),
        ("a: {ansible_user: '{{ who }}'}", None, "templates and vaults are not read"),
        ("a: {ansible_ssh_common_args: '-o ProxyCommand=\"nc hush\"'}", None, "has ProxyCommand, which"),
        ("-a: {}", None, "cannot be the name"),
        ("a: {}", "a,typo", "typo"),
        ("a: {}", "localhost", "no hosts to target"),
        ("a: {ansible_password: hush: [}", None, "ansible-inventory failed"),
    ],
)
def test_an_inventory_that_is_refused(look_up, tmp_path, hosts_text, limit, error):
    need("ansible", "ansible-inventory")
    write(tmp_path / "hosts.yml", f"all:\n  hosts:\n    {hosts_text}\n")
    with pytest.raises(TargetError, match=error) as raised:
        look_up("inventory", inventory="hosts.yml", limit=limit)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "context", "namespace", "path"),
    [
        ((), "prod", "shop", ""),
        (("-n", "$AREA"), "prod", "till", ""),
        (("--context=test",), "test", "default", "/test"),
        (("--cluster", "test", "-nfirst", "--namespace=last"), "prod", "last", "/test"),
    ],
)
def test_kubernetes_pins(look_up, api, options, context, namespace, path):
    need("kubectl")
    found = look_up("kubectl", {"AREA": "till"}, names=("api-1",), options=options).list
    assert found["pins"] == {
        "context": context,
        "namespace": namespace,
        "server": f"http://{api.address}{path}",
    }


@pytest.mark.parametrize(
    ("options", "error"),
    [(("--context", "typo"), "typo"), (("--namespace=$AREA",), "is empty"), (("--typo",), "kubectl failed")],
)
def test_kubectl_options_that_are_refused(look_up, api, options, error):
    need("kubectl")
    with pytest.raises(TargetError, match=error):
        look_up("kubectl", {"AREA": ""}, names=("api-1",), options=options)


def test_kubectl_keeps_to_its_pins(look_up, run_on, api, tmp_path, monkeypatch):
    need("kubectl")
    target = look_up("kubectl", selector="app=api", container="app")
    assert target.list["names"] == ["api-1", "api-2"]
    asked = api.requests["/api/v1/namespaces/shop/pods"]
    assert (asked["labelSelector"], asked["fieldSelector"]) == (["app=api"], ["status.phase=Running"])
    write_kubeconfig(tmp_path, api, "test", prod="/moved")
    outcome = run_on(target).outcome
    assert (outcome.state, "not today" in outcome.error) == ("unreachable", True)
    assert api.requests["/api/v1/namespaces/shop/pods/api-1/exec"] == {
        "command": ["sh"],
        "container": ["app"],
        **{stream: ["true"] for stream in ("stdin", "stdout", "stderr")},
    }
    monkeypatch.setattr(limits, "TARGETS", 1)
    with pytest.raises(TargetError, match="over the limit"):
        look_up("kubectl", selector="app=api", options=(f"--server=http://{api.address}", "-n", "shop"))


@pytest.mark.parametrize("context", [None, "edge"])
def test_docker_keeps_to_its_pins(look_up, run_on, api, monkeypatch, tmp_path, context):
    docker, endpoint = need("docker"), os.environ["DOCKER_HOST"]
    if context:
        subprocess.run([docker, "context", "create", context, f"--docker=host={endpoint}"], check=True)
        monkeypatch.delenv("DOCKER_HOST")
        monkeypatch.setenv("DOCKER_CONTEXT", context)
    target = look_up("docker", names=("redis",))
    assert target.list["pins"] == {"program": "docker", "endpoint": endpoint} | (
        {"context": context} if context else {}
    )
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/another")
    outcome = run_on(target).outcome
    assert (outcome.state, "not today" in outcome.error) == ("unreachable", True)
    (asked,) = (body for path, body in api.requests.items() if path.endswith("/containers/redis/exec"))
    assert (asked["Cmd"], asked["AttachStdin"], asked["Tty"]) == (["sh"], True, False)


def test_a_password_in_an_address_stays_off_the_record(look_up, api, monkeypatch):
    monkeypatch.setenv("CONTAINER_HOST", f"ssh://me:hush@{api.address}")
    with pytest.raises(TargetError, match="holds a password"):
        look_up("docker", names=("redis",), program="podman")


@pytest.mark.parametrize(
    ("remote", "pins", "option"),
    [
        ("false", {"endpoint": "local"}, "--remote=false"),
        ("true", {"endpoint": "unix:///vm", "connection": "vm"}, "--connection=vm"),
    ],
)
def test_podman(look_up, run_on, api, hosts, stand_in, remote, pins, option):
    stand_in(
        "podman",
        f"""
        case $* in
          info*) echo {remote} ;;
          system*) echo '[{{"Name": "vm", "URI": "unix:///vm", "Default": true}}]' ;;
          '{option} exec --interactive redis sh') exec ssh redis sh ;;
        esac""",
    )
    target = look_up("docker", names=("redis",), program="podman")
    assert (target.list["pins"], run_on(target).text) == ({"program": "podman", **pins}, "hello\n")


@pytest.mark.parametrize(("kind", "name"), [("kubectl", "api-1"), ("docker", "redis")])
def test_a_block_runs_through_a_stand_in(look_up, run_on, api, hosts, stand_in, kind, name):
    need(kind)
    target = look_up(kind, names=(name,))
    stand_in(kind, "for last do :; done; echo Defaulted container >&2; exec ssh container $last")
    block = run_on(target, "echo hello; exit 1")
    assert (block.outcome.state, block.outcome.exit_status, block.text) == ("finished", 1, "hello\n")


def test_a_program_that_hangs_is_ended(look_up, stand_in, monkeypatch, tmp_path):
    monkeypatch.setattr(query, "TIME_LIMIT", 1)
    stand_in("docker", "cat; sleep 99 & echo $! >pid; wait")
    with pytest.raises(TargetError, match="docker gave no answer in 1s"):
        look_up("docker", names=("redis",))
    until(lambda: not alive(int((tmp_path / "pid").read_text())))


def test_a_program_that_is_missing_or_talks_nonsense(look_up, stand_in, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TargetError, match="cannot run docker"):
        look_up("docker", names=("redis",))
    stand_in("docker", "echo '[]'")
    with pytest.raises(TargetError, match="not in its usual form"):
        look_up("docker", names=("redis",))


def resolve_in_turn(session, directory, sets, between):
    """The pins of a first set, and of the others after `between`."""
    front = "targets:\n" + "".join(f"  s{number}: {each}\n" for number, each in enumerate(sets))
    body = "## Go\n" + "".join(f"```sh run on=s{number}\ntrue\n```\n" for number in range(len(sets)))
    run = session.open(runbook_from(directory, body, front))
    first, *others = (block.on for block in run.runbook.steps[0].blocks)
    run.resolve(first)
    between()
    return [run.resolve(on)["pins"] for on in (first, *others)]


def test_a_later_set_stays_in_the_context_of_an_earlier_one(session, api, tmp_path):
    need("kubectl")
    options = ("''", "''", "-n till", "--context=test")
    sets = [f"{{kubectl: {each}, names: api-{number}}}" for number, each in enumerate(options)]
    pins = resolve_in_turn(session, tmp_path, sets, lambda: write_kubeconfig(tmp_path, api, "test", "/moved"))
    assert [tuple(each.values()) for each in pins] == [
        ("prod", "shop", f"http://{api.address}"),
        ("prod", "shop", f"http://{api.address}"),
        ("prod", "till", f"http://{api.address}"),
        ("test", "default", f"http://{api.address}/test"),
    ]


def test_a_later_set_stays_on_the_engine_of_an_earlier_one(session, api, tmp_path, monkeypatch):
    need("docker")
    move = partial(monkeypatch.setenv, "DOCKER_HOST", f"unix://{tmp_path}/other.sock")
    pins = resolve_in_turn(session, tmp_path, ["{docker: redis}", "{docker: cache}"], move)
    assert pins == [{"program": "docker", "endpoint": f"tcp://{api.address}"}] * 2


def test_a_secret_in_a_clients_error_is_redacted(session, stand_in, tmp_path):
    stand_in("kubectl", "echo 'error: token correct-horse was refused' >&2; exit 1")
    front = "inputs: [{name: TOKEN, secret: true}]"
    runbook = runbook_from(tmp_path, "## Go\n```sh run on=pod:api\ntrue\n```\n", front)
    with pytest.raises(TargetError, match=r"token \[.*TOKEN\] was refused"):
        session.open(runbook, {"TOKEN": "correct-horse"}).targets("010-go-1")
