"""However a record is damaged, each command gives an answer or one clear line."""

import json

import pytest
from hypothesis import given, settings, strategies as st

from tests.history.support import JOB, cli, make_run, one_block
from tests.history.test_people import shared_run

COMMANDS = [
    *(
        f"history {name} RUN"
        for name in ("show", "events", "output", "checklist", "request", "record", "log")
    ),
    *(f"history export RUN --format {format}" for format in ("md", "html", "trace", "runbook")),
    *("history inspect RUN", "history verify RUN", "history diff RUN RUN", "history show RUN --json"),
    *(
        "history list",
        "history list --failed",
        "history timeline --why INC-",
        "history stats",
        "history grep e RUN",
        "history show latest",
    ),
    *("store", "store sweep 2999-01-01", "store compact", "undo RUN --force --diff"),
]
ODD = st.sampled_from(
    [
        *(None, True, 0, -1, 10**400, 1e308, float("nan"), [], [None], [[]], {}, {"a": None}, {"a": {}}),
        *("", "..", "/", "\0", "\ud800", "\x1b[2J", "x" * 5000, "running", "interrupted", "pending"),
        *("open", "execute", "finished", "step", "ack", "inputs", "variables", "version", "closed", "note"),
        *("handover", "approval", "approval_request", "approval_override", "approval_void", "keys"),
        *("1970-01-01T00:00:00+23:59", "9998-12-31T23:59:59-23:59", "2026-01-01"),
    ]
)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutated(data, original, is_journal):
    value = [json.loads(line) for line in original.splitlines()] if is_journal else json.loads(original)
    if is_journal and data.draw(st.booleans()):
        value.pop()
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(slots(value))
        holder, key = places[data.draw(st.integers(0, 10**6)) % len(places)]
        if data.draw(st.integers(0, 4)):
            holder[key] = json.loads(json.dumps(data.draw(ODD)))
        else:
            del holder[key]
    text = "".join(f"{json.dumps(each)}\n" for each in value) if is_journal else json.dumps(value)
    return text[: data.draw(st.integers(0, len(text)))] if data.draw(st.integers(0, 15)) == 15 else text


@pytest.mark.parametrize(
    "target",
    ["run.json", "record.jsonl", "open record.jsonl", "shared record.jsonl", "session.json", "gem run.json"],
)
def test_damaged_records(root, request, target):
    if target.startswith("gem"):
        name = "rotate-keys"
        gem = request.getfixturevalue("gem")
        for other in ("data", "net", "endings", "odd-output"):
            (gem / other).rename(gem.parent / other)
    elif target.startswith("shared"):
        name = shared_run(root, root.parent).slug
    else:
        name = "job"
        backed_up = one_block("echo x > made").replace("\n", "\n<!-- backup: [made, job.md] -->\n", 1)
        run = make_run(root, JOB + backed_up.replace("bash run", "bash run capture=X"))
        if target.startswith("open"):
            (run.record.dir / "run.json").write_text('{"status": "running"}')
    file = target.split()[-1]
    path = next((root / ("sessions" if file == "session.json" else name)).rglob(file))
    original = path.read_text()

    @settings(max_examples=settings.default.max_examples // 5)
    @given(st.data())
    def check(data):
        path.write_text(mutated(data, original, file == "record.jsonl"))
        for command in COMMANDS:
            result = cli(*command.replace("RUN", name).split())
            assert result.status in (0, 1)
            if result.status and not result.raw:
                assert result.err.count("\n") == 1, (command, result)
            assert command.startswith("history export") or b"\x1b" not in result.raw, command

    check()
