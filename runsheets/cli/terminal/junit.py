"""The results as JUnit XML: a test case for each step."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from runsheets import limits
from runsheets.ansi import strip_escapes, visible
from runsheets.cli.terminal import display
from runsheets.engine import Run, Session, StepResult
from runsheets.errors import RunError, cause
from runsheets.record import Verdict

MOST_TEXT = 32 * limits.KIB  # Characters, for each step.

_NOT_XML = re.compile("[\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "stopped": "error"} | dict.fromkeys(
    ("skipped", "carried", "not run"), "skipped"
)
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_report(
    path: Path,
    slug: str,
    results: Sequence[StepResult],
    session: Session | None = None,
    problems: Sequence[str] = (),
) -> None:
    """`problems` are reasons, other than a step's, why the walk did not get to its end."""

    def clean(text: str) -> str:
        # A value may have become a secret since it was printed, and the cut could leave half of one.
        text = strip_escapes(text).replace("\r\n", "\n").replace("\r", "\n")
        text = _NOT_XML.sub("\ufffd", visible(session.redact(text) if session else text))
        return text if len(text) <= MOST_TEXT else f"[earlier text left out]\n{text[-MOST_TEXT:]}"

    run = session.run_for(slug) if session else None
    suite = ElementTree.Element("testsuite", name=clean(slug))
    if run:
        _add_verdict(suite, run.verdict, results, clean)
    for result in results:
        _add_case(suite, result, run, clean)
    if problems:
        case = ElementTree.SubElement(suite, "testcase", classname=clean(slug), name="runsheets")
        ElementTree.SubElement(case, "error", message=clean(problems[0])).text = clean("\n".join(problems))
    suite.set("tests", str(len(suite.findall("testcase"))))
    for count, tag in _COUNTS.items():
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(result.seconds for result in results):.3f}")
    suites = ElementTree.Element("testsuites", suite.attrib)
    del suites.attrib["skipped"]  # Jenkins' schema allows it only on a suite.
    suites.append(suite)
    ElementTree.indent(suites)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True) + b"\n")
    except OSError as error:
        raise RunError(f"cannot write the JUnit report {path}: {cause(error)}") from error


def _add_verdict(
    suite: ElementTree.Element, verdict: Verdict, results: Sequence[StepResult], clean: Callable[[str], str]
) -> None:
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="verdict", value=verdict.state)
    ElementTree.SubElement(properties, "property", name="reasons", value=clean("; ".join(verdict.reasons)))
    # As when a failed step was skipped: a report with no red case would be read as a success.
    if verdict.state in ("failed", "unknown") and not any(
        each.outcome in ("failed", "stopped") for each in results
    ):
        case = ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name="verdict")
        ElementTree.SubElement(
            case, "failure" if verdict.state == "failed" else "error", message=clean(str(verdict))
        )


def _add_case(
    suite: ElementTree.Element, result: StepResult, run: Run | None, clean: Callable[[str], str]
) -> None:
    name = clean(result.slug)
    case = ElementTree.SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=name, time=f"{result.seconds:.3f}"
    )
    executions = [each for block in result.planned.blocks if run and (each := run.latest(block.id))]
    if tag := _ELEMENTS.get(result.outcome):
        verdict = ElementTree.SubElement(case, tag, message=clean(result.detail or result.outcome))
        verdict.text = clean("\n".join(line for each in executions for line in display.differences(each)))
    # A secret that the start of a tail cuts in two is too far back to be kept.
    if output := "".join(execution.output(4 * (MOST_TEXT + limits.VALUE)) for execution in executions):
        ElementTree.SubElement(case, "system-out").text = clean(output)
