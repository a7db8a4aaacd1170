"""Forms of `always`, `with` and `environments` that look as if they work."""

import pytest

from runsheets import RunbookError
from runsheets.runbook import lint_runbook
from tests.support import runbook_from

BLOCK = '```bash run\necho "$HOST"\n```\n'


def test_always_with_no_value_is_not_taken_for_a_note(tmp_path):
    (warning,) = runbook_from(tmp_path, f"## Tidy\n<!-- always -->\n{BLOCK}").warnings
    assert "<!-- always: true -->" in warning


@pytest.mark.parametrize("value", ["{{ P }}", "${P:-x}", "$(hostname)"])
def test_with_refuses_what_only_a_shell_or_template_would_read(tmp_path, value):
    runbook_from(tmp_path, f"## Say\n{BLOCK}", "inputs: [{name: HOST}]", "shared")
    with pytest.raises(RunbookError, match="no shell or template reads"):
        runbook_from(
            tmp_path, f'## A\n<!-- include: shared.md, with: {{HOST: "{value}"}} -->\n', "inputs: [{name: P}]"
        )


def test_lint_finds_an_input_that_one_environment_lacks(tmp_path):
    front = "gem: false\ninputs: [{name: HOST}]\nenvironments: {staging: {inputs: {HOST: a}}, live: {}}"
    (finding,) = lint_runbook(runbook_from(tmp_path, f"## Say\n{BLOCK}", front))
    assert finding.text == "live gives HOST no value, though another environment does"
