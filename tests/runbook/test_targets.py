"""Sets of targets, and the attributes and flag that use them."""

import os

import pytest

from runsheets import Runbook
from runsheets.runbook.lint import lint_runbook
from runsheets.runbook.model import ALL, NONE, ONE, Share
from runsheets.targets import TargetSet
from tests.runbook.helpers import load, runnable
from tests.support import runsheets, write

INPUTS = "inputs: [{name: HOSTS}, {name: TOKEN, secret: true}]\n"
FRONT = INPUTS + "targets:\n  web: {ssh: 'web[1-3]'}\n  db: {ssh: 'db1,db2'}\n"


def block(flags="run"):
    return f"```bash {flags}\necho $HOSTS $TOKEN\n```\n"


def step(attributes, *flags):
    comment = f"<!-- {attributes} -->\n" if attributes else ""
    return f"## Go\n{comment}\n" + "\n".join(map(block, flags or ["run"]))


def with_set(tmp_path, text, front=""):
    return load(tmp_path, step("on: it"), f"{INPUTS}{front}targets:\n  it: {text}\n")


def refusal(runbook):
    """Why the first step never runs."""
    first = runbook.steps[0]
    assert (first.actions, first.on) == ([], None)
    assert first.blocked[0].disabled in "\n".join(runbook.warnings)
    return first.blocked[0].disabled


@pytest.mark.parametrize(
    ("text", "kind", "fields"),
    [
        (
            '{ssh: "w[01-12].example.com", sudo: true}',
            "ssh",
            {"names": ("w[01-12].example.com",), "sudo": "root"},
        ),
        ("{ssh: [a, $HOSTS], sudo: postgres}", "ssh", {"names": ("a", "$HOSTS"), "sudo": "postgres"}),
        (
            "{ssh: 'w[5-$HOSTS]', sudo: false, send: TOKEN}",
            "ssh",
            {"names": ("w[5-$HOSTS]",), "send": ("TOKEN",)},
        ),
        (
            "{inventory: hosts.yml, limit: primary}",
            "inventory",
            {"inventory": "hosts.yml", "limit": "primary"},
        ),
        (
            '{kubectl: "-n $HOSTS", selector: app=api, container: app}',
            "kubectl",
            {"options": ("-n", "$HOSTS"), "selector": "app=api", "container": "app"},
        ),
        (
            "{kubectl: \"--context 'a b'\", pod: p}",
            "kubectl",
            {"options": ("--context", "a b"), "names": ("p",)},
        ),
        ("{kubectl: , names: [p, q]}", "kubectl", {"names": ("p", "q")}),
        ("{docker: redis}", "docker", {"names": ("redis",)}),
        ("{podman: redis}", "docker", {"names": ("redis",), "program": "podman"}),
        (
            "{names: [gw1, gw2], command: [tsh, ssh, $TARGET]}",
            "command",
            {"names": ("gw1", "gw2"), "command": ("tsh", "ssh", "$TARGET")},
        ),
        (
            "{names: a, command: 'go \"x ${TARGET}\"'}",
            "command",
            {"names": ("a",), "command": ("go", "x ${TARGET}")},
        ),
    ],
)
def test_each_form_of_a_set(tmp_path, text, kind, fields):
    runbook = with_set(tmp_path, text)
    assert runbook.warnings == ()
    assert runbook.steps[0].on == runbook.steps[0].blocks[0].on == TargetSet("it", kind, **fields)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("web1", "needs exactly one of ssh, inventory"),
        ("{names: [a]}", "it: {names: [gw1, gw2], command:"),
        ("{ssh: a, docker: b}", "it has ssh and docker"),
        ("{ssh: a,b}", "'b' is not one of its keys"),
        ("{ssh: a, limit: b}", "'limit' is not one of its keys"),
        ("{ssh: }", "not blank"),
        ("{ssh: ','}", "names nothing"),
        ("{ssh: [a, {b: c}]}", "list of texts"),
        ("{ssh: '-oProxyCommand=x'}", "cannot be the name"),
        ("{ssh: ../../x}", "cannot be the name"),
        ("{ssh: $HOSTS/x}", "cannot be the name"),
        ("{ssh: $(hostname)}", "no shell reads it"),
        ("{ssh: 'w[1-999999999]'}", "over the limit"),
        ("{ssh: 'w[3-1]'}", "not a range"),
        ("{ssh: $TARGET}", "only a command"),
        ("{ssh: $NOPE}", "neither an input nor captured"),
        ("{ssh: $TOKEN}", "the secret $TOKEN"),
        ("{ssh: a, send: [NOPE]}", "sends NOPE"),
        ("{ssh: a, send: [$TOKEN]}", "with no $"),
        ("{ssh: a, sudo: -s}", "sudo must be"),
        ("{inventory: h, limit: }", "limit must be text"),
        ("{kubectl: -n a}", "one of selector, pod and names"),
        ("{kubectl: -n a, pod: p, selector: s}", "one of selector, pod and names"),
        ("{kubectl: -n a, selector: a=b,c=d}", "needs quotes"),
        ("{kubectl: shop, pod: p}", "only options"),
        ("{names: a, command: ssh b}", "has no $TARGET"),
        ("{names: a, command: ssh $TARGETS}", "has no $TARGET"),
        ("{command: ssh $TARGET}", "names must be"),
        ('{names: a, command: "ssh \'$TARGET"}', "cannot be split"),
    ],
)
def test_a_set_that_is_wrong(tmp_path, text, said):
    assert said in refusal(with_set(tmp_path, text))


