"""Score `--adopt` against labelled fences. It loads the runbooks, and runs none of their commands.

python -m tests.benchmarks.adopting CORPUS [--sample] [--half tuning] [--misses]

CORPUS holds each file as REPOSITORY/PATH. A fence's label is one of:

here       right to run on this machine as it stands
values     for this machine, once a placeholder or an example value is replaced
elsewhere  for another machine or prompt, or it opens one
shown      output, a file's contents, or anything else that bash cannot run

Where a half also has a `second_label`, that is scored against the first as if it were runsheets' reading.
"""

import csv
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from runsheets import Runbook

LABELS = Path(__file__).with_name("adopt_labels.csv")
SAMPLE_LABELS = Path(__file__).with_name("adopt_sample_labels.csv")
HALVES = ("tuning", "held-back")
_LANGUAGE = re.compile(r"^([ \t>]*```)[^`\n]+$", re.MULTILINE)


class Answer(NamedTuple):
    place: str
    label: str
    read: str
    script: str


def reading(block):
    if block and block.kind == "terminal" and not block.disabled:
        return "elsewhere"
    if not (block and block.executable):
        return "shown"
    return "values" if block.placeholders else "here"


def blocks_by_line(path):
    return {block.line: block for block in Runbook.load(path, adopt=True).blocks.values()}


def answers(path, name, labels):
    blocks = blocks_by_line(path)
    return [
        Answer(
            f"{name}:{line}", label, reading(blocks.get(line)), blocks[line].code if line in blocks else ""
        )
        for line, label in labels.items()
    ]


def without_languages(path, name, labels):
    """The same file with no language on any fence. Those that were not shell are only to be shown."""
    labels = dict.fromkeys(blocks_by_line(path), "shown") | labels
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, path.name)
        copy.write_text(_LANGUAGE.sub(r"\1", path.read_text()))
        return answers(copy, name, labels)


def parses(script):
    return not subprocess.run(["bash", "-n"], input=script, text=True, capture_output=True).returncode


def share(results):
    return f"{sum(results)} of {len(results)} ({sum(results) / max(len(results), 1):.0%})"


def figures(shell, bare):
    return {
        "Shell fences read rightly": share([each.read == each.label for each in shell]),
        "Blocks for another machine that are offered here": share(
            [each.read in ("here", "values") for each in shell if each.label == "elsewhere"]
        ),
        "Blocks that are right as they stand, and are called ready": share(
            [each.read == "here" for each in shell if each.label == "here"]
        ),
        "Fences with no language read rightly": share([each.read == each.label for each in bare]),
        "Blocks called ready that are right as they stand": share(
            [each.label == "here" for each in (*shell, *bare) if each.read == "here"]
        ),
    }


def second_opinions(table, half, fence):
    rows = rows_of(table, half, fence)
    return [Answer("", row["label"], row["second_label"], "") for row in rows if row.get("second_label")]


def rows_of(table, half, fence):
    rows = csv.DictReader(table.read_text().splitlines())
    return [row for row in rows if row["half"] == half and row.get("fence", "shell") == fence]


def labelled(table, half, fence):
    files = defaultdict(dict)
    for row in rows_of(table, half, fence):
        files[f"{row['repository']}/{row['path']}"][int(row["line"])] = row["label"]
    return files.items()


def scored(corpus, files, read):
    return [answer for name, labels in files for answer in read(corpus / name, name, labels)]


def show(heading, shell, bare):
    click.echo(heading)
    for title, figure in figures(shell, bare).items():
        click.echo(f"  {title}: {figure}")


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sample", is_flag=True, help="Use adopt_sample_labels.csv, and not adopt_labels.csv.")
@click.option("--half", "halves", type=click.Choice(HALVES), multiple=True, default=HALVES)
@click.option("--misses", is_flag=True, help="List the fences that were misread.")
def main(corpus, sample, halves, misses):
    table = SAMPLE_LABELS if sample else LABELS
    for half in halves:
        files = labelled(table, half, "shell")
        shell = scored(corpus, files, answers)
        if sample:
            bare = scored(corpus, labelled(table, half, "bare"), answers)
        else:
            # Every fence in these files has a language.
            bare = scored(corpus, files, without_languages)
        show(half, shell, bare)
        failing = sum(not parses(each.script) for each in (*shell, *bare) if each.read == "here")
        click.echo(f"  Blocks called ready that fail bash -n: {failing}")
        for kind, found in (("shell", shell), ("no language", bare)) if misses else ():
            for each in (each for each in found if each.read != each.label):
                click.echo(f"  {each.place} ({kind}): {each.label}, read as {each.read}")
        if second := second_opinions(table, half, "shell"):
            show(f"{half}, the second labels", second, second_opinions(table, half, "bare"))
            pairs = zip(shell, second, strict=True)
            agreed = [each.read == each.label for each, other in pairs if other.read == other.label]
            click.echo(f"  Shell fences with two like labels that runsheets reads rightly: {share(agreed)}")


if __name__ == "__main__":
    main()
