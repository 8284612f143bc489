"""Makes some days' rows in Postgres those of their files. Rows that are the same in both are not written."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import SQL, Composable, Identifier

from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.digest import ROW_SUM, row_hashes
from ad_assets.lake.storage import Changed
from ad_assets.lake.table import Table
from ad_assets.postgres.catalog import name_of
from ad_assets.postgres.copy_text import copy_text
from ad_assets.postgres.tables import ROUNDED, ROW_HASH

_ROWS_IN_MEMORY = 200_000
"""A larger day is read twice: for its hashes, and for its new rows."""
_COPIED_ROW = np.dtype([("hash", ">i8"), ("page", ">u4"), ("item", ">u2")])
_Batch = tuple[pa.Table, np.ndarray]
"""These are some rows, and their hashes."""
_Hashed = tuple[np.ndarray, Callable[[np.ndarray], Iterable[_Batch]]]
"""These are the hashes of all rows, and a function that reads the rows which a mask chooses among them."""


class DaysToCopy(NamedTuple):
    """Days on which Postgres lags the lake: one, or several small ones, since each column has a cost of its own."""

    table: Table
    days: list[date]
    rounded: list[str]
    """These are the columns that have a rounded twin in Postgres."""


def write_differences(
    connection: psycopg.Connection, item: DaysToCopy, files: Mapping[date, DayFile], kept: Collection[str]
) -> bool:
    """Writes within the caller's transaction, and returns whether any NUL byte had to be replaced.

    The `kept` accounts are known to be the same.
    """
    if not files:
        return False
    where = _rows_of(item.table, list(files), kept)
    if not len(copied := _copied_rows(connection, item.table, where)):
        return _insert(connection, item, _read(item.table, files, kept))
    wanted, rows_among = _by_stored_hashes(item.table, files, kept) or _by_reading(item.table, files, kept)
    is_gone, is_new = unmatched(copied["hash"].astype(np.int64), wanted)
    # Deleting comes first, in case a user has added a unique index.
    _delete(connection, item.table, where, copied[is_gone])
    return _insert(connection, item, rows_among(is_new))


def _by_stored_hashes(table: Table, files: Mapping[date, DayFile], kept: Collection[str]) -> _Hashed | None:
    """A large day that has kept the hashes of all its rows is read only where its new rows are."""
    day, file = next(iter(files.items()))
    if len(files) > 1 or not (stored := file.hashes())["sum"].all() or not len(stored):
        return None
    changed = (places for account, places in file.places_by_account().items() if account not in kept)
    places = np.sort(np.concatenate([np.empty(0, np.int32), *changed]))
    sums = pa.table({ROW_SUM: stored["sum"][places]})
    hashes = row_hashes(table, stamp(sums, {"date": day})).view(np.int64)

    def rows_among(is_new: np.ndarray) -> Iterator[_Batch]:
        return ((stamp(rows, {"date": day}), hashes[is_new][taken]) for rows, taken in file.take(places[is_new]))

    return hashes, rows_among


def _by_reading(table: Table, files: Mapping[date, DayFile], kept: Collection[str]) -> _Hashed:
    count = sum(entry.rows for file in files.values() for account, entry in file.ledger.items() if account not in kept)
    in_memory = list(_read(table, files, kept)) if count <= _ROWS_IN_MEMORY else None
    hashes = np.concatenate([np.empty(0, np.int64), *(each for _, each in in_memory or _read(table, files, kept))])
    return hashes, lambda is_new: _filtered(in_memory or _read(table, files, kept), is_new)


def _read(table: Table, files: Mapping[date, DayFile], kept: Collection[str]) -> Iterator[_Batch]:
    batches: Iterable[pa.Table] = (
        stamp(rows, {"date": day}) if table.partitioned else rows
        for day, file in files.items()
        for rows in file.batches(file.ledger.keys() - kept if kept else None)
        if rows.num_rows
    )
    if len(files) > 1 and (batches := list(batches)):
        batches = [pa.concat_tables(batches, promote_options="default").combine_chunks()]
    return ((rows, row_hashes(table, rows).view(np.int64)) for rows in batches)


def unmatched(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks on each side the hashes that the other lacks. Of three twins against two, that is one."""
    orders = np.argsort(one), np.argsort(other)
    left, right = one[orders[0]], other[orders[1]]
    only_in_one, only_in_other = np.empty(len(one), bool), np.empty(len(other), bool)
    only_in_one[orders[0]], only_in_other[orders[1]] = _surplus(left, right), _surplus(right, left)
    return only_in_one, only_in_other


def _surplus(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Both are sorted. The nth of some equal hashes needs an nth on the other side."""
    earlier_twins = np.arange(len(own)) - np.searchsorted(own, own)
    return earlier_twins >= np.searchsorted(other, own, "right") - np.searchsorted(other, own)


def _rows_of(table: Table, days: list[date], kept: Collection[str]) -> Composable:
    where = SQL("date = ANY({})").format(days) if table.partitioned else SQL("true")
    return SQL("{} AND {} <> ALL({})").format(where, Identifier(str(table.account)), list(kept)) if kept else where


def _copied_rows(connection: psycopg.Connection, table: Table, where: Composable) -> np.ndarray:
    """Fetches the rows' hashes and places as one value, which is many times faster.

    A row without a hash matches none.
    """
    query = SQL("SELECT string_agg(int8send(coalesce({}, 0)) || tidsend(ctid), '') FROM {} WHERE {}")
    (packed,) = next(connection.execute(query.format(Identifier(ROW_HASH), name_of(table), where), binary=True))
    return np.frombuffer(packed or b"", _COPIED_ROW)


def _delete(connection: psycopg.Connection, table: Table, where: Composable, rows: np.ndarray) -> None:
    if not len(rows):
        return
    places = ",".join(f'"({page},{item})"' for _, page, item in rows.tolist())
    # IS TRUE keeps the planner from scanning the days again by their index.
    query = SQL("DELETE FROM {} WHERE ctid = ANY({}::tid[]) AND ({}) IS TRUE")
    if connection.execute(query.format(name_of(table), f"{{{places}}}", where)).rowcount != len(rows):
        raise Changed(f"A row of {table.name} in Postgres")


def _filtered(batches: Iterable[_Batch], wanted: np.ndarray) -> Iterator[_Batch]:
    for rows, hashes in batches:
        of_batch, wanted = np.split(wanted, [rows.num_rows])
        if of_batch.any():
            yield rows.filter(of_batch), hashes[of_batch]


def _insert(connection: psycopg.Connection, item: DaysToCopy, batches: Iterable[_Batch]) -> bool:
    table, has_nul = item.table, False
    for rows, hashes in batches:
        rows = _with_rounded(rows, item.rounded).append_column(ROW_HASH, [hashes])
        filled = [name for name in rows.column_names if rows[name].null_count < rows.num_rows]
        text, was_replaced = copy_text(rows.select(filled))
        names = SQL(", ").join(map(Identifier, filled))
        with connection.cursor().copy(SQL("COPY {} ({}) FROM STDIN").format(name_of(table), names)) as copy:
            copy.write(text)
        has_nul |= was_replaced
    return has_nul


def _with_rounded(rows: pa.Table, names: list[str]) -> pa.Table:
    for name in set(names) & set(rows.column_names):
        rows = rows.append_column(name + ROUNDED, pc.round(rows[name]).cast(pa.int64(), safe=False))
    return rows
