import os
import subprocess

import pytest
from hypothesis import given, strategies as st

from runsheets import limits
from runsheets.shell import find_writes, may_write

FILES = ("a", "b", "x.conf", "y.conf", "two words", "d/a", "d/e/f", "home/rc")


@pytest.fixture
def place(tmp_path):
    for name in FILES:
        (path := tmp_path / "place" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "place"


def values_in(place):
    return {"HOME": f"{place}/home", "NAME": "a", "WORDS": "two words", "PATH": os.environ["PATH"]}


def found_in(place, script, functions=None):
    writes = find_writes(script, str(place), values_in(place), functions or {})
    paths = {each.path for each in writes.found} | {e.source for e in writes.found if e.program == "mv"}
    return {os.path.relpath(path, place) for path in paths if path and "/dev/" not in path}, writes.outside


def contents(place):
    return {str(path.relative_to(place)): path.read_text() for path in place.rglob("*") if path.is_file()}


# Each script, with the paths that it may write for all that its text shows, and does not.
@pytest.mark.parametrize(
    ("script", "spare"),
    [
        ("echo 1 >a 2>b; echo 2 >>n; echo 3 &>o; echo 4 &>>p; echo 5 >|q; echo 6 2>>r; echo 7 >&s", ""),
        ("echo 1 >n 2>&1 >&2 3>&- <a; exec 3>o; cat <<E >p\n> not\nE", ""),
        ("echo '>a' \\> b \">c\" # > d\n[[ a > b ]]; (( 1 > 2 )); echo $((1>2)) >n", ""),
        ("echo 1 | tee -a a n >/dev/null; echo 2 | tee -- -o | /usr/bin/tee b >(cat >p)", ""),
        ('echo >"$NAME.1" >${NAME}2 >\'$NAME\' >"$WORDS" >two\\ more >~/rc >"${NO:-n}" >$NO./o', ""),
        ("cp a b; cp a x.conf d; cp -t d/e a b; cp -T b y.conf; cp --target-directory=home b", ""),
        ("mv a b; mv -f x.conf d/; mv -vtd/e y.conf; mv two* home", ""),
        ("cp *.conf d; cp a{,.bak}; cp b n{1..1}", "a.bak/a n1/b"),
        ("cp -r d home; cp -a d/. d/../home/d/e; cp --parents d/a home", "home/d/e/x"),
        ("echo >n.tmp; mv *.tmp d", "n.tmp"),
        ("F=n; G=$F.1; export H=${G%.*}.2; F+=x; : ${I:=i}; echo >$F >$G >$H >$I", ""),
        ("NAME=n true; (NAME=o); echo | NAME=p; NAME=q & echo >$NAME", ""),
        ("cd d; echo >n; cd e; echo >o; cd -; echo >p; cd; echo >q; cd ..; echo >$PWD/r", ""),
        ("(cd d && echo >n); echo >o; x=$(cd d; echo >p); cd d | cat; echo >q", ""),
        ("pushd d; echo >n; popd; echo >o; { cd d; echo; } >p; echo >q", ""),
        ("mkdir -p m; cd m || exit; echo >n", ""),
        ("cd none; echo >n", "none/n"),
        ("cd none && echo >n; false && cd d; echo >o", "none/n none/o d/o none/d/o"),
        ("if [ -d none ]; then cd d; elif true; then cd home; else exit 1; fi; echo >n", "d/n"),
        ("case $NAME in a|b) F=n;; (*) F=o;; esac; echo >./$F.1", "o.1 .1"),
        ('for f in *.conf; do mv "$f" "d/${f%.conf}"; done', "d/x/x.conf d/y/y.conf"),
        ("for f in n o; do echo; break; done >p; echo >$f", "o"),
        ("while read -r x; do echo $x >>n; done <<<1; for ((i=0;i<2;i++)); do echo >o; done", ""),
        ('put() { local F=$1; echo >"$F"; }; F=o; put n; function never { echo >p; }; echo >$F', ""),
        ("env A=1 nice cp a b; command mv x.conf y.conf; $NO cp a d/a.1; \\cp b d/a", "d/a.1/a"),
        ("L=(1 2); time { echo >n; }; ! echo >o; echo \\\n >p", ""),
    ],
)
def test_it_finds_what_bash_writes(place, script, spare):
    before, (found, outside) = contents(place), found_in(place, script)
    subprocess.run(["bash", "-c", script], cwd=place, env=values_in(place), capture_output=True, check=False)
    after = contents(place)
    written = {name for name in before | after if before.get(name) != after.get(name)}
    assert (written - found, outside, may_write(script)) == (set(), {}, True)
    assert found - written <= set(spare.split())


@pytest.mark.parametrize(
    "script",
    [
        "sed -i s/a/b/ a",
        "sed -E -i.bak s/a/b/ a",
        "sudo sed --in-place s/a/b/ a",
        "echo > $(touch ran).log",
        "echo > `touch ran`",
        "echo `echo > a`",
        "echo > $$.log",
        "echo > $RANDOM",
        "read F; echo > $F",
        "F=$(touch ran); echo | tee $F",
        "F=(a b); echo > $F",
        "n=1; ((n++)); echo > $n",
        'cd "$(touch ran)"; echo > a',
        "CDPATH=/; cd d; echo > a",
        "while true; do cd d; done; echo > a",
        "IFS=w; cp a $WORDS",
        "source settings; echo > $LOG",
        "cp a ${NAME/a/b}",
        "cp *.none d",
        "cp a n{1..99999}",
        "ls | xargs cp -t d",
        "find . -exec mv {} d \\;",
        "sudo sh -c 'echo > a'",
        "eval 'echo > a'",
        "bash <<EOF\necho > a\nEOF",
        "sudo -u app /bin/sh -e <<-'EOF'\n\tcp a b\n\tEOF",
        "sudo -i <<EOF\nsed -i s/a/b/ a\nEOF",
        "$SUDO bash <<EOF\nmv a b\nEOF",
        "cat <<EOF | grep -v x | bash\necho > a\nEOF",
        "x=$(bash <<EOF\necho > a\nEOF\n)",
        "bash <<< 'echo > a'",
        "echo 'echo > a' | su app",
        ". /dev/stdin <<EOF\necho > a\nEOF",
        "source <(echo 'echo > a')",
        "$SUDO sed -i s/a/b/ a",
        "f() { f; }; f; echo > a",
        "(" + " (" * 5000 + " echo > a",
        "echo > a #" + "x" * limits.SAVED_SCAN,
    ],
    ids=lambda script: script[:40],
)
def test_what_cannot_be_worked_out_is_said_and_never_guessed(place, script):
    found, outside = found_in(place, script)
    assert (found - {"d"}, len(outside), may_write(script), (place / "ran").exists()) == (
        set(),
        1,
        True,
        False,
    )


@pytest.mark.parametrize(
    "script",
    ["bash >n <<EOF\nls\nEOF", "sudo tee n <<EOF\ncp a b\nEOF", "ssh web1 bash >n <<EOF\necho > a\nEOF"],
)
def test_other_heredocs_are_no_cause_for_doubt(place, script):
    assert found_in(place, script) == ({"n"}, {})


def test_a_carried_function_is_followed(place):
    assert found_in(place, "note n", {"note": 'note () \n{ \n    echo >> "$1"\n}'}) == ({"n"}, {})


@pytest.mark.parametrize(
    "script", ["ls -l 2>&1 | wc", "scp a b: >/dev/null 2>> /dev/null", "sed s/a/b/ a >&2"]
)
def test_most_code_needs_no_scan(script):
    assert not may_write(script)


PIECES = (
    "if then else fi for in do done case esac while { } ( ) (( )) ;; ; & && || | ! \n > >& << $( ` ' \" \\"
)
PIECES += " a= f() function cd popd cp mv -t tee break return local ${ $a * {a,b} ~ a d [[ ]] <( \0 \udc80"


@given(st.lists(st.sampled_from([*PIECES.split(" "), " ", " ", " "]), max_size=25))
def test_any_text_gives_absolute_paths_or_none(pieces):
    for script in ("".join(pieces), " ".join(pieces)):
        found = find_writes(script, "/no/such/place", {}, {}).found
        assert all(os.path.isabs(each.path or each.source) for each in found)
