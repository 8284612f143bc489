"""Reads a delivery's Parquet parts as streams."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.engine.checks import dates_of
from ad_assets.lake.archive import Stream
from ad_assets.lake.conform import Rejected, stamp
from ad_assets.lake.storage import Changed, Storage
from ad_assets.lake.table import ENCODED_TEXT, Check, Table
from ad_assets.sources.appsflyer.tables import OTHER_SPELLINGS

_BATCH_ROWS = 1 << 18
_PATH_PIECES = {"t", "dt", "b", "v"}  # a copy through a warehouse has them as columns


def days_in(storage: Storage, table: Table, key: str, tag: str) -> set[date]:
    with _explained(key):
        reader = _open(storage, key, tag)
        column = [name for name in reader.schema_arrow.names if _column_name(name) == "date"][:1]
        if not column and reader.metadata.num_rows:
            raise Rejected(Check.HEADER, "the required column date is missing")
        return {
            day
            for batch in reader.iter_batches(1 << 20, columns=column, use_threads=False)
            for day in dates_of(table, pa.table({"date": batch.column(0)}))[1]
        }


def streams(storage: Storage, key: str, tag: str, delivery: str) -> Iterator[Stream]:
    """One for each row group, so that even a single large part is read side by side."""
    with _explained(key):
        metadata = _open(storage, key, tag).metadata
    app = re.search(r"/app_id=([^/]+)/", key)

    def read(group: int) -> Iterator[pa.Table]:
        received = 0

        def labelled(batch: pa.RecordBatch) -> pa.Table:
            nonlocal received
            received += batch.num_rows
            rows = _tidy(batch)
            by_path = {"app_id": app[1]} if app and "app_id" not in rows.column_names else {}
            return stamp(rows, {"delivery": delivery, **by_path})

        with _explained(key):
            batches = _open(storage, key, tag, metadata).iter_batches(_BATCH_ROWS, [group], use_threads=False)
            yield from map(labelled, batches)  # unlike a loop, it holds on to no batch
            if received != (announced := metadata.row_group(group).num_rows):
                raise Rejected(Check.ROW_COUNT, f"its footer announces {announced} rows and {received} came")

    return map(read, range(metadata.num_row_groups))


def _open(storage: Storage, key: str, tag: str, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    opened = storage.open(key)
    if opened is None or opened.tag != tag:
        raise Changed(key)
    metadata = metadata or pq.read_metadata(opened.file)
    return pq.ParquetFile(
        opened.file,
        metadata=metadata,
        read_dictionary=range(metadata.num_columns),
        pre_buffer=isinstance(opened.file, pa.PythonFile),  # few large requests to S3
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
        if name in columns or name == "delivery":  # kept in `extra`, under a name that clashes with nothing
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
