import html

from runsheets import History
from tests.engine.support import stored
from tests.support import runsheets, write
from tests.web.serving import serving


def test_each_execution_is_shown_with_the_values_that_it_had(root, tmp_path):
    path = write(tmp_path / "notes.md", "# Notes\n\n## Tidy\n```sh\ntrue <old dir> <admin password>\n```\n")
    with serving(path, root, "--adopt") as server:
        server.open()
        for directory in ("/srv/first", "/srv/<b>second"):
            values = {"OLD_DIR": directory, "ADMIN_PASSWORD": "swordfish"}
            assert server.post("/run/values", placeholders=values).status_code < 400
            assert server.run("010-tidy-1", review="agreed")["success"]
        pages = [server.get("/run").text, History(root).export("latest", format="html")]
        server.end()
        texts = [server.log(), runsheets("history", "show", "latest", "--runs-dir", root).stdout]
    texts += [History(root).export("latest", format=format) for format in ("md", "trace")]
    assert ["<b>second" in page for page in pages] == [False, False]
    for text in (*texts, *map(html.unescape, pages)):
        assert text.index("<old dir>") < text.index("/srv/first") < text.index("/srv/<b>second")
        assert ("[secret]" in text, "swordfish" in text) == (True, False)
    assert b"swordfish" not in stored(root)
