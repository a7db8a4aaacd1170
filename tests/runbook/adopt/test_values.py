"""Text that is taken to stand for a value, and what becomes of that value."""

import os
import subprocess

import pytest

from tests.runbook.adopt.helpers import fence

UUID = "12345678-90ab-cdef-1234-567890abcdef"


def output_of(block, tmp_path, values, **environment):
    environment |= {each.variable: values.get(each.name, each.text) for each in block.placeholders}
    environment |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run(["bash", "-c", block.code], env=environment, cwd=tmp_path, capture_output=True)
    return done.stdout.decode()


def test_a_running_example_is_a_value_in_later_blocks(load):
    runbook = load('In this example we use "pear-3".', fence("date"), "## Next", fence("shopctl open pear-3"))
    assert [[each.text for each in b.placeholders] for b in runbook.blocks.values()] == [[], ["pear-3"]]
    assert not any(block.placeholders for block in runbook.without_review().blocks.values())


@pytest.mark.parametrize(
    ("prose", "code", "text", "name"),
    [
        ("", "kubectl logs TARGET_POD", "TARGET_POD", "TARGET_POD"),
        ("", "curl /orders/{order_id}", "{order_id}", "ORDER_ID"),
        ("", "shopctl show [ticket-id]", "[ticket-id]", "TICKET_ID"),
        ("", "shopctl open -o ORGANIZATION", "ORGANIZATION", "ORGANIZATION"),
        ("", "kubectl logs :pod-name", ":pod-name", "POD_NAME"),
        ("", "shopctl open --key xxxx", "xxxx", "KEY"),
        ("", "shopctl open --note ...", "...", "NOTE"),
        ("", f"shopctl open {UUID}", UUID, "ID"),
        ("", "shopctl open your-shop", "your-shop", "YOUR_SHOP"),
        ("", "kubectl logs web-7d4b9c6f8d-x2x9q", "web-7d4b9c6f8d-x2x9q", "WEB_7D4B9C6F8D_X2X9Q"),
        ("Replace `pear-3` with your pod:", "kubectl logs pear-3 -c pear-30", "pear-3", "PEAR_3"),
        ("", 'kubectl delete pod -n "$AREA" --all', "$AREA", "AREA"),
    ],
)
def test_a_guessed_value(last, prose, code, text, name):
    block = last(prose, fence(code))
    assert [(each.text, each.name, each.guessed) for each in block.placeholders] == [(text, name, True)]
    assert any(each.about == "value" and f"`{text}`" in each.text for each in block.adoption.reasons)


@pytest.mark.parametrize(
    "code",
    [
        "curl -X POST -w '%{http_code}' localhost/{a,b}",
        "kubectl get pods -o custom-columns=POD_NAME:.metadata.name",
        "kubectl get pods -o jsonpath='{range .items[*]}{.metadata.name}{end}'",
        "ls log[0-9] [a-z]*",
        "grep NODE_NAME settings # TARGET_POD",
        "docker run -e API_KEY shop",
        "heroku config:get DATABASE_URL",
        "mktemp -t shop-XXXXXX",
        "xargs -I {name} ls {name}",
        'POD_NAME=a; ls "$POD_NAME" "$HOME" "${AREA:-eu}"',
        'source settings; ls "$AREA"',
        "systemctl status nginx-80443",
        "echo Waiting ...; go test ./...",
    ],
)
def test_what_is_right_as_it_stands(last, code):
    block = last("Replace `old.conf` with `new.conf`:", fence(f"{code}\nls old.conf"))
    assert (block.placeholders, block.code) == ((), f"{code}\nls old.conf\n")


def test_a_variable_that_an_earlier_block_or_an_input_sets_needs_no_value(last):
    parts = ["---\ninputs: [{name: SHOP}]\n---", fence("AREA=eu"), fence('ls "$AREA" "$SHOP"')]
    assert last(*parts).placeholders == ()


def test_a_guessed_value_stays_data_and_can_be_kept_as_written(last, tmp_path):
    block = last(fence("printf '[%s]' \"$AREA\"; basename 'a/{order_id}'; basename TARGET_POD"))
    hostile = dict.fromkeys(("AREA", "ORDER_ID", "TARGET_POD"), "$(id) *")
    assert output_of(block, tmp_path, hostile) == "[$(id) *]$(id) *\n$(id) *\n"
    assert output_of(block, tmp_path, {}, AREA="eu") == "[eu]{order_id}\nTARGET_POD\n"


def test_a_guess_that_is_read_as_code_is_checked_unless_it_is_kept(last, tmp_path):
    block = last("Replace `~a` with your own:", fence("sh -c 'echo ~a'"))
    assert [output_of(block, tmp_path, values) for values in ({}, {"A": "b"}, {"A": ";id"})] == [
        "~a\n",
        "b\n",
        "",
    ]


def test_a_guess_never_shares_its_name_with_other_text(load):
    runbook = load(fence("shopctl open --key xxxx"), fence("shopctl open <key>"))
    assert [block.placeholders[0].name for block in runbook.blocks.values()] == ["KEY_2", "KEY"]


def test_a_vague_placeholder_is_named_for_its_variable(last):
    block = last(fence('SRC="<fill in>"\nDST="<fill in>"\nA=<shop>\nB=<shop>'))
    assert [each.name for each in block.placeholders] == ["SRC", "DST", "SHOP"]


def test_a_tilde_in_a_path_is_expanded(last, tmp_path):
    (tmp_path / "logs").mkdir()
    block = last(fence("cd <log dir> && pwd"))
    assert output_of(block, tmp_path, {"LOG_DIR": "~/logs"}) == f"{tmp_path / 'logs'}\n"


def test_a_destructive_block_says_that_a_tilde_is_not_expanded(last):
    block = last(fence("rm -r <old dir>"))
    assert "HOME" not in block.code
    assert any("`~`" in each.text for each in block.adoption.reasons)


@pytest.mark.parametrize(
    ("code", "guesses"),
    [
        ("git checkout release_xx.yy", ["xx.yy"]),
        ("relayctl show 6543217", ["6543217"]),
        ("relayctl load ./path/to/dump", ["./path/to/dump"]),
        ("relayctl limit 1048576 250000", []),
    ],
)
def test_a_version_or_an_id_may_be_an_example(last, code, guesses):
    assert [each.text for each in last(fence(code)).placeholders] == guesses
