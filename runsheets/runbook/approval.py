"""Read what a runbook says about other people: `approval`, `approvers`, `approval_expires`, `exclusive`."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from runsheets import limits
from runsheets.errors import RunbookError
from runsheets.humanize import clip, seconds_in
from runsheets.runbook.blocks import is_action
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.model import Block, Runbook
from runsheets.runbook.source import Source, locate, record_name
from runsheets.runbook.steps import Draft, read_switch
from runsheets.runbook.values import ALWAYS, APPROVAL_EXPIRES, Approvers
from runsheets.textfile import TextError, decode
from runsheets.yaml_text import Fields, as_boolean, as_text

KEYS = ("approvers", "approval_expires", "exclusive")
_EXAMPLE = "as in approval: true or approval: [production]"


def read_approval(draft: Draft, blocks: Sequence[Block], environments: Collection[str]) -> frozenset[str]:
    """The environments in which a step needs approval. A mistake stops the load."""
    if "approval" not in draft.attributes:
        return frozenset()

    def error(problem: str) -> RunbookError:
        line = draft.attributes_line + draft.attributes.line("approval") - 1
        return RunbookError(f"{draft.slug}: {problem} ({draft.path}:{line})")

    value = draft.attributes["approval"]
    if not value or isinstance(value, Fields):
        raise error(f"approval must be true, false or a list of environments, {_EXAMPLE}")
    if (is_on := as_boolean(value)) is False:
        return frozenset()
    names = [] if is_on else [as_text(each) for each in (value if isinstance(value, list) else [value])]
    for name in (name for name in names if name not in environments):
        meant = suggestion(name, list(environments))
        advice = f"did you mean '{meant}'?" if meant else f"it has {', '.join(environments) or 'none'}"
        raise error(f"approval names '{clip(name, 80)}', and the runbook has no such environment; {advice}")
    if not ("include" in draft.attributes or any(map(is_action, blocks))):
        raise error("approval needs a block to approve, and this step has none that runs")
    return frozenset(names or [ALWAYS])


def with_people(runbook: Runbook, mains: Sequence[Source]) -> Runbook:
    """`mains` are the main files of the runbook and of those that it includes. The strictest rule counts."""
    for main in mains if any(step.approval for step in runbook.documents.values()) else ():
        _refuse_misspelt_approvers(main)
    if all(main.fields.keys().isdisjoint(KEYS) for main in mains):
        return runbook
    warnings: list[str] = []
    exclusive = [read_switch(main.fields, "exclusive", warnings, safe=True) for main in mains]
    runbook = replace(runbook, exclusive=any(exclusive), warnings=(*runbook.warnings, *warnings))
    if not any(step.approval for step in runbook.documents.values()):
        return runbook  # Then `approvers` may be only a note.
    periods = [_period(main) for main in mains if "approval_expires" in main.fields]
    runbook = replace(runbook, approval_expires=min(periods, default=APPROVAL_EXPIRES))
    if not (naming := [main for main in mains if "approvers" in main.fields]):
        return runbook
    approvers, data = _approvers(naming[0])
    for other in (main for main in naming[1:] if _approvers(main)[1] != data):
        raise other.key_error("approvers", f"its approvers are not those of {naming[0].name}; name one file")
    return replace(runbook, approvers=approvers, sources={**runbook.sources, approvers.name: data})


def require_same_guards(before: Runbook, edited: Runbook) -> None:
    """An edit must not get an open run past an approval, or change who can give one."""
    then, now = ([step.title for step in each.guarded_steps] for each in (before, edited))
    titles = {step.title for step in edited.documents.values()}
    lost = [title for title in then if title not in now and (title in titles or len(now) < len(then))]
    if lost or len(now) < len(then):
        raise RunbookError(f"the edit takes approval off '{clip((lost or then)[0], 80)}'")
    if then and (edited.approvers != before.approvers or edited.approval_expires > before.approval_expires):
        raise RunbookError("the edit changes who can approve, or for how long")


def _refuse_misspelt_approvers(main: Source) -> None:
    """Approval would otherwise go unsigned."""
    for key in (key for key in main.fields if suggestion(key, ["approvers"])):
        if os.path.isfile(main.path.parent / as_text(main.fields[key])):
            raise main.key_error(key, f"unknown key '{key}'; did you mean 'approvers'?")


def _period(main: Source) -> float:
    if seconds := seconds_in(as_text(main.fields["approval_expires"])):
        return seconds
    raise main.key_error("approval_expires", "approval_expires must be a time such as 90s, 30m or 2h")


def _approvers(main: Source) -> tuple[Approvers, bytes]:
    written = main.fields["approvers"]
    if not (isinstance(written, str) and written.strip()):
        raise main.key_error("approvers", "approvers must be the path of an allowed_signers file")
    path, name = locate(main.path, main.name, written)
    try:
        text = decode(main.stamps.read(os.fspath(path))).text.replace("\r\n", "\n")
    except TextError as error:
        raise main.key_error("approvers", f"the file of approvers {path} {error}") from None
    if "PRIVATE KEY-----" in text:  # It would be copied into every record.
        raise main.key_error("approvers", f"{path} is a private key; approvers lists names and public keys")
    if len(data := text.encode()) > limits.APPROVERS_FILE:
        limit = limits.format_limit(limits.APPROVERS_FILE)
        raise main.key_error("approvers", f"the file of approvers {path} is over the limit of {limit}")
    return Approvers(record_name(name), text), data
