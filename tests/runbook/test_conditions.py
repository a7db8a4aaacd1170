"""A condition is true, false or refused. A missing value is never false, and text is never 0."""

import contextlib

import pytest
from hypothesis import given, strategies as st

from runsheets.errors import ConditionError
from runsheets.runbook.conditions import read_condition

VALUES = {"CAUSE": "disk", "USED": " 91\n", "LOAD": "1.5", "BLANK": "", "OFF": "No"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CAUSE == 'disk' and USED|int > 90", True),
        ("CAUSE != 'disk' or USED|int <= 90", False),
        ("CAUSE in ['disk', 'net']", True),
        ("CAUSE not in ('disk',)", False),
        ("CAUSE in []", False),
        ("'is' in CAUSE", True),
        ("-1 < LOAD|float < 1.6", True),
        ("LOAD|float == 1.50", True),
        ("USED|int in [90, 91]", True),
        ("USED|trim|length == 2", True),
        ("CAUSE|upper == 'DISK' and OFF|lower == 'no'", True),
        ("OFF|bool", False),
        ("OFF|bool == false", True),
        ("CAUSE and not BLANK", True),
        ("False", False),
        ("MISSING is defined and MISSING == 'x'", False),
        ("MISSING is undefined and BLANK is defined and MISSING is not defined", True),
        ("CAUSE or MISSING", True),
    ],
)
def test_what_holds(text, expected):
    assert read_condition(text).holds(VALUES.get) is expected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        *((text, "MISSING has no value") for text in ("MISSING", "not MISSING", "MISSING != 'x'")),
        *((f"{name}|int > 1", "not a whole number") for name in ("CAUSE", "BLANK", "LOAD")),
        ("CAUSE|float > 1", "not a number"),
        ("CAUSE|bool", "not true or false"),
        ("OFF", r"write OFF\|bool"),
    ],
)
def test_what_cannot_be_told(text, problem):
    condition = read_condition(text)
    with pytest.raises(ConditionError, match=problem):
        condition.holds(VALUES.get)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        *((text, "can only compare") for text in ("A|int + 1 > 2", "A.b", "A[0]", "A()", "A is odd", "none")),
        *((text, "can only compare") for text in ("A if B else C", "A ~ B", "A is defined(x=1)")),
        *((text, "not a valid expression") for text in ("", "A ==", "'a", "A|float > \u0661.\u0665")),
        *((text, "bare names") for text in ("$A == 'x'", "{{ A }}")),
        *((text, "on its own") for text in ("A == 'x' or 'y'", "'A == 1'", "(A, B)", "A|int == 1 or 2")),
        *((text, "orders text") for text in ("A > '90'", "A < B")),
        *((text, "after its end") for text in ("A B", "A }} and B")),
        ("A > 90", r"write A\|int"),
        ("A == true", r"write A\|bool"),
        ("A == ['x']", "compares text with a list$"),
        ("1 in A", "compares a number with text$"),
        ("A in ['x', 1]", "only text, or only numbers"),
        ("A|default('x')", "there are int"),
        ("A|int(0) > 1", "no arguments"),
        ("(" * 400 + "A" + ")" * 400, "too deeply"),
        ("A or " * 300 + "A", "1,000 characters"),
    ],
)
def test_what_is_refused_on_loading(text, problem):
    with pytest.raises(ConditionError, match=problem):
        read_condition(text)


def test_each_name_is_listed_once():
    assert read_condition("B == A or C is defined and B").names == ("B", "A", "C")


WORDS = "CAUSE USED MISSING 'a' 1 1.5 true == < in not and or is defined |int |bool |length ( ) [ ] , - }} ."


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=1), max_size=7).map(" ".join))
def test_any_text_gives_an_answer_or_a_refusal(text):
    with contextlib.suppress(ConditionError):
        assert isinstance(read_condition(text).holds(VALUES.get), bool)
