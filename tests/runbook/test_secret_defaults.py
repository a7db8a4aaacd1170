"""A secret's default reaches its Input, and nothing else."""

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook.load import load_runbook
from runsheets.runbook.search import search_runbooks
from runsheets.runbook.secret_defaults import blank_text, public_bytes, public_text
from tests.runbook.helpers import load

PLAIN = "  - name: B\n    default: kept\n"


@pytest.mark.parametrize(
    "declaration",
    [
        "  - name: A\n    secret: true\n    default: hunter2\n",
        "  - default: 'hunter2' # Why.\n    name: A\n    secret: 'yes'\n",
        "  - {prompt: é🙂, name: A, default: hunter2, secret: maybe}\n",
        '  - {"name": "A", "default":"hunter2\n      hunter2", "secret": true}\n',
        "  - name: A\n    default: |\n      hunter2\n\n      hunter2\n    secret: true\n",
        "  - name: A\n    secret: true\n    default: >\n      hunter2\n\n",
        "  - name: A\n    secret: true\n    default:\n      hunter2\n      hunter2\n",
        "  - name: A\n    secret: true\n    default:\n    - hunter2\n",
        "  - name: A\n    secret: true\n    default: &name hunter2\n",
        "  - name: A\n    secret: true\n    default: hunter2\n    default: hunter2 again\n",
        "  - name: A\n    secret: true\n    default: hunter2\n    choices: [hunter22, hunter23]\n",
        "  - name: A\n    secret: true\n    default: hunter2\n    pattern: '[0-9]+'\n",
        '  - name: A\n    prompt: "a\u2028b\x85c"\n    "s\\x65cret": true\n    default: hunter2\n',
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_copy_is_the_same_runbook_without_the_secret(tmp_path, declaration, line_end):
    text = f"---\ntitle: T\ninputs:\n{declaration}{PLAIN}---\n## Go\n```bash run\necho $A\n```\n"
    path = tmp_path / "book.md"
    path.write_bytes(text.replace("\n", line_end).encode())
    runbook = load_runbook(path)
    assert "hunter2" in runbook.inputs[0].default
    assert "hunter2" not in f"{runbook.sources} {runbook.warnings} {public_text(path)}"
    assert "hunter2" not in repr(runbook)
    assert search_runbooks([runbook], "hunter2") == []

    path.write_bytes(runbook.sources["book.md"])
    copy = load_runbook(path)
    assert [(each.default, each.secret) for each in copy.inputs] == [("", True), ("kept", False)]
    assert copy.blocks == runbook.blocks


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_all_else_is_kept_byte_for_byte(tmp_path, encoding):
    text = "\r\n---\r\ntitle: é € \r\ninputs: [{name: A, secret: on, default: VALUE}] # Why.\n---\r\né"
    path = tmp_path / "book.md"
    path.write_bytes(text.replace("VALUE", "hunter2").encode(encoding))
    expected = text.replace("VALUE", '""').encode(encoding)
    assert public_bytes(path) == load_runbook(path).sources["book.md"] == expected


def test_inputs_that_lost_to_a_repeated_key_are_blanked_too(tmp_path):
    runbook = load(tmp_path, "", "inputs: [{name: A, secret: true, default: hunter2}]\ninputs: []\n")
    assert b"hunter2" not in runbook.sources["book.md"]


@pytest.mark.parametrize(
    "ending",
    [
        "hunter2: x\n---\n",
        "'hunter2\n---\n",
        "*hunter2\n---\n",
        "!hunter2\n---\n",
        "|\n      hunter2\n\n## Go\n",
    ],
)
def test_a_broken_file_gives_nothing_away(tmp_path, ending):
    path = tmp_path / "book.md"
    path.write_text(f"---\ntitle: T\ninputs:\n  - name: A\n    secret: true\n    default: {ending}")
    with pytest.raises(RunbookError) as raised:
        load_runbook(path)
    assert "hunter2" not in f"{raised.value} {public_text(path)}"
    assert "name: A" in public_text(path)
    assert "hunter2" not in repr(load_runbook(path, adopt=True))


@pytest.mark.parametrize(
    "text",
    [
        "---\ninputs: [{name: A, secret: false, default: x}]\n---\n",
        "---\ntitle: T\n---\n```yaml\ninputs: [{secret: true, default: x}]\n```\n",
        "---\nA rule, then an example.\n```yaml\ninputs: [{secret: true, default: x}]\n```\n",
    ],
)
def test_other_defaults_are_left_alone(text):
    assert blank_text(text) == text
