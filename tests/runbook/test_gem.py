"""Every runbook that the gem parsed loads the same here, but for the differences spelt out below."""

import json
import re
from pathlib import Path

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook.library import Library
from runsheets.runbook.load import load_runbook
from tests.support import GEM

PARSED = {
    str(path.relative_to(GEM / "parsed").with_suffix("")): path for path in GEM.glob("parsed/*/**/*.json")
}
RUNBOOK_KEYS = (
    "slug dir main_path single_file title when_to_use prerequisites blast_radius escalation tags "
    "destructive interpreters warnings"
)
STEP_KEYS = "slug title kind position number timeout cwd destructive warnings"
BLOCK_KEYS = "id lang flags kind executable expect_for warnings code label digest referenced_variables"


def gems(name):
    return json.loads(PARSED[name].read_text("utf-8").replace("/srv/ops", str(GEM)))


def pick(thing, keys):
    return {key: thing[key] if isinstance(thing, dict) else getattr(thing, key) for key in keys.split()}


def ours(runbook):
    in_order = filter(None, (runbook.landing, *runbook.steps, runbook.verify, runbook.rollback))
    described = {
        **pick(runbook, RUNBOOK_KEYS),
        "inputs": [pick(each, "name prompt default secret") for each in runbook.inputs],
        "steps": [step.slug for step in runbook.steps],
        "extras": [step.slug for step in (runbook.verify, runbook.rollback) if step],
        "verify_documents": [step.slug for step in runbook.verify_documents],
        "runnable_checks": [block.id for block in runbook.runnable_checks],
        "document_keys": list(runbook.documents),
        "documents": [
            {
                **pick(step, STEP_KEYS),
                "blocks": [
                    {**pick(block, BLOCK_KEYS), "expected_output": step.expected_output(block.id)}
                    for block in step.blocks
                ],
            }
            for step in in_order
        ],
    }
    return json.loads(json.dumps(described, default=str))


def comparable(gem):
    """Less what is the gem's own business, and the blocks' lines, which have their own test."""
    for step in gem["documents"]:
        blocks = [pick(block, f"{BLOCK_KEYS} expected_output") for block in step["blocks"]]
        kept = pick(step, STEP_KEYS)
        step.clear()
        step.update(kept, blocks=blocks)
    return gem


def document(gem, slug):
    return next(step for step in gem["documents"] if step["slug"] == slug)


def never_runs(gem, slug, reason, line):
    step = document(gem, slug)
    warning = f"{reason}, so it never runs (line {line} of the file)"
    step["blocks"][0].update(executable=False, warnings=[warning])
    step.update(kind="manual", warnings=[f"block {slug}-1: {warning}"])
    return f"{slug}: block {slug}-1: {warning}"


def hidden_and_cut_short_blocks_never_run(gem):
    indented = (
        "the fence on line 76 of the file is indented too far, so it is only text, "
        "and not a block; take off the indent"
    )
    next(each for each in gem["documents"] if each["slug"] == "050-in-lists")["warnings"].append(indented)
    gem["warnings"] += [
        f"050-in-lists: {indented}",
        never_runs(gem, "070-quote-ends-first", "its quote or list item ends before its fence is closed", 99),
        never_runs(gem, "080-in-a-comment", "it is inside an HTML comment", 109),
    ]


def unclosed_block_never_runs(slug, line, place):
    return lambda gem: gem["warnings"].insert(place, never_runs(gem, slug, "its fence is never closed", line))


def values_stay_as_typed(gem):
    gem.update(blast_radius="false", tags=["1", "yes", "1.50", "2026-01-02", ""])
    inputs = {each["name"]: each for each in gem["inputs"]}
    typed = {
        "BOOL_YES": "yes",
        "BOOL_OFF": "off",
        "OCTAL": "010",
        "HEX": "0x1F",
        "FLOAT": "1.10",
        "UNDERSCORED": "1_000",
        "COMMA": "1,000",
        "CLOCK": "12:30",
        "MOMENT": "2026-01-02T03:04:05Z",
        "LIST": "[a, 1]",
        "MAP": "{a: 1}",
    }
    for name, default in typed.items():
        inputs[name]["default"] = default
    inputs["lower_ok"]["prompt"] = "7"
    inputs["SECRET_STRING"]["secret"] = True


def a_numeric_title_is_text(gem):
    document(gem, "50-number-title")["title"] = "404"


def more_attributes_are_read_as_meant(gem):
    document(gem, "060-string-true").update(destructive=True, timeout=10)
    document(gem, "080-comment-on-two-lines").update(kind="verify", timeout=5)
    gem["verify_documents"] = ["080-comment-on-two-lines"]


def latin_1_is_read_as_windows_1252(gem):
    gem["title"] = "Latin-1 café"
    gem["warnings"] = ["latin1.md is not UTF-8, so it was read as Windows-1252; save it as UTF-8"]
    document(gem, "010-first")["blocks"][0].update(code="echo one\necho two # é\n", digest="2e2e66196e04e848")


