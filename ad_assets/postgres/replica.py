"""Keeps Postgres a copy of the lake. It remembers the digests that it holds, and takes what differs."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from datetime import date
from threading import Event

import psycopg
from psycopg.sql import SQL, Identifier, Literal
from psycopg.types.json import Jsonb

from ad_assets.days import CURRENT, batched
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.identity import ensure_id, read_id
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import LedgerSummary, digests, row_count
from ad_assets.lake.replica import NameTaken, Replica
from ad_assets.lake.table import Table, ViewSchema, in_order
from ad_assets.postgres import removal
from ad_assets.postgres.catalog import name_of, our_relation
from ad_assets.postgres.connection import Full, connect, transaction
from ad_assets.postgres.copy_text import NUL_SIGN
from ad_assets.postgres.owner import check_owner, hand_over, take_ownership
from ad_assets.postgres.rows import DaysToCopy, write_differences
from ad_assets.postgres.schemas import CLIENT, are_schemas_behind, create_schemas, forget_schemas
from ad_assets.postgres.tables import (
    create_bookkeeping,
    create_table,
    is_current,
    rounded_columns,
    try_writing,
)
from ad_assets.postgres.views import create_view, is_view_behind

_CONNECTIONS = 3
_ROWS_TOGETHER, _DAYS_TOGETHER = 30_000, 32


class Postgres(Replica):
    """The copy of one lake in one database."""

    label, takes_tables_early = "Postgres", True

    def __init__(self, url: Callable[[], str], lake: Lake, named_schemas: bool = True) -> None:
        super().__init__(lake)
        self._url, self._named_schemas = url, named_schemas

    def diagnose(self, tables: Sequence[Table] = ()) -> str:
        with self._owned() as connection:
            for table in tables:
                # This raises if the table's name is taken.
                (is_view_behind if table.sql else try_writing)(connection, table)
            info = connection.info
            return f"database {info.dbname}, version {info.parameter_status('server_version')}"

    def behind(self, tables: Sequence[Table], schemas: Sequence[ViewSchema] = ()) -> list[Table]:
        with self._owned() as connection:
            behind = [table for table in tables if self._is_behind(connection, table)]
            return behind or list(tables[:1] if are_schemas_behind(connection, schemas, self._named_schemas) else ())

    def replicate(
        self,
        tables: Sequence[Table],
        schemas: Sequence[ViewSchema],
        recount: bool = False,
        cancelled: Event | None = None,
    ) -> list[Finding]:
        work: list[DaysToCopy] = []
        refusals, warnings = [], set()
        with self._open() as connection:
            lake_id = ensure_id(self._lake.storage)
            take_ownership(connection, lake_id, self._lake.storage.url)
            for table in in_order(tables):
                try:
                    warnings |= (create_view if table.sql else create_table)(connection, table)
                except NameTaken as refusal:  # It holds up no other table.
                    refusals.append(Finding.of(Severity.FAILED, refusal))
                    continue
                if not table.sql:
                    removal.drop_absent_days(connection, self._lake, table)
                    work += self._work(connection, table, recount)
            warnings |= create_schemas(connection, schemas, self._named_schemas)
        warnings |= self._replace_days(work, lake_id, cancelled or Event())
        return refusals + [Finding.of(Severity.WARNING, each) for each in sorted(warnings)]

    def take_over(self, clear: bool = False) -> None:
        with self._open() as connection, transaction(connection):
            hand_over(connection, ensure_id(self._lake.storage), self._lake.storage.url)
            connection.execute("DELETE FROM ad_assets.mirrored")
            if clear:
                for (name,) in set(connection.execute("DELETE FROM ad_assets.days RETURNING table_name")):
                    if our_relation(connection, name):
                        connection.execute(SQL("DELETE FROM {}").format(Identifier(*name.split("."))))

    def forget(self, tables: Sequence[Table], accounts: Collection[str], prefixes: Collection[str] = ()) -> list[str]:
        """Removes these accounts' rows, and their schemas of these prefixes. Returns a line for each thing."""
        with self._owned() as connection:
            rows = {
                table.name: removal.delete_accounts(connection, table, list(accounts))
                for table in tables
                if (table.account or table.owner) and our_relation(connection, table.name)
            }
            owners = {f"{prefix} {account}" for prefix in prefixes for account in accounts if account}
            lines = [f"{count:,} rows of {name}" for name, count in rows.items() if count]
            return [*lines, *forget_schemas(connection, owners.__contains__)]

    def forget_client(self, client: str) -> list[str]:
        with self._owned() as connection:
            with transaction(connection):
                connection.execute("DELETE FROM ad_assets.readers WHERE client = %s", [client])
            return list(forget_schemas(connection, lambda owner: owner.partition(" ")[2] == CLIENT + client))

    def forget_tables(self, names: Collection[str]) -> list[str]:
        """Empties these tables, and drops those on which nothing but our own schemas rests."""
        with self._owned() as connection:
            return list(removal.drop_tables(connection, names))

    def stored_tables(self, source: str) -> list[str]:
        with self._owned() as connection:
            return [name for name in removal.our_tables(connection) if name.partition(".")[0] == source]

    def clear_traces(self) -> None:
        """Postgres keeps the commonest values of each column, also of rows that are gone."""
        with self._owned() as connection:
            removal.refresh_statistics(connection)

    def drop_absent_days(self, tables: Sequence[Table]) -> None:
        with self._owned() as connection:
            for table in tables:
                removal.drop_absent_days(connection, self._lake, table)

    @contextmanager
    def _owned(self) -> Iterator[psycopg.Connection]:
        with self._open() as connection:
            check_owner(connection, read_id(self._lake.storage))
            yield connection

    @contextmanager
    def _open(self) -> Iterator[psycopg.Connection]:
        with connect(self._url()) as connection:
            create_bookkeeping(connection)
            yield connection

    def _is_behind(self, connection: psycopg.Connection, table: Table) -> bool:
        with suppress(NameTaken):
            if table.sql:
                return is_view_behind(connection, table)
            return not is_current(connection, table) or bool(self._days_behind(connection, table))
        return True  # A run then fails with the cause.

    def _work(self, connection: psycopg.Connection, table: Table, recount: bool) -> list[DaysToCopy]:
        if recount:
            self._forget_miscounted(connection, table)
        days = self._days_behind(connection, table)
        found = our_relation(connection, table.name) if days else None
        rounded = rounded_columns(table, found.columns) if found else []
        ledgers = self._lake.ledgers(table, days, damaged={}) if days else {}
        rows = {day: row_count(ledger) for day, ledger in ledgers.items()}
        return [DaysToCopy(table, some, rounded) for some in batched(rows, _ROWS_TOGETHER, _DAYS_TOGETHER)]

    def _days_behind(self, connection: psycopg.Connection, table: Table) -> list[date]:
        with transaction(connection):
            known = connection.execute("SELECT date, digest FROM ad_assets.days WHERE table_name = %s", [table.name])
            copied: dict[date, str] = dict(known.fetchall())
        return self._differing_days(table, copied)

    def _forget_miscounted(self, connection: psycopg.Connection, table: Table) -> None:
        ledgers = self._lake.ledgers(table, damaged={})
        day = Identifier("date") if table.partitioned else Literal(CURRENT)
        with transaction(connection):
            counts = SQL("SELECT {}::date, count(*) FROM {} GROUP BY 1").format(day, name_of(table))
            counted: dict[date, int] = dict(connection.execute(counts).fetchall())
            wrong = [day for day, ledger in ledgers.items() if counted.get(day, 0) != row_count(ledger)]
            forget = "DELETE FROM ad_assets.days WHERE table_name = %s AND date = ANY(%s)"
            connection.execute(forget, [table.name, wrong])

    def _replace_days(self, work: Sequence[DaysToCopy], lake_id: str, cancelled: Event) -> set[str]:
        queue, warnings, damage = deque(work), set(), []

        def copy(number: int) -> None:
            """All connections but the first only make it faster, so they may be refused."""
            is_first = number == 0
            with nullcontext() if is_first else suppress(Full), connect(self._url(), patiently=is_first) as connection:
                while not cancelled.is_set():
                    try:
                        item = queue.popleft()
                    except IndexError:
                        return
                    try:
                        warnings.update(self._replace(connection, item, lake_id))
                    except Damaged as error:  # A damaged file holds up no other day.
                        if len(item.days) > 1:
                            queue.extend(item._replace(days=[day]) for day in item.days)
                        else:
                            damage.append(error)

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            try:
                list(pool.map(copy, range(min(_CONNECTIONS, len(work)))))
            finally:
                queue.clear()
        if damage:
            raise damage[0]
        return warnings

    @retry_on_change
    def _replace(self, connection: psycopg.Connection, item: DaysToCopy, lake_id: str) -> set[str]:
        table = item.table
        with transaction(connection, *(f"{table.name} {day}" for day in item.days)):
            check_owner(connection, lake_id)
            known = "SELECT date, accounts FROM ad_assets.days WHERE table_name = %s AND date = ANY(%s)"
            copied: dict[date, dict[str, str]] = dict(connection.execute(known, [table.name, item.days]).fetchall())
            # The files are opened under the lock, so that the last writer copies the newest.
            files = self._lake.of_files(table, item.days, lambda file: file)
            wanted = {day: digests(file.ledger) for day, file in files.items()}
            kept = _unchanged_accounts(wanted, copied) if table.account else set()
            has_nul = write_differences(connection, item, files, kept)
            connection.execute(
                "INSERT INTO ad_assets.days SELECT %s, * FROM unnest(%s::date[], %s::text[], %s::jsonb[]) "
                "ON CONFLICT (table_name, date) DO UPDATE SET digest = excluded.digest, accounts = excluded.accounts",
                [
                    table.name,
                    list(files),
                    [LedgerSummary.of(file.ledger).digest for file in files.values()],
                    list(map(Jsonb, wanted.values())),
                ],
            )
        return {f"Postgres cannot hold NUL bytes: in {table.name} they show as {NUL_SIGN}."} if has_nul else set()


def _unchanged_accounts(wanted: dict[date, dict[str, str]], copied: dict[date, dict[str, str]]) -> set[str]:
    """Both have digests, by day and account."""
    accounts = {account for of_day in wanted.values() for account in of_day}
    return {a for a in accounts if all(day in copied and copied[day].get(a) == wanted[day].get(a) for day in wanted)}
