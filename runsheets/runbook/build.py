"""Build a runbook from its parsed files: once as it is, and once for each of its environments."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from runsheets.errors import RunbookError, TargetError
from runsheets.runbook.approval import with_people
from runsheets.runbook.assembly import Origin, assemble
from runsheets.runbook.model import Runbook
from runsheets.runbook.parsed import Parsed
from runsheets.runbook.set_lookup import EnvironmentSets
from runsheets.runbook.step_targets import build_steps
from runsheets.runbook.target_sets import Sets
from runsheets.yaml_text import Fields


def build_runbook(origin: Origin, parsed: Parsed) -> Runbook:
    if any("include" in draft.attributes for draft in parsed.drafts):
        from runsheets.runbook.include.files import read_includes  # Most runbooks include nothing.

        read_includes(parsed)
    if parsed.environments.written:
        return _with_environments(origin, parsed)
    runbook = _build(origin, parsed, EnvironmentSets())
    if "targets" in parsed.main.fields:
        runbook = replace(runbook, written_sets=(parsed.main.fields, Fields(), None))
    ignored = parsed.environments.ignored
    return replace(runbook, ignored_keys=ignored) if ignored else runbook


def _build(origin: Origin, parsed: Parsed, environments: EnvironmentSets) -> Runbook:
    if parsed.includes:
        from runsheets.runbook.include.expand import expand

        return expand(origin, parsed, environments)
    header = parsed.header._replace(warnings=list(parsed.header.warnings))
    steps = build_steps(parsed.main, parsed.drafts, parsed.blocks, header, environments)
    return with_people(assemble(origin, header, parsed.sources, steps), [parsed.main])


def _with_environments(origin: Origin, parsed: Parsed) -> Runbook:
    written, shared = parsed.environments, parsed.environments.shared
    sets = {name: Sets(each.fields) for name, each in written.written.items()}
    home = shared.parent if shared and shared.parent != parsed.main.path.parent else None
    unbound = _build(origin, parsed, asked := EnvironmentSets(sets, home))
    warnings = [*written.warnings, *_unused_set_problems(asked)]
    environments = written.for_inputs(unbound.inputs, warnings)
    sources = {**unbound.sources, **written.sources(unbound.inputs)}
    bound: dict[str, Runbook | str] = {}
    whole = partial(replace, environments=environments, sources=sources, bound=bound)
    problems, known = [], set(unbound.warnings)
    for name, environment in environments.items():
        try:
            is_same = asked.used.isdisjoint(asked.names)
            built = unbound if is_same else _build_in(origin, parsed, EnvironmentSets(sets, home, name))
        except RunbookError as error:
            bound[name] = f"{origin.slug} cannot run in the environment {name}: {error}"
            problems.append(f"environment {name}: {error}")
            continue
        problems += [f"environment {name}: {text}" for text in built.warnings if text not in known]
        bound[name] = whole(
            built,
            environment=environment,
            warnings=(*built.warnings, *warnings),
            written_sets=(parsed.main.fields, written.written[name].fields, home),
        )
    return whole(unbound, warnings=(*unbound.warnings, *warnings, *problems))


def _build_in(origin: Origin, parsed: Parsed, environments: EnvironmentSets) -> Runbook:
    built = _build(origin, parsed, environments)
    if missing := environments.missing:
        names = ", ".join(f"'{name}'" for name in missing)
        raise RunbookError(f"it has no set {names} under its targets, and a step needs that")
    return built


def _unused_set_problems(environments: EnvironmentSets) -> Iterator[str]:
    """Their `$NAME`s are not checked, as they may be those of another runbook that shares the file."""
    for environment, sets in environments.sets.items():
        for name in sets.names:
            try:
                if name not in environments.used:
                    sets.named(name)
            except TargetError as error:
                yield f"environment {environment}: {error}"
