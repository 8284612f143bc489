"""Keeps a warehouse a copy of the lake. It is paid by use, so it is contacted only when there is something to copy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from importlib import import_module
from pathlib import Path
from threading import Event
from uuid import uuid4

from ad_assets.credentials import Credentials, scrub
from ad_assets.days import DAY, batched, today
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity, listed
from ad_assets.lake.identity import ensure_id, read_id
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint, row_count
from ad_assets.lake.replica import NameTaken, Replica
from ad_assets.lake.scratch import scratch_folder
from ad_assets.lake.table import Table, ViewSchema, without_views
from ad_assets.warehouse.books import Books, definition
from ad_assets.warehouse.driver import BOOKKEEPING, Driver
from ad_assets.warehouse.rows import SCRATCH, replace_days
from ad_assets.warehouse.settings import LABELS, WarehouseSettings
from ad_assets.warehouse.tables import define

_STATE = "warehouse"
_ROWS_TOGETHER, _DAYS_TOGETHER, _TABLES_TOGETHER = 2_000_000, 2000, 50
"""BigQuery lets a job change 4,000 partitions, and a transaction 100 tables."""
_ROUNDS = 3


class Warehouse(Replica):
    """The copy of one lake in one warehouse. The lake notes what it held when it was last seen."""

    def __init__(self, settings: WarehouseSettings, credentials: Credentials, lake: Lake) -> None:
        super().__init__(lake)
        self.settings, self._credentials, self.label = settings, credentials, LABELS[settings.kind]

    def driver(self) -> Driver:
        kind = self.settings.kind
        try:
            return getattr(import_module(f"{__package__}.{kind}"), self.label)(self.settings, self._credentials)
        except ImportError:
            raise BadUsage(
                f"{self.label} needs its client. Install it with `pip install 'ad_assets[{kind}]'`."
            ) from None

    def diagnose(self, tables: Sequence[Table] = ()) -> str:
        """It also puts the lake's note right, so that the next sync mends a warehouse that was restored or emptied."""
        believed = self.behind(tables)
        with self._connected(read_id(self._lake.storage) or "") as (driver, books):
            books.check_owner()
            for table in tables:
                books.check_name(table)
            if not books.relations(BOOKKEEPING):  # This shows whether we may write.
                driver.create_schema(BOOKKEEPING)
            driver.execute("SELECT 1")
            self._note(books)
        if changed := [table.name for table in self.behind(tables) if table not in believed]:
            raise Problem(f"It no longer has what was copied of {listed(changed, ', ')}. Run `ad-assets sync`.")
        return f"{self.settings.database}, which holds {sum(map(books.has, books.definitions))} of our tables and views"

    def behind(self, tables: Sequence[Table], schemas: Sequence[ViewSchema] = ()) -> list[Table]:
        is_gone = self.settings.kind == "duckdb" and not self.settings.file(self._credentials.root).exists()
        seen = {} if is_gone else self._lake.state(_STATE, str)
        return [
            table
            for table in tables
            if seen.get(table.name) != self._mark(definition(table), {} if table.sql else self._digests(table))
            and (not table.sql or seen.keys() >= set(table.inputs))
        ]

    def replicate(
        self,
        tables: Sequence[Table],
        schemas: Sequence[ViewSchema],
        recount: bool = False,
        cancelled: Event | None = None,
    ) -> list[Finding]:
        if not (behind := self.behind(tables)) and not recount:
            return []
        # The note claims nothing of these meanwhile, in case a kill comes between the commit and the next note.
        self._lake.update_state(
            _STATE, str, lambda seen: seen | {table.name: "" for table in behind if table.name in seen}
        )
        free, refusals = [], []
        with self._writing() as (driver, books):
            for table in tables:
                try:
                    books.check_name(table)
                    free.append(table)
                except NameTaken as refusal:  # It holds up no other table.
                    refusals.append(Finding.of(Severity.FAILED, refusal))
            define(driver, books, free)
            for table in without_views(free) if recount else ():
                self._forget_miscounted(driver, books, table)
            damage = self._level(driver, books, without_views(free))
            _drop_scratch(driver, books, made_before=today() - DAY)
        return [*refusals, *(Finding.of(Severity.FAILED, each) for each in damage[:1])]

    def take_over(self, clear: bool = False) -> None:
        """The other lake's rows always go, since nothing would tell them from ours."""
        with self._writing(take_over=True) as (driver, books):
            tables = [name for name, text in books.definitions.items() if _is_table(text) and books.has(name)]
            for name in tables:
                driver.transact([books.lock(), f"DELETE FROM {driver.table(*name.split('.'))} WHERE true"])
            books.note_definitions({}, without_days=list(books.days))

    def drop_absent_days(self, tables: Sequence[Table]) -> None:
        seen = self._lake.state(_STATE, str)
        self.replicate([table for table in tables if table.name in seen], ())

    def forget(self, tables: Sequence[Table], accounts: Collection[str], prefixes: Collection[str] = ()) -> list[str]:
        """Each day is replaced whole, so the rows go as soon as the days are level."""
        with self._writing() as (driver, books):
            define(driver, books, held := [table for table in tables if books.has(table.name)])
            for damage in self._level(driver, books, held):
                raise damage
        return [f"the rows of {', '.join(sorted(accounts))}"]

    def stored_tables(self, source: str) -> list[str]:
        with self._connected(read_id(self._lake.storage) or "") as (_, books):
            books.check_owner()
            return [name for name in books.definitions if name.partition(".")[0] == source]

    def forget_tables(self, names: Collection[str]) -> list[str]:
        with self._writing() as (driver, books):
            ours = [name for name in names if name in books.definitions]
            for name in filter(books.has, ours):
                driver.execute(f"DROP TABLE IF EXISTS {driver.table(*name.split('.'))}")
            books.note_definitions(dict.fromkeys(ours), without_days=ours)
        return [f"the table {name}" for name in ours]

    def clear_traces(self) -> None:
        with self._writing() as (driver, books):
            _drop_scratch(driver, books, made_before=date.max)
            driver.compact()

    def _level(self, driver: Driver, books: Books, tables: Sequence[Table]) -> list[Damaged]:
        """Looks again after copying, since a racing run may have copied a newer day before we did an older one."""
        damage: dict[tuple[Table, date], Damaged] = {}

        def replace(folder: Path, work: list[tuple[Table, date]]) -> None:
            try:
                replace_days(driver, books, self._lake, folder, work)
            except Damaged as error:  # Halving finds the damaged file, which then holds up no other day.
                if half := len(work) // 2:
                    replace(folder, work[:half])
                    replace(folder, work[half:])
                else:
                    damage[work[0]] = error

        with scratch_folder(self._lake.scratch, f"warehouse-{uuid4().hex}") as folder:
            for _ in range(_ROUNDS):
                batches = list(self._batches(books, tables, damage.keys()))
                for batch in batches:
                    replace(folder, batch)
                if not batches:
                    break
        return list(damage.values())

    def _batches(
        self, books: Books, tables: Sequence[Table], left_out: Collection
    ) -> Iterator[list[tuple[Table, date]]]:
        for start in range(0, len(tables), _TABLES_TOGETHER):
            rows: dict[tuple[Table, date], int] = {}
            for table in tables[start : start + _TABLES_TOGETHER]:
                days = [
                    day for day in self._differing_days(table, books.days[table.name]) if (table, day) not in left_out
                ]
                ledgers = self._lake.ledgers(table, days, damaged={}) if days else {}
                rows |= {(table, day): row_count(ledgers.get(day, {})) for day in days}
            yield from batched(rows, _ROWS_TOGETHER, _DAYS_TOGETHER)

    def _forget_miscounted(self, driver: Driver, books: Books, table: Table) -> None:
        day = driver.quoted("date") if table.partitioned else f"'{date.min}'"
        name = driver.table(table.source, table.short_name)
        counts = driver.execute(f"SELECT {day}, count(*) FROM {name} AS copied GROUP BY 1")
        counted = {date.fromisoformat(str(each)): count for each, count in counts if each}
        if any(each is None for each, _ in counts):
            driver.execute(f"DELETE FROM {name} WHERE {day} IS NULL")
        wanted = {each: row_count(ledger) for each, ledger in self._lake.ledgers(table, damaged={}).items()}
        for each in counted.keys() | wanted.keys():
            if counted.get(each, 0) != wanted.get(each, 0):
                books.days[table.name][each] = ""

    def _digests(self, table: Table) -> dict[date, str]:
        return {day: summary.digest for day, summary in self._lake.summaries(table).items()}

    def _mark(self, definition: str, digests: Mapping[date, str]) -> str:
        """It tells one state of a table from another, and one warehouse from another."""
        return fingerprint(self.settings.model_dump(), definition, sorted(digests.items()))

    @contextmanager
    def _writing(self, take_over: bool = False) -> Iterator[tuple[Driver, Books]]:
        """Afterwards, the lake notes what the warehouse holds."""
        with self._connected(ensure_id(self._lake.storage)) as (driver, books):
            books.open(self._lake.storage.url, take_over)
            for name in books.definitions:
                books.relations(name.partition(".")[0])  # They are listed now, since the work may end the connection.
            yield driver, books
            self._note(books)

    def _note(self, books: Books) -> None:
        marks = {
            name: self._mark(text, books.days[name]) for name, text in books.definitions.items() if books.has(name)
        }
        self._lake.update_state(_STATE, str, lambda _: marks)

    @contextmanager
    def _connected(self, lake_id: str) -> Iterator[tuple[Driver, Books]]:
        driver = self.driver()
        try:
            with driver.connected():
                yield driver, Books(driver, lake_id)
        except driver.errors as error:
            cause = " ".join(scrub(error).split())[:400].rstrip(".")
            raise Problem(
                f"{self.label} fails: {cause}. {driver.cure(error)}. "
                f"The lake is unaffected, and {self.label} catches up in the next sync."
            ) from None


def _is_table(definition: str) -> bool:
    return definition.startswith("{")


def _drop_scratch(driver: Driver, books: Books, made_before: date) -> None:
    """A killed run leaves its scratch tables behind."""
    for name in books.relations(BOOKKEEPING):
        if name.startswith(SCRATCH) and name < f"{SCRATCH}{made_before:%Y%m%d}":
            driver.drop_scratch(name)
