from runsheets.runbook.adopt.report import report_lines
from runsheets.runbook.model import Runbook

FENCES = ["uptime", "rm -r <old dir>", "ls <%= dir %>", "ssh db\x1b-1", "df"]


def test_the_report_counts_and_explains(tmp_path):
    (tmp_path / "disk.md").write_text("# Disk\n" + "".join(f"\n```bash\n{code}\n```\n" for code in FENCES))
    (tmp_path / "notes.md").write_text("# Notes\n\n```text\nuptime\n```\n")
    runbooks = [Runbook.load(path, adopt=True) for path in sorted(tmp_path.iterdir())]
    assert report_lines(runbooks) == [
        "disk: 1 ready, 1 needs values, 2 need your terminal, 1 cannot run",
        "  line 7: needs OLD_DIR; looks destructive: `rm -r <old dir>`",
        "  line 11: cannot run: it holds a template tag, <% %>, which is never evaluated",
        "  line 15: needs your terminal: `ssh db\\x1b-1` opens a shell elsewhere",
        "  line 19: needs your terminal: it comes after `ssh db\\x1b-1` (line 15), with no `exit` between",
        "notes: no blocks to run",
        "Total in 2 files: 1 ready, 1 needs values, 2 need your terminal, 1 cannot run",
    ]
