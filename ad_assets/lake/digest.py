"""A hash of each row. Their sum is a day's digest, which so ignores the order of rows."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from ad_assets.lake.table import ENCODED_TEXT, ColumnType, Table

_HALF = np.uint64(32)


def row_hashes(table: Table, rows: pa.Table) -> np.ndarray:
    """Nulls add nothing, so a newly declared column changes no digest. Nor does provenance count."""
    hashes = np.ones(rows.num_rows, np.uint64)
    for name in rows.column_names:
        array = rows[name].chunk(0)
        if table.by_name[name].provenance or array.null_count == len(array):
            continue
        terms = _column_hashes(name, array)
        if array.null_count:
            terms *= array.is_valid().to_numpy(zero_copy_only=False)
        hashes += terms
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # so that swaps between rows change the sum
        hashes ^= hashes >> _HALF
        hashes *= np.uint64(factor)
    return hashes ^ (hashes >> _HALF)


def _column_hashes(name: str, array: pa.Array) -> np.ndarray:
    factor = np.uint64(xxh3_64_intdigest(name.encode()) | 1)
    if array.type == ENCODED_TEXT:
        values = array.dictionary.cast(pa.binary()).fill_null(b"").to_numpy(zero_copy_only=False)
        by_code = np.fromiter(map(xxh3_64_intdigest, values), np.uint64, len(values)) * factor
        return by_code.take(_words(array.indices, np.int32), mode="clip")
    if array.type == ColumnType.MONEY.arrow:
        words = _words(array, np.uint64, 2)  # 18 digits fit in the low word
    elif array.type == ColumnType.RATIO.arrow:
        words = _words(array, np.uint64)
        words = words ^ (words >> _HALF)
    else:
        words = _words((array.view(pa.int32()) if array.type == pa.date32() else array).cast(pa.int64()), np.uint64)
    return words * factor + np.uint64(xxh3_64_intdigest(name.encode(), seed=1))


def _words(array: pa.Array, of_type: type, step: int = 1) -> np.ndarray:
    """The values in place, with whatever lies under the nulls."""
    start = array.offset * step
    return np.frombuffer(array.buffers()[1], of_type, start + len(array) * step)[start::step]
