import sys

import pytest

from runsheets import RunError
from tests.engine.support import block, opened, said, stored
from tests.support import entries, until

CARRY = "carry: true"


def test_a_captured_value_is_there_for_later_blocks(session, tmp_path):
    run = opened(session, tmp_path, ("sh run capture=V", "echo noise >&2; printf 'a b\\n\\n'"), 'echo "[$V]"')
    with pytest.raises(RunError, match=f"V has no value yet: run block {block(1)} first"):
        said(run, 2)
    assert sorted(said(run, 1).split("\n")) == ["", "", "a b", "noise"]
    assert said(run, 2) == "[a b\n]\n"


@pytest.mark.parametrize("code", ["echo x; false", "head -c 70000 /dev/zero | tr '\\0' x", "printf 'a\\0b'"])
def test_a_capture_that_goes_wrong_gives_nothing(session, tmp_path, code):
    run = opened(session, tmp_path, ("bash run capture=V", code), "echo $V")
    assert not run.execute(block(1)).wait().passed
    with pytest.raises(RunError, match="no value yet"):
        said(run, 2)


@pytest.mark.parametrize("flag", ["capture-secret=V", "capture=V_TOKEN"])
def test_a_captured_secret_is_never_shown_or_stored(session, tmp_path, flag):
    name = flag.partition("=")[2]
    run = opened(
        session,
        tmp_path,
        (f"bash run {flag}", 'v=$(printf %s sword fish); echo "got $v" >&2; echo $v'),
        f"echo ${name} ${{#{name}}}",
    )
    assert said(run, 1) == f"got [redacted {name}]\n"
    assert said(run, 2) == f"[redacted {name}] 9\n"
    assert run.variables.describe()["captured"] == {name: "[secret]"}
    session.end()
    assert b"swordfish" not in stored(session.root)


def test_a_capture_that_holds_a_secret_is_a_secret(session, tmp_path):
    blocks = ("bash run capture=HEADER", 'echo "Bearer $KEY"'), 'echo "${#HEADER}"'
    run = opened(
        session, tmp_path, *blocks, front="inputs: [{name: KEY, secret: true}]", inputs={"KEY": "swordfish"}
    )
    assert (said(run, 1), said(run, 2)) == ("Bearer [redacted KEY]\n", "16\n")
    assert b"swordfish" not in stored(session.root)


def test_a_captured_url_with_a_password_is_a_secret(session, tmp_path):
    said(opened(session, tmp_path, ("bash run capture=URL", "printf %s postgres://app:sword fish@db/x")), 1)
    assert b"swordfish" not in stored(session.root)


def test_variables_and_functions_are_carried(session, tmp_path):
    run = opened(session, tmp_path, "A=1", "A=2; f() { echo $A; }", "f", front=CARRY)
    assert [said(run, n) for n in (1, 2, 3)] == ["", "", "2\n"]
    assert (run.record.dir / "blocks" / f"{block(3)}.1.cmd").read_text() == "f\n"
    run.reset_carried()
    assert run.execute(block(3)).wait().failure


def test_a_value_with_a_newline_is_exact(session, tmp_path):
    check = ("sh run", 'echo "$A|${B-unset}"')
    run = opened(session, tmp_path, "export A=$'x\\nB=y'", check[1], check, front=CARRY)
    assert [said(run, n) for n in (1, 2, 3)] == ["", "x\nB=y|unset\n", "x\nB=y|unset\n"]


def test_nothing_is_carried_unless_asked_for(session, tmp_path):
    run = opened(session, tmp_path, "export A=1", 'echo "[$A]"')
    assert [said(run, n) for n in (1, 2)] == ["", "[]\n"]


@pytest.mark.parametrize("second", ["A=2; false", ("bash background", "A=2"), "A=2; exec true"])
def test_only_a_successful_block_carries(session, tmp_path, second):
    run = opened(session, tmp_path, "A=1", second, "echo $A", front=CARRY)
    assert [said(run, n) for n in (1, 2, 3)][-1] == "1\n"
    assert any("no shell state" in notice for notice in run.latest(block(2)).notices) == ("exec" in second)


def test_a_steps_cwd_and_a_changed_input_beat_what_is_carried(session, tmp_path):
    for name in ("left", "own"):
        (tmp_path / name).mkdir()
    show = 'echo "$A ${PWD##*/}"'
    blocks = "cd left; A=carried", show, show
    run = opened(session, tmp_path, *blocks, front=f"{CARRY}\ninputs: [{{name: A, default: first}}]")
    path = run.runbook.main_path
    path.write_text(path.read_text().replace("## S3\n", "## S3\n<!-- cwd: own -->\n"))
    run.refresh()
    assert [said(run, n) for n in (1, 2, 3, 2)] == ["", "carried left\n", "carried own\n", "carried left\n"]
    run.change_inputs({"A": "changed"})
    assert said(run, 2) == "changed left\n"


