"""The tools that read a library. None of them runs anything that a runbook names."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from runsheets import humanize
from runsheets.engine import (
    IN_ORDER,
    MissingValues,
    PlannedStep,
    Question,
    Workspace,
    assistant_policy,
    check_inputs,
    make_plan,
    missing_before_a_run,
    preflight,
    resolve_inputs,
    shown_before_a_run,
    withheld_input,
)
from runsheets.errors import InputError, RunbookError
from runsheets.history import WITHHELD
from runsheets.mcp.answers import UNTRUSTED, Data, Redactor, page_of
from runsheets.runbook import Block, Input, Runbook, Step, lint_runbook, load_draft, search_runbooks
from runsheets.targets import fold

Slug = Annotated[str, Field(description="The runbook's slug, as search_runbooks gives it. It is not a path.")]
EnvironmentName = Annotated[str | None, Field(description="Needed if the runbook has environments.")]
Inputs = Annotated[dict[str, str] | None, Field(description="Values of inputs, by name. Never a secret.")]
PageNumber = Annotated[int, Field(ge=1)]

_RESULTS = 20

_NEEDS = {
    "start": "start the step",
    "ask": "answer the step's question",
    "approval": "get a second person's approval",
    "values": "give a value",
    "by_hand": "run the block in their own terminal",
    "review": "review the block",
    "interactive": "answer the block's prompts",
    "confirm": "confirm a destructive block",
    "sign_off": "say whether the step is done",
    "failure": "decide what follows the failure",
    "paused": "continue the walk, which was paused",
    "clean_up": "say whether to clean up",
    "targets": "check the list of targets",
}


def describe_question(question: Question) -> Data:
    """With no code, and none of the reasons, which may hold values."""
    return {
        "kind": question.kind,
        "step": question.step.slug,
        "block": question.block and question.block.id,
        "inputs": list(question.names) if question.kind in ("ask", "values") else [],
        "person_must": _NEEDS.get(question.kind, "decide how to go on"),
    }


def find_runbook(workspace: Workspace, slug: str) -> Runbook:
    runbook, error = workspace.find(slug)
    if runbook is None or runbook.blank:
        raise RunbookError(error or f"no runbook {humanize.clip(slug, 200)!r}; search_runbooks lists them")
    return runbook


def check_given(runbook: Runbook, given: Mapping[str, str]) -> None:
    if unknown := [name for name in given if name not in {each.name for each in runbook.inputs}]:
        known = humanize.some([each.name for each in runbook.inputs]) or "none"
        raise InputError(f"{runbook.slug} has no input {humanize.some(unknown)}; it has {known}")


class RunbookTools:
    def __init__(self, workspace: Workspace, redact: Redactor, *, adopt: bool, allow_output: bool) -> None:
        self._workspace, self._redact, self._adopt, self._allow_output = (
            workspace,
            redact,
            adopt,
            allow_output,
        )

    def search_runbooks(
        self, query: Annotated[str, Field(max_length=256)] = "", page: PageNumber = 1
    ) -> Data:
        """Find the runbooks that hold every word and "quoted phrase", best first. No query lists them all."""
        runbooks, library = self._workspace.runbooks(), self._workspace.library
        found: list[tuple[Runbook, list[str]]] = [(each, []) for each in runbooks]
        if query.strip():
            # Again without secrets: a query could test the start of one, and an excerpt could cut one in two.
            redacted = [self._redacted(each.runbook) for each in search_runbooks(runbooks, query)]
            found = [
                (each.runbook, ["".join(part.text for part in one.parts) for one in each.snippets])
                for each in search_runbooks(redacted, query)
            ]
        rows = [
            {"runbook": each.slug, "title": each.title, "when_to_use": each.when_to_use, "matches": matches}
            for each, matches in found[(page - 1) * _RESULTS : page * _RESULTS]
        ]
        broken = [each.slug for each in library.entries if each.error] if library else []
        pages = max(-(-len(found) // _RESULTS), 1)
        counts = {"found": len(found), "page": page, "pages": pages}
        return {"notice": UNTRUSTED, "runbooks": rows, **counts, "do_not_load": broken}

    def _redacted(self, runbook: Runbook) -> Runbook:
        """A copy, with no secret in any text that a search reads."""
        redact = self._redact

        def step(each: Step) -> Step:
            parts = tuple(map(step, each.parts))
            return replace(each, title=redact(each.title), body=redact(each.body), parts=parts)

        return replace(
            runbook,
            title=redact(runbook.title),
            when_to_use=redact(runbook.when_to_use or "") or None,
            blast_radius=redact(runbook.blast_radius or ""),
            escalation=redact(runbook.escalation or ""),
            prerequisites=tuple(map(redact, runbook.prerequisites)),
            tags=tuple(map(redact, runbook.tags)),
            inputs=tuple(replace(each, prompt=redact(each.prompt)) for each in runbook.inputs),
            landing=step(runbook.landing),
            steps=tuple(map(step, runbook.steps)),
            verify=runbook.verify and step(runbook.verify),
            rollback=runbook.rollback and step(runbook.rollback),
        )

    def read_runbook(
        self,
        runbook: Slug,
        step: Annotated[str | None, Field(description="Read only this step.")] = None,
        page: PageNumber = 1,
    ) -> Data:
        """Read a runbook: what it is for, its inputs and steps, and its markdown a page at a time."""
        found = find_runbook(self._workspace, runbook)
        steps = found.steps_named(step) if step else list(found.documents.values())
        text = page_of(self._redact("\n\n".join(map(_markdown, steps))), page)
        about = _about(found) if page == 1 and not step else {}
        error = self._workspace.find(runbook, fresh=False)[1]
        head = {"notice": UNTRUSTED, "runbook": found.slug, "version": found.version, "load_error": error}
        return head | about | text

    def lint_draft(
        self,
        text: Annotated[str, Field(description="A whole single-file runbook, with its front matter.")],
        path: Annotated[
            str, Field(max_length=1000, description="Where in the library it would be.")
        ] = "draft.md",
    ) -> Data:
        """Check the text of a runbook as `runsheets --check --strict` would. Nothing is saved or run."""
        library = self._workspace.dir
        try:
            draft = load_draft(text, library, path, adopt=self._adopt)
            findings = lint_runbook(draft)
        except RunbookError as error:
            return {"ok": False, "error": str(error), "warnings": [], "findings": []}
        rows = [
            {
                "file": os.path.relpath(each.path, library),
                "line": each.line,
                "rule": each.rule,
                "message": each.text,
            }
            for each in findings
        ]
        return {
            "ok": not (draft.warnings or rows),
            "error": None,
            "warnings": draft.warnings,
            "findings": rows,
        }

    def show_plan(self, runbook: Slug, environment: EnvironmentName = None, inputs: Inputs = None) -> Data:
        """Show what a new run would do, and where it would wait for a person. Nothing is run or recorded."""
        found, given = find_runbook(self._workspace, runbook).in_environment(environment), inputs or {}
        check_given(found, given)
        check_inputs(found, values := resolve_inputs(found, given))
        plan = make_plan(found, IN_ORDER, attended=True)
        missing = missing_before_a_run(plan, values, given=given)
        data = {
            "notice": UNTRUSTED,
            "runbook": found.slug,
            "version": found.version,
            "environment": found.environment_name,
            "protected": bool(found.environment and found.environment.protected),
            "steps": [self._step(found, each, missing) for each in plan.steps if not each.only_text],
            "waits": [*map(describe_question, preflight(plan, missing, assistant_policy(plan)))],
        }
        if not self._allow_output:
            return data | {"withheld": WITHHELD}
        problems = [*missing.uncaptured, *missing.targets.problems]
        return data | {"inputs": shown_before_a_run(found, values), "problems": problems}

    def _step(self, runbook: Runbook, planned: PlannedStep, missing: MissingValues) -> Data:
        step, tested = planned.step, missing.applicability.get(planned.step.slug)
        return {
            "step": step.slug,
            "title": step.title,
            "when": step.condition or None,
            "applicability": tested.state if tested else "applies",
            "skipped": planned.skip,
            "needs_approval": runbook.needs_approval(step),
            "blocks": [self._block(block, missing) for block in planned.blocks],
        }

    def _block(self, block: Block, missing: MissingValues) -> Data:
        row = {"block": block.id, "kind": block.kind, "on": block.on and block.on.text}
        names = missing.targets.lists.get(block.on) if block.on and self._allow_output else None
        return row | {"destructive": block.destructive} | ({"targets": fold(names)} if names else {})


def _markdown(step: Step) -> str:
    return "\n\n".join([f"## {step.title} ({step.slug})", *(each.body.strip() for each in step.texts)])


def _about(runbook: Runbook) -> Data:
    keys = ("title", "when_to_use", "blast_radius", "escalation", "prerequisites", "tags", "warnings")
    return {key: getattr(runbook, key) for key in keys} | {
        "environments": [
            {"name": name, "protected": each.protected} for name, each in runbook.environments.items()
        ],
        "inputs": [_input(runbook, each) for each in runbook.inputs],
        "steps": [
            {"step": each.slug, "title": each.title, "kind": each.kind} for each in runbook.documents.values()
        ],
    }


def _input(runbook: Runbook, declared: Input) -> Data:
    row: Data = {"name": declared.name, "prompt": declared.prompt, "optional": declared.optional}
    if withheld_input(runbook, declared.name, declared.default or ""):
        return row | {"you_may_give": False}
    keys = ("default", "choices", "pattern")
    return row | {"you_may_give": True} | {key: getattr(declared, key) for key in keys}
