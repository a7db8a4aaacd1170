from runsheets.web.live import WINDOW

GATED = "## Go\n```bash run\nprintf 'go? '; until [ -e gate ]; do sleep 0.02; done; echo went\n```"


def test_output_is_pushed_at_once_and_resumes_from_an_offset(job, tmp_path):
    server = job(GATED)
    with server.tab("010-go-1") as tab:
        execution = server.start("010-go-1")
        assert tab.output() == ({"block": "010-go-1", "execution": execution["id"], "offset": 0}, b"go? ")
    (tmp_path / "books" / "gate").touch()
    server.wait(execution)
    with server.tab("010-go-1", offsets={execution["id"]: 4}) as tab:
        head, data = tab.output()
    assert (head["offset"], data) == (4, b"went\n")


def test_only_regions_that_changed_are_sent(job):
    server = job(GATED)
    with server.tab(regions=["steps:", "notes:", "status:gone-1", "macro:x"]) as tab:
        assert list(tab.first["regions"]) == ["steps:", "notes:"]
        server.post("/steps/010-go/mark", status="done")
        assert list(tab.news(lambda news: news["regions"])["regions"]) == ["steps:"]


def test_a_tab_that_reads_nothing_holds_up_no_block_and_then_skips_ahead(job):
    server = job("## Go\n```bash run\nyes | head -c 30000000; echo end\n```", "", "-q", "--log-level", "warn")
    with server.tab("010-go-1") as tab:
        size = server.run("010-go-1")["output_size"]
        received, data = 0, b""
        while not data.endswith(b"end\n"):
            head, data = tab.output()
            received += len(data)
            assert len(data) <= WINDOW
    assert head["offset"] + len(data) == size == 30_000_004
    assert received < size