def test_a_set_named_local_is_not_taken_for_this_machine(tmp_path):
    for body in (step("on: local"), step("", "run on=local")):
        assert "means this machine" in refusal(load(tmp_path, body, "targets: {local: {ssh: a}}\n"))


@pytest.mark.parametrize(
    "text", ["[linux, mac]", "all", "{local: 1, prod: {url: x}}", "{web: {ssh: 22, x: y}}"]
)
def test_a_targets_key_that_no_step_uses_is_left_alone(tmp_path, text):
    runbook = load(tmp_path, step("timeout: 5"), f"targets: {text}\n")
    assert (runbook.warnings, runbook.has_targets, len(runnable(runbook))) == ((), False, 1)


def test_an_unused_set_is_checked_once_another_is_used(tmp_path):
    runbook = load(tmp_path, step("on: web"), FRONT + "  spare: {shh: a}\n")
    (warning,) = runbook.warnings
    assert warning.startswith("targets: the set 'spare'")
    assert runnable(runbook)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on: local", None),
        ("on: ssh:db1", TargetSet("ssh:db1", "ssh", ("db1",))),
        ('on: "ssh: a[1-2],b"', TargetSet("ssh:a[1-2],b", "ssh", ("a[1-2],b",))),
        ("on: pod:$HOSTS", TargetSet("pod:$HOSTS", "kubectl", ("$HOSTS",))),
        ("on: docker:redis", TargetSet("docker:redis", "docker", ("redis",))),
        ("each: R in $HOSTS", TargetSet("R in $HOSTS", "each", ("$HOSTS",), variable="R")),
        ('each: "R in a/b, c"', TargetSet("R in a/b, c", "each", ("a/b, c",), variable="R")),
    ],
)
def test_sets_in_place(tmp_path, text, expected):
    runbook = load(tmp_path, step(text), FRONT)
    assert (runbook.warnings, runbook.steps[0].on, runbook.has_targets) == ((), expected, bool(expected))


@pytest.mark.parametrize(
    ("text", "batch", "allowed"),
    [
        ("on: web", ONE, NONE),
        ("on: web, batch: 2, max_failures: 10%", Share(2), Share(10, True)),
        ("\n  on: web,\n  batch: 25%,\n  max_failures: 1\n", Share(25, True), ONE),
        ("on: web, batch: all, max_failures: 0", ALL, NONE),
    ],
)
def test_batch_and_max_failures(tmp_path, text, batch, allowed):
    runbook = load(tmp_path, step(text), FRONT)
    assert (runbook.warnings, runbook.steps[0].batch, runbook.steps[0].max_failures) == ((), batch, allowed)


