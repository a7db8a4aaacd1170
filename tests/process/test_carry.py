import os
import shutil

import pytest
from hypothesis import given, settings, strategies as st

from runsheets.process.carry import change_in, quoted
from runsheets.process.carry_checks import restorable
from runsheets.process.request import WindowSize
from runsheets.process.shell_state import ShellChange, ShellState, Variable
from tests.process.programs import DAEMON
from tests.support import alive, write

A_IS_1 = ShellChange({"A": Variable("1")})


@pytest.fixture
def carry(run):
    """Runs each block from the state that those before it left."""

    def carry(code, **options):
        block = run(code, restore=carry.state, report_state=True, **options)
        carry.state = carry.state.merged(block.outcome.change or ShellChange())
        return block

    carry.state = ShellState()
    return carry


@pytest.fixture
def has_maps(run):
    if run("declare -A map").outcome.exit_status:
        pytest.skip("needs bash 4")


def test_a_function_sees_the_latest_value(carry):
    carry("A=1")
    carry("A=2; f() { echo $A; }")
    assert carry("f").text == "2\n"


def test_a_newline_in_a_value_makes_no_second_variable(carry):
    assert carry("export A=$'x\\nB=y'").outcome.change == ShellChange({"A": Variable("x\nB=y", "x")})
    assert carry('printenv A; echo "${B-unset}"').text == "x\nB=y\nunset\n"


def test_only_the_scripts_own_changes_are_reported(carry):
    carry("A=1; a=(x y); f() { case x in x) cat <<EOF\n}\nEOF\n;; esac; }; export -f f")
    code = "A=1; IFS=:; read <<< x; [[ a =~ a ]]; : $RANDOM; getopts a: REPLY -a b; RUNSHEETS_STEP=x"
    assert carry(code).outcome.change == ShellChange()


def test_exports_and_unsets(carry):
    env = {"GONE": "1", "KEPT_BACK": "2"}
    carry("PLAIN=a; export OUT=b; unset GONE; export -n KEPT_BACK; f() { :; }; g() { echo g; }", env=env)
    assert carry("unset -f f; export -f g", env=env).outcome.change.functions["f"] is None
    code = (
        'echo "$PLAIN ${GONE-unset} $KEPT_BACK"; printenv PLAIN KEPT_BACK; printenv OUT; type -t f; bash -c g'
    )
    assert carry(code, env=env).text == "a unset 2\nb\ng\n"


def test_arrays_and_attributes(carry):
    carry("a=(x 'y z'); a[7]=''; none=(); declare -i n=2; readonly R=1; HOSTNAME=db1")
    block = carry('printf "[%s]" "${!a[@]}" "${a[@]}" ${#none[@]}; n+=3; readonly R=2; echo $n $R $HOSTNAME')
    assert block.text == "[0][1][7][x][y z][][0]5 2 db1\n"


@pytest.mark.usefixtures("has_maps")
def test_maps_and_references(carry):
    carry("declare -A empty full=(['a b']=1); T=t; declare -n ref=T")
    assert carry('empty[x]=1; T=u; echo "${!empty[@]} ${full[a b]} $ref"').text == "x 1 u\n"


texts = st.lists(st.sampled_from([*"@*]'\"\\$`\n\x01\x7f é", "\udcff", "$(id)"]), max_size=6).map("".join)


@pytest.mark.usefixtures("has_maps")
def test_any_bytes_make_the_round_trip(run):
    @settings(max_examples=40)
    @given(texts | st.binary().map(lambda raw: os.fsdecode(raw.replace(b"\0", b""))), texts.filter(bool))
    def check(text, key):
        variables = {"s": Variable(text), "a": Variable({"3": text}, "a"), "m": Variable({key: text}, "A")}
        code = 'S=$s; A[3]=${a[3]}; declare -A M; for k in "${!m[@]}"; do M["$k"]=${m["$k"]}; done; unset k'
        block = run(code, restore=ShellState(variables), report_state=True, env={"LC_ALL": "C.UTF-8"})
        assert block.outcome.change.variables == {name.upper(): value for name, value in variables.items()}

    check()


def test_a_function_that_needs_extglob(carry):
    carry("shopt -s extglob\nf() { case $1 in +(a)) echo yes ;; esac; }")
    assert carry("shopt -q extglob || echo off; shopt -s extglob; f aa").text == "off\nyes\n"


def test_the_directory_keeps_the_name_it_was_given(carry, tmp_path):
    (tmp_path / "real").mkdir()
    link = tmp_path / "li\nnk"
    link.symlink_to("real")
    assert carry("cd li*nk").outcome.change.cwd == str(link)
    block = carry("pwd", cwd=link)
    assert (block.text, block.outcome.change.cwd) == (f"{link}\n", None)


