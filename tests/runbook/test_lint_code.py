"""Lint of what blocks call and read. A false alarm is worse than a miss, so most cases here are sound."""

import os
import subprocess

import pytest
from hypothesis import given, strategies

from runsheets import Runbook
from runsheets.runbook import lint_runbook, lint_runbooks
from runsheets.shell import calls_in, functions_in, names_set, scan, unguarded_reads
from tests.hosts import need
from tests.support import write

PROGRAMS = ("missing-program", "missing-script")


def book(tmp_path, *blocks, front="", name="job"):
    """A block is its code, or its info string and its code. With one line of front, code starts at line 8."""
    pairs = [("bash run", each) if isinstance(each, str) else each for each in blocks]
    body = "".join(f"```{info}\n{code}\n```\n" for info, code in pairs)
    path = tmp_path / f"{name}.md"
    path.write_text(f"---\ntitle: Job\ngem: false\n{front}\n---\n## Step\n{body}")
    return Runbook.load(path)


def found(tmp_path, rules, *blocks, front=""):
    findings = lint_runbook(book(tmp_path, *blocks, front=front))
    assert [each for each in findings if each.rule == "shell-syntax"] == []
    return [(each.line, each.text) for each in findings if each.rule in rules]


@pytest.fixture(autouse=True)
def scripts(tmp_path):
    for name in ("here.sh", "sub/inner.sh"):
        write(tmp_path / name, f"#!/bin/sh\ntouch {tmp_path}/ran\n").chmod(0o755)
    write(tmp_path / "plain.sh", "true\n")
    yield
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "code",
    [
        "gone --flag",
        "A=1 gone",
        "echo a | gone",
        'echo "$(gone)"',
        "echo `gone`",
        "cat <(gone)",
        "if gone; then :; fi",
        "true && gone",
        "gone || exit 1",
        "f() { gone; }",
        "case a in a|b) gone ;; esac",
        "list=(a b); gone",
        "env -u A B=1 gone",
        "timeout -k 1 5 nice -n 3 gone",
        "echo a | xargs -n 1 gone",
        "command gone",
        "exec gone",
        "echo gone; gone",
        "gone; apt-get install gone",
    ],
)
def test_a_missing_program(tmp_path, code):
    alarms = found(tmp_path, PROGRAMS, f"true\n{code}")
    assert [each for each in alarms if "apt-get" not in each[1]] == [(9, "the program gone is not installed")]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("./gone.sh", "./gone.sh does not exist"),
        ("bin/gone a", "bin/gone does not exist"),
        ("bash -eu ./gone.sh", "./gone.sh does not exist"),
        ("sh gone.sh", "gone.sh does not exist"),
        ("source lib/gone.sh", "lib/gone.sh does not exist"),
        ("./here.sh; ./gone.sh", "./gone.sh does not exist"),
        ("cd sub; ./here.sh", "./here.sh does not exist"),
        ("./plain.sh", "./plain.sh is not executable"),
        ("/no/such/program", "/no/such/program is not installed"),
    ],
)
def test_a_missing_script(tmp_path, code, said):
    ((line, text),) = found(tmp_path, PROGRAMS, code)
    assert (line, said in text) == (8, True)


@pytest.mark.parametrize(
    "code",
    [
        "cd .; export A=1; ulimit -n; [[ a < b || gone ]]; : gone; ((gone++)); time true",
        "for gone in absent; do continue; done; for ((i = 0; i < 1; i++)); do :; done",
        "gone() { :; }; gone",
        "function gone { :; }\ngone",
        "list=(gone absent\n  lost)\ndeclare -A map=([gone]=1)",
        "case a in gone|absent) ;; (lost|missing) ;;\n  other | another) ;; esac",
        "shopt -s extglob\nls @(gone|absent) !(lost)",
        "cat <<END\ngone\nEND\necho 'gone' \"gone\" \\\n  gone # gone",
        "command -v gone && gone",
        "if type gone; then gone; else absent; fi",
        "hash gone || exit 0\ngone",
        "case $(uname) in Darwin) gone ;; esac",
        "gone || absent",
        "gone | cat || true",
        "x=$(gone) || x=1",
        "if gone >/dev/null 2>&1; then :; fi",
        '"$TOOL" a; $(echo gone) b; ~/gone; ./*.sh',
        "PATH=$PWD/bin:$PATH\ngone",
        "source ./here.sh\ngone",
        'eval "$(cat here.sh)"\ngone',
        "cp here.sh /usr/local/bin/gone\ngone",
        "cat here.sh | sh\ngone",
        "env -C sub ./inner.sh",
        "./here.sh; bash plain.sh; . ./plain.sh; bash -c 'gone'; bash -o errexit plain.sh; sh -s gone",
        "cd sub && ./inner.sh",
        "(cd sub && ./inner.sh); ./here.sh",
        'cd "$HOME"; ./gone.sh',
        "run() { ./inner.sh; }; cd sub; run",
        "cat > gone.sh <<END\nEND\nsh gone.sh",
        "{ echo true; } > gone.sh\nsh gone.sh",
        "chmod +x ./*.sh; ./plain.sh",
        "tar xf a.tar; ./gone.sh",
        "cp -r /opt/tools .; tools/gone.sh",
        "./here.sh; ./build/gone.sh; ./gone",
        "[ -x ./gone.sh ] && ./gone.sh",
        "source /etc/profile.d/gone.sh",
    ],
)
def test_code_that_lacks_nothing(tmp_path, code):
    assert found(tmp_path, PROGRAMS, code) == []


