"""Reads a delivery's Parquet parts as streams."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_128_hexdigest

from ad_assets.engine.checks.rows import dates_of
from ad_assets.lake.archive import Stream
from ad_assets.lake.conform import Rejected, stamp
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.storage import Changed, Storage
from ad_assets.lake.table import ENCODED_TEXT, Check, Table
from ad_assets.sources.appsflyer.tables import OTHER_SPELLINGS

_BATCH_ROWS, _END_BYTES = 1 << 18, 1 << 16
_PATH_PIECES = {"t", "dt", "b", "v"}  # A copy through a warehouse has them as columns.


class PartSummary(NamedTuple):
    """What a look at a part's footer and at two of its columns tells."""

    rows_by_day: Counter[date]
    zones: set[str | None]
    identity: str
    """It is the same for a copy under another name."""


def contents(storage: Storage, table: Table, key: str, tag: str) -> PartSummary:
    with _explained(key):
        file = _opened(storage, key, tag)
        reader, rows_by_day, zones = _reader(file), Counter[date](), set[str | None]()
        names = {_column_name(name): name for name in reversed(reader.schema_arrow.names)}
        if "date" not in names and reader.metadata.num_rows:
            raise Rejected(Check.HEADER, "the required column date is missing")
        wanted = [names[name] for name in ("date", "timezone") if name in names]
        for batch in reader.iter_batches(1 << 20, columns=wanted, use_threads=False):
            codes, days = dates_of(table, pa.table({"date": batch.column(0)}))
            rows_by_day.update(dict(zip(days, np.bincount(codes).tolist(), strict=True)))
            zones.update(batch.column(1).unique().to_pylist() if len(wanted) > 1 else [None])
        size = file.size()
        ends = (file.read_at(min(size, _END_BYTES), start) for start in (0, max(size - _END_BYTES, 0)))
        return PartSummary(rows_by_day, zones, fingerprint(size, _app_in_path(key), *map(xxh3_128_hexdigest, ends)))


def streams(storage: Storage, key: str, tag: str, delivery: str) -> Iterator[Stream]:
    """Yields a stream for each row group, so that even a single large part is read side by side."""
    with _explained(key):
        metadata = pq.read_metadata(_opened(storage, key, tag))
    app = _app_in_path(key)

    def read(group: int) -> Iterator[pa.Table]:
        received = 0

        def labelled(batch: pa.RecordBatch) -> pa.Table:
            nonlocal received
            received += batch.num_rows
            rows = _tidy(batch)
            by_path = {"app_id": app} if app and "app_id" not in rows.column_names else {}
            return stamp(rows, {"delivery": delivery, **by_path})

        with _explained(key):
            batches = _reader(_opened(storage, key, tag), metadata).iter_batches(
                _BATCH_ROWS, [group], use_threads=False
            )
            yield from map(labelled, batches)  # Unlike a loop, it holds on to no batch.
            if received != (announced := metadata.row_group(group).num_rows):
                raise Rejected(Check.ROW_COUNT, f"its footer announces {announced} rows and {received} came")

    return map(read, range(metadata.num_row_groups))


def _app_in_path(key: str) -> str | None:
    found = re.search(r"/app_id=([^/]+)/", key)
    return found[1] if found else None


def _opened(storage: Storage, key: str, tag: str) -> pa.NativeFile:
    opened = storage.open(key)
    if opened is None or opened.tag != tag:
        raise Changed(key)
    return opened.file


def _reader(file: pa.NativeFile, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    metadata = metadata or pq.read_metadata(file)
    return pq.ParquetFile(
        file,
        metadata=metadata,
        read_dictionary=range(metadata.num_columns),
        pre_buffer=isinstance(file, pa.PythonFile),  # S3 is faster with a few large requests.
        buffer_size=1 << 18,
        page_checksum_verification=True,
    )


def _column_name(name: str) -> str:
    name = name.strip().lower().replace(" ", "_")
    return OTHER_SPELLINGS.get(name, name)


def _tidy(batch: pa.RecordBatch) -> pa.Table:
    columns: dict[str, pa.Array] = {}
    for given, values in zip(batch.schema.names, batch.columns, strict=True):
        name = _column_name(given)
        if name in _PATH_PIECES:
            continue
        if name in columns or name == "delivery":  # It is kept in `extra`, under a name that clashes with nothing.
            name = f"{given} (2)"
        # AppsFlyer writes missing text as "" in some files and as null in others.
        if values.type == ENCODED_TEXT and (blank := pc.index(values.dictionary, "").as_py()) >= 0:
            codes = pc.if_else(pc.equal(values.indices, blank), None, values.indices)
            values = pa.DictionaryArray.from_arrays(codes, values.dictionary, safe=False)
        columns[name] = values
    return pa.table(columns)


@contextmanager
def _explained(key: str) -> Iterator[None]:
    name = key.rpartition("/")[2]
    try:
        yield
    except Rejected as rejection:
        raise Rejected(rejection.check, f"in {name}, {rejection}") from None
    except (pa.ArrowException, OSError) as error:
        cause = f"{name} is cut short or is not Parquet, the one format that is read ({error})"
        raise Rejected(Check.ROW_COUNT, cause) from None
