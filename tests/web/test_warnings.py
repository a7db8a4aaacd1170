"""What the page says before anything runs, and under load."""

import resource

from tests.engine.support import block, steps
from tests.support import write


def test_an_unknown_attribute_is_shown_with_the_runbook_and_with_its_step(job):
    server = job("## Drop\n<!-- only_if: never -->\n\n```bash run\n:\n```\n")
    for path in ("/", "/steps/010-drop"):
        assert "only_if&#39; is ignored" in server.get(path).text


def test_a_secret_placeholder_has_a_password_field(serve, tmp_path):
    server = serve(write(tmp_path / "job.md", "## Go\n```sh\nAPI_TOKEN=<value> tool <pod>\n```\n"), "--adopt")
    server.open()
    fields = server.get("/steps/010-go").text.split('name="placeholders[')[1:]
    assert {each.partition("]")[0]: 'type="password"' in each.partition(">")[0] for each in fields} == {
        "VALUE": True,
        "POD": False,
    }


def test_the_page_still_answers_at_the_limit_on_open_files(job):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    server = job(steps(*[("bash run", "sleep 60")] * 70), preexec_fn=limit)
    assert {server.start(block(n))["state"] for n in range(1, 71)} == {"running", "failed"}
    with server.client() as new_connection:
        assert new_connection.get("/").status_code == 401
    assert "too many blocks are running" in server.log()
    assert "Traceback" not in server.printed()