def test_what_an_earlier_block_installs_or_writes(tmp_path):
    assert found(tmp_path, PROGRAMS, ("bash terminal", "brew install tools"), "gone") == []
    assert found(tmp_path, PROGRAMS, "echo true > gone.sh", "sh gone.sh") == []
    assert found(tmp_path, ["missing-script"], ("ruby run", "File.write('gone.sh', '')"), "sh gone.sh") == []
    assert len(found(tmp_path, PROGRAMS, "sh gone.sh", "echo true > gone.sh")) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [("gone() { :; }", "gone"), ("cd sub", "./inner.sh"), ("PATH=/x:$PATH", "gone"), (". ./here.sh", "gone")],
)
def test_only_carry_passes_a_shells_state_on(tmp_path, first, second):
    assert found(tmp_path, PROGRAMS, first, second, front="carry: true") == []
    assert len(found(tmp_path, PROGRAMS, first, second)) == 1


@pytest.mark.parametrize("info", ["bash run on=ssh:a", "bash terminal", "bash", "boxed run"])
def test_code_that_does_not_run_here(tmp_path, info):
    front = "interpreters: {boxed: ./here.sh bash}"
    assert [
        each for each in found(tmp_path, PROGRAMS, (info, "gone"), front=front) if "gone" in each[1]
    ] == []


def test_sudo_has_a_path_of_its_own(tmp_path, monkeypatch):
    for name in ("bash", "sudo"):
        (tmp_path / "sub" / name).symlink_to(need(name))
    monkeypatch.setenv("PATH", str(tmp_path / "sub"))
    assert found(tmp_path, PROGRAMS, "sudo ls\nsudo -i absent\nsudo -E -u postgres gone") == [
        (10, "the program gone is not installed")
    ]


def test_a_program_is_named_once(tmp_path):
    assert len(found(tmp_path, PROGRAMS, "gone\ngone", "gone")) == 1


def test_a_fetch_command_is_read_like_a_block(tmp_path):
    front = "inputs:\n  - name: A\n  - name: PGPASSWORD\n    fetch: gone $A $B | ./here.sh"
    findings = lint_runbook(book(tmp_path, front=front))
    assert [(each.line, each.rule) for each in findings] == [(7, "unset-variable"), (7, "missing-program")]


@pytest.mark.parametrize(
    "code",
    [
        "echo $LOST",
        'echo "${LOST}" "$LOST"',
        "echo ${#LOST} ${LOST%x}",
        'echo "it\'s $(echo $LOST)"',
        '[ "$LOST" = prod ]',
        "echo $((1 + $LOST))",
        "ls --LOST=1 $LOST",
        "echo $LOST; source ./here.sh",
    ],
)
def test_a_variable_that_nothing_sets(tmp_path, monkeypatch, code):
    monkeypatch.setenv("LOST", "only the linter has this")
    ((line, text),) = found(tmp_path, ["unset-variable"], f"true\n{code}")
    assert (line, text.startswith("nothing sets $LOST;")) == (9, True)


@pytest.mark.parametrize(
    "code",
    [
        "echo $REGION $FOUND $RUNSHEETS_RUN_ID $HOME $USER $RANDOM ${BASH_REMATCH[1]} $KUBECONFIG $1 $? $$A",
        "a=1 b+=2; c[0]=3; export d=4; echo $a $b ${c[0]} $d",
        "for a in 1; do echo $a; done; for ((i = 0; i < 1; i++)); do echo $i; done",
        "while IFS= read -r a b; do echo $a $b; done; mapfile -t c; getopts x d; echo $c $d $OPTARG",
        "printf -v a %s 1; f() { local b; echo $b; }; exec {fd}>&1; ((n++)); echo $a $fd $n",
        "echo ${A:-$B} ${C-} ${D:+x} ${E:?} ${F:=1} $A $E $F ${!G*}",
        'if [ -n "$A" ] && [[ -z $B ]] && [ "$C" ] && [ "$D" != "" ]; then echo $A $B $C $D; fi',
        "echo '$A' \\$B \"\\$C\" $'$D' # $E\ncat <<'END'\n$F\nEND",
        "source ./here.sh; echo $A",
    ],
)
def test_variables_that_are_set_or_allowed_for(tmp_path, code):
    capture, front = ("bash run capture=FOUND", "true"), "inputs: [{name: REGION}]"
    assert found(tmp_path, ["unset-variable"], capture, code, front=front) == []


