"""The storage of our own Dagster home: Dagster's SQLite databases, with their connections kept open.

The stock classes connect anew for each event, look up their tables again, and write the event to two files.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from inspect import getfile
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
import yaml
from dagster._core.instance import InstanceRef
from dagster._core.storage.base_storage import DagsterStorage
from dagster._core.storage.event_log import SqlEventLogStorage, SqlEventLogStorageMetadata, SqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.runs import RunStorageSqlMetadata, SqliteRunStorage
from dagster._core.storage.schedules import ScheduleStorageSqlMetadata, SqliteScheduleStorage
from dagster._core.storage.sql import get_alembic_config, run_alembic_upgrade, stamp_alembic_rev
from dagster._serdes import ConfigurableClass, ConfigurableClassData
from filelock import FileLock

from ad_assets.interrupts import hide_logged_interrupts

EVENTS, RUNS, TICKS = "history/runs/index.db", "history/runs.db", "schedules/schedules.db"
"""These paths lie within the home. The stock classes use the same files and tables."""
BUSY_SECONDS = 60

Transaction = AbstractContextManager[sqlalchemy.Connection]


class HomeInstance(dg.DagsterInstance):
    """A Dagster instance that has our storage. dagster.yaml names it, since a storage class is not told the home."""

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        storage = ConfigurableClassData(__name__, HomeStorage.__name__, yaml.safe_dump({"base_dir": base_dir}))
        return {**InstanceRef.config_defaults(base_dir), "storage": storage}

    @classmethod
    def config_schema(cls) -> dict[str, object]:
        return {}


class HomeStorage(DagsterStorage, ConfigurableClass):
    """The events, runs and ticks of a home."""

    def __init__(self, home: Path, inst_data: ConfigurableClassData | None = None) -> None:
        self._inst_data = inst_data
        hide_logged_interrupts()  # Each of Dagster's own processes comes by here.
        with FileLock(home / "storage.lock"):  # Two first runs would race to create the tables.
            self._events, self._runs, self._ticks = HomeEventLog(home), _Runs(home), _Ticks(home)
        super().__init__()

    @classmethod
    def config_type(cls) -> dict[str, type]:
        return {"base_dir": str}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        return cls(Path(config_value["base_dir"]).absolute(), inst_data)

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @property
    def event_log_storage(self) -> "HomeEventLog":
        return self._events

    @property
    def run_storage(self) -> "_Runs":
        return self._runs

    @property
    def schedule_storage(self) -> "_Ticks":
        return self._ticks


class HomeEventLog(SqlEventLogStorage):
    """The events of all runs in one database."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._database = _Database(home / EVENTS, SqlEventLogStorageMetadata, SqliteEventLogStorage)
        self._watcher = SqlPollingEventWatcher(self)
        super().__init__()
        if self._database.is_new:
            self.reindex_events()
            self.reindex_assets()

    def run_connection(self, run_id: str | None) -> Transaction:
        return self.index_connection()

    def index_connection(self) -> Transaction:
        return self._database.engine.begin()

    def has_table(self, table_name: str) -> bool:
        return table_name in self._database.tables

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        return column_name in self._asset_columns

    @cached_property
    def _asset_columns(self) -> set[str]:
        return {column["name"] for column in sqlalchemy.inspect(self._database.engine).get_columns("asset_keys")}

    @property
    def supports_global_concurrency_limits(self) -> bool:
        return True

    def upgrade(self) -> None:
        with self.index_connection() as connection:
            run_alembic_upgrade(get_alembic_config(getfile(SqliteEventLogStorage)), connection)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._database.engine.dispose()


class _Runs(SqliteRunStorage):
    def __init__(self, home: Path) -> None:
        self._database = _Database(home / RUNS, RunStorageSqlMetadata, SqliteRunStorage)
        super().__init__(str(self._database.engine.url))
        if self._database.is_new:
            self.migrate()
            self.optimize()

    def connect(self) -> Transaction:  # type: ignore[override]
        return self._database.engine.begin()

    def dispose(self) -> None:
        self._database.engine.dispose()


class _Ticks(SqliteScheduleStorage):
    def __init__(self, home: Path) -> None:
        self._database = _Database(home / TICKS, ScheduleStorageSqlMetadata, SqliteScheduleStorage)
        super().__init__(str(self._database.engine.url))
        if self._database.is_new:
            self.migrate()
            self.optimize()

    def connect(self) -> Transaction:  # type: ignore[override]
        return self._database.engine.begin()

    def dispose(self) -> None:
        self._database.engine.dispose()


class _Database:
    """One SQLite file, with the tables and the schema version that the stock class would give it."""

    def __init__(self, path: Path, schema: sqlalchemy.MetaData, stock_class: type) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        url = sqlalchemy.URL.create("sqlite", database=str(path))  # As text, a URL would misread % and ? in the path.
        self.engine = sqlalchemy.create_engine(url, max_overflow=-1, connect_args={"timeout": BUSY_SECONDS})
        sqlalchemy.event.listen(self.engine, "connect", _tune)
        self.tables = set(sqlalchemy.inspect(self.engine).get_table_names())
        self.is_new = "alembic_version" not in self.tables
        if self.is_new:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                schema.create_all(connection)
                stamp_alembic_rev(get_alembic_config(getfile(stock_class)), connection)
            self.tables = set(schema.tables)


def _tune(connection: sqlite3.Connection, _: object) -> None:
    # A power cut may lose the last events, which the next run records again from the lake.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
