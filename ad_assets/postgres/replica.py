"""Keeps Postgres a copy of the lake. It remembers the digests that it holds, and takes what differs."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date
from threading import Event
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import InsufficientPrivilege, LockNotAvailable
from psycopg.sql import SQL, Identifier, Literal
from psycopg.types.json import Jsonb

from ad_assets.credentials import conceal, scrub
from ad_assets.days import CURRENT
from ad_assets.errors import Problem
from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import LedgerSummary, digests
from ad_assets.lake.table import Table
from ad_assets.lake.views import ViewSchema
from ad_assets.postgres.copy_text import NUL_SIGN, copy_text
from ad_assets.postgres.schema import (
    NameTaken,
    create_bookkeeping,
    create_table,
    create_views,
    is_current,
    lock,
    name_of,
)

_CONNECTIONS = 3
_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "tcp_user_timeout": 120_000,
}
_LONGEST_WAIT_FOR_A_LOCK = "15min"
_CURES = {
    InsufficientPrivilege.sqlstate: (
        "refuses",
        "Grant the role of [postgres] url CREATE on the database, and all rights on those of our schemas that exist",
    ),
    LockNotAvailable.sqlstate: ("is busy", "End the open transaction that locks our tables"),
}
# A failed connection has no SQLSTATE, only words. The first pattern that is found wins.
_CONNECTION_CURES = {
    "authentication failed|no password supplied|role .* (does not exist|is not permitted)": (
        "refuses the login",
        "Check the user and password in [postgres] url",
    ),
    "database .* does not exist": ("has no such database", "Create it, or correct its name in [postgres] url"),
    "permission denied for database": ("refuses the login", "Grant the role CONNECT on the database"),
    r"pg_hba\.conf": ("refuses this machine", "Allow it in pg_hba.conf, or set sslmode in [postgres] url"),
    "too many (clients|connections)|connection slots": ("is full", "Close connections, or raise their limit"),
    "SSL was required|certificate|invalid .* value": ("cannot be used as asked", "Check the options in [postgres] url"),
    "FATAL:(?! +(terminating|the database system))": ("refuses the connection", "Check [postgres] url"),
}


class Postgres:
    def __init__(self, url: Callable[[], str], lake: Lake) -> None:
        self._url, self._lake = url, lake

    @contextmanager
    def connect(self) -> Iterator[psycopg.Connection]:
        parameters: dict[str, Any] = _PATIENCE | _parameters(self._url()) | {"client_encoding": "utf8"}
        try:
            with psycopg.connect(**parameters, autocommit=True) as connection:
                # Whatever the server's default: after waiting for a lock, we must see its holder's rows.
                connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
                connection.execute("SELECT set_config('lock_timeout', %s, false)", [_LONGEST_WAIT_FOR_A_LOCK])
                yield connection
        except psycopg.Error as error:
            raise Problem(
                f"Postgres {_explain(error)}. The lake is unaffected, and the next sync brings Postgres level with it."
            ) from None

    def diagnose(self, tables: Sequence[Table] = ()) -> str:
        with self.connect() as connection:
            create_bookkeeping(connection)
            for table in tables:
                is_current(connection, table)  # raises if its name is taken
            info = connection.info
            return f"database {info.dbname}, version {info.parameter_status('server_version')}"

    def behind(self, tables: Sequence[Table]) -> list[Table]:
        with self.connect() as connection:
            create_bookkeeping(connection)
            return [table for table in tables if self._is_behind(connection, table)]

    def replicate(
        self,
        tables: Sequence[Table],
        schemas: Sequence[ViewSchema],
        recount: bool = False,
        cancelled: Event | None = None,
    ) -> list[Finding]:
        """Returns refusals and warnings. With `recount`, rows that someone deleted in Postgres come back too."""
        with self.connect() as connection:
            create_bookkeeping(connection)
            work: list[tuple[Table, date]] = []
            refusals = []
            for table in tables:
                try:
                    create_table(connection, table)
                except NameTaken as refusal:  # it holds up no other table
                    refusals.append(Finding.of(Severity.FAILED, refusal))
                    continue
                if recount:
                    self._forget_miscounted(connection, table)
                work += [(table, day) for day in self._days_behind(connection, table)]
            warnings = create_views(connection, schemas)
        warnings |= self._replace_days(work, cancelled or Event())
        return refusals + [Finding.of(Severity.WARNING, each) for each in sorted(warnings)]

    def _is_behind(self, connection: psycopg.Connection, table: Table) -> bool:
        with suppress(NameTaken):
            return not is_current(connection, table) or bool(self._days_behind(connection, table))
        return True  # so that a run fails with the cause

    def _replace_days(self, work: Sequence[tuple[Table, date]], cancelled: Event) -> set[str]:
        queue, warnings, damage = deque(work), set(), []

        def copy(_: int) -> None:
            with self.connect() as connection:
                while not cancelled.is_set():
                    try:
                        table, day = queue.popleft()
                    except IndexError:
                        return
                    try:
                        warnings.update(self._replace_day(connection, table, day))
                    except Damaged as error:  # it holds up no other day
                        damage.append(error)

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            try:
                list(pool.map(copy, range(min(_CONNECTIONS, len(work)))))
            finally:
                queue.clear()
        if damage:
            raise damage[0]
        return warnings

    def _days_behind(self, connection: psycopg.Connection, table: Table) -> list[date]:
        held: dict[date, str] = dict(
            connection.execute("SELECT date, digest FROM ad_assets.days WHERE table_name = %s", [table.name]).fetchall()
        )
        return [day for day, summary in self._lake.summaries(table).items() if held.get(day) != summary.digest]

    def _forget_miscounted(self, connection: psycopg.Connection, table: Table) -> None:
        day = Identifier("date") if table.partitioned else Literal(CURRENT)
        counts = SQL("SELECT {}::date, count(*) FROM {} GROUP BY 1").format(day, name_of(table))
        counted: dict[date, int] = dict(connection.execute(counts).fetchall())
        wrong = [
            day
            for day, ledger in self._lake.ledgers(table, damaged={}).items()
            if counted.get(day, 0) != sum(entry.rows for entry in ledger.values())
        ]
        forget = "DELETE FROM ad_assets.days WHERE table_name = %s AND date = ANY(%s)"
        with connection.transaction():  # at our isolation level, not the server's
            connection.execute(forget, [table.name, wrong])

    @retry_on_change
    def _replace_day(self, connection: psycopg.Connection, table: Table, day: date) -> set[str]:
        warnings: set[str] = set()
        with connection.transaction():
            lock(connection, f"{table.name} {day}")
            # Opened under the lock, so that the last writer copies the newest file.
            file = self._lake.open(table, day)
            if file is None:
                return warnings
            wanted = digests(file.ledger)
            known = "SELECT accounts FROM ad_assets.days WHERE table_name = %s AND date = %s"
            (held,) = connection.execute(known, [table.name, day]).fetchone() or ({},)
            if held == wanted:
                return warnings
            kept = [account for account in wanted if held.get(account) == wanted[account]]
            conditions = [SQL("date = {}").format(day) if table.partitioned else SQL("true")]
            if table.account and kept:
                conditions.append(SQL("{} <> ALL({})").format(Identifier(table.account), kept))
            connection.execute(SQL("DELETE FROM {} WHERE {}").format(name_of(table), SQL(" AND ").join(conditions)))
            for rows in file.batches(wanted.keys() - kept if kept else None):
                if _copy(connection, table, stamp(rows, {"date": str(day)}) if table.partitioned else rows):
                    warnings.add(f"Postgres cannot hold NUL bytes: in {table.name} they show as {NUL_SIGN}.")
            connection.execute(
                "INSERT INTO ad_assets.days VALUES (%s, %s, %s, %s) ON CONFLICT (table_name, date) "
                "DO UPDATE SET digest = excluded.digest, accounts = excluded.accounts",
                [table.name, day, LedgerSummary.of(file.ledger).digest, Jsonb(wanted)],
            )
        return warnings


def _explain(error: psycopg.Error) -> str:
    lines = str(error).splitlines() or [""]  # one for each address that was tried
    if error.sqlstate:
        line, (cause, cure) = lines[0], _CURES.get(error.sqlstate, ("refuses", "Check the database"))
    else:
        known = (
            (line, advice) for words, advice in _CONNECTION_CURES.items() for line in lines if re.search(words, line)
        )
        line, (cause, cure) = next(known, (lines[0], ("is unreachable", "Check the server and [postgres] url")))
    return f"{cause}: {scrub(line).rpartition('connection failed: ')[2].rstrip('.')}. {cure}"


def _parameters(url: str) -> dict[str, Any]:
    try:
        parameters: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.Error:
        parameters = {}
    # A bare @ or / makes the rest of a password pass for the host or database, which errors would quote.
    if not parameters or any("@" in parameters.get(key, "") for key in ("host", "port", "dbname")):
        raise Problem(
            "Postgres: the URL is malformed. Write postgresql://user:password@host/database, "
            "with %40 for @ and %2F for / in the password."
        )
    conceal(parameters.get("password", ""))
    return parameters


def _copy(connection: psycopg.Connection, table: Table, rows: pa.Table) -> bool:
    """True if NUL bytes had to be replaced."""
    filled = [name for name in rows.column_names if rows[name].null_count < rows.num_rows]
    if not filled:
        return False
    text, has_nul = copy_text(rows.select(filled))
    names = SQL(", ").join(map(Identifier, filled))
    with connection.cursor().copy(SQL("COPY {} ({}) FROM STDIN").format(name_of(table), names)) as copy:
        copy.write(text)
    return has_nul
