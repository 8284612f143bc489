"""Checksums over every byte of a day's file. Parquet's own leave out the footer, and DuckDB ignores them.

The footer lists one for each whole block that was written before it, then one for all the rest. That last one
is computed with filler bytes in place of the list.
"""

import mmap
from collections.abc import Callable
from pathlib import Path

from xxhash import xxh3_64_hexdigest

_BLOCK, _WIDTH = 1 << 16, 16
_BLANK = b"\1"  # JSON holds no such byte, so no ledger is taken for the list.


def blank_list(bytes_written: int) -> bytes:
    return _BLANK * _WIDTH * (bytes_written // _BLOCK + 1)


def fill_in(path: Path, blank: bytes) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        rest, place = _start_of_rest(blank), content.rfind(blank)
        content[place : place + len(blank)] = _of_blocks(content, rest) + _checksum(content[rest:])


class CheckedReader:
    """Reads ranges of a file, and raises `ValueError` for any byte that fails its checksum."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int, checksums: bytes) -> None:
        self._read_at, self._checksums = read_at, checksums
        self._rest_start = _start_of_rest(checksums)
        self._rest = read_at(size - self._rest_start, self._rest_start)
        before, _, after = self._rest.rpartition(checksums)
        if _checksum(before + _BLANK * len(checksums) + after) != checksums[-_WIDTH:]:
            raise ValueError("its end fails its checksum")

    def read(self, start: int, end: int) -> bytes:
        if start >= self._rest_start:
            return self._rest[start - self._rest_start : end - self._rest_start]
        first, last = start // _BLOCK, -(-min(end, self._rest_start) // _BLOCK)
        blocks = self._read_at((last - first) * _BLOCK, first * _BLOCK)
        if _of_blocks(blocks, len(blocks)) != self._checksums[first * _WIDTH : last * _WIDTH]:
            raise ValueError("its rows fail their checksum")
        return blocks[start % _BLOCK : end - first * _BLOCK] + self._rest[: max(end - self._rest_start, 0)]


def _start_of_rest(checksums: bytes) -> int:
    return (len(checksums) // _WIDTH - 1) * _BLOCK


def _of_blocks(content: bytes | mmap.mmap, end: int) -> bytes:
    return b"".join(_checksum(content[start : start + _BLOCK]) for start in range(0, end, _BLOCK))


def _checksum(content: bytes) -> bytes:
    return xxh3_64_hexdigest(content).encode()