@pytest.mark.parametrize("flags", [(), ("-e",), ("-x",), ("-eu",), ("-a",)])
@pytest.mark.parametrize(
    "code",
    [
        'echo "$0 $LINENO $# $? $- ${BASH_SOURCE[*]} ${BASH_ENV-unset}"\nno-such-program',
        "set -x; echo hi",
        "set -euo pipefail; IFS=$'\\n\\t'; readonly IFS; exit 0",
        "IFS=A; set -fC +B; exit 3",
        "false; echo after",
        "printenv __runsheets_fd __runsheets_hook __runsheets_flags BASH_ENV",
        "trap 'echo bye $?' EXIT; exit 4",
        "set -e; trap 'echo bye $?' EXIT; false",
        "set -x; trap 'echo bye' EXIT; echo hi",
        "trap 'exit 0' EXIT; false",
        "trap 'exit' 0; (exit 5)",
        "trap 'echo bye # remark' exit INT",
        "trap -- 'echo bye' EXIT; trap - EXIT",
        "trap 'echo bye' EXIT; trap EXIT",
        "trap 'echo bye' EXIT; trap 0 2",
        "trap '' EXIT",
        "(trap 'echo inner' EXIT; B=2); echo $(trap 'echo captured' EXIT)",
        "{ trap 'echo job' EXIT; } & { wait; } 2>/dev/null",  # Its trace would race with the job's.
        "trap; trap -p EXIT; trap 'echo bye' EXIT INT; trap -p",
        "trap 'echo bye' EXIT; old=$(trap -p EXIT); trap - EXIT; eval \"$old\"",
        "trap 'echo failed $LINENO' ERR\nfalse\ntrap - ERR\nfalse",
        "set -E; trap 'echo failed' ERR; exit 3",
        "f() { trap 'echo left; trap - RETURN' RETURN; echo body; }; f; f; g() { :; }; g",
        "trap 'echo step' DEBUG; echo one",
        "trap 'echo caught' USR1; { kill -USR1 $$; } 2>/dev/null; echo on",
        "trap x NO_SUCH 2>/dev/null || echo refused",
        "bash -c 'B=2; trap \"echo nested\" EXIT; type -t trap'",
        "exec 3>/dev/null 9>/dev/null 200>/dev/null >/dev/null 2>&1",
        "printf() { :; }; declare() { :; }; set() { :; }; PATH=",
    ],
)
def test_a_block_behaves_as_it_does_without_carry(run, code, flags):
    plain = run(f"A=1; {code}", command=("bash", *flags))
    carried = run(f"A=1; {code}", command=("bash", *flags), restore=ShellState(), report_state=True)
    assert carried.text.replace("2.cmd", "1.cmd") == plain.text
    assert carried.outcome.exit_status == plain.outcome.exit_status
    assert carried.outcome.change.variables["A"].value == "1"
    assert "B" not in carried.outcome.change.variables


def test_what_the_blocks_exit_trap_changes_is_carried(carry):
    assert carry("trap 'A=1; unset B' EXIT; B=2").outcome.change == A_IS_1


@pytest.mark.usefixtures("has_maps")
def test_locals_are_not_carried_by_an_exit_inside_a_function(carry):
    code = "A=1; g() { local A=3 C=3; exit 0; }; f() { local A=2 B=2; g; }; f"
    assert carry(code).outcome.change.variables == A_IS_1.variables


def test_tracing_never_prints_a_carried_value(carry):
    carry("TOKEN=hunter2hunter2")
    assert carry("true", command=("bash", "-x")).text == "+ true\n"


def test_the_users_bash_env_still_runs_here_and_in_nested_scripts(carry, tmp_path):
    write(tmp_path / "env.sh", "set -eu; A=0; FROM_ENV=yes; trap 'echo bye' EXIT\n")
    env = {"BASH_ENV": "$WHERE/env.sh", "WHERE": str(tmp_path)}
    assert carry("A=1", env=env).outcome.change == A_IS_1
    block = carry("echo $A $FROM_ENV $BASH_ENV; bash -c 'echo $FROM_ENV'; false; echo on", env=env)
    assert block.text == "1 yes $WHERE/env.sh\nyes\nbye\nbye\n"


@pytest.mark.parametrize("code", ["A=1; exec true", "A=1; kill -9 $$", "A=1; builtin trap - EXIT"])
def test_no_state_comes_back(carry, code):
    assert carry(code).outcome.change is None


def test_a_shell_that_ignores_bash_env_is_reported(carry):
    block = carry("A=1", command=("bash", "--posix"))
    assert block.outcome.change is None
    assert "without the carried state" in block.notices[0]


