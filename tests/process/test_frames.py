from hypothesis import given, strategies as st

from runsheets.process.frames import Frames

PLAIN = st.lists(st.sampled_from([b"\x1e", b"\x1etok", b"\x1etoken", b"\n", b"\0", b"\xff", b"a"])).map(
    b"".join
)


@given(st.lists(PLAIN, min_size=1, max_size=4), st.integers(1, 20))
def test_frames_are_found_however_the_stream_is_cut(parts, size):
    stream = b"".join(part + b"\x1etoken say %d\n" % number for number, part in enumerate(parts))
    frames, found, plain = Frames("token"), [], b""
    for start in range(0, len(stream), size):
        for piece in frames.feed(stream[start : start + size]):
            if isinstance(piece, str):
                found.append((plain, piece))
                plain = b""
            else:
                plain += piece
    assert found == [(part, f"say {number}") for number, part in enumerate(parts)]
