"""Whatever the size of a file, and wherever its list of checksums lies, a changed byte is found."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.lake.checksums import CheckedReader, blank_list, fill_in

BLOCK = 1 << 16
NEAR_AN_EDGE = st.builds(lambda blocks, off: max(blocks * BLOCK + off, 0), st.integers(0, 3), st.integers(-40, 40))
SIZES = NEAR_AN_EDGE | st.integers(0, 3 * BLOCK)
FOOTER_PARTS = st.integers(0, 100) | st.just(BLOCK)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("checksums") / "file"

    def write(rows, before, after):
        """The file, and where its list lies. As in Parquet, the footer holds other bytes on both sides of it."""
        blank = blank_list(rows)
        path.write_bytes(random.Random(rows).randbytes(rows + before) + blank + b"}" * after + b"PAR1")
        fill_in(path, blank)
        return path.read_bytes(), slice(rows + before, rows + before + len(blank))

    return write


def reader(content, place):
    return CheckedReader(lambda count, start: content[start : start + count], len(content), content[place])


@given(SIZES, FOOTER_PARTS, FOOTER_PARTS, SIZES, SIZES)
def test_any_range_of_a_sound_file_reads_as_written(write, rows, before, after, start, length):
    content, place = write(rows, before, after)
    assert reader(content, place).read(start, start + length) == content[start : start + length]


@given(SIZES, FOOTER_PARTS, FOOTER_PARTS, SIZES, st.integers(0, 15), st.integers(1, 255))
def test_any_changed_byte_fails_the_read_that_would_return_it(write, rows, before, after, anywhere, digit, bits):
    content, place = write(rows, before, after)
    edges = [edge + side for edge in range(0, len(content), BLOCK) for side in (-1, 0)]
    for position in (anywhere, *edges, place.start - 1, *range(place.start + digit, place.stop, 16), place.stop):
        position %= len(content)
        changed = content[:position] + bytes([content[position] ^ bits]) + content[position + 1 :]
        # A block's checksum is held against the block, so a change to the list shows in a whole read.
        span = (0, len(content)) if place.start <= position < place.stop else (position, position + 1)
        with pytest.raises(ValueError, match="checksum"):
            reader(changed, place).read(*span)