def test_a_variable_in_a_here_document_has_its_line(tmp_path):
    front = "inputs: [{name: REGION}]"
    assert found(tmp_path, ["unset-variable"], "cat <<END\n\n$REGOIN\nEND", front=front) == [
        (10, "nothing sets $REGOIN; did you mean $REGION?")
    ]


def test_another_blocks_variable_needs_carry(tmp_path):
    ((_, text),) = found(tmp_path, ["unset-variable"], "a=1", "echo $a")
    assert "use carry: true" in text
    assert found(tmp_path, ["unset-variable"], "a=1", "echo $a", front="carry: true") == []
    assert found(tmp_path, ["unset-variable"], ". ./here.sh", "echo $a", front="carry: true") == []
    assert found(tmp_path, ["unset-variable"], "a=1", ("bash run on=ssh:a", "echo $a"), front="carry: true")


@pytest.mark.parametrize(
    ("info", "count"),
    [("bash run", 2), ("bash run on=ssh:a", 1), ("bash run on=docker:a", 0), ("login run", 0)],
)
def test_where_a_block_runs_decides_what_it_has(tmp_path, info, count):
    front = "interpreters: {login: bash -l}"
    assert len(found(tmp_path, ["unset-variable"], (info, "echo $TARGET $LOST"), front=front)) == count


def test_an_adopted_blocks_findings_have_the_files_lines(tmp_path):
    path = write(tmp_path / "notes.md", "# Notes\n```console\n$ echo a\na\n$ gone <pod> $LOST\n```\n")
    findings = lint_runbook(Runbook.load(path, adopt=True))
    assert [(each.line, each.rule) for each in findings] == [(5, "unset-variable"), (5, "missing-program")]


PIECES = "a = ( ) (( )) $ ${ } $( ` ' \" | || ; ;; \n < << > case in esac sudo -u timeout bash [ ] \\"


@given(strategies.lists(strategies.sampled_from([*PIECES.split(" "), " "])).map("".join))
def test_any_text_can_be_read(script):
    scanned = scan(script)
    assert all(script[each.start] == "$" for each in unguarded_reads(scanned))
    assert all(call.command.words[0].start <= len(script) for call in calls_in(scanned))
    assert all(name in script for name in names_set(script, scanned) | functions_in(script))


def shellcheck(tmp_path, *blocks, front=""):
    need("shellcheck")
    return [(line, text[:6]) for line, text in found(tmp_path, ["shellcheck"], *blocks, front=front)]


def test_shellcheck_has_the_files_lines_and_each_blocks_shell(tmp_path):
    blocks = "true\nls $(./here.sh)", "[[ -e a ]]", ("sh run", "[[ -e a ]]"), ("bash run on=ssh:a", "cd a")
    assert shellcheck(tmp_path, *blocks) == [(9, "SC2046"), (15, "SC3010"), (18, "SC2164")]


@pytest.mark.parametrize(
    "block",
    [
        'echo $unquoted "$from_the_environment"; for_later=1; source "$HOME/x"; echo done',
        "# shellcheck disable=SC2046\ntrue\nls $(ls)",
        "true\n# shellcheck disable=SC2046\nls $(ls)",
        ("strict run", "cd a"),
        ("bash", "ls $(ls)"),
        ("ruby run", "ls $(ls)"),
    ],
)
def test_what_shellcheck_is_not_asked(tmp_path, block):
    assert shellcheck(tmp_path, block, front="interpreters: {strict: bash -eu}") == []


def test_a_syntax_error_is_reported_once(tmp_path):
    need("shellcheck")
    assert [each.rule for each in lint_runbook(book(tmp_path, "cd a\ngone $LOST\nfi"))] == ["shell-syntax"]


def test_a_library_shares_one_shellcheck(tmp_path, monkeypatch):
    program, real, started = need("shellcheck"), subprocess.run, []
    monkeypatch.setattr(subprocess, "run", lambda line, **more: started.append(line[0]) or real(line, **more))
    runbooks = [book(tmp_path, "true\n" * n + "cd a" * (n % 2), name=f"job{n}") for n in range(4)]
    assert [[each.line for each in findings] for findings in lint_runbooks(runbooks)] == [[], [9], [], [11]]
    assert started.count(program) == 1


def test_shellcheck_takes_its_options_and_says_when_it_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELLCHECK_OPTS", "--exclude=SC2164")
    assert shellcheck(tmp_path, "cd a") == []
    monkeypatch.setenv("SHELLCHECK_OPTS", "--no-such-option")
    ((_, text),) = found(tmp_path, ["shellcheck"], "cd a")
    assert text.startswith("ShellCheck failed: unrecognized option")


def test_without_shellcheck(tmp_path, monkeypatch):
    os.symlink(need("bash"), tmp_path / "sub/bash")
    monkeypatch.setenv("PATH", str(tmp_path / "sub"))
    assert lint_runbook(book(tmp_path, "cd a")) == []
