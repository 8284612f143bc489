"""SQL over the lake, by DuckDB."""

import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from io import RawIOBase
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import duckdb
import pyarrow as pa
from fsspec import AbstractFileSystem

from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.storage import Changed, Folder, RandomAccess
from ad_assets.lake.table import Table
from ad_assets.threads import REQUESTS_AT_ONCE

T = TypeVar("T")
_OPEN_FILES = 64
_ROWS_IN_A_BATCH = 10_000
_FRUGAL_MEMORY = "700MB"


class View(NamedTuple):
    """A table as a query sees it: whole, or only these days."""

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
        return [self._strip_protocol(path)]  # They have just been listed.

    def open(self, path: str, *_: Any, **__: Any) -> RawIOBase:
        file = self._file(path)
        return RandomAccess(partial(self._noting, file.read), file.size)

    def close(self) -> None:
        self._cached_file.cache_clear()  # The cache refers back to us, so its files would stay open until a collection.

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


class _Session:
    """DuckDB for one query. It works on a thread of its own: on the main one, it would turn a Ctrl-C into an error."""

    def __init__(self, lake: Lake) -> None:
        self._lake, self._snapshot = lake, _Snapshot(lake)
        self._pool, self._in_use = ThreadPoolExecutor(1, "query"), threading.Lock()
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(lake.scratch / f"duckdb-{uuid.uuid4().hex}"),
            **({} if isinstance(lake.storage, Folder) else {"threads": REQUESTS_AT_ONCE}),
        }
        self.db = duckdb.connect(config=config)

    def run(self, call: Callable[[], T]) -> T:
        def work() -> T:
            with self._in_use:  # A Ctrl-C within `submit` leaves no future to wait for.
                return call()

        try:
            return self._pool.submit(work).result()
        except (duckdb.Error, pa.ArrowException, OSError) as error:  # A stream's errors come through Arrow.
            raise self._snapshot.problem or _explain(error) from None

    def define(self, query: str, views: Mapping[str, View]) -> None:
        """Defines only the views that the query names, so that the others' folders need not be listed."""
        self.db.register_filesystem(self._snapshot)
        self.db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET enable_external_file_cache = false")
        words = set(re.findall(r"\w+", query.lower()))
        named = _with_inputs([name for name in views if name.partition(".")[2] in words], views)
        for name in named:
            self._define(name, views[name])
        if not words.isdisjoint({"show", "information_schema", "duckdb_views", "duckdb_columns"}):
            for name in views.keys() - named:
                self._define(name, View(views[name].table, ()))

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        while not self._in_use.acquire(timeout=0.05):
            self.db.interrupt()  # An interrupt is lost if it comes between two statements.
        self.db.close()
        self._snapshot.close()
        self._in_use.release()  # Work that has not begun finds the connection closed.

    def _define(self, name: str, view: View) -> None:
        schema, _, short_name = name.partition(".")
        rows = _select(self._lake, self._snapshot, view)
        self.db.execute(f'CREATE SCHEMA IF NOT EXISTS "{schema}"; CREATE VIEW "{schema}"."{short_name}" AS {rows}')


@retry_on_change
def sql(
    lake: Lake,
    query: str,
    views: Mapping[str, View],
    parameters: Mapping[str, object] | None = None,
    frames: Mapping[str, pa.Table] | None = None,
) -> pa.Table:
    """Views are named `schema.name`. A table that is a query needs its inputs among them. Frames are in memory."""

    def answer() -> pa.Table:
        session.define(query, views)
        for name, frame in (frames or {}).items():
            session.db.register(name, frame)
        used = {name: value for name, value in (parameters or {}).items() if f"${name}" in query}
        result = session.db.sql(query, params=used or None)
        return pa.table({}) if result is None else result.to_arrow_table()

    with closing(_Session(lake)) as session:
        return session.run(answer)


@contextmanager
def stream(lake: Lake, query: str, views: Mapping[str, View]) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """Yields the result's schema and rows, in little memory.

    Once rows have come, a file that changes raises `Changed`.
    """

    def start(session: _Session, frugal: bool) -> pa.RecordBatchReader:
        if frugal:  # Beyond this limit, sorts and joins spill to disk.
            session.db.execute(f"SET memory_limit = '{_FRUGAL_MEMORY}'")
        session.define(query, views)
        result = session.db.sql(query)
        return pa.table({}).to_reader() if result is None else result.to_arrow_reader(_ROWS_IN_A_BATCH)

    @retry_on_change
    def begin(frugal: bool) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        sessions.close()  # This closes the session of the last attempt.
        session = sessions.enter_context(closing(_Session(lake)))
        reader = session.run(partial(start, session, frugal))
        batches = iter(partial(session.run, partial(next, reader, None)), None)
        return reader.schema, chain(list(islice(batches, 1)), batches)

    with suppress(OSError):  # A reader may have no home to write in.
        lake.scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as sessions:
        try:
            result = begin(frugal=True)
        except Problem as problem:
            if not re.search("Out of Memory|duckdb-[0-9a-f]{32}", str(problem)):
                raise
            result = begin(frugal=False)  # The query cannot spill, or has nowhere to.
        yield result


def _with_inputs(names: Iterable[str], views: Mapping[str, View]) -> dict[str, None]:
    """Returns each view once, and after those that it reads."""
    ordered: dict[str, None] = {}
    for name in names:
        if (table := views[name].table).sql:
            ordered |= _with_inputs([each for each in table.inputs if each in views], views)
        ordered[name] = None
    return ordered


def _select(lake: Lake, snapshot: _Snapshot, view: View) -> str:
    table = view.table
    if table.sql and view.days != ():
        columns = ", ".join(f'"{c.name}"::{c.kind.sql} AS "{c.name}"' for c in table.columns)
        return f"SELECT {columns} FROM ({table.sql}\n) WHERE {_on_days(view)}"
    files = lake.files(table) if view.days != () else {}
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


def _on_days(view: View) -> str:
    """Returns a filter on the days, since a query may look at other days too. DuckDB takes it down to the files."""
    if view.days is None or not view.table.partitioned:
        return "true"
    days = [f"DATE '{day}'" for day in sorted(view.days)]
    return f"date BETWEEN {days[0]} AND {days[-1]} AND date IN ({', '.join(days)})" if days else "false"


def _explain(error: Exception) -> Problem:
    if isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException):
        return BadUsage(f"{error}\nThe query `SHOW ALL TABLES` lists the tables.")
    return Problem(str(error))
