"""What becomes of each guess when nobody reviews the blocks."""

import pytest

from tests.runbook.adopt.helpers import fence


@pytest.mark.parametrize(
    ("parts", "kind", "warning"),
    [
        (["SSH to the mail server:", fence("mailq")], "run", "runs here, though"),
        ([fence("ssh db-1", ""), fence("mailq")], "run", "runs here, though"),
        (["Save this as `tidy.sh`:", fence("mailq")], "run", "runs, though"),
        ([fence("kubectl logs TARGET_POD -n $AREA")], "run", "runs as written"),
        ([fence("shopctl tenant destroy")], "run", "runs with no confirmation"),
        (["Keep the output:", fence("shopctl pull db:main")], "display", "is left out"),
        ([fence("# shopctl flush --all")], "display", "is left out"),
        ([fence("sum by (shop) (up)")], "display", "is left out, as it is not shell code"),
        ([fence("[web-1]$ uptime")], "terminal", None),
        ([fence("ssh db-1"), "## Back on your laptop", fence("git status")], "terminal", None),
    ],
)
def test_without_a_review_a_guess_is_only_a_warning(load, parts, kind, warning):
    runbook = load(*parts).without_review()
    block = [*runbook.blocks.values()][-1]
    assert (block.kind, block.placeholders) == (kind, ())
    assert (
        any(block.id in each and warning in each for each in runbook.warnings)
        if warning
        else not runbook.warnings
    )
    assert kind == "terminal" or block.code == block.fence


def test_without_a_review_a_value_that_is_given_counts(load):
    runbook = load(fence('kubectl logs TARGET_POD -n "$AREA"'), fence("A=<fill in>; B=<fill in>"))
    assert runbook.without_review({"AREA"}).placeholder_names == {"AREA", "A", "B"}
    assert runbook.without_review({"FILL_IN"}).placeholder_names == {"FILL_IN"}
