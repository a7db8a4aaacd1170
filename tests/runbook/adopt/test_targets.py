"""The target that a login offers to the blocks after it."""

import pytest

from runsheets.runbook import SeenTarget, corrections
from tests.runbook.adopt.helpers import fence


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("ssh -A -p 2222 me@db-1", SeenTarget("ssh", "me@db-1", ("-p", "2222"))),
        ("ssh -t db-1 sudo -i", SeenTarget("ssh", "db-1", is_direct=False)),
        (
            "kubectl --context=eu exec -it <pod> -c app -- sh",
            SeenTarget("kubectl", "<pod>", ("--context", "eu"), "app"),
        ),
        ("kc exec -it -n shop web -- bash", SeenTarget("kubectl", "web", ("-n", "shop"))),
        ("docker exec -it web bash", SeenTarget("docker", "web")),
    ],
)
def test_a_target_is_carried_to_the_blocks_that_follow(load, command, target):
    blocks = load(fence(command), fence("ls"), fence("exit"), fence("ls")).blocks.values()
    seen = target._replace(command=command, line=1)
    targets = (each.adoption.target for each in blocks)
    assert [each and each._replace(doubt="") for each in targets] == [seen, seen, seen, None]
    assert [each.adoption.opens_shell for each in blocks] == [True, False, False, False]


def test_a_target_behind_another_is_not_direct(last):
    target = last(fence("ssh jump-1"), fence("ssh db-1"), fence("ls")).adoption.target
    assert (target.name, target.is_direct) == ("db-1", False)


def test_a_target_in_prose(last):
    assert last("Log in with `ssh db-1`, then:", fence("ls")).adoption.target.name == "db-1"


@pytest.mark.parametrize("context", ["eu", "eu west", "it's"])
def test_a_value_in_a_target_s_options_stays_one_word(last, context):
    seen = last(fence("kubectl --context <cluster> exec -it web -c app -- sh")).adoption.target
    found = corrections.target_named("pod:web-2", seen, lambda word: word.replace("<cluster>", context))
    assert (found.names, found.options, found.container) == (("web-2",), ("--context", context), "app")