def test_restoring_without_reporting(run):
    block = run("echo $A; type -t trap", restore=ShellState(A_IS_1.variables))
    assert (block.text, block.outcome.change) == ("1\nbuiltin\n", None)


@pytest.mark.parametrize("options", [{}, {"split_stdout": True}, {"window": WindowSize(24, 80)}])
def test_state_far_larger_than_a_pipe(carry, options):
    carry("BIG=$(head -c 3000000 /dev/zero | tr '\\0' x)", **options)
    block = carry("echo ${#BIG} >&2", **options)
    assert (block.text.strip(), block.outcome.change) == ("3000000", ShellChange())


def test_large_state_that_is_never_read(run):
    state = ShellState({"BIG": Variable("x" * 1_000_000)})
    assert run("echo hi", command=("cat",), restore=state, report_state=True).text == "echo hi"


def test_a_daemon_that_holds_the_pipe_holds_nothing_up(carry, pid_in):
    assert carry(f"A=1; {DAEMON} &").outcome.change == A_IS_1
    assert alive(pid_in("daemon"))


def test_names_and_indexes_from_a_damaged_record_run_nothing(run, tmp_path):
    variables = {"x; touch made": Variable("1"), "a": Variable({"$(touch made)": "1"}, "a; touch made")}
    assert run("true", restore=ShellState(variables)).text == ""
    assert not (tmp_path / "made").exists()


def test_quoting_is_plain_ascii():
    assert quoted("é'\n") == "$'\\303\\251\\047\\012'"


@pytest.mark.parametrize(
    "tail", [b"", b"cwd\0/b\n\0", b"variable\0A\0declare -- A=1\0x\0end\0", b"noise\0end\0"]
)
def test_a_torn_report_is_no_report(tail):
    assert change_in(b"cwd\0/a\n\0end\0" + tail, print) is None


def test_cd_back_goes_where_the_last_block_was(carry, tmp_path):
    env = {"OLDPWD": "/usr"}
    assert "OLDPWD not set" in carry("cd -", env=env).text
    carry("cd /etc", env=env)
    assert carry("cd -", cwd=carry.state.cwd, env=env).text == f"{tmp_path}\n"


@pytest.mark.parametrize("helper", ["bash helper", "bash -c '. ./helper'", "echo $(bash helper) >/dev/null"])
def test_a_script_that_the_profile_runs_does_not_take_the_state(carry, tmp_path, helper):
    write(tmp_path / "helper", "HELPER=1; cd /usr\n")
    write(tmp_path / ".bash_profile", f"{helper}\n")
    options = {"command": ("bash", "-l"), "env": {"HOME": str(tmp_path)}}
    assert carry("A=1", **options).outcome.change == A_IS_1
    block = carry("echo $A", **options)
    assert (block.text, block.notices) == ("1\n", [])


def test_a_function_that_bash_cannot_print_is_named(carry):
    (notice,) = carry("function a=b { :; }; g() { echo g; }").notices
    assert "cannot carry the function a=b" in notice
    assert carry("g").text == "g\n"


def test_a_function_that_bash_3_2_prints_wrongly_is_named_and_unset():
    functions = {"f": "f () \n{ \n    cat  <<EOF\nx\nEOF\n | tr x y\n}", "g": "g () { :; }", "gone": None}
    notices = []
    assert restorable(functions, shutil.which("bash"), notices.append) == functions | {"f": None}
    assert notices == ["this bash cannot carry the function f; define it in each block that calls it"]


@pytest.mark.parametrize("flags", [(), ("-E",), ("-a",), ("-u",)])
@pytest.mark.parametrize(
    "code",
    [
        "trap 'echo x $? $LINENO' ERR\n(exit 3)\ntrap - ERR; false",
        "trap 'echo x' ERR; trap 'echo y' ERR; false; trap '' ERR; false",
        "trap 'echo x' DEBUG; trap 'echo y' DEBUG; trap - DEBUG; echo z",
        "f() { trap 'echo left; trap - RETURN' RETURN; echo body; }; f; f; g() { :; }; g",
        "trap 'echo x' ERR; set -E; old=$(trap -p ERR); trap - ERR; eval \"$old\"; false",
    ],
)
def test_traps_as_they_are_set_before_bash_4_4(run, tmp_path, code, flags):
    env = {"BASH_ENV": str(write(tmp_path / "env.sh", "__runsheets_restores_traps=yes\n"))}
    carried = run(code, command=("bash", *flags), env=env, restore=ShellState(), report_state=True)
    assert carried.text == run(code, command=("bash", *flags)).text
