"""Whatever is done, in whatever order, the verdict agrees with a simple model and with the record."""

import itertools
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from markupsafe import escape

from runsheets import History, Session
from runsheets.record.transcript import prose
from tests.engine.support import killed, verdict_of
from tests.faults.support import scaled
from tests.support import runbook_from

INPUTS = "inputs: [{name: STAGE, default: staging}]"
ROLLBACK = "## Rollback\n```bash run\n: $STAGE\n```\n"
any_one = st.integers(0, 11)


@dataclass(eq=False)
class Work:
    """A block, as the model knows it. Its results need no following, since they are kept right here."""

    name: int
    staged: bool
    edits: int = 0
    last: tuple | None = None  # How it ended, with what code and stage, and after how many rollbacks.
    setbacks: dict = field(default_factory=dict)  # Failed or unknown, by code and stage.

    def markdown(self):
        return f"```bash run\n: {self.name} {self.edits} {'$STAGE' * self.staged}; . ./next\n```\n"


@dataclass(eq=False)
class Step:
    title: str
    blocks: list


class Operations(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.dir, self.numbers = Path(tempfile.mkdtemp()), itertools.count()
        self.works, self.stage, self.rollbacks = [], "staging", 0
        self.steps, self.compared = [self.new_step(), self.new_step()], None
        self.start_session(self.dir / "runs")
        self.run = self.session.open(self.write())

    def teardown(self):
        self.session.end()
        assert History(self.session.root).verify(self.run.record.dir).state == "intact"
        self.the_record_agrees()
        shutil.rmtree(self.dir)

    def start_session(self, root):
        self.session = Session(engineer="on-call", why="a test", runs_root=root)

    def new_work(self):
        self.works.append(Work(number := next(self.numbers), staged=number % 3 != 1))
        return self.works[-1]

    def new_step(self):
        return Step(f"Step {next(self.numbers)}", [self.new_work()])

    def write(self):
        sections = (f"## {step.title}\n{''.join(map(Work.markdown, step.blocks))}" for step in self.steps)
        return runbook_from(self.dir, "".join(sections) + ROLLBACK, INPUTS)

    def edited(self):
        self.write()
        self.run.refresh()

    def pick(self, number):
        """A block, in the model and in the runbook."""
        works = [work for step in self.steps for work in step.blocks]
        blocks = [block for step in self.run.runbook.steps for block in step.blocks]
        return works[number % len(works)], blocks[number % len(works)]

    def start(self, block, code):
        (self.dir / "next").write_text(code)
        self.run.decide_to_repeat(block.step)
        return self.run.execute(block.id)

    def now(self, work):
        return work.edits, self.stage if work.staged else None

    def ended(self, work, result):
        now = self.now(work)
        work.last = result, now, self.rollbacks
        if result == "ok":
            work.setbacks = {then: how for then, how in work.setbacks.items() if then[1] != now[1]}
        elif result != "stopped" and work.setbacks.get(now) != "failed":
            work.setbacks[now] = result

    @rule(number=any_one, result=st.sampled_from(["ok", "ok", "failed", "stopped"]))
    def execute(self, number, result):
        work, block = self.pick(number)
        execution = self.start(block, {"ok": "exit 0", "failed": "exit 3", "stopped": "sleep 99"}[result])
        if result == "stopped":
            execution.stop()
        assert execution.wait().result == result
        self.ended(work, result)

    @rule(number=any_one, status=st.sampled_from(["done", "done", "skipped"]))
    def mark(self, number, status):
        self.run.mark_step(self.pick(number)[1].step, status)

    @rule()
    def do_it_all(self):
        for number in range(sum(len(step.blocks) for step in self.steps)):
            self.execute(number, "ok")
            self.mark(number, "done")
        assert (self.run.verdict.state == "succeeded") == (not any(work.setbacks for work in self.works))

    @rule(stage=st.sampled_from(["staging", "production"]))
    def change_inputs(self, stage):
        self.run.change_inputs({"STAGE": stage})
        self.stage = stage

    @rule(number=any_one)
    def edit_a_block(self, number):
        self.pick(number)[0].edits += 1
        self.edited()

    @rule(number=any_one, place=any_one, kind=st.sampled_from(["block", "step", "move", "rename"]))
    def rearrange(self, number, place, kind):
        step = self.steps[number % len(self.steps)]
        if kind == "block":
            step.blocks.insert(place % 3, self.new_work())
        elif kind == "step":
            self.steps.insert(place % 4, self.new_step())
        elif kind == "move":
            self.steps.remove(step)
            self.steps.insert(place % 4, step)
        else:
            step.title = f"Step {next(self.numbers)}"
        self.edited()

    @precondition(lambda self: len(self.steps) > 1)
    @rule(number=any_one)
    def remove_a_step(self, number):
        del self.steps[number % len(self.steps)]
        self.edited()

    @rule()
    def roll_back(self):
        self.run.decide_to_repeat("rollback")
        self.run.execute("rollback-1").wait()
        self.rollbacks += 1
        assert self.run.verdict.state == "rolled_back"

    @precondition(lambda self: self.run.verdict.state != "succeeded")
    @rule(how=st.sampled_from(["finish", "end", "kill", "kill a block"]), number=any_one, turn=st.booleans())
    def stop_and_resume(self, how, number, turn):
        root, old = self.session.root, self.run
        if how == "kill a block":
            work, block = self.pick(number)
            self.start(block, "sleep 99")
            self.ended(work, "unknown")
        if how.startswith("kill"):
            root = killed(self.session, self.dir / f"runs-{next(self.numbers)}")
        if how == "finish":
            self.session.finish(old)
        else:
            self.session.end()
            self.start_session(root)
        if turn:
            self.stage = "production" if self.stage == "staging" else "staging"
        record = History(root).find(root / "job" / old.record.id)
        self.run = self.session.resume(old.runbook, {"STAGE": self.stage}, record=record)
        for step, known in zip(self.run.runbook.steps, self.steps, strict=True):
            if self.run.state.mark(step.slug) == "done":
                assert not any(self.was_undone(work) for work in known.blocks if self.passed_here(work, old))

    def passed_here(self, work, run):
        codes = [each.block.code for each in run.executions.values()]
        return (
            work.last and work.last[0] == "ok" and any(code.startswith(f": {work.name} ") for code in codes)
        )

    def was_undone(self, work):
        return work.last[1:] != (self.now(work), self.rollbacks)

    @invariant()
    def no_failure_is_lost_or_made_up(self):
        state = self.run.verdict.state
        setbacks = {how for work in self.works for how in work.setbacks.values()}
        if state != "rolled_back":
            assert (state == "failed") == ("failed" in setbacks)
            assert (state == "unknown") == (setbacks == {"unknown"})

    @invariant()
    def success_means_that_all_was_done_as_it_now_stands(self):
        if self.run.verdict.state == "succeeded":
            for step, known in zip(self.run.runbook.steps, self.steps, strict=True):
                if self.run.state.mark(step.slug) != "skipped":
                    assert self.run.state.mark(step.slug) == "done"
                    assert all(work.last[0] == "ok" and not self.was_undone(work) for work in known.blocks)

    @invariant()
    def each_block_shows_its_own_result(self):
        for number in range(sum(len(step.blocks) for step in self.steps)):
            work, block = self.pick(number)
            attempts = self.run.state.attempts(block.id)
            assert (attempts[-1].result if attempts else None) == (work.last and work.last[0])

    @invariant()
    def the_record_agrees(self):
        verdict, history = verdict_of(self.run), History(self.session.root)
        if (now := (self.run.record.dir, self.run.digest, verdict)) == self.compared:
            return  # The exports are slow, and most actions leave the verdict as it was.
        self.compared = now
        for row in (history.show(self.run.record.dir).data, history.list(limit=1).data[0]):
            assert (row["id"], row["verdict"], row["reasons"]) == (self.run.record.id, *verdict)
        words = verdict.label if self.run.digest else f"in progress, {verdict.label} so far"
        markdown, page = (history.export(self.run.record.dir, format=each) for each in ("md", "html"))
        assert markdown.startswith(f"**Verdict: {words}**\n")
        assert re.search(r'class="verdict .*\s*<strong>(.*)</strong>', page)[1] == words.capitalize()
        for reason in verdict.reasons:
            assert f"- {prose(reason)}\n" in markdown
            assert f"<li>{escape(reason)}</li>" in page


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=scaled(20, 600), stateful_step_count=scaled(20, 40))
