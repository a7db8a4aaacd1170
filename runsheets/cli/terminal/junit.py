"""The results as JUnit XML: a test case for each step, or for each of its targets."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from runsheets import limits
from runsheets.ansi import strip_escapes, visible
from runsheets.cli.terminal import display
from runsheets.engine import Execution, Run, Session, StepResult
from runsheets.errors import RunError, cause
from runsheets.record import Grid

MOST_TEXT = 32 * limits.KIB  # Characters, for each case.

_NOT_XML = re.compile("[\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "stopped": "error"} | dict.fromkeys(
    ("skipped", "carried", "not run", "partial"), "skipped"
)
_OF_TARGET = {"ok": None, "failed": "failure", "unreachable": "error", "lost": "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Case(NamedTuple):
    name: str
    tag: str | None  # None is a pass.
    message: str
    seconds: float
    executions: list[Execution]

    @property
    def is_red(self) -> bool:
        return self.tag in ("failure", "error")


def write_report(
    path: Path,
    slug: str,
    results: Sequence[StepResult],
    session: Session | None = None,
    problems: Sequence[str] = (),
) -> None:
    """`problems` are reasons, other than a step's, why the walk did not get to its end."""
    run, report = session.run_for(slug) if session else None, Report(session)
    cases = [case for result in results for case in _cases(result, run)]
    report.add_suite(slug, cases, run, problems, seconds=sum(result.seconds for result in results))
    report.save(path)


class Report:
    def __init__(self, session: Session | None) -> None:
        self._session, self._suites = session, ElementTree.Element("testsuites")

    def _clean(self, text: str) -> str:
        # A value may have become a secret since it was printed, and the cut could leave half of one.
        text = strip_escapes(text).replace("\r\n", "\n").replace("\r", "\n")
        text = _NOT_XML.sub("\ufffd", visible(self._session.redact(text) if self._session else text))
        return text if len(text) <= MOST_TEXT else f"[earlier text left out]\n{text[-MOST_TEXT:]}"

    def add_suite(
        self,
        slug: str,
        cases: Sequence[Case],
        run: Run | None,
        problems: Sequence[str] = (),
        *,
        seconds: float | None = None,
    ) -> None:
        clean = self._clean
        suite = ElementTree.SubElement(self._suites, "testsuite", name=clean(slug))
        if run:
            _add_verdict(suite, run, cases, clean)
        for each in cases:
            _add_case(suite, each, clean)
        if problems:
            case = ElementTree.SubElement(suite, "testcase", classname=clean(slug), name="runsheets")
            ElementTree.SubElement(case, "error", message=clean(problems[0])).text = clean(
                "\n".join(problems)
            )
        _add_counts(suite, sum(each.seconds for each in cases) if seconds is None else seconds)

    def save(self, path: Path) -> None:
        suites = self._suites
        suites.set("name", suites[0].attrib["name"] if len(suites) == 1 else "runsheets")
        _add_counts(suites, sum(float(suite.attrib["time"]) for suite in suites))
        del suites.attrib["skipped"]  # Jenkins' schema allows it only on a suite.
        ElementTree.indent(suites)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True) + b"\n")
        except OSError as error:
            raise RunError(f"cannot write the JUnit report {path}: {cause(error)}") from error


def _add_counts(element: ElementTree.Element, seconds: float) -> None:
    element.set("tests", str(len(element.findall(".//testcase"))))
    for count, tag in _COUNTS.items():
        element.set(count, str(len(element.findall(f".//testcase/{tag}"))))
    element.set("time", f"{seconds:.3f}")


def _add_verdict(
    suite: ElementTree.Element, run: Run, cases: Sequence[Case], clean: Callable[[str], str]
) -> None:
    verdict, properties = run.verdict, ElementTree.SubElement(suite, "properties")
    if run.environment:
        ElementTree.SubElement(properties, "property", name="environment", value=clean(run.environment))
    ElementTree.SubElement(properties, "property", name="verdict", value=verdict.state)
    ElementTree.SubElement(properties, "property", name="reasons", value=clean("; ".join(verdict.reasons)))
    # As when a failed step was skipped: a report with no red case would be read as a success.
    if verdict.state in ("failed", "unknown") and not any(each.is_red for each in cases):
        case = ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name="verdict")
        ElementTree.SubElement(
            case, "failure" if verdict.state == "failed" else "error", message=clean(str(verdict))
        )


def _cases(result: StepResult, run: Run | None) -> list[Case]:
    """A step with targets has a case of its own only for what theirs do not show."""
    own = [each for block in result.planned.blocks if run and (each := run.latest(block.id))]
    step = Case(
        result.slug, _ELEMENTS.get(result.outcome), result.detail or result.outcome, result.seconds, own
    )
    grids = run.state.grids(result.slug) if run else []
    cases = [
        case
        for grid in grids
        if run
        for case in _target_cases(run, grid, grid.blocks[0].id if len(grids) > 1 else result.slug)
    ]
    is_shown = step.tag is None or any(each.is_red if step.is_red else each.tag for each in cases)
    return cases if cases and is_shown and not own else [step, *cases]


def _target_cases(run: Run, grid: Grid, name: str) -> Iterator[Case]:
    for row in grid.rows:
        tag, message = _OF_TARGET.get(row.state, "skipped"), str(row.state)
        attempts = [each for each in row.attempts if each]
        own = [each for each in attempts if each.run is run.state.run]
        if row.state == "ok" and not own:
            tag, message = "skipped", "carried"
        elif stuck := next((each for each in attempts if not each.passed), None):
            message = f"{stuck.block.id}: {stuck.outcome}"
        executions = [run.executions[each.execution.id] for each in own if each.execution]
        seconds = sum(each.duration or 0 for each in executions)
        yield Case(f"{name} on {row.target}", tag, message, seconds, executions)


def _add_case(suite: ElementTree.Element, of: Case, clean: Callable[[str], str]) -> None:
    case = ElementTree.SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=clean(of.name), time=f"{of.seconds:.3f}"
    )
    executions = of.executions
    if of.tag:
        verdict = ElementTree.SubElement(case, of.tag, message=clean(of.message))
        verdict.text = clean("\n".join(line for each in executions for line in display.differences(each)))
    # A secret that the start of a tail cuts in two is too far back to be kept.
    if output := "".join(execution.output(4 * (MOST_TEXT + limits.VALUE)) for execution in executions):
        ElementTree.SubElement(case, "system-out").text = clean(output)
