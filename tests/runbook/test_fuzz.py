"""Whatever a file holds, loading gives a runbook or a RunbookError, and the page agrees with it."""

import contextlib

import pytest
from hypothesis import assume, given, strategies as st

from runsheets.errors import RunbookError
from runsheets.runbook.load import load_runbook
from runsheets.runbook.markdown import block_of, new_parser, parsed_outline
from runsheets.runbook.outline import plain_outline
from runsheets.runbook.secret_defaults import blank_text
from tests.runbook.helpers import load_files, section


def one_of(*lists):
    return st.sampled_from(";".join(lists).split(";"))


def joined(pieces, separator="", **sizes):
    return st.lists(pieces, **sizes).map(separator.join)


PREFIXES = st.sampled_from(["", "", "", "", "", " ", "  ", "    ", "\t", "> ", "- ", "1. ", "   - "])
LINES = one_of(
    "```bash run;```bash run\nx\n```;```;````;~~~sh destructive;~~~;```text expect;```a`;## Step;## Verify",
    "## ;# Title #;<!--;-->;<!-- timeout: 5 -->;<!-- a --> <!--;<details>;</summary>;<pre>;</pre>;<b>;<?",
    "---;===;kind: manual;a | b;--|--;[a]:;[a]: b 'c;text;;;\u2028;\xa0",
)
MARKDOWN = joined(st.tuples(PREFIXES, LINES).map("".join), "\n", min_size=5, max_size=40)
LIST_PIECES = [
    *("", "", "text", "  text", "    text", "> text", "## Go", "<!-- x -->", " - item", "   - item"),
    *("| a | b |", "| - | - |", "a | b", "## a | b"),
    *(f"{marker} item" for marker in ("-", "1.", "2)", "10.")),
    *(
        f"{indent}```sh\n{code}\n{indent}```"
        for indent in ("", " ", "  ", "   ", "    ")
        for code in (f"{indent}a\n\n{indent}\tb\n{indent} ", " c")
    ),
]
NEARLY_PLAIN = joined(
    st.one_of(
        st.sampled_from(
            ["", "text", "**a**", "`a` | b", "  - a", "> a", "2) a", "- a", "<!-- a -->", "## A  b"]
        ),
        st.tuples(st.sampled_from(["```", "```sh run ", "``` \xa0"]), PREFIXES, LINES).map(
            lambda parts: f"{parts[0]}\n{parts[1]}{parts[2]}\n```"
        ),
        st.text("#`a \\\t\xa0\x0c", max_size=5).map("## {}".format),
        st.tuples(PREFIXES, LINES).map("".join),
    ),
    "\n",
    max_size=8,
)
YAML_PIECES = one_of(
    "title;inputs;name;default;secret;choices;pattern;interpreters;timeout;cwd;backup;role;kind;true;010",
    ": ;: ;: ;, ;\n;\n  ;\n  - ;[;];{;};';\";\\;&a ;*a;!;? ;#;~;\t;>;|;%;é;\x85;\ufeff;...",
)
YAML = joined(st.one_of(YAML_PIECES, YAML_PIECES, st.text(max_size=2)), max_size=20)
FLAGS = one_of("run;background;expect;interactive;retry=;delay=;capture=;capture-secret=;3;A;.")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "book.md"

    def load(data, **options):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return load_runbook(path, **options)

    return load


@given(body=MARKDOWN, adopt=st.booleans())
def test_the_page_shows_exactly_the_blocks_that_are_not_hidden(load, body, adopt):
    parser = new_parser()
    for step in load(f"---\ntitle: T\n---\n{body}\n", adopt=adopt).documents.values():
        fences = [token for token in parser.parse(step.body) if token.type == "fence"]
        tokens = [token for token in fences if token.info.strip() or block_of(step, token)]
        shown = [block for block in step.blocks if "inside" not in (block.disabled or "")]
        assert [block_of(step, token) for token in tokens] == shown
        assert [token.content for token in tokens] == [block.fence for block in shown]


@given(NEARLY_PLAIN)
def test_the_shortcut_agrees_with_the_parser_or_declines(text):
    assert plain_outline(f"{text}\n", 7) in (None, parsed_outline(f"{text}\n", 7))


@given(st.lists(st.sampled_from(LIST_PIECES), max_size=8).map("\n".join))
def test_the_shortcut_agrees_on_fences_in_lists(text):
    assert plain_outline(f"{text}\n", 7) in (None, parsed_outline(f"{text}\n", 7))


def test_the_shortcut_takes_ordinary_text():
    text = "Words.\n\n## Go\n<!-- timeout: 5 -->\n\n- **a**\n\n```bash run\n## x\n```\n"
    text += "\n1. Then\n   this:\n\n   ```sh\n   a\n\n     b\n   ```\n"
    assert plain_outline(text, 1) == parsed_outline(text, 1)


