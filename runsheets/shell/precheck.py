"""A quick look for anything in shell code that could write a file. Most blocks then need no scanner."""

import re

_WRITES = re.compile(
    r""">(?!&[0-9-]|>?[ ]?/dev/(?:null|stdout|stderr)\b)
      | \b(?:tee|cp|mv)\b
      | sed[ ](?:.{0,500}[ ])?(?:-[A-Za-z]*i|--in-place) | sed[ ].{0,500}\\\n""",
    re.VERBOSE,
)


def may_write(code: str) -> bool:
    return _WRITES.search(code) is not None
