import pytest

from runsheets.shell import scan


def redirections(script):
    return [
        (command.arguments, each.descriptor, each.operator, each.target.text)
        for command in scan(script).commands
        for each in command.redirections
    ]


@pytest.mark.parametrize("operator", ["<", ">", ">>", ">|", "<>", "&>", "&>>", ">&", "<&"])
def test_each_operator_is_kept(operator):
    assert redirections(f"sort {operator} 'a b' -u") == [(["sort", "-u"], None, operator, "a b")]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("ls >out 2>&1", [(["ls"], None, ">", "out"), (["ls"], 2, ">&", "1")]),
        ("ls 2>&1>out", [(["ls"], 2, ">&", "1"), (["ls"], None, ">", "out")]),
        ("ls 2>>log", [(["ls"], 2, ">>", "log")]),
        ("echo 2 >log", [(["echo", "2"], None, ">", "log")]),
        ("echo '2'>log", [(["echo", "2"], None, ">", "log")]),
        ("echo 2&>log", [(["echo", "2"], None, "&>", "log")]),
        ("echo $(ls >in) >out", [(["echo", "$(…)"], None, ">", "out"), (["ls"], None, ">", "in")]),
        ("while read a; do ls; done >out", [([], None, ">", "out")]),
        ("cat <<E >out\na > b\nE", [(["cat"], None, ">", "out")]),
        ("[[ a > b ]] && (( 2 > 1 )) && cat <<< '>a' # > b", []),
    ],
)
def test_descriptors_and_what_is_no_redirection(script, expected):
    assert redirections(script) == expected


def test_a_target_can_be_read_as_written():
    script = "true\nls > \"$DIR\"/'a b'; ls"
    (target,) = (word for command in scan(script).commands for word in command.output)
    assert script[target.start : target.end] == "\"$DIR\"/'a b'"
