"""Lint for what the Ruby gem would read differently, or ignore."""

import re
from collections.abc import Iterator, Sequence

from runsheets.runbook.blocks import is_extension
from runsheets.runbook.lint_finding import Finding
from runsheets.runbook.lint_mappings import Mapping, texts_of
from runsheets.runbook.model import Runbook
from runsheets.runbook.target_sets import LOCAL
from runsheets.yaml_text import as_boolean

_ADVICE = "if this runbook is not for the gem, put `gem: false` in its front matter"

# Our keys, and what the gem does for lack of them.
_ONCE = ", and would run this step once, locally"
_EXTENSIONS = {
    "runbook": {
        "carry": "",
        "environments": ", and would use none of their values",
        "exclusive": ", and would start this runbook while someone else runs it",
    },
    "input": {
        "choices": "",
        "pattern": "",
        "fetch": ", and would ask for the value",
        "optional": ", and would treat this input like any other",
    },
    "step": {
        "backup": "",
        "on": _ONCE,
        "each": _ONCE,
        "when": ", and would run this step whether or not it applies",
        "ask": ", and would ask for the input at the start",
        "always": ", and would not run this step when the run is given up",
        "approval": ", and would run this step with no second person",
        "include": ", and would leave out the included steps",
    },
}
_TEXTS = ("title", "when_to_use", "blast_radius", "escalation", "prompt", "default")
_LISTS = ("tags", "prerequisites")
_SWITCHES = ("secret", "destructive")

# Unquoted scalars that Ruby's YAML converts, so that the gem would print them differently.
_CHANGED_BY_RUBY = re.compile(
    r"""(?i:yes|no|on|off|[-+]?\.inf|\.nan) | True|TRUE|False|FALSE | :\S.*
      | [-+]?0[0-7_,]+ | [-+]?0x[0-9a-fA-F_,]+ | [-+]?0b[01_,]+
      | \+[0-9][0-9.]* | [-+]?[1-9][0-9]*(?:[_,][0-9]+)+(?:\.[0-9]+)?
      | [-+]?(?:[0-9]+\.[0-9]+0|0[0-9]+\.[0-9]+|\.[0-9]+|[0-9]+\.|[0-9]*\.[0-9]*[eE][-+][0-9]+)
      | [-+]?[0-9]+(?::[0-5]?[0-9]){1,2}(?:\.[0-9]*)?
      | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2}[Tt ][0-9]{1,2}:[0-9]{2}:[0-9]{2}.*
    """,
    re.VERBOSE,
)


def gem_findings(runbook: Runbook, mappings: Sequence[Mapping]) -> Iterator[Finding]:
    """Included files are left out, since the gem would never read them."""
    if as_boolean(mappings[0].fields.get("gem", "true")) is False:
        return
    for mapping in (each for each in mappings if not each.included):
        if mapping.draft and "\n" in (mapping.draft.comment or ""):
            text = f"the gem ignores a comment of several lines; {_ADVICE}"
            yield Finding(mapping.path, mapping.first_line, text, "gem")
        for key in mapping.fields:
            yield from (mapping.finding(key, text, "gem") for text in _differences(mapping, key))
    for step in (each for each in texts_of(runbook) if not each.home):
        for block in step.blocks:
            if used := ", ".join(filter(is_extension, block.flags)):
                where = "locally, " if block.is_remote else ""
                text = f"the gem would run this block {where}without {used}; {_ADVICE}"
                yield Finding(step.path, block.line, text, "gem")


def _differences(mapping: Mapping, key: str) -> Iterator[str]:
    value, typed = mapping.fields[key], mapping.fields.typed(key)
    if key in _EXTENSIONS[mapping.of]:
        is_off = key in ("always", "approval", "exclusive", "optional") and as_boolean(value) is False
        is_off |= key == "backup" and as_boolean(value) is False  # The gem saves nothing anyway.
        if not (is_off or (key in ("on", "each") and value == LOCAL)):
            yield f"the gem ignores '{key}'{_EXTENSIONS[mapping.of][key]}; {_ADVICE}"
    elif key in _SWITCHES and typed.startswith(("'", '"')) and as_boolean(value):
        yield f"the gem ignores {key}: {typed}; take off the quotes"
    elif key == "timeout" and re.fullmatch("0+[1-7][0-7]+", typed):
        yield f"the gem reads timeout: {typed} as octal; take off the leading zero"
    elif key in _TEXTS and (_CHANGED_BY_RUBY.fullmatch(typed) or typed.startswith(("[", "{"))):
        # The value is left out, as it may be a secret's default.
        yield f"the gem would not read this {key} as it is typed; put it in quotes"
    elif key in _LISTS:
        for item in map(str, value if isinstance(value, list) else [value]):
            if _CHANGED_BY_RUBY.fullmatch(item) and not re.search(f"['\"]{re.escape(item)}", typed):
                yield f"the gem would not read {item} as it is typed; put it in quotes"
