"""Connections, transactions and locks, and what their failures mean.

Behind a transaction pooler, each transaction may get another session. So nothing is kept in one: no prepared
statement, setting or lock.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psycopg
from psycopg.errors import InsufficientPrivilege, LockNotAvailable, ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from ad_assets.credentials import scrub
from ad_assets.errors import Problem
from ad_assets.postgres.address import parse_address

_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "tcp_user_timeout": 120_000,
}
_LONGEST_WAIT_FOR_A_LOCK = "15min"
LONGEST_WAIT_FOR_READERS = "30s"
LONGEST_WAIT_FOR_A_CONNECTION = 15
_FULL = "too many (clients|connections)|connection slots|max_client_conn"
# Logins that take turns, as Secrets Manager's do, all act as the role that owns our tables, or is to own them.
_ACT_AS_THE_OWNER = """
    SELECT set_config('role', rolname, true) FROM pg_roles
    WHERE current_setting('is_superuser') = 'off' AND pg_has_role(oid, 'MEMBER') AND oid = coalesce(
        (
            SELECT relowner FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = 'ad_assets' AND relname = 'days'
        ),
        (SELECT oid FROM pg_roles WHERE rolname || '_clone' = current_user)
    )
"""
_CURES = {
    InsufficientPrivilege.sqlstate: (
        "refuses",
        "Grant the role of [postgres] url CREATE on the database, and all rights on those of our schemas that exist. "
        "If another role made our tables, make this one a member of it",
    ),
    LockNotAvailable.sqlstate: ("is busy", "End the open transaction that locks our tables"),
    ReadOnlySqlTransaction.sqlstate: ("is read-only", "Name the primary server in [postgres] url, not a replica"),
}
# A failed connection has no SQLSTATE, only words. The first pattern that is found wins.
_CONNECTION_CURES = {
    "authentication failed|no password supplied|no such user|role .* (does not exist|is not permitted)": (
        "refuses the login",
        "Check the user and password in [postgres] url",
    ),
    "database .* does not exist|no such database": (
        "has no such database",
        "Create it, or correct its name in [postgres] url",
    ),
    "permission denied for database": ("refuses the login", "Grant the role CONNECT on the database"),
    r"pg_hba\.conf": ("refuses this machine", "Allow it in pg_hba.conf, or set sslmode in [postgres] url"),
    _FULL: ("is full", "Close connections, or raise their limit"),
    "SSL was required|certificate|invalid .* value": ("cannot be used as asked", "Check the options in [postgres] url"),
    "FATAL:(?! +(terminating|the database system))": ("refuses the connection", "Check [postgres] url"),
}


class Full(Problem):
    """The server, or our role, has no connection to spare."""


@contextmanager
def connect(secret: str, patiently: bool = True) -> Iterator[psycopg.Connection]:
    parameters: dict[str, Any] = _PATIENCE | parse_address(secret) | {"client_encoding": "utf8"}
    attempts = Retrying(
        retry=retry_if_exception(_is_full),
        stop=stop_after_delay(LONGEST_WAIT_FOR_A_CONNECTION if patiently else 0),
        wait=wait_fixed(0.2),
        reraise=True,
    )
    try:
        with attempts(psycopg.connect, **parameters, autocommit=True, prepare_threshold=None) as connection:
            # We must see a lock holder's rows after waiting for it, whatever the server's default is.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            yield connection
    except psycopg.Error as error:
        raise (Full if _is_full(error) else Problem)(
            f"Postgres {_explain(error)}. The lake is unaffected, and Postgres catches up in the next sync."
        ) from None


@contextmanager
def transaction(connection: psycopg.Connection, *locks: str) -> Iterator[None]:
    """Opens a transaction, or joins the open one. Only one transaction at a time holds the lock of a name."""
    with ExitStack() as stack:
        if connection.info.transaction_status is TransactionStatus.IDLE:
            stack.enter_context(connection.transaction())
            _limit_waits(connection, _LONGEST_WAIT_FOR_A_LOCK)
            connection.execute(_ACT_AS_THE_OWNER)
        if locks:  # They are taken in one order, so that no two transactions wait for each other.
            names = [f"ad_assets {lock}" for lock in sorted(locks)]
            connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(unnest(%s::text[]), 0))", [names])
        yield


@contextmanager
def defining(connection: psycopg.Connection) -> Iterator[None]:
    """Opens a transaction for DDL. New readers queue behind a change that waits for an old one, so it gives up soon."""
    with transaction(connection, "definitions"):
        _limit_waits(connection, LONGEST_WAIT_FOR_READERS)
        yield


def _limit_waits(connection: psycopg.Connection, longest: str) -> None:
    connection.execute("SELECT set_config('lock_timeout', %s, true)", [longest])


def _is_full(error: BaseException) -> bool:
    return isinstance(error, psycopg.OperationalError) and bool(re.search(_FULL, str(error)))


def _explain(error: psycopg.Error) -> str:
    lines = str(error).splitlines() or [""]  # There is one for each address that was tried.
    if error.sqlstate:
        line, (cause, cure) = lines[0], _CURES.get(error.sqlstate, ("refuses", "Check the database"))
    else:
        known = (
            (line, advice) for words, advice in _CONNECTION_CURES.items() for line in lines if re.search(words, line)
        )
        line, (cause, cure) = next(known, (lines[0], ("is unreachable", "Check the server and [postgres] url")))
    return f"{cause}: {scrub(line).rpartition('connection failed: ')[2].rstrip('.')}. {cure}"