@given(yaml=YAML, start=st.sampled_from(["", "title: T\n", "title: T\ninputs:\n- secret: on\n  default: "]))
def test_any_front_matter_gives_a_runbook_or_an_error(load, start, yaml):
    text = f"---\n{start}{yaml}\n---\n## Go\n"
    assert blank_text(text).count("\n") == text.count("\n")
    with contextlib.suppress(RunbookError):
        assert load(text).title


@given(secret=st.text(max_size=20), prompt=st.text(max_size=20))
def test_no_secret_default_survives(load, secret, prompt):
    text = (
        f"---\ntitle: T\ninputs:\n- prompt: '{prompt}'\n  secret: true\n  default: 'hunter2{secret}'\n---\n"
    )
    assume("---" not in prompt)
    assert "hunter2" not in blank_text(text)


@given(yaml=YAML, flags=joined(joined(FLAGS, max_size=2), " ", max_size=5))
def test_attributes_and_flags_never_stop_a_load(load, yaml, flags):
    comment = yaml.translate(dict.fromkeys(map(ord, "\0\r\n")))
    runbook = load(f"---\ntitle: T\n---\n## A\n<!-- kind: {comment} -->\n## B\n```bash {flags}\n```\n")
    assert runbook.steps[-1].blocks[0].flags == tuple(flags.split())


@given(mark=st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"---\ntitle: "]), data=st.binary())
def test_any_bytes_give_a_runbook_or_an_error(load, mark, data):
    with contextlib.suppress(RunbookError):
        assert load(mark + data + b"\n---\n").title


GUARDS = one_of(
    "include: b.md;include: b.md;include: c.md;include: [b.md, c.md]",
    "include: .;with: {A: $A};with: {A: ${S}x}",
    "with: {A: $TARGET};with: {A: };on: web;on: local;on: ssh:$A;each: R in $A;batch: 2",
    "when: A;when: C in ['a', 'b']",
    "ask: A;always: true;approval: true;kind: manual;role: verify;';[;}",
)
SECTIONS = st.builds(
    section,
    one_of("Go;Go;Go;Verify;Rollback;Rollback"),
    joined(GUARDS, ", ", max_size=3),
    st.sampled_from([None, "", "capture=C", "undoes=go", "on=web", "on=local"]),
)
FRONTS = joined(
    one_of(
        "inputs: [{name: A, default: a}]",
        "inputs: [{name: A, optional: true}, {name: S, secret: true, fetch: x}]",
        "targets: {web: {ssh: $A}};targets: {web: {ssh: w}}",
        "environments: {p: {targets: {web: {ssh: p}}}, q: }",
    ),
    "\n",
    max_size=2,
)
FILES = st.tuples(FRONTS, joined(SECTIONS, "Words.\n", max_size=3))


@given(
    a=FILES, b=FILES, c=st.tuples(FRONTS, st.just(section("Go", flags="") + section("Rollback", flags="")))
)
def test_any_includes_give_a_whole_runbook_or_an_error(tmp_path_factory, a, b, c):
    try:
        unbound = load_files(tmp_path_factory.getbasetemp() / "includes", a=a, b=b, c=c)
    except RunbookError:
        return
    for runbook in (unbound, *(each for each in unbound.bound.values() if not isinstance(each, str))):
        blocks = [block for step in runbook.documents.values() for block in step.blocks]
        known = {"TARGET", "C", *runbook.captured_by, *(each.name for each in runbook.inputs)}
        assert list(runbook.blocks.values()) == blocks
        assert [step.position for step in runbook.numbered.values()] == list(range(1, len(runbook.steps) + 1))
        assert len({block.on for block in blocks if block.on}) == len({b.on.text for b in blocks if b.on})
        for block in (block for block in blocks if block.executable):
            assert block in runbook.part_of(block).blocks
            assert set(block.undoes) <= set(runbook.numbered)
            assert {*block.needs, *(name for each in block.bindings for name in each.sources)} <= known


@given(key=one_of("when: ;with: {A: ;ask: ;include: "), yaml=YAML)
def test_any_guard_gives_a_runbook_or_an_error(load, key, yaml):
    comment = yaml.translate(dict.fromkeys(map(ord, "\0\r\n")))
    with contextlib.suppress(RunbookError):
        assert load(f"---\ntitle: T\n---\n## A\n<!-- {key}{comment} -->\n## B\n").steps[-1].title == "B"


@given(yaml=YAML, start=one_of("; {a: {inputs: {A: ;\n  a:\n    inputs:\n      A: ;\n  a:\n    targets: "))
def test_any_environments_give_a_runbook_or_an_error(load, start, yaml):
    text = f"---\ntitle: T\nenvironments:{start}{yaml}\n---\n## Go\n"
    assert blank_text(text).count("\n") == text.count("\n")
    with contextlib.suppress(RunbookError):
        assert load(text).title