def test_which_blocks_have_a_set(tmp_path):
    flags = ("run on=local", "run on=web", "terminal", "expect", "", "background", "terminal on=db")
    runbook = load(tmp_path, step("on: web", *flags) + step("", "run on=local", "destructive on=db"), FRONT)
    seen = [(each.on and each.on.text, each.local) for each in runbook.blocks.values()]
    web, db, here = ("web", False), ("db", False), (None, False)
    assert (runbook.warnings, seen) == ((), [("web", True), web, web, here, here, web, db, here, db])


def test_step_files_verify_and_rollback(tmp_path):
    write(tmp_path / "job/runbook.md", f"---\ntitle: Job\n{FRONT}---\n")
    for name in ("steps/1-go", "verify", "rollback"):
        write(tmp_path / f"job/{name}.md", f"---\non: ssh:a[1-2],b\nbatch: 2\nowner: ops\n---\n{block()}")
    sections = "".join(
        step('on: "ssh:a[1-2],b", batch: 2').replace("Go", name) for name in ("Go", "Verify", "Rollback")
    )
    for runbook in (Runbook.load(tmp_path / "job"), load(tmp_path, sections)):
        seen = {
            (each.blocks[0].on.names, each.batch)
            for each in (*runbook.steps, runbook.verify, runbook.rollback)
        }
        assert (runbook.warnings, seen) == ((), {(("a[1-2],b",), Share(2))})


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (step("on: wbe"), "did you mean 'web'?"),
        (step("on: web1.example.com"), "ssh:HOST"),
        (step("on: "), "needs one name"),
        (step("on: [web, db]"), "needs one name"),
        (step("on: web, on: db"), "sets on twice"),
        (step('on: "ssh:"'), "names nothing"),
        (step("on: web", "run", "terminal", "run on=wbe"), "block 010-go-3: 'wbe' is not a set"),
        (step("on: web, each: R in a"), "both on and each"),
        (step("each: R in a", "run on=web"), "a step of its own"),
        (step("each: $HOSTS"), "each: REGION in $REGIONS"),
        (step("each: PATH in a"), "sets PATH itself"),
        (step("each: HOSTS in a"), "also an input or a capture"),
        (step("each: R in $TOKEN"), "secret"),
        (step("on: web") + step("", "run capture=TARGET"), "also an input or a capture"),
        (step("on: ssh:$S") + step("", "run capture-secret=S"), "secret"),
        (step("backup: a.conf", "run", "run on=web"), "backup saves files on this machine"),
        *(
            (step(f"on: web, batch: {bad}"), "batch: 25%")
            for bad in ("0", "0%", "101%", "1.5", "-1", "", "two")
        ),
        *((step(f"on: web, max_failures: {bad}"), "max_failures: 10%") for bad in ("all", "-1", "200%", "")),
    ],
)
def test_a_step_that_is_wrong(tmp_path, body, said):
    assert said in refusal(load(tmp_path, body, FRONT))


def test_a_capture_may_name_targets_and_a_local_step_may_back_up(tmp_path):
    body = step("", "run capture=PRIMARY") + step("on: ssh:$PRIMARY") + step("each: R in a, backup: a.conf")
    runbook = load(tmp_path, body)
    assert (runbook.warnings, len(runnable(runbook))) == ((), 3)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (step("on: web", "run", "run on=db", "run on=local"), "block 010-go-2 is not repeated for 'web'"),
        (step("", "run on=web", "run", "run on=web"), "block 010-go-2 is not repeated for 'web'"),
        (step("batch: 2"), "batch has no effect"),
        (step("on: local, max_failures: 2"), "max_failures has no effect"),
        (step("on: web", "run", "expect on=db"), "on=db has no effect"),
        (step("on: web, batch: all", "run", "run on=db", "run"), None),
        (step("on: web", "run on=db", "run", "run on=local", "run on=web"), None),
        (step("on: ssh:one", "run", "run on=db", "run"), None),
        (step("batch: 2", "run on=web"), None),
    ],
)
def test_warnings_that_leave_the_step_to_run(tmp_path, body, said):
    runbook = load(tmp_path, body, FRONT)
    assert runbook.steps[0].blocked == []
    assert [said in each for each in runbook.warnings] == [True] * bool(said)


