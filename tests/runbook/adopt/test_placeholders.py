"""The scripts are really run, with values that would do harm if they were read as code."""

import os
import subprocess

import pytest
from hypothesis import given, strategies as st

from tests.runbook.adopt.helpers import adopt

HOSTILE = [
    "two  words *",
    "$(touch hacked) `touch hacked`",
    "'; touch hacked; '",
    '"; touch hacked; "',
    "a\nEOF\ntouch hacked\nb",
    "a[$(touch hacked)]",
    "\\n \\ %s & > hacked",
]


def run(fence, value, cwd):
    block = adopt(fence)
    assert [placeholder.name for placeholder in block.placeholders] == ["V"]
    env = {"PATH": os.environ["PATH"], "RUNSHEETS_VALUE_V": value}
    result = subprocess.run(
        ["bash", "-c", block.code], env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert not list(cwd.iterdir())
    return result


@pytest.mark.parametrize(
    ("fence", "expected"),
    [
        ("printf '[%s]' <v>", "[@]"),
        ("printf '[%s]' a<v>b --x=<v> <v><v>", "[a@b][--x=@][@@]"),
        ('printf "[%s]" "a <v> b" "it\'s <v>"', "[a @ b][it's @]"),
        ("printf '[%s]' '$a \"<v>\" b' '<v>'", '[$a "@" b][@]'),
        ("printf '[%s]' $'\\'<v>\\t'", "['@\t]"),
        ("printf '[%s]' \"$(printf %s <v> '<v>' \"<v>\")\"", "[@@@]"),
        ("printf '[%s]' \"`printf %s <v> '<v>'`\"", "[@@]"),
        ("printf '[%s]' ${A:-<v>} \"${A:-<v>}\" \"${A:-'<v>'}\" ${A:-'<v>'}", "[@][@]['@'][@]"),
        ("printf '[%s]' \"$<v>\" $<v> '$<v>'", "[$@][$@][$@]"),
        ('A=<v>; export B=<v>; printf \'[%s]\' "$A" "$B"', "[@][@]"),
        ("# it's <not this>\nprintf '[%s]' <v> # nor <this>", "[@]"),
        ("cat <<< <v>", "@\n"),
        ("cat <(printf %s <v>)", "@"),
        ("A=1; cat <<EOF\n$A '<v>' \"<v>\" $(printf %s <v>)\nEOF", "1 '@' \"@\" @\n"),
        ("cat <<'EOF'\n$A `b` \\ $<v> \\\n$(c)\nEOF\necho $((1+1))", "$A `b` \\ $@ \\\n$(c)\n2\n"),
        ('cat <<-"EOF" | cat\n\t$A <v>\n\tEOF', "$A @\n"),
        ("cat <<\\A; cat <<'B'\n$a <v>\nA\n$b\nB", "$a @\n$b\n"),
        ("A=$(cat <<'EOF'\n$A <v>\nEOF\n); printf %s \"$A\"", "$A @"),
        ("cat <<EOF\n<name><v></name><br>\nEOF", "<name>@</name><br>\n"),
        ("sh -c 'printf %s \"$1\"' sh <v>", "@"),
        ("[[ <v> == <v> ]] && printf same", "same"),
        ("for a in <v>; do printf '[%s]' \"$a\"; done", "[@]"),
    ],
)
def test_a_value_stays_data(fence, expected, tmp_path):
    for value in HOSTILE:
        assert run(fence, value, tmp_path).stdout == expected.replace("@", value)


@pytest.mark.parametrize(
    ("fence", "why"),
    [
        ("echo $((<v> + 0))", "arithmetic"),
        ("echo $[<v>]", "arithmetic"),
        ("echo $(( $(echo <v>) ))", "feeds arithmetic"),
        ("((a = (<v>))); echo $a", "arithmetic"),
        ("for ((a = 7; a <= <v>; a++)); do echo $a; done", "arithmetic"),
        ("let a=<v>; echo $a", "arithmetic"),
        ("declare -i a=<v>; echo $a", "arithmetic"),
        ("[[ a && ( <v> -eq 7 ) ]] && echo 7", "arithmetic"),
        ("a[<v>]=1; echo ${!a[@]}", "index"),
        ("a=01234567; echo ${a:<v>}", "index"),
        ('a=01234567; echo ${a:"<v>"}', "index"),
        ("declare a<v>=7; echo $a7", "name"),
        ("read a<v> <<< 7; echo $a7", "name"),
        ("printf -v a<v> 7; echo $a7", "name"),
        ("printf '<v>\\n'", "printf"),
        ("eval echo <v>", "eval"),
        ('eval "$(echo echo <v>)"', "eval"),
        ("trap 'echo <v>' EXIT", "trap"),
        ("sh -c 'echo <v>'", "sh"),
        ('env A=1 /bin/bash -ec -u "echo <v>"', "bash"),
        ("echo x | xargs sh -c 'echo <v>'", "sh"),
        ("bash <<'EOF'\necho <v>\nEOF", "bash"),
        ("bash <<< 'echo <v>'", "bash"),
        ("cat <<EOF | cat | sh\necho <v>\nEOF", "sh"),
        ("echo echo <v> |\n  sh", "sh"),
        ("{ echo echo <v>; } | sh", "sh"),
        ("bash <(echo echo <v>)", "bash"),
        ("awk -v a=1 'BEGIN { print <v> }'", "awk"),
        ("echo a | sed 's/a/<v>/'", "sed"),
    ],
)
def test_a_value_that_is_read_again_must_be_plain(fence, why, tmp_path):
    assert run(fence, "7", tmp_path).stdout == "7\n"
    for value in HOSTILE:
        result = run(fence, value, tmp_path)
        assert (result.returncode, result.stdout) == (2, "")
        assert why in result.stderr


@pytest.mark.parametrize(
    "fence", ["ssh db-1 ls <v>", "psql -c \"select '<v>'\"", "watch ls <v>", "su -c 'ls <v>'"]
)
def test_other_programs_that_read_code(fence):
    assert "is read as code by" in adopt(fence).code


@pytest.mark.parametrize("fence", ["cat <<'A B'\n<v>\nA B", "a=`cat <<'E'\n<v>\nE\n`"])
def test_a_heredoc_that_cannot_be_unquoted_never_runs(fence):
    assert "quoted heredoc" in adopt(fence).disabled


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("<pod name>", "POD_NAME"),
        ("<my-pvc>", "MY_PVC"),
        ("<path>", "PATH"),
        ("</path/to/file>", "PATH_TO_FILE"),
        ("<pod's name (short)>", "POD_S_NAME_SHORT"),
        ("<on|off>", "ON_OFF"),
        ("<node 2>", "NODE_2"),
        ("<<host>>", "HOST"),
        ("<région>", "REGION"),
        ("<名>", "U540D"),
    ],
)
def test_names(text, name):
    block = adopt(f"true -n {text} keep")
    assert [(found.text, found.name) for found in block.placeholders] == [(text, name)]
    assert block.code == f'true -n "${{RUNSHEETS_VALUE_{name}}}" keep\n'


