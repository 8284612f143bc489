"""The Parquet file that holds one day of one table, with its ledger in the footer."""

import io
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.errors import Problem
from ad_assets.lake.checksums import CheckedReader, blank_list, fill_in
from ad_assets.lake.digest import HASHES, ROW_SUM, hashes_of, with_hashes
from ad_assets.lake.formats import read_ledger
from ad_assets.lake.ledger import FORMAT, History, Ledger
from ad_assets.lake.storage import Opened, RandomAccess
from ad_assets.lake.table import ENCODED_TEXT, Table

_FORMAT_KEY, _LEDGER_KEY, _HISTORY_KEY = b"ad_assets.format", b"ad_assets.ledger", b"ad_assets.history"
_CHECKSUMS_KEY, _HASHES_KEY = b"ad_assets.checksums", b"ad_assets.hashes"
_BATCH_ROWS, _READ_AT_ONCE = 1 << 16, 16 << 20
FEWEST_HASHED_ROWS = 5000
"""A smaller day keeps no hashes of its rows, since parsing it again is as quick as reading it."""


class Damaged(Problem):
    """The error for a day's file that cannot be read as it was written."""

    def __init__(self, where: str, cause: object) -> None:
        super().__init__(f"{where} is damaged ({cause}). Run `ad-assets rebuild` to restore it.")
        self.where = where


