import random
import subprocess

import pytest

from runsheets.shell import scan, syntax_problem

WORDS = """
    a b 'q' x=1 x=( ( ) ) { } ; ;; & && || | > < 2>/dev/null if then fi else for in do done while case esac
    f() function ! $( ` " ((1)) $((1)) # ${a} <(a)
"""
PIECES = [*WORDS.split(), *"\n\n\n"]


def bash_accepts(script):
    return not subprocess.run(["bash", "-n"], input=script.encode(), capture_output=True).returncode


@pytest.mark.parametrize(
    "script",
    [
        "if a; then b; elif c; then d; else e; fi > log",
        "for ((i = 0; i < 2; i++)); do a; done; for a do b; done",
        "case $a in\n (b|c) d ;;&\n *) ;;\nesac",
        "f() { a; }\nfunction g\n{\n b\n}",
        "a=(1 2\n 3) b; declare -A c=([d]=e)",
        "[[ a < b && ( c =~ ^(d|e)$ ) ]] || ! time a",
        "cat <<E | a\n) fi\nE\ncat <<E\nno end",
        "echo done fi } `(` \\( ')' $(case a in a) b;; esac)",
        "shopt -s extglob\nls !(a)",
        "ls <old dir>",
    ],
)
def test_what_parses(script):
    assert syntax_problem(scan(script)) is None


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("sum by (shop) (rate(orders_total[5m]))", "`(` is out of place"),
        ("echo it's", "a closing ' is missing"),
        ("echo $(ls", "a closing ) is missing"),
        ("for a in b; do ls", "a command is not finished"),
        ("ls |", "a command is not finished"),
        ("ls >", "a command is not finished"),
        ("| wc -l", "`|` is out of place"),
        ("ls\ndone", "`done` is out of place"),
        ("echo $(ls; fi)", "`fi` is out of place"),
    ],
)
def test_what_does_not(script, problem):
    assert (syntax_problem(scan(script)), bash_accepts(script)) == (problem, False)


def test_it_agrees_with_bash():
    draw = random.Random(1)
    for _ in range(300):
        script = " ".join(draw.choices(PIECES, k=draw.randint(1, 6))) + "\n"
        assert (syntax_problem(scan(script)) is None) == bash_accepts(script), script
