import hashlib
import os

import pytest
from hypothesis import given, strategies as st

from runsheets.record.output import OutputFile, gap_line

LIMIT, END = 1024, 512


@given(st.lists(st.integers(1, 700), max_size=6), st.integers(0, 3000))
def test_the_file_and_its_readers_agree_with_what_was_printed(tmp_path, sizes, offset):
    path, warnings, printed = tmp_path / "a.out", [], b""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    file = OutputFile(path, fd, LIMIT, warnings.append, pytest.fail)
    for size in sizes:
        data = hashlib.shake_128(printed).digest(size)
        file.write(data)
        printed += data
        assert file.read(len(printed) - 1, 100) == (len(printed) - 1, data[-1:])
    unfinished = file.unfinished_tail(None)
    measure, stored = file.close(), path.read_bytes()
    assert measure == {"size": len(stored), "sha256": hashlib.sha256(stored).hexdigest()}
    assert unfinished in (None, (stored, len(stored)))
    assert len(stored) <= LIMIT
    assert len(warnings) == bool(file.omitted) == (len(printed) > LIMIT)
    start = len(printed) - file.omitted - END
    assert stored == (printed[:start] + gap_line(file.omitted) + printed[-END:] if file.omitted else printed)
    at, data = file.read(offset, 100)
    assert at == (start + file.omitted if start <= offset < start + file.omitted else offset)
    assert printed[at:].startswith(data)
    assert bool(data) == (at < len(printed))
