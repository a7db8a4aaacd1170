"""Runbooks with branches, environments and fetched values, for the tests over HTTP and in a browser."""

import html
import re

from tests.support import write

BRANCH_INPUTS = "inputs: [{name: CAUSE, prompt: 'What is wrong?', choices: [disk, memory]}]"
BRANCHES = """
## Look
<!-- ask: CAUSE -->

## Disk
<!-- when: CAUSE == 'disk' -->
```bash run
echo freed
```

## Memory
<!-- when: CAUSE == 'memory' -->
```bash run
echo restarted
```
"""

ENVIRONMENTS = """
inputs: [{name: HOST}, {name: TICKET, optional: true}]
environments:
  staging: {inputs: {HOST: db-staging}}
  production: {inputs: {HOST: db-production}, protected: true}
"""
TWO_STEPS = """
## Go
```bash run
echo "on $HOST"
```
```bash destructive
true
```

## Next

## Rollback
```bash run
true
```
"""

FETCHED = """
inputs:
  - {name: KEY, secret: true, fetch: 'until [ -e gate ]; do sleep 0.02; done; cat key'}
"""
USES_KEY = '## Go\n```bash run\necho "${#KEY} $KEY"\n```\n```bash run\necho free\n```\n## Next\n'

CLEAN_UP = """
## Lock
```bash run
echo locked
```

## Work
```bash run
false
```

## Later
```bash run
true
```

## Unlock
<!-- always: true -->
```bash run
echo unlocked
```

## Rollback
```bash run undoes=lock
true
```
```bash run undoes=later
true
```
"""


def with_include(library):
    """A library whose `team/job` includes `common/drain`."""
    write(library / "common/notes.txt", "notes")
    write(library / "common/map.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    write(
        library / "common/drain.md",
        """
        ---
        title: Drain a node
        inputs: [{name: NODE}]
        ---
        Read [the notes](notes.txt), and [then wait](#wait). ![The map](map.svg)

        ## Stop
        ```bash run
        echo "draining $NODE"
        ```

        ## Wait
        """,
    )
    write(
        library / "team/job.md",
        """
        ---
        title: Job
        ---
        ## Drain
        <!-- include: ../common/drain.md, with: {NODE: db1} -->
        See [our own notes](notes.txt).
        """,
    )
    return library


def words(response):
    """A page's text, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())