def yaml_problems_are_in_our_words(gem):
    problems = [
        "is not valid YAML: did not find expected ',' or ']'",
        "may not use YAML aliases (& and *)",
        "is not valid YAML: did not find expected node content",
        "is not valid YAML: did not find expected ',' or '}'",
    ]
    for index, problem in enumerate(problems):
        gem["warnings"][index] = re.sub(
            r"parsed \(.*\): <", f"parsed (it {problem}): <", gem["warnings"][index]
        )


DIFFERENCES = {
    "clean/encodings/latin1": latin_1_is_read_as_windows_1252,
    "clean/syntax/fences": hidden_and_cut_short_blocks_never_run,
    "clean/syntax/flags": more_attributes_are_read_as_meant,
    "clean/syntax/ordering": a_numeric_title_is_text,
    "clean/syntax/yaml-values": values_stay_as_typed,
    "warns/dir-attributes": unclosed_block_never_runs("020-left-open", 1, place=4),
    "warns/open-preamble": unclosed_block_never_runs("runbook", 5, place=1),
    "warns/sections": unclosed_block_never_runs("020-left-open", 37, place=4),
    "warns/step-attributes": yaml_problems_are_in_our_words,
}
NOW_LOAD = {"rules-in-section": "Two rules open a section", "symbol": ":symbol", "utf16": "Sixteen bits"}
REWORDED = {
    "bad-step": "010-oops.md: front matter is not valid YAML: mapping values are not allowed in this context",
    "bad-yaml": "front matter is not valid YAML: did not find expected ',' or ']'",
    "interpreters-quote": (
        "interpreters-quote.md: the interpreter for python cannot be split into words: no closing quotation"
    ),
}
LOADED = sorted(name for name in PARSED if "error" not in gems(name))
FAILED = sorted(name for name in PARSED if gems(name).get("error_when_loaded_alone"))


def without_place(error):
    return error and re.sub(r" \(/.*:\d+\)$", "", error)


def load_as(gem):
    return load_runbook(gem["main_path"] if gem["single_file"] else gem["dir"], slug=gem["slug"])


def test_the_samples_are_all_there():
    assert (len(LOADED), len(FAILED)) == (30, 13)


@pytest.mark.parametrize("name", LOADED)
def test_a_runbook_loads_as_the_gem_loads_it(name):
    expected = comparable(gems(name))
    if name in DIFFERENCES:
        DIFFERENCES[name](expected)
    assert ours(load_as(expected)) == expected


@pytest.mark.parametrize("name", LOADED)
def test_a_blocks_line_is_in_the_file_where_the_gem_counts_from_the_body(name):
    gem = gems(name)
    for step in load_as(gem).documents.values():
        lines = step.path.read_bytes().split(b"\n")
        counted = [each for each in gem["documents"] if each["slug"] == step.slug][-1]["blocks"]
        assert len({block.line - each["line"] for block, each in zip(step.blocks, counted, strict=True)}) <= 1
        for block in step.blocks:
            assert re.search(rb"(```|~~~) *" + block.lang.encode(), lines[block.line - 1])


@pytest.mark.parametrize("name", FAILED)
def test_a_broken_runbook_fails_as_it_does_in_the_gem(name):
    gem = gems(name)
    if gem["slug"] in NOW_LOAD:
        assert load_runbook(gem["path"]).title == NOW_LOAD[gem["slug"]]
        return
    with pytest.raises(RunbookError) as raised:
        load_runbook(gem["path"])
    assert without_place(str(raised.value)) == REWORDED.get(gem["slug"], gem["error"])
    assert Path(gem["path"]).name in str(raised.value) or "runbook.md" in str(raised.value)


def tree(folder):
    return {
        **pick(folder, "slug name"),
        "readme": bool(folder.readme),
        "runbooks": [entry.slug for entry in folder.entries],
        "folders": [tree(each) for each in folder.folders],
    }


@pytest.mark.parametrize("name", ["clean", "warns", "broken"])
def test_a_library_lists_what_the_gem_lists(name):
    gem = json.loads((GEM / "parsed" / f"{name}.library.json").read_text("utf-8"))
    entries = {entry["slug"]: entry for entry in gem["entries"]}
    if name == "clean":
        entries["encodings/latin1"].update(title="Latin-1 café", warnings=1)
        entries["syntax/fences"]["warnings"] += 3
    elif name == "warns":
        for slug in ("dir-attributes", "open-preamble", "sections"):
            entries[slug]["warnings"] += 1
    else:
        for slug, error in REWORDED.items():
            entries[slug]["error"] = error
        for slug, title in NOW_LOAD.items():
            entries[slug].update(title=title, error=None, steps=1)
        entries["utf16"].update(steps=0, warnings=1)
        gem["tree"]["runbooks"].sort(key=lambda slug: entries[slug]["title"].lower())

    library = Library.load(GEM / "runbooks" / name)

    assert gem["entries"] == [
        {
            **pick(entry, "slug name folder title single_file"),
            "steps": len(entry.runbook.steps) if entry.runbook else 0,
            "warnings": len(entry.runbook.warnings) if entry.runbook else 0,
            "error": without_place(entry.error),
        }
        for entry in library.entries
    ]
    assert tree(library.tree) == gem["tree"]
