"""What it costs to export a long run, and to show a long step again."""

from runsheets import History
from tests.benchmarks.measuring import Figure, in_turns, session_in
from tests.benchmarks.stored import compared, cost_of
from tests.support import RUNSHEETS, runbook_from
from tests.web.serving import serving

SIZE = 200_000

_ORDINARY = "Check the disk, and note what you see.\n\n```bash run\ndf -h\n```\n"
_LONG = {
    "table": ("| Host | Role | Notes |\n| --- | --- | --- |\n", "| db{n} | replica | `lag` is **low** |\n"),
    "fences": ("", "```bash\necho {n}\n```\n\n"),
    "`[`": ("", "["),
}


def export(directory, scale):
    count = 300 * scale
    steps = "".join(f"## Part {k}\n```bash run\nseq 20\n```\n" for k in range(count))
    with session_in(directory) as session:
        run = session.open(runbook := runbook_from(directory, steps))
        for step in runbook.steps:
            run.execute(step.blocks[0].id).wait()
            run.mark_step(step.slug)

    def command(format):
        return lambda: cost_of(*RUNSHEETS, "history", "export", "--dir", run.record.dir, "--format", format)

    def call(format):
        return lambda: History(session.root).export("latest", format=format)

    name = f"The HTML export of {count:,} steps"
    yield compared(f"{name}, whole process", 3, 7, command("html"), command("md"))
    yield Figure(f"{name}, from Python", *in_turns(7, call("html"), call("md")), 3)


def long_step(directory, scale):
    for name, (text, piece) in _LONG.items():
        text += "".join(piece.format(n=n) for n in range(SIZE // len(piece.format(n=1000))))
        body = f"## Ordinary\n\n{_ORDINARY}\n## Long\n\n{_ORDINARY}\n{text}\n"
        with serving(runbook_from(directory, body).path, directory / "runs") as server:
            server.open()
            pages = [_page(server, slug) for slug in ("020-long", "010-ordinary")]
            first = in_turns(1, *pages)[0]
            note = f", {first:.1f} s the first time"
            yield Figure(f"A step's page with 200 KB of {name}, on reload", *in_turns(9, *pages), 10, note)


def _page(server, slug):
    return lambda: server.get(f"/steps/{slug}").raise_for_status()
