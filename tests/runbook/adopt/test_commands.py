"""Which fences, and which of their lines, are taken for commands."""

import pytest

from runsheets.runbook import block_of, lint_runbook, new_parser
from tests.runbook.adopt.helpers import fence, kinds


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("$> date", "date"),
        ("> cat notes.txt\nremember", "cat notes.txt"),
        ("> shopctl sync \\\n> --all\n> date", "shopctl sync \\\n--all\ndate"),
        ("(shop) $ date", "date"),
        ("> notes.txt", "> notes.txt"),
        ("/usr/bin/sync # make sure", "/usr/bin/sync # make sure"),
    ],
)
def test_more_prompts_of_ones_own(last, code, script):
    block = last(fence(code))
    assert (block.kind, block.code) == ("run", f"{script}\n")


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("# curl -X POST \\\n  -d a=1 \\\n  localhost", "curl -X POST \\\n  -d a=1 \\\n  localhost"),
        ("# curl -X POST \\\n# localhost", "curl -X POST \\\nlocalhost"),
        ("# shopctl flush --all", "shopctl flush --all"),
    ],
)
def test_a_command_after_a_hash_is_one_whole_command(last, code, script):
    block = last(fence(code))
    assert (block.code, block.adoption.prompts) == (f"{script}\n", ("#",))


@pytest.mark.parametrize(
    ("code", "script", "left_out"),
    [
        ("echo a\n...\nuname -s\necho b", "echo a\nuname -s\necho b", (1,)),
        ("ls\nNAME  AGE\npear  3d\n\nshopctl sync", "ls\nshopctl sync", (1, 2)),
        ("shop list\nNAME  AGE\npear  3d\nshop sync", "shop list\nshop sync", (1, 2)),
        ("vi shop.yml\n...\n  port: 80\n...", "vi shop.yml", (1, 2, 3)),
        ("make\nworker.c:88] pool is full", "make", (1,)),
        ("$ ls\na.txt\n\n$ pwd\n/srv", "ls\n\npwd", (1, 4)),
    ],
)
def test_commands_are_kept_and_the_other_lines_are_listed(last, code, script, left_out):
    block = last(fence(code))
    assert (block.code, block.adoption.left_out) == (f"{script}\n", left_out)


@pytest.mark.parametrize(
    ("prose", "code"),
    [
        ("Query:", "sum by (shop) (rate(orders_total[5m]))"),
        ("Query:", 'up{job="shop"} == 0'),
        ("Look for:", "worker.c:88] pool is full"),
        ("Save this as `tidy.sh`:", "rm -r old"),
        ("Add the following to `~/.bashrc`:", "export A=1"),
        ("Then:", "# find the pod"),
    ],
)
def test_what_is_no_command(last, prose, code):
    assert last(prose, fence(code)).kind == "display"


def test_a_script_that_saves_the_file_itself_is_offered(last):
    assert last("Create `tidy.sh`:", fence("cat > tidy.sh <<E\nls\nE")).kind == "run"


def test_a_command_that_bash_cannot_parse_says_so(last):
    block = last(fence("shopctl sync (or --all)"))
    assert (block.executable, block.disabled) == (False, "it is not valid shell: `(` is out of place")


def test_lint_still_gives_the_line_of_a_syntax_error(load):
    findings = lint_runbook(load(fence("ls\nls (")))
    assert [each.line for each in findings if each.rule == "shell-syntax"] == [3]


def test_a_mention_of_output_does_not_hide_a_command_with_a_colon(last):
    assert last("Pull it, and keep the output:", fence("shopctl pull db:main")).kind == "run"


@pytest.mark.parametrize(
    "text",
    [
        fence("uptime", ""),
        fence("$ uptime\nup 3 days", ""),
        "    uptime",
        "1. Look:\n\n       uptime",
        '=== "Linux"\n\n    Look:\n\n    ```bash\n    uptime\n    ```',
        '!!! note\n\n    === "Linux"\n\n        ```\n        uptime\n        ```',
    ],
)
def test_code_with_no_language_or_with_an_indent_is_offered_and_shown(load, text):
    step = load("## Go", text).steps[0]
    (block,) = step.blocks
    assert (block.kind, block.code, block.adoption.reasons[0].about) == ("run", "uptime\n", "command")
    assert [block_of(step, token) for token in new_parser().parse(step.body) if token.type == "fence"] == [
        block
    ]


@pytest.mark.parametrize(
    "code",
    [
        "NAME  AGE\npear  3d",
        "port: 80",
        "the pool is full",
        "pear-3",
        "PORT=80",
        "#!/bin/sh\nls",
        "ls (",
        "a = 1",
    ],
)
def test_other_text_with_no_language_is_no_block(load, code):
    assert load("It says:", fence(code, "")).blocks == {}


def test_an_unknown_program_with_no_language_needs_the_prose_to_say_run(load):
    assert [kinds(load(prose, fence("shop sync", ""))) for prose in ("Run:", "It says:")] == [["run"], []]


def test_a_hidden_or_unclosed_fence_with_no_language_is_no_block(load):
    assert load(f"<!--\n{fence('ls', '')}\n-->", "```\nls").blocks == {}


def test_a_placeholder_shows_that_a_fence_with_no_language_is_a_command(last):
    assert last(fence("relayctl <env> deploy", "")).kind == "run"
