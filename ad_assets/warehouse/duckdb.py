"""A DuckDB file as the warehouse. One process at a time can have it open for writing."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from ad_assets.errors import Problem
from ad_assets.warehouse.driver import MARK, Columns, Driver

WAIT_FOR_READERS_SECONDS = 15
_CONFIG: dict = {"autoinstall_known_extensions": False, "memory_limit": "600MB"}


class DuckDB(Driver):
    """The file is open only while a run writes to it."""

    errors = (duckdb.Error, OSError)

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._path = self.settings.file(self.credentials.root)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        patiently = Retrying(
            retry=retry_if_exception(_is_busy),
            stop=stop_after_delay(WAIT_FOR_READERS_SECONDS),
            wait=wait_fixed(0.2),
            reraise=True,
        )
        # Our own runs wait for each other for as long as it takes.
        with FileLock(f"{self._path}.lock"), closing(duckdb.connect(config=_CONFIG)) as self._db:
            self.execute(f"SET enable_progress_bar = false; SET temp_directory = {self.text(f'{self._path}.tmp')}")
            patiently(self.execute, f"ATTACH {self.text(str(self._path))} AS warehouse (TYPE duckdb); USE warehouse")
            yield

    def cure(self, error: Exception) -> str:
        if _is_busy(error):
            return "Close the program that has the file open"
        return "Check `database` in [warehouse], and the free space there"

    def execute(self, statement: str) -> list[tuple]:
        return self._db.execute(statement).fetchall()

    def relations(self, schema: str) -> dict[str, bool]:
        found = self.execute(
            "SELECT lower(table_name), table_comment FROM information_schema.tables "
            f"WHERE table_catalog = current_database() AND table_schema = {self.text(schema)}"
        )
        return {name: comment == MARK for name, comment in found}

    def create_table(self, schema: str, name: str, columns: Columns, required: Sequence[str] = ()) -> None:
        table = self.table(schema, name)
        declared = self.declared(columns, required)
        self.transact([f"CREATE TABLE IF NOT EXISTS {table} ({declared})", f"COMMENT ON TABLE {table} IS '{MARK}'"])

    def create_view(self, schema: str, name: str, query: str) -> None:
        view = self.table(schema, name)
        self.transact([f"CREATE OR REPLACE VIEW {view} AS {query}", f"COMMENT ON VIEW {view} IS '{MARK}'"])

    def load(self, name: str, columns: Columns, path: Path) -> None:
        """The rows go from the file straight into their table."""
        file = self.text(str(path).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]"))
        self.execute(f"CREATE TEMP VIEW {self.scratch(name)} AS FROM read_parquet({file}, hive_partitioning = false)")

    def scratch(self, name: str) -> str:
        return self.quoted(name)

    def drop_scratch(self, name: str) -> None:
        self.execute(f"DROP VIEW IF EXISTS {self.scratch(name)}")

    def compact(self) -> None:
        """Deleted rows stay in the file's blocks, so all else is copied to a new file, which takes its place."""
        fresh = self._path.with_name(f"{self._path.name}.new")
        _remove(fresh)
        try:
            self.execute(f"CHECKPOINT; ATTACH {self.text(str(fresh))} AS fresh; COPY FROM DATABASE warehouse TO fresh")
            self.execute("DETACH fresh")
            fresh.chmod(self._path.stat().st_mode)
            fresh.replace(self._path)
        except duckdb.Error as error:
            raise Problem(
                f"The rows are deleted, but their bytes are still in {self._path}, which cannot be copied: {error} "
                "Move what is in the way to another file, and run the command again."
            ) from None
        finally:
            _remove(fresh)


def _remove(path: Path) -> None:
    for each in (path, Path(f"{path}.wal")):
        each.unlink(missing_ok=True)


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, duckdb.Error) and "Could not set lock" in str(error)
