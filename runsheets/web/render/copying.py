"""The text that the Copy buttons put on the clipboard."""

import shlex

from runsheets.engine import Run
from runsheets.runbook import Block
from runsheets.targets import TARGET


def command(block: Block) -> str:
    """A script whose placeholders became variables would run with them empty, so that is left as written."""
    return (block.fence if block.placeholders else block.code).removesuffix("\n")


def with_exports(block: Block, run: Run, target: str | None = None) -> str | None:
    """The command, after an `export` line for each value that it uses, except secrets."""
    shown, variables = run.preview(block, target).values, run.variables.seen_on(block, target)
    exports = dict.fromkeys((TARGET, block.on.variable), target) if block.on and target else {}
    for name in block.referenced_variables:
        remembered = variables.value(name)
        if name in shown and shown[name] == (run.values.get(name) if remembered is None else remembered):
            exports[name] = shown[name]
    for placeholder in block.placeholders:
        value = shown.get(placeholder.text)
        if value is None or value != run.variables.filled.get(placeholder.name):
            return None
        exports[placeholder.variable] = value
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in exports.items()]
    return "".join(lines) + block.code.removesuffix("\n") if lines else None
