"""Python 3.11.0 to 3.11.4 match a possessive repeat of a group wrongly, and say nothing."""

import importlib
import pkgutil
import re
from re import _parser

import pytest

import runsheets
from tests.support import runbook_from


def repeats_a_group_possessively(node):
    if not isinstance(node, list | tuple | _parser.SubPattern):
        return False
    if isinstance(node, tuple) and node and node[0] is _parser.POSSESSIVE_REPEAT:
        (kind, _), *rest = node[1][2]
        if rest or kind not in (_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN):
            return True
    return any(map(repeats_a_group_possessively, node))


@pytest.mark.parametrize(
    ("pattern", "faulty"), [("x|((?:ab)*+)", True), ("(?:a|bc)++", True), ("(?>(?:ab)*)[a-z]*+", False)]
)
def test_the_check_knows_the_faulty_form(pattern, faulty):
    assert repeats_a_group_possessively(_parser.parse(pattern)) is faulty


def test_no_pattern_repeats_a_group_possessively():
    """Write `(?>(?:...)*)` for `(?:...)*+`."""
    names = [each.name for each in pkgutil.walk_packages(runsheets.__path__, "runsheets.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith(("_main", "_main__"))]
    patterns = [each for module in modules for each in vars(module).values() if isinstance(each, re.Pattern)]
    assert len(patterns) > 50
    parsed = {each.pattern: _parser.parse(each.pattern, each.flags) for each in patterns}
    assert [text for text, tree in parsed.items() if repeats_a_group_possessively(tree)] == []


def test_a_section_with_the_rollback_role_is_not_a_step(tmp_path):
    runbook = runbook_from(tmp_path, "## Deploy\n<!-- timeout: 5 -->\n\n## Undo\n<!-- role: rollback -->\n")
    assert [(step.title, step.timeout) for step in runbook.steps] == [("Deploy", 5)]
    assert runbook.rollback.title == "Undo"
