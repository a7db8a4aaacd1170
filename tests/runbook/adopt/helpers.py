"""Short ways to write plain markdown, and to look at what was made of it."""

from runsheets.runbook.adopt.blocks import Defaults, Fence, FileReader


def fence(code, language="bash"):
    return f"```{language}\n{code}\n```"


def kinds(runbook):
    return [block.kind for block in runbook.blocks.values()]


def adopt_fences(fences, **defaults):
    return [each.block for each in FileReader(fences, Defaults(**defaults)).read()]


def adopt_all(*codes, info="bash", prose="Then:", shell=None, cwd=None):
    fences = [Fence(f"s-{n}", "s", info, code + "\n", n, prose, None) for n, code in enumerate(codes, 1)]
    return adopt_fences(fences, shell=shell, cwd=cwd, interpreters={"bash": ("bash",)})


def adopt(code, **options):
    return adopt_all(code, **options)[0]
