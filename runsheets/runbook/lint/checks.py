"""Every lint check, put together."""

import re
from collections.abc import Iterator

from runsheets.runbook.lint import links, portability, running, spelling
from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.lint.written import Written, written_mappings
from runsheets.runbook.model import Runbook
from runsheets.yaml_text import as_boolean, as_text

# Programs read these from the environment, so no block has to name them.
_READ_BY_PROGRAMS = re.compile(
    r"PG[A-Z_]+|KUBECONFIG|(?:AWS|AZURE|CLOUDSDK|GOOGLE|DOCKER|MYSQL|REDISCLI|VAULT|TF|GH|GITHUB)_\w+"
)


def lint_runbook(runbook: Runbook) -> list[Finding]:
    findings = [*running.cannot_run(runbook), *links.broken_links(runbook)]
    if not runbook.adopted:  # An adopted file's keys and flags are some other tool's.
        findings += _authoring(runbook, list(written_mappings(runbook)))
    return sorted(set(findings))


def _authoring(runbook: Runbook, mappings: list[Written]) -> Iterator[Finding]:
    front = mappings[0]
    for_gem = "gem" not in front.fields or as_boolean(front.fields["gem"]) is not False
    yield from spelling.misspelt_flags(runbook)
    yield from portability.extension_flags(runbook) if for_gem else ()
    words = _words_used(runbook)
    for written in mappings:
        yield from spelling.misspelt_keys(written)
        yield from portability.differing_values(written) if for_gem else ()
        name = as_text(written.fields.get("name"))
        if written.of == "input" and name and name not in words and not _READ_BY_PROGRAMS.fullmatch(name):
            yield written.finding("name", f"input {name} is not used by any block")
    if runbook.destructive and not runbook.rollback:
        yield _no_rollback(runbook, front)


def _words_used(runbook: Runbook) -> set[str]:
    """Any mention counts, since a block in another language has no `$` before a name."""
    texts = [block.code for block in runbook.blocks.values() if block.kind not in ("display", "expect")]
    texts += [path for step in runbook.documents.values() for path in step.backup]
    texts += [word for command in runbook.interpreters.values() for word in command]
    return set(re.findall(r"\w+", "\n".join(texts)))


def _no_rollback(runbook: Runbook, front: Written) -> Finding:
    where = "a ## Rollback section" if runbook.single_file else "rollback.md"
    text = f"the runbook is destructive and has no rollback; add {where}"
    if not (step := next((step for step in runbook.steps if step.destructive), None)):
        return front.finding("blast_radius", text)
    return Finding(step.path, next((b.line for b in step.blocks if b.destructive), step.body_line), text)
