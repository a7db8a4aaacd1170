"""Files as people save them give the same runbook, or one line that names the cause."""

import codecs
import os

import pytest
import yaml

from runsheets import limits, yaml_text
from runsheets.errors import RunbookError
from runsheets.runbook.load import load_runbook
from runsheets.textfile import decode, read_text
from runsheets.yaml_text import YamlError, read_mapping
from tests.runbook.helpers import book, load
from tests.support import write

TEXT = (
    "---\ntitle: Café – 5 €\n---\n\n## Go\n<!-- timeout: 9 -->\n\n```bash run\necho é\n\techo tab\n```\n\n"
    "```text expect\né\n```\n"
)
SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16-le": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "windows-1252": TEXT.encode("cp1252"),
    "blank-lines-first": f"\n \n{TEXT}".encode(),
    "no-final-newline": TEXT.rstrip().encode(),
    "tabs": TEXT.replace("## ", "##\t").replace(": ", ":\t").replace("bash ", "bash\t").encode(),
    "trailing-blanks": "".join(
        f"{line}\n" if line.lstrip().startswith(("echo", "é")) else f"{line} \t\n"
        for line in TEXT.splitlines()
    ).encode(),
}


def meaning(path, data):
    path.write_bytes(data)
    runbook = load_runbook(path)
    steps = [(step.slug, step.title, step.timeout) for step in runbook.steps]
    return runbook.title, steps, [(each.digest, each.expect_for) for each in runbook.blocks.values()]


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_it_reads_the_same(tmp_path, form):
    path = tmp_path / "réparer la file.md"
    assert meaning(path, TEXT.encode()) == meaning(path, SAVED[form])
    runbook = load_runbook(path)
    assert runbook.sources == {path.name: SAVED[form]}
    assert len(runbook.warnings) == (form == "windows-1252")
    assert read_text(path).split("\n")[runbook.find_block("010-go-1").line] == "echo é"


def test_every_byte_of_windows_1252_round_trips():
    data = bytes(range(1, 256))
    assert decode(data).encode(decode(data).exact) == data


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\x80 \x81\x8d\x8f\x90\x9d", "€ \x81\x8d\x8f\x90\x9d"),
        (codecs.BOM_UTF8 + b"caf\xe9", "café"),
        (codecs.BOM_UTF32_BE + "é".encode("utf-32-be"), "é"),
        (b'<?xml encoding="koi8-r"?>\xe9\x81', '<?xml encoding="koi8-r"?>é\x81'),
        (b'<meta charset="koi8-r">\xe9\x81', '<meta charset="koi8-r">é\x81'),
        *(("".encode(encoding), "") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
    ],
)
def test_unusual_bytes_are_decoded_quietly_and_round_trip(caplog, data, text):
    decoded = decode(data)
    assert (decoded.exact, decoded.encode(text), caplog.messages) == (text, data, [])


def refusal(path):
    with pytest.raises(RunbookError) as raised:
        load_runbook(path)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT.encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (TEXT.encode("utf-16")[:-1], "is not valid UTF-16"),
        (TEXT.encode("utf-32")[:-1], "is not valid UTF-32"),
        (b"", "is not a runbook"),
        (b"---\ntitle: T\n\n## Go\n", "no closing --- line"),
        (b"---\ntitle: T\ntags:\n\t- a\n---\n", "indented with a tab; use spaces ({}:4)"),
        (b"\n\n---\ntitle: T\nx: a: b\n---\n", "({}:5)"),
        (b"---\ntitle: T\nx: 'open\ny: z\n---\n", "({}:3)"),
        (b"---\ntitle: T\nx: !!python/name:os.system\n---\n", "may not use YAML tags"),
        (b"---\ntitle: T\nx: \x1b\n---\n", "control character ({}:3)"),
        (b"---\ntitle: T\ninterpreters: {sql: ''}\n---\n", "must map a language to a command"),
        (b"---\ntitle: T\nx: " + b"[" * 100_000 + b"\n---\n", "over the limit of 50 levels ({}:3)"),
        (b"---\ntitle: " + b"x" * limits.FRONT_MATTER + b"\n---\n", "over the limit of 256 KiB"),
        (b"---\ntitle: T\ninputs: [{name: A, default: %b}]\n---\n" % (b"x" * 65537), "limit of 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, data, cause):
    path = tmp_path / "book.md"
    path.write_bytes(data)
    assert cause.format(path) in refusal(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    path = write(tmp_path / "book.md", book())
    os.truncate(path, 1 << 36)
    assert refusal(path) == f"{path} is over the limit of 8 MiB"


def test_a_file_at_the_limit_loads(tmp_path):
    path = write(tmp_path / "book.md", book().ljust(limits.MARKDOWN_FILE, "x"))
    assert len(load_runbook(path).steps) == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "is not a regular file"),
        (os.mkdir, "is a directory"),
        (lambda path: path.symlink_to("gone"), "cannot be read: No such file or directory"),
        (lambda path: path.symlink_to(path), "cannot be read: Too many levels of symbolic links"),
    ],
)
@pytest.mark.parametrize("name", ["steps/x.md", "verify.md"])
def test_a_document_that_is_no_file(tmp_path, name, make, cause):
    write(tmp_path / "runbook.md", book())
    (tmp_path / "steps").mkdir()
    make(tmp_path / name)
    assert refusal(tmp_path) == f"{tmp_path / name} {cause}"


def test_a_path_that_holds_no_runbook(tmp_path):
    assert refusal(tmp_path / "gone.md") == f"no such runbook: {tmp_path}/gone.md"
    assert refusal(tmp_path) == f"{tmp_path} is a directory with no runbook.md"


@pytest.fixture(params=[yaml_text._Parser, yaml.BaseLoader], ids=["usual", "without-libyaml"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(yaml_text, "_Parser", request.param)


@pytest.mark.usefixtures("either_parser")
def test_yaml_scalars_stay_as_typed():
    fields = read_mapping("é: [010, 1:30, 2024-13-45, yes, '~', ~]\nb: 1\nb: \"x\\0y\" # Last.\nc:\n")
    assert fields == {"é": ["010", "1:30", "2024-13-45", "yes", "~", None], "b": "xy", "c": None}
    assert (fields.line("b"), fields.typed("b")) == (3, '"x\\0y"')


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "text",
    ['a: "\\ud800"', 'a: "\\UFFFFFFFF"', "a: \x07", "a: 1\n--- \nb: 2", "a: @@", "a: !zq!x y", 'a: "\\@"'],
)
def test_bad_yaml_is_refused_without_being_quoted(text):
    with pytest.raises(YamlError) as raised:
        read_mapping(text)
    assert not {"@", "zq"} & set(str(raised.value).replace("'", " ").replace("!", " ").split())


def test_a_title_is_one_line(tmp_path):
    assert load(tmp_path, "", "title: |\n  One\n  two\n").title == "One two"
