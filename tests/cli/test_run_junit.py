"""`runsheets run --junit`."""

import os
import re
from xml.etree import ElementTree

from runsheets.cli.terminal.junit import MOST_TEXT
from tests.cli.terminal import fence
from tests.fleet import fleet


def report(job, *arguments, **options):
    path = job.dir / "reports" / "junit.xml"
    job.run("--quiet", "--junit", path, *arguments, **options)
    return ElementTree.parse(path).find("testsuite"), path.read_text()


def test_has_a_case_for_each_step(job):
    job.write(one="echo hi", two="true", three=fence("echo 4") + fence("5", "text expect"), four="true")
    suite, _ = report(job, "--skip", "two")
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["4", "1", "0", "2"]
    assert [(case.get("name"), [part.tag for part in case]) for case in suite.iter("testcase")] == [
        ("010-one", ["system-out"]),
        ("020-two", ["skipped"]),
        ("030-three", ["failure", "system-out"]),
        ("040-four", ["skipped"]),
    ]
    assert suite.findtext("testcase/failure") == "  - 5\n  + 4"


def test_is_valid_and_bounded_for_any_output(job):
    every_byte = "".join(f"\\x{byte:02x}" for byte in range(256))
    job.write(one=f"yes | head -c 2000000; printf '{every_byte}\\xef\\xbf\\xbf\\xed\\xa0\\x80 ]]> <end>'")
    output = report(job)[0].findtext("testcase/system-out")
    assert output.endswith("]]> <end>")
    assert len(output) < MOST_TEXT + 100


def test_holds_no_secret_even_one_learnt_after_it_was_printed(job):
    job.write(
        "inputs:\n  - {name: KEY, secret: true}",
        one='echo "$KEY late-$((40 + 2))-value"',
        two=fence("echo late-$((40 + 2))-value", "bash run capture-secret=LATE"),
    )
    _, text = report(job, env=os.environ | {"KEY": "hush-hush-1"})
    assert "[redacted KEY] [redacted LATE]" in text


def test_a_refusal_replaces_an_earlier_success(job):
    job.write(one="true")
    assert report(job)[0].get("errors") == "0"
    job.write(one="By hand.\n")
    assert "010-one is manual" in report(job)[0].find("testcase/error").get("message")


# What junit-10.xsd, of Jenkins' xUnit plugin, asks of the elements that we write: the attributes that each
# must have, others that it may have, and its children. Nothing that is not listed is valid.
RULES = {
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped", "properties testcase"),
    "properties": ("", "", "property"),
    "property": ("name value", "", ""),
    "testcase": ("name", "classname time", "failure error skipped system-out"),
    **dict.fromkeys(("failure", "error", "skipped"), ("", "message type", "")),
    "system-out": ("", "", ""),
}


def test_keeps_to_the_schema_that_jenkins_checks(job):
    job.write(one="echo hi", two="true", three="false", four="true")
    texts = [report(job, "--skip", "two")[1], report(job, "--resume", "--skip", "three")[1]]
    job.write(one="By hand.\n")
    elements = [each for text in (*texts, report(job)[1]) for each in ElementTree.fromstring(text).iter()]
    assert {each.tag for each in elements} == set(RULES)
    for element in elements:
        required, optional, children = (set(names.split()) for names in RULES[element.tag])
        assert required <= set(element.attrib) <= required | optional
        assert {child.tag for child in element} <= children
        assert not (children and (element.text or "").strip())
        assert re.fullmatch(r"\d+(\.\d{1,3})?", element.get("time", "0"))


def tags(suite):
    return {case.get("name"): case[0].tag if len(case) else None for case in suite.iter("testcase")}


def test_has_a_case_for_each_target(job):
    job.write(fleet(job.dir), one="<!-- on: web, max_failures: 1 -->\n" + fence("test $TARGET != web2"))
    (job.dir / "down-web3").touch()
    suite, _ = report(job)
    assert tags(suite) == {
        "010-one on web1": None,
        "010-one on web2": "failure",
        "010-one on web3": "error",
        "010-one on web4": "skipped",
    }
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert suite.find("testcase/failure").get("message") == "010-one-1: exit 1"


def test_a_step_with_targets_left_over_is_not_a_pass(job):
    blocks = fence("true") + fence("true", "bash run on=web")
    job.write(fleet(job.dir, "a b"), one=blocks)
    suite, _ = report(job, "--limit", "a")
    assert tags(suite) == {"010-one": "skipped", "010-one on a": None, "010-one on b": "skipped"}
