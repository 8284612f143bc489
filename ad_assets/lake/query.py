"""SQL over the lake, by DuckDB."""

import re
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from io import RawIOBase
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from fsspec import AbstractFileSystem

from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.storage import Changed, Folder, RandomAccess
from ad_assets.lake.table import Table
from ad_assets.threads import REQUESTS_AT_ONCE

_OPEN_FILES = 64


class View(NamedTuple):
    table: Table
    days: Iterable[date] | None = None


class _Snapshot(AbstractFileSystem):
    """The lake's files for one query. DuckDB opens a file several times, and must find the same one."""

    protocol, cachable = "lake", False

    def __init__(self, lake: Lake) -> None:
        super().__init__()
        self.problem: Problem | None = None
        """DuckDB passes on only the text of an exception."""
        self.days: dict[str, tuple[Table, date]] = {}
        self._lake = lake
        self._tags: dict[str, str] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._cached_file = lru_cache(_OPEN_FILES)(self._open_pinned)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self._file(path).size}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        return [self._strip_protocol(path)]  # they have just been listed

    def open(self, path: str, *_: Any, **__: Any) -> RawIOBase:
        file = self._file(path)
        return RandomAccess(partial(self._noting, file.read), file.size)

    def _file(self, path: str) -> DayFile:
        key = self._strip_protocol(path)
        with self._locks.setdefault(key, threading.Lock()):
            return self._noting(self._cached_file, key)

    def _open_pinned(self, key: str) -> DayFile:
        file = self._lake.open(*self.days[key])
        if file is None or self._tags.setdefault(key, file.tag) != file.tag:
            raise Changed(key)
        return file

    def _noting(self, call: Any, *arguments: object) -> Any:
        try:
            return call(*arguments)
        except Problem as problem:
            self.problem = problem
            raise


@retry_on_change
def sql(
    lake: Lake,
    query: str,
    views: Mapping[str, View],
    parameters: Mapping[str, object] | None = None,
    frames: Mapping[str, pa.Table] | None = None,
) -> pa.Table:
    """Views are named `schema.name`. Frames are tables in memory."""
    words = set(re.findall(r"\w+", query.lower()))
    lists_tables = not words.isdisjoint({"show", "information_schema", "duckdb_views", "duckdb_columns"})
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": str(lake.scratch / f"duckdb-{uuid.uuid4().hex}"),
        **({} if isinstance(lake.storage, Folder) else {"threads": REQUESTS_AT_ONCE}),
    }
    snapshot = _Snapshot(lake)

    def run(db: duckdb.DuckDBPyConnection) -> pa.Table:
        db.register_filesystem(snapshot)
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET enable_external_file_cache = false")
        for name, view in views.items():
            schema, _, short_name = name.partition(".")
            if short_name in words or lists_tables:  # the others' folders need not be listed
                rows = _select(lake, snapshot, view if short_name in words else View(view.table, ()))
                db.execute(f'CREATE SCHEMA IF NOT EXISTS "{schema}"; CREATE VIEW "{schema}"."{short_name}" AS {rows}')
        for name, frame in (frames or {}).items():
            db.register(name, frame)
        used = {name: value for name, value in (parameters or {}).items() if f"${name}" in query}
        result = db.sql(query, params=used or None)
        return pa.table({}) if result is None else result.to_arrow_table()

    try:
        return _run_and_close(run, duckdb.connect(config=config))
    except duckdb.Error as error:
        raise snapshot.problem or _explain(error) from None


def _run_and_close(run: Callable[[duckdb.DuckDBPyConnection], pa.Table], db: duckdb.DuckDBPyConnection) -> pa.Table:
    """On a thread of its own: on the one that gets signals, DuckDB would turn a Ctrl-C into an error."""
    pool, in_use = ThreadPoolExecutor(1, "query"), threading.Lock()

    def work() -> pa.Table:
        with in_use:  # a Ctrl-C within `submit` leaves no future to wait for
            return run(db)

    try:
        return pool.submit(work).result()
    finally:
        pool.shutdown(wait=False)
        while not in_use.acquire(timeout=0.05):
            db.interrupt()  # it is lost between two statements
        db.close()
        in_use.release()  # work that has not begun finds the connection closed


def _select(lake: Lake, snapshot: _Snapshot, view: View) -> str:
    table, files = view.table, lake.files(view.table) if view.days != () else {}
    days = sorted(files.keys() if view.days is None else files.keys() & set(view.days))
    if not days:
        return f"""SELECT {", ".join(f'NULL::{c.kind.sql} AS "{c.name}"' for c in table.columns)} LIMIT 0"""
    snapshot.days |= {files[day].key: (table, day) for day in days}
    # With the schema given, a column that was declared after a file was written is null in it.
    schema = ", ".join(
        f"'{c.name}': {{name: '{c.name}', type: '{c.kind.sql}', default_value: NULL}}"
        for c in table.columns
        if c.name != "date"
    )
    # DuckDB opens only the files whose name passes a filter on the date.
    columns = ", ".join("filename[-23:-14]::DATE AS date" if c.name == "date" else f'"{c.name}"' for c in table.columns)
    paths = [f"lake://{files[day].key}" for day in days]
    options = f"schema = MAP {{{schema}}}, filename = true, hive_partitioning = false"
    return f"SELECT {columns} FROM read_parquet({paths}, {options})"


def _explain(error: duckdb.Error) -> Problem:
    if isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException):
        return BadUsage(f"{error}\nThe query `SHOW ALL TABLES` lists the tables.")
    return Problem(str(error))
