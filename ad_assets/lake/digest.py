"""A hash of each row. Their sum is a day's digest, which so ignores the order of rows."""

from functools import cache

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from ad_assets.lake.table import Column, ColumnType, Table

_HALF = np.uint64(32)


def row_hashes(table: Table, rows: pa.Table) -> np.ndarray:
    """Nulls add nothing, so a newly declared column changes no digest. Nor does provenance count."""
    hashes = np.ones(rows.num_rows, np.uint64)
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if table.by_name[name].provenance or (nulls := column.null_count) == len(hashes):
            continue
        array = column.chunk(0)
        terms = _column_hashes(table.by_name[name], array)
        if nulls:
            terms *= array.is_valid().to_numpy(zero_copy_only=False)
        hashes += terms
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Mixing makes the sum change when rows swap values.
        hashes ^= hashes >> _HALF
        hashes *= np.uint64(factor)
    return hashes ^ (hashes >> _HALF)


def _column_hashes(column: Column, array: pa.Array) -> np.ndarray:
    factor, offset = _constants(column.name)
    match column.kind:
        case ColumnType.TEXT:
            texts = array.dictionary.view(pa.binary())
            values = (texts.fill_null(b"") if texts.null_count else texts).to_numpy(zero_copy_only=False)
            by_code = np.fromiter(map(xxh3_64_intdigest, values), np.uint64, len(values)) * factor
            return by_code.take(_words(array, np.int32), mode="clip")
        case ColumnType.MONEY:
            words = _words(array, np.uint64, 2)  # Eighteen digits fit in the low word.
        case ColumnType.RATIO:
            words = _words(array, np.uint64)
            words = words ^ (words >> _HALF)
        case ColumnType.DATE:
            words = _words(array, np.int32).astype(np.uint64)
        case ColumnType.FLAG:
            words = _words(array.cast(pa.int64()), np.uint64)
        case _:
            words = _words(array, np.uint64)
    return words * factor + offset


@cache
def _constants(name: str) -> tuple[np.uint64, np.uint64]:
    return np.uint64(xxh3_64_intdigest(name.encode()) | 1), np.uint64(xxh3_64_intdigest(name.encode(), seed=1))


def _words(array: pa.Array, of_type: type, step: int = 1) -> np.ndarray:
    """Returns the values in place, with whatever lies under the nulls."""
    start = array.offset * step
    return np.frombuffer(array.buffers()[1], of_type, start + len(array) * step)[start::step]