@pytest.mark.parametrize(
    "script",
    [
        "sort <in >out",
        "cat <<EOF\n<Location /x>\n<br/> <https://example.com>\n</Location>\nEOF",
        "sort < in > out",
        "sort <in 2>&1",
        "sort <in 2>/dev/null",
        "sort <in.txt 2> errors",
        "cat <<EOF>out\na\nEOF",
        "diff <(ls a) <(ls b)>out",
        "echo $((a<b && c>d)) $((1<<a>>b))",
        "grep '\\<word\\>' a",
        "grep -P '(?<year>\\d+)' a",
        "docker images | grep '<none>'",
        "git commit --author 'On-call <on-call@example.com>'",
        "psql -c 'select a<b and c>d'",
        "echo '<b>bold</b>' \\<a\\>",
    ],
)
def test_what_is_no_placeholder(script):
    block = adopt(script)
    assert (block.code, block.placeholders) == (script + "\n", ())


def test_names_inside_quotes():
    block = adopt('echo "<user@host> <db:port> key=<api key (v2)>"')
    assert [found.name for found in block.placeholders] == ["USER_HOST", "DB_PORT", "API_KEY_V2"]


def test_no_empty_quotes_are_left():
    assert adopt("A='<v>'").code == 'A="${RUNSHEETS_VALUE_V}"\n'


QUOTES = {"": "", "'": '"$ \\`', '"': "' *", "$'": '"$ '}


@st.composite
def words(draw):
    """A shell word made of differently quoted pieces, and what it stands for."""
    source = meaning = ""
    for opener in draw(st.lists(st.sampled_from(list(QUOTES)), min_size=1, max_size=4)):
        after = draw(st.text("ab" + QUOTES[opener], max_size=3))
        source += f"{opener}.<v>.{after}{opener[-1:]}"
        meaning += f".@.{after}"
    for _ in range(draw(st.integers(0, 2))):
        source = f'"$(printf %s {source})"'
    return source, meaning


@given(words(), st.sampled_from(HOSTILE))
def test_any_mix_of_quotes(tmp_path, word, value):
    assert run(f"printf '[%s]' {word[0]}", value, tmp_path).stdout == f"[{word[1]}]".replace("@", value)


@pytest.mark.parametrize(
    ("code", "secret"),
    [
        ("export GITHUB_TOKEN=<your token here>", True),
        ("API_TOKEN=<value>", True),
        ('PGPASSWORD="<value>" psql -c x', True),
        ("tool <secret key>", True),
        ("tool <password>", True),
        ("tool <password for the admin>", True),
        ("tool --api-key <key>", True),
        ("tool --password=<value>", True),
        ("curl -H 'Authorization: Bearer <value>' x", True),
        ("""curl -d '{"password": "<value>"}' x""", True),
        ("curl -u admin:<value> x", True),
        ("git clone https://ci:<value>@example.com/x", True),
        ("mysql -e x -p<value>", True),
        ("mysql -e x -P<port>", False),
        ("curl http://db:<port>/x", False),
        ("kubectl get secret <secret name>", False),
        ("tool --secret <name>", False),
        ("tool --token-file <path>", False),
        ("tool <path to private key file>", False),
        ("ansible-playbook --ask-pass <playbook>", False),
        ("API_TOKEN=x tool <value>", False),
        ("redis-cli get <key>", False),
    ],
)
def test_a_placeholder_is_secret_by_its_name_or_its_place(code, secret):
    assert [each.secret for each in adopt(code).placeholders] == [secret]
