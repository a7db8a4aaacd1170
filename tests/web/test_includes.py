"""Text that comes from an included runbook."""

from tests.web.books import with_include, words


def test_each_text_links_from_its_own_file(serve, tmp_path):
    server = serve(with_include(tmp_path / "lib"))
    server.open("team/job")
    page = server.get("/steps/010-drain--stop")
    assert "Included from ../common/drain.md" in words(page)
    for link in ("/files/common/notes.txt", "/files/common/map.svg", "/files/team/notes.txt"):
        assert f'"{link}"' in page.text
    assert '"/steps/010-drain--wait?runbook=team%2Fjob#wait"' in page.text
    assert server.run("010-drain--stop-1")["output"] == "draining db1\n"
    assert server.get("/docs/common/drain.md").headers["location"] == "/?runbook=common%2Fdrain"


def test_an_include_does_not_widen_what_is_served(serve, tmp_path):
    server = serve(with_include(tmp_path / "lib") / "team/job.md")
    page = server.get("/steps/010-drain--stop")
    assert "draining" in words(page)
    assert "common/notes.txt" not in page.text
    assert "map.svg" not in page.text
    assert server.get("/files/..%2Fcommon/notes.txt").status_code == 404