class DayFile:
    """A stored day, open for reading. Every byte that it returns has passed its checksum."""

    def __init__(self, table: Table, opened: Opened, where: str) -> None:
        self.table, self.tag, self.where = table, opened.tag, where
        self.size = opened.file.size()
        with self._explained():
            self._metadata = pq.read_metadata(opened.file)
            self._footer = self._metadata.metadata or {}
            if (written_as := int(self._footer[_FORMAT_KEY])) > FORMAT:
                raise Problem(
                    f"{where} has storage format {written_as}, and this release knows only up to {FORMAT}. "
                    "Upgrade ad_assets. The file was left as it is."
                )
            self._checked = CheckedReader(opened.file.read_at, self.size, self._footer[_CHECKSUMS_KEY])

    @classmethod
    def at(cls, table: Table, path: Path) -> "DayFile":
        """Opens a file in scratch space."""
        return cls(table, Opened(pa.OSFile(str(path)), ""), str(path))

    def read(self, start: int, end: int) -> bytes:
        with self._explained():
            return self._checked.read(start, end)

    @cached_property
    def ledger(self) -> Ledger:
        with self._explained():
            return read_ledger(self._footer[_LEDGER_KEY])

    @cached_property
    def history(self) -> History:
        with self._explained():
            return msgspec.json.decode(self._footer[_HISTORY_KEY], type=History)

    def batches(
        self, accounts: Collection[str] | None = None, columns: Collection[str] | None = None
    ) -> Iterator[pa.Table]:
        """Returns the rows of these accounts. A column that was declared after the file was written is left out."""
        for _, rows in self._batches(range(self._metadata.num_row_groups), columns):
            yield rows if accounts is None else of_accounts(self.table, rows, accounts)

    def hashed_batches(self, accounts: Collection[str]) -> Iterator[pa.Table]:
        """Returns the rows of these accounts for another file, with the hashes that they have."""
        hashes = self.hashes()
        for start, rows in self._batches(range(self._metadata.num_row_groups)):
            own = hashes[start : start + rows.num_rows]
            yield of_accounts(self.table, with_hashes(rows, own) if own["sum"].any() else rows, accounts)

    def take(self, places: np.ndarray) -> Iterator[tuple[pa.Table, slice]]:
        """Yields the rows at these sorted places, each batch with its part of `places`. It reads only their groups."""
        groups = np.unique(np.searchsorted(self._group_starts, places, "right") - 1)
        for start, rows in self._batches(groups.tolist()):
            first, last = np.searchsorted(places, [start, start + rows.num_rows])
            if last > first:
                yield rows.take(places[first:last] - start), slice(first, last)

    def hashes(self) -> np.ndarray:
        """Returns the `HASHES` of all rows. They lie between the row groups, where no other reader looks."""
        hashes = np.zeros(self._metadata.num_rows, HASHES)
        with self._explained():
            for row, start, end in msgspec.json.decode(self._footer.get(_HASHES_KEY, b"[]")):
                stored = np.frombuffer(self.read(start, end), HASHES)
                hashes[row : row + len(stored)] = stored
        return hashes

    def places_by_account(self) -> dict[str, np.ndarray]:
        """Returns where each account's rows are. The table must be kept by account."""
        accounts = pa.concat_tables(self.batches(columns=())).column(0).combine_chunks()
        codes = accounts.indices.to_numpy()
        order, ends = np.argsort(codes, kind="stable").astype(np.int32), np.bincount(codes).cumsum()
        return dict(zip(accounts.dictionary.to_pylist(), np.split(order, ends), strict=False))

    def head(self, rows: int, columns: list[str]) -> list[dict]:
        with self._explained():
            batches = self._reader(columns).iter_batches(rows, [0], columns, use_threads=False)
            return next((batch.to_pylist() for batch in batches), [])

    def verify(self) -> None:
        deque(self._blocks(), maxlen=0)

    def copy_to(self, path: Path) -> None:
        with path.open("wb") as copy:
            copy.writelines(self._blocks())

    def _blocks(self) -> Iterator[bytes]:
        return (self.read(start, start + _READ_AT_ONCE) for start in range(0, self.size, _READ_AT_ONCE))

    @cached_property
    def _group_starts(self) -> np.ndarray:
        counts = (self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups))
        return np.cumsum([0, *counts])

    def _batches(self, groups: Iterable[int], columns: Collection[str] | None = None) -> Iterator[tuple[int, pa.Table]]:
        """Yields each batch after the place of its first row."""
        stored = [name for name in self._metadata.schema.names if name in self.table.by_name]
        wanted = [name for name in stored if columns is None or name in (*columns, self.table.account)]
        with self._explained():
            reader = self._reader(wanted)
            for group in groups:
                start = int(self._group_starts[group])
                for batch in reader.iter_batches(_BATCH_ROWS, [group], wanted, use_threads=False):
                    rows = pa.Table.from_batches([batch])
                    if rows.schema != self.table.file_schema:  # A column's type may have widened since.
                        rows = rows.cast(pa.schema(map(self.table.file_schema.field, wanted)))
                    yield start, rows
                    start += rows.num_rows

    def _reader(self, columns: list[str]) -> pq.ParquetFile:
        is_small = self.size <= _READ_AT_ONCE
        file = pa.BufferReader(self.read(0, self.size)) if is_small else RandomAccess(self.read, self.size)
        return pq.ParquetFile(file, metadata=self._metadata, read_dictionary=columns, pre_buffer=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KeyError:
            raise Damaged(self.where, "its footer holds no ledger") from None
        except (pa.ArrowException, OSError, ValueError, msgspec.DecodeError) as error:
            raise Damaged(self.where, error) from None


def of_accounts(table: Table, rows: pa.Table, accounts: Collection[str]) -> pa.Table:
    if table.account is None:
        return rows if accounts else rows.slice(0, 0)
    return rows.filter(pc.is_in(rows[table.account], pa.array(list(accounts), pa.string())))


class DayWriter:
    """Writes a day's file in scratch space."""

    def __init__(self, table: Table, path: Path) -> None:
        self.path, self.rows = path, 0
        self._schema = table.file_schema
        self._hashes: list[tuple[int, int, int]] = []
        """A row group's hashes are listed by its first row, and their start and end in the file."""
        self._sink = pa.BufferedOutputStream(pa.PythonFile(_Appender(path), "w"), 1 << 16)
        self._writer = pq.ParquetWriter(
            self._sink,
            self._schema,
            compression="snappy",
            use_dictionary=[field.name for field in self._schema if field.type == ENCODED_TEXT],
            # Statistics take a third of the time, and a day's file is read whole or not at all.
            write_statistics=False,
            write_batch_size=1 << 14,
            store_decimal_as_integer=True,
            store_schema=False,
        )

    @property
    def closed(self) -> bool:
        return not self._writer.is_open

    def write(self, pieces: list[pa.Table]) -> None:
        """Writes one row group. Columns that the pieces lack are null."""
        rows = pa.concat_tables(pieces, promote_options="default")
        if not rows.num_rows:
            return
        present = set(rows.column_names)
        columns = [
            _joined(rows[field.name]) if field.name in present else pa.nulls(rows.num_rows, field.type)
            for field in self._schema
        ]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=self._schema))
        if ROW_SUM in present and self.rows + rows.num_rows >= FEWEST_HASHED_ROWS:
            start = self._sink.tell()
            self._sink.write(hashes_of(rows).tobytes())
            self._hashes.append((self.rows, start, self._sink.tell()))
        self.rows += rows.num_rows

    def close(self, ledger: Ledger, history: History) -> None:
        blank = blank_list(self._sink.tell())
        self._writer.add_key_value_metadata(
            {
                _FORMAT_KEY: str(FORMAT),
                _LEDGER_KEY: msgspec.json.encode(ledger),
                _HISTORY_KEY: msgspec.json.encode(history),
                _HASHES_KEY: msgspec.json.encode(self._hashes),
                _CHECKSUMS_KEY: blank,
            }
        )
        self._writer.close()
        self._sink.close()
        fill_in(self.path, blank)


def _joined(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Gives text one dictionary, since Parquet gives up on encoding at the second."""
    if column.type != ENCODED_TEXT:
        return column
    chunks = column.chunks
    if sum(len(chunk.dictionary) for chunk in chunks) > len(column):
        # The dictionaries hold mostly other days' values.
        return column.cast(pa.string()).combine_chunks().dictionary_encode()
    return chunks[0] if len(chunks) == 1 else column.combine_chunks()


class _Appender(io.RawIOBase):
    """Holds no descriptor between writes: a backfill has more days under way than a process may open."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def write(self, data: bytes) -> int:  # type: ignore[override]
        with self._path.open("ab") as file:
            return file.write(data)
