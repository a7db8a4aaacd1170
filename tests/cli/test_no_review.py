"""With nobody to correct a guess, a guess only warns."""

from tests.cli.terminal import fence
from tests.support import write

GUESSED = (
    "# Job\n## Go\nSSH to the mail server and run:\n"
    + fence("touch TARGET_POD", "bash")
    + "In another terminal:\n"
    + fence("touch new", "")
)


def test_a_guess_neither_stops_a_block_nor_starts_one(job):
    write(job.path, GUESSED)
    done = job.run("--adopt", "--no-review")
    assert (done.returncode, job.made("TARGET_POD"), job.made("new")) == (0, True, False)
    assert all(words in done.stdout for words in ("runs here, though", "runs as written", "is left out"))


def test_a_guessed_value_can_be_given(job):
    write(job.path, GUESSED)
    assert job.run("--adopt", "--no-review", "--input", "TARGET_POD=web").returncode == 0
    assert (job.made("web"), job.made("TARGET_POD")) == (True, False)


def test_a_resumed_run_keeps_that_value(job):
    write(job.path, "# Job\n## Go\n" + fence("test -e ready && touch TARGET_POD", "bash"))
    assert job.run("--adopt", "--no-review", "--input", "TARGET_POD=web").returncode == 1
    write(job.path.parent / "ready", "")
    assert job.run("--adopt", "--no-review", "--resume").returncode == 0
    assert (job.made("web"), job.made("TARGET_POD")) == (True, False)


def test_a_block_that_may_be_back_here_still_does_not_run(job):
    back = "## Back on your laptop\n" + fence("touch made", "bash")
    write(job.path, "# Job\n## In\n" + fence("su nobody", "bash") + back)
    done = job.run("--adopt", "--no-review", "--step", "back-on-your-laptop")
    assert (done.returncode, "for your own terminal" in done.stderr, job.made("made")) == (1, True, False)
