"""How long a block's output takes to reach the page's socket."""

import random
import statistics
import sys
import time

from tests.benchmarks.measuring import Figure
from tests.support import runbook_from
from tests.web.serving import serving

GEMS_POLL = 0.5
LINES = 300

PRINTS_THE_TIME = """
## One
```python run
import time
for pause in {pauses}:
    time.sleep(pause)
    print(time.time(), flush=True)
```
"""


def latency(directory, scale):
    chance = random.Random(0)
    body = PRINTS_THE_TIME.format(pauses=[round(chance.uniform(0, 0.04), 4) for _ in range(LINES)])
    runbook = runbook_from(directory, body, f"interpreters: {{python: {sys.executable}}}")
    delays, rest = [], b""
    with serving(runbook.path, directory / "runs") as server:
        server.open()
        with server.tab("010-one-1") as tab:
            server.start("010-one-1")
            while len(delays) < LINES:
                *lines, rest = (rest + tab.output()[1]).split(b"\n")
                delays += [time.time() - float(line) for line in lines]
    slow = statistics.quantiles(delays, n=20)[-1]
    yield Figure("From a print to the page's socket, 95th percentile", slow, GEMS_POLL, 0.1)
