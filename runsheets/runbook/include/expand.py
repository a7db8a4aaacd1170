"""Build a runbook that includes others."""

from dataclasses import replace

from runsheets.runbook.approval import with_people
from runsheets.runbook.assembly import Origin, assemble
from runsheets.runbook.include.files import included_by
from runsheets.runbook.include.inputs import Binder
from runsheets.runbook.include.rollback import Rollback
from runsheets.runbook.include.scope import Scope
from runsheets.runbook.include.steps import Steps
from runsheets.runbook.model import Runbook
from runsheets.runbook.parsed import Parsed
from runsheets.runbook.set_lookup import EnvironmentSets
from runsheets.runbook.source import record_name
from runsheets.runbook.step_flow import captures_in
from runsheets.yaml_text import as_text, as_texts


def expand(origin: Origin, parsed: Parsed, environments: EnvironmentSets) -> Runbook:
    binder = Binder(parsed)
    scope = Scope(parsed, binder.outermost, environments)
    steps = Steps(scope, binder)
    documents = [scope.read(0, parsed.drafts[0].slug)[0], *steps.steps]
    if (verify := parsed.roles.get("verify")) is not None:
        documents.append(scope.read(verify, "verify")[0])
        binder.captured.update(captures_in(documents[-1].blocks))
    rollback = Rollback(scope, binder, steps.groups)
    documents += filter(None, [rollback.step()])
    included = included_by(parsed)
    warnings = [*parsed.header.warnings, *scope.sets.unused_set_problems()]
    for each in included:
        own = [*(text for source in each.sources for text in source.warnings), *each.header.warnings]
        warnings += [f"{each.name}: {text}" for text in own]
    header = parsed.header._replace(
        inputs=(*parsed.header.inputs, *binder.hoisted.values()), warnings=warnings
    )
    mains = [each.main for each in (parsed, *included)]
    runbook = with_people(assemble(origin, header, parsed.sources, documents), mains)
    radii = [(each.header.title, as_text(each.main.fields.get("blast_radius"))) for each in included]
    texts = [runbook.blast_radius, *(f"{title}: {text}" for title, text in radii if text)]
    prerequisites = (text for each in included for text in as_texts(each.main.fields.get("prerequisites")))
    sources = {record_name(source.name): source.public for each in included for source in each.sources}
    return replace(
        runbook,
        blast_radius="\n\n".join(dict.fromkeys(text.strip() for text in texts if text)) or None,
        prerequisites=tuple(dict.fromkeys((*runbook.prerequisites, *prerequisites))),
        groups={slug: tuple(group) for slug, group in steps.groups.items()},
        unincluded_rollbacks=tuple(dict.fromkeys(rollback.unincluded())),
        sources={**runbook.sources, **sources},
    )
