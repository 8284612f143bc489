"""A hash of each row. Their sum is a day's digest, which so ignores the order of rows."""

from functools import cache

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from ad_assets.lake.table import Column, ColumnType, Table

RECORD_HASH, ROW_SUM = "ad_assets.record_hash", "ad_assets.row_sum"
"""Rows may carry these two columns on their way to a file: the hash of their record, and their `row_sums`."""
HASHES = np.dtype([("record", "<u8"), ("sum", "<u8")])
"""A file stores them so. Zero stands for none."""
_HALF = np.uint64(32)


def row_hashes(table: Table, rows: pa.Table) -> np.ndarray:
    hashes = row_sums(table, rows)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Mixing makes the sum change when rows swap values.
        hashes ^= hashes >> _HALF
        hashes *= np.uint64(factor)
    return hashes ^ (hashes >> _HALF)


def row_sums(table: Table, rows: pa.Table) -> np.ndarray:
    """Adds up the hashes of each row's values. A sum that the row carries has all of them but the date's.

    Nulls add nothing, so a newly declared column changes no digest. Nor does provenance count.
    """
    names = set(rows.column_names) - {RECORD_HASH}
    if ROW_SUM in names:
        sums, names = rows[ROW_SUM].to_numpy().copy(), names & {"date"}
    else:
        sums = np.ones(rows.num_rows, np.uint64)
    for name in names:
        if table.by_name[name].provenance or (nulls := (column := rows[name]).null_count) == len(sums):
            continue
        array = column.chunk(0)
        terms = _column_hashes(table.by_name[name], array)
        if nulls:
            terms *= array.is_valid().to_numpy(zero_copy_only=False)
        sums += terms
    return sums


def with_hashes(rows: pa.Table, hashes: np.ndarray) -> pa.Table:
    return rows.append_column(RECORD_HASH, [hashes["record"]]).append_column(ROW_SUM, [hashes["sum"]])


def hashes_of(rows: pa.Table) -> np.ndarray:
    hashes = np.empty(rows.num_rows, HASHES)
    hashes["record"], hashes["sum"] = (rows[name].fill_null(0).to_numpy() for name in (RECORD_HASH, ROW_SUM))
    return hashes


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