def test_the_fingerprint_covers_the_targets_and_the_digest_does_not(tmp_path):
    texts = ("", "on: web", "on: db", "on: web, batch: 2", "on: web, max_failures: 1", "on: web, cwd: /srv")
    runbooks = [load(tmp_path, step(text), FRONT) for text in texts]
    runbooks.append(load(tmp_path, step("on: web"), FRONT.replace("1-3", "1-4")))
    assert len({each.fingerprint(each.blocks["010-go-1"]) for each in runbooks}) == len(runbooks)
    assert len({each.blocks["010-go-1"].digest for each in runbooks}) == 1


def test_cwd_is_a_directory_here_only_in_a_step_that_runs_here(tmp_path):
    body = step("on: web, cwd: d", "run", "run on=local") + step("each: R in a, cwd: d")
    runbook = load(tmp_path, body + step("cwd: d", "run", "run on=web"), FRONT)
    here = tmp_path / "d"
    assert list(map(runbook.own_directory, runbook.blocks.values())) == [None, None, here, here, None]


def lint(runbook):
    return [finding.text for finding in lint_runbook(runbook)]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (step("on: ssh:a"), "would run this step once, locally"),
        (step("each: R in a"), "would run this step once, locally"),
        (step("", "run on=ssh:a"), "would run this block locally"),
        (step("\ntimeout: 5"), "ignores a comment of several lines"),
    ],
)
def test_lint_says_what_the_gem_would_do(tmp_path, body, said):
    assert [said in text for text in lint(load(tmp_path, body)) if "gem" in text] == [True]
    assert [text for text in lint(load(tmp_path, body, "gem: false\n")) if "gem" in text] == []


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("{ssh: a}", ["ssh for"]),
        ("{inventory: hosts.yml}", ["hosts.yml does not exist", "ansible-inventory for", "ssh for"]),
        ("{inventory: book.md}", ["ansible-inventory for", "ssh for"]),
        ("{kubectl: '', pod: a}", ["kubectl for"]),
        ("{docker: a}", ["docker or podman for"]),
        ("{names: a, command: ./absent $TARGET}", ["./absent for"]),
        ("{names: a, command: $HOSTS $TARGET}", []),
    ],
)
def test_lint_looks_for_the_client(tmp_path, monkeypatch, text, missing):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = lint(with_set(tmp_path, text, "gem: false\n"))
    assert [part in each for part, each in zip(missing, found, strict=True)] == [True] * len(missing)


def test_lint_of_sets_that_nothing_uses(tmp_path):
    front = "targets: {web: {ssh: a}, db: {ssh: a, x: y}, other: 1}\n"
    unused, wrong = lint(load(tmp_path, step(""), INPUTS + front))
    assert ("no step uses the set 'web'" in unused, "'x' is not one of its keys" in wrong) == (True, True)


def test_a_strict_check_runs_nothing_and_looks_for_nothing_that_is_on_the_target(tmp_path):
    os.chmod(write(tmp_path / "reach", f"#!/bin/sh\ntouch {tmp_path}/ran\n"), 0o755)
    front = INPUTS + "gem: false\ninterpreters: {x: no-such-program}\n"
    front += "targets: {it: {names: $HOSTS, command: ./reach $TARGET, send: [TOKEN]}}\n"
    runbook = load(tmp_path, "## Go\n<!-- on: it, cwd: /absent -->\n```x run\n$TARGET\n```\n", front)
    done = runsheets("--check", "--strict", runbook.path)
    assert (done.returncode, done.stderr, (tmp_path / "ran").exists()) == (0, "", False)
