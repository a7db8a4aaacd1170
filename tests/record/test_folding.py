from runsheets.record import fold_block
from tests.fleet import fleet
from tests.support import runbook_from

BODY = """
## Look
<!-- on: web, batch: all, max_failures: 6 -->
```bash run
case $TARGET in web1) echo old;; *) echo new;; esac
test $TARGET != web6
```
```bash run
true
```
"""


def test_targets_fold_by_outcome_and_output_with_failures_first(session, tmp_path):
    (tmp_path / "down-web5").touch()
    run = session.open(runbook_from(tmp_path, BODY, fleet(tmp_path, "web[1-6]")))
    run.walk()
    (grid,) = run.state.grids("010-look")
    first, second = ([(each.first.result, each.names) for each in fold_block(grid, b)] for b in grid.blocks)
    assert first == [
        ("failed", ["web6"]),
        ("unreachable", ["web5"]),
        ("ok", ["web2", "web3", "web4"]),
        ("ok", ["web1"]),
    ]
    assert second == [("ok", ["web1", "web2", "web3", "web4"])]
