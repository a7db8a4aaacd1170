"""Lists of targets' names."""

import pytest

from runsheets.errors import TargetError
from runsheets.targets import TargetSet, fold, split_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("b, a\n b", "b a"),
        ("web[09-11].example.com,db", "web09.example.com web10.example.com web11.example.com db"),
        ("deploy@h[1,7] r[1-2]n[1-2]", "deploy@h1 deploy@h7 r1n1 r1n2 r2n1 r2n2"),
        ("a[1-7/2]!a3", "a1 a5 a7"),
        (" , ", ""),
    ],
)
def test_names_are_split_and_expanded_in_order(text, names):
    assert split_names(text) == names.split()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("-oProxyCommand=touch x", "cannot be the name of a target"),
        ("../../x", "cannot be the name of a target"),
        ("$(id)", "cannot be the name of a target"),
        ("@group[1-2]", "cannot be the name of a target"),
        ("web[3-1]", "is not a range"),
        ("web[1-3", "is not a range"),
        ("web[1-99999999999]", "over the limit of 10,000"),
        ("a[1-101]b[1-100]", "10,100 names"),
        (f"a[1-{'9' * 5000}]", "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_list_is_refused(text, problem):
    with pytest.raises(TargetError, match=problem):
        split_names(text)


def test_an_item_may_be_a_path():
    assert split_names("/var/log ../x", items=True) == ["/var/log", "../x"]


def test_a_value_is_put_in_once_and_stays_data():
    hosts = TargetSet("ssh:$A", "ssh", ("$A", "${B}x"))
    assert (hosts.variables, hosts.listed_names({"A": "a,b", "B": "c"})) == (("A", "B"), ["a", "b", "cx"])
    with pytest.raises(TargetError, match=r"'\$B' cannot be the name"):
        hosts.listed_names({"A": "$B", "B": "c"})


def test_names_fold_into_ranges():
    assert fold(["db1", *split_names("web[01-11]")]) == "db1,web[01-11]"
    assert fold(f"/srv/{number}" for number in range(1000)).endswith("(1,000 in all)")
