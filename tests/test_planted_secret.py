"""One secret, printed in every form that the manual claims, is in no file, answer or line on the terminal."""

import os
import subprocess
import sys

import pytest

from tests.engine.support import stored
from tests.support import runbook_from, runsheets
from tests.web.serving import serving

SECRET = "Zq7'plan ted&\"s3cr/et?>>x\nsecond-Wv9-line\\$é"
PYTHON = (
    f"{sys.executable} -c 'import base64, json, os, urllib.parse as u; k = os.environ[\"KEY\"]; print({{}})'"
)

# Each prints one form, which must be there without runsheets and nowhere with it.
FORMS = [
    'echo "$KEY"',
    "echo $KEY",
    'echo "$KEY" | tail -n 1',
    'printf %s "${KEY:0:9}"; sleep 0.1; printf "%s\\n" "${KEY:9}"',
    'printf %s "$KEY" | base64',
    'printf %s "a$KEY" | base64',
    'printf %s "ab$KEY" | base64',
    'printf "%q\\n" "$KEY"',
    '(set -x; : "$KEY")',
    'echo "$KEY" | grep --color=always e',
    *map(PYTHON.format, ["base64.urlsafe_b64encode(k.encode()).decode()", "k.encode().hex()"]),
    *map(PYTHON.format, ["json.dumps(k)", "u.quote(k)", "u.quote_plus(k)"]),
]


def telling_pieces(code):
    """Every stretch of 12 bytes that a form holds."""
    env = os.environ | {"KEY": SECRET}
    printed = subprocess.check_output(["bash", "-c", code], env=env, stderr=subprocess.STDOUT).strip()
    return {printed[start : start + 12] for start in range(len(printed) - 11)}


@pytest.mark.parametrize("source", ["input", "environment", "capture"])
def test_a_planted_secret_is_nowhere(root, tmp_path, monkeypatch, source):
    pieces = [telling_pieces(code) for code in FORMS]
    assert all(pieces)
    (tmp_path / "vault").write_text(SECRET)
    if source == "environment":
        monkeypatch.setenv("PLANTED_TOKEN", SECRET)
    code = "\n".join(
        [
            "KEY=${PLANTED_TOKEN:-$PLANTED}" if source == "environment" else "KEY=$PLANTED",
            "export KEY",
            *FORMS,
        ]
    )
    first = "bash run capture-secret=PLANTED\ncat ../vault" if source == "capture" else "bash run\n:"
    body = f"## Go\n```{first}\n```\n```bash run\n{code}\n```\n```text expect\nsomething else\n```\n"
    front = "carry: true\n" + ("inputs: [{name: PLANTED, secret: true}]" if source == "input" else "")
    runbook = runbook_from(tmp_path / "books", body, front)

    with serving(runbook.path, root, "--verbose") as server:
        server.open(PLANTED=SECRET)
        server.run("010-go-1")
        with server.tab("010-go-2", regions=["facts:010-go-2"]) as tab:
            done = server.run("010-go-2")
            heard = b""
            while len(heard) < done["output_size"]:
                heard += tab.output()[1]
        with server.tab("010-go-2", regions=["inputs:"]) as tab:
            heard += str(tab.first).encode()
        server.post("/session/notes", note=f"it was {SECRET}")
        server.post("/steps/010-go/mark", status="done", note=SECRET)
        run = f"/runs/{server.record('job')['id']}"
        paths = [
            "/",
            "/steps/010-go",
            "/session",
            run,
            f"{run}/download?format=html",
            f"{run}/download?format=md",
        ]
        paths += [f"/executions/{done['id']}", f"/executions/{done['id']}/output"]
        answers = [server.get(path).raise_for_status().content for path in paths]
        answers += [server.end().content, server.printed().encode()]

    assert heard.count(b"[redacted PLANTED") >= len(FORMS)
    for command in (["events", "--json"], ["request"], ["export", "--format", "trace"]):
        answers.append(
            runsheets("history", *command, "latest", "--runs-dir", root, check=True).stdout.encode()
        )
    everything = b"\n".join([stored(root), heard, *answers])
    assert [
        (code, piece)
        for code, each in zip(FORMS, pieces, strict=True)
        for piece in each
        if piece in everything
    ] == []
