"""What the Ruby gem would read differently from us."""

import re
from collections.abc import Iterator

from runsheets.runbook.flags import is_extension
from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.lint.written import Written
from runsheets.runbook.model import Runbook
from runsheets.yaml_text import as_boolean

_ADVICE = "if this runbook is not for the gem, put `gem: false` in its front matter"
_EXTENSIONS = {"runbook": ("carry",), "input": ("choices", "pattern"), "step": ("backup",)}
_TEXTS = ("title", "when_to_use", "blast_radius", "escalation", "prompt", "default")
_LISTS = ("tags", "prerequisites")
_SWITCHES = ("secret", "destructive")

# Unquoted scalars that Ruby's YAML makes into something that prints otherwise.
_REWRITTEN = re.compile(
    r"""(?i:yes|no|on|off|[-+]?\.inf|\.nan) | True|TRUE|False|FALSE | :\S.*
      | [-+]?0[0-7_,]+ | [-+]?0x[0-9a-fA-F_,]+ | [-+]?0b[01_,]+
      | \+[0-9][0-9.]* | [-+]?[1-9][0-9]*(?:[_,][0-9]+)+(?:\.[0-9]+)?
      | [-+]?(?:[0-9]+\.[0-9]+0|0[0-9]+\.[0-9]+|\.[0-9]+|[0-9]+\.|[0-9]*\.[0-9]*[eE][-+][0-9]+)
      | [-+]?[0-9]+(?::[0-5]?[0-9]){1,2}(?:\.[0-9]*)?
      | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2}[Tt ][0-9]{1,2}:[0-9]{2}:[0-9]{2}.*
    """,
    re.VERBOSE,
)


def differing_values(written: Written) -> Iterator[Finding]:
    for key, value in written.fields.items():
        typed = written.fields.typed(key)
        if key in _EXTENSIONS[written.of]:
            yield written.finding(key, f"the gem ignores '{key}'; {_ADVICE}")
        elif key in _SWITCHES and typed.startswith(("'", '"')) and as_boolean(value):
            yield written.finding(key, f"the gem ignores {key}: {typed}; take off the quotes")
        elif key == "timeout" and re.fullmatch("0+[1-7][0-7]+", typed):
            yield written.finding(key, f"the gem reads timeout: {typed} as octal; take off the leading zero")
        elif key in _TEXTS and (_REWRITTEN.fullmatch(typed) or typed.startswith(("[", "{"))):
            # The value is left out, as it may be a secret's default.
            yield written.finding(key, f"the gem would not read this {key} as it is typed; put it in quotes")
        elif key in _LISTS:
            for item in value if isinstance(value, list) else [value]:
                if _REWRITTEN.fullmatch(str(item)) and not re.search(f"['\"]{re.escape(str(item))}", typed):
                    yield written.finding(
                        key, f"the gem would not read {item} as it is typed; put it in quotes"
                    )


def extension_flags(runbook: Runbook) -> Iterator[Finding]:
    for block in runbook.blocks.values():
        if used := ", ".join(filter(is_extension, block.flags)):
            text = f"the gem would run this block without {used}; {_ADVICE}"
            yield Finding(runbook.documents[block.step].path, block.line, text)