def test_blocks_that_overlap_merge_only_their_changes(session, tmp_path):
    slow = "until [ -e go ]; do sleep 0.01; done; B=slow"
    run = opened(session, tmp_path, "A=1", slow, "A=2", "echo $A $B", front=CARRY)
    said(run, 1)
    running = run.execute(block(2))
    said(run, 3)
    (tmp_path / "go").touch()
    running.wait()
    assert said(run, 4) == "2 slow\n"


def test_a_carried_secret_stays_in_memory(session, tmp_path):
    code = 'COPY="x $(printf %s sword fish)"; DB_PASSWORD=${COPY#x }; eval "f() { echo $DB_PASSWORD; }"'
    run = opened(session, tmp_path, code, "echo $DB_PASSWORD ${#COPY}; f", front=CARRY)
    said(run, 1)
    assert said(run, 2) == "[redacted DB_PASSWORD] 11\n[redacted DB_PASSWORD]\n"
    assert "swordfish" not in str(run.variables.describe())
    session.end()
    assert b"swordfish" not in stored(session.root)


def answer(execution, prompt, keys, *, hidden):
    until(lambda: prompt in execution.output() and execution.hidden_input == hidden)
    execution.send(keys)


@pytest.mark.parametrize("read", ["read -s", "read -s -n 99"])
def test_a_line_typed_at_a_hidden_prompt_becomes_a_secret(session, tmp_path, read):
    code = f'read -p "who? " who; {read} -p "key? " key; echo "$who has $key"'
    execution = opened(session, tmp_path, ("bash run interactive", code)).execute(block(1))
    answer(execution, "who? ", "on-call\n", hidden=False)
    answer(execution, "key? ", "oops\x15swordfish\n" if read == "read -s" else "swordfish\n", hidden=True)
    assert "on-call has [redacted TYPED]" in execution.wait().output()
    assert b"swordfish" not in stored(session.root)


def test_a_line_editors_answer_is_not_a_secret(session, tmp_path):
    execution = opened(
        session, tmp_path, ("bash run interactive", 'read -e -p "> " x; echo "got $x"')
    ).execute(block(1))
    answer(execution, "> ", "select one\n", hidden=True)
    assert "got select one" in execution.wait().output()


def test_only_an_interactive_block_takes_keys(session, tmp_path):
    with pytest.raises(RunError, match="not interactive"):
        opened(session, tmp_path, "sleep 99").execute(block(1)).send("x")


@pytest.mark.parametrize(
    ("read", "keys", "shown"),
    [
        ("read -s", "swordfish\n", "[redacted TYPED]"),
        ("read -s", "oops\x17swordfish\n", "[redacted TYPED]"),
        ("read", "on-call\n", "on-call"),
    ],
)
def test_a_single_key_is_no_part_of_the_next_answer(session, tmp_path, read, keys, shown):
    code = f'read -s -n 1 -p "go? "; {read} -p "next? " x; echo "yes $x"'
    execution = opened(session, tmp_path, ("bash run interactive", code)).execute(block(1))
    answer(execution, "go? ", "y", hidden=True)
    answer(execution, "next? ", keys, hidden=read != "read")
    assert f"yes {shown}" in execution.wait().output()


def test_what_a_block_left_is_on_record_before_its_success(session, tmp_path):
    run = opened(session, tmp_path, "cd /", front=CARRY)
    said(run, 1)
    assert [entry["type"] for entry in entries(run.record)[-2:]] == ["variables", "finished"]


def test_an_input_that_a_block_unset_is_not_shown_with_its_old_value(session, tmp_path):
    run = opened(
        session, tmp_path, "unset A", 'echo "[$A]"', front=f"{CARRY}\ninputs: [{{name: A, default: x}}]"
    )
    assert (said(run, 1), said(run, 2)) == ("", "[]\n")
    assert run.preview(run.runbook.blocks[block(2)]).values == {"A": ""}


@pytest.mark.parametrize("command", ["/usr/bin/env bash", "env -u X Y=1 bash -e", "nice -n 1 bash"])
def test_bash_carries_however_it_is_started(session, tmp_path, command):
    run = opened(session, tmp_path, "A=1", "echo $A", front=f"carry: true\ninterpreters: {{bash: {command}}}")
    assert [said(run, 1), said(run, 2)] == ["", "1\n"]


@pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")
@pytest.mark.parametrize(("count", "size"), [(1, 131_068), (1, 131_069), (70, 100_000)])
def test_large_exports_leave_later_blocks_able_to_start(session, tmp_path, count, size):
    export = f"for n in {{1..{count}}}; do printf -v V$n %{size}s; export V$n; done"
    run = opened(session, tmp_path, export, "env echo ${#V1}", ("sh run", "env echo ok"), front="carry: true")
    notices = run.execute(block(1)).wait().notices
    assert [said(run, 2), said(run, 3)] == [f"{size}\n", "ok\n"]
    assert (" is too large for a program's environment" in "".join(notices)) is (size != 131_068)
