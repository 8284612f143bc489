"""Snowflake, through its connector."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import snowflake.connector
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from ad_assets.credentials import conceal
from ad_assets.errors import Problem
from ad_assets.lake.table import ColumnType
from ad_assets.warehouse.dialects import translate
from ad_assets.warehouse.driver import BOOKKEEPING, MARK, Columns, Driver

PATIENCE_SECONDS = 30
LONGEST_STATEMENT_SECONDS = 600
_SESSION = {
    "STATEMENT_TIMEOUT_IN_SECONDS": LONGEST_STATEMENT_SECONDS,
    "CLIENT_TELEMETRY_ENABLED": False,
    "QUERY_TAG": "ad_assets",
    "TRANSACTION_ABORT_ON_ERROR": True,
}


class Snowflake(Driver):
    """Names are in upper case, so that queries need no quotes. Transactions wait for each other's lock."""

    types = {  # noqa: RUF012
        ColumnType.TEXT: "VARCHAR",
        ColumnType.COUNT: "NUMBER(38,0)",
        ColumnType.MONEY: "NUMBER(18,6)",
        ColumnType.RATIO: "FLOAT",
        ColumnType.DATE: "DATE",
        ColumnType.TIME: "TIMESTAMP_TZ",
        ColumnType.FLAG: "BOOLEAN",
    }
    errors = (snowflake.connector.Error, OSError)

    @contextmanager
    def connected(self) -> Iterator[None]:
        # Otherwise the connector asks the clouds' metadata addresses where it runs.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        url = urlsplit(self.settings.endpoint or "")
        address = {"protocol": url.scheme, "host": url.hostname, "port": url.port or 443} if url.hostname else {}
        connection = snowflake.connector.connect(
            **self._login() | address,
            database=self.spelled(self.settings.database),
            login_timeout=PATIENCE_SECONDS,
            network_timeout=LONGEST_STATEMENT_SECONDS,
            platform_detection_timeout_seconds=0,
            session_parameters=dict(_SESSION),
        )
        with closing(connection) as self._connection:
            self.execute(f"USE DATABASE {self.quoted(self.settings.database)}")
            yield

    def cure(self, error: Exception) -> str:
        return (
            f"Check the account, user and warehouse in {self.settings.credentials}, "
            f"and that its role may create schemas in {self.settings.database}"
        )

    def execute(self, statement: str) -> list[tuple]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def load(self, name: str, columns: Columns, path: Path) -> None:
        """The file goes to the scratch table's own stage, which is dropped with it."""
        table, stage = self.scratch(name), f"@{self.spelled(BOOKKEEPING)}.%{self.spelled(name)}"
        self.execute(f"CREATE TRANSIENT TABLE {table} ({self.declared(columns)})")
        self.execute(f"PUT {self.text(f'file://{path}')} {stage} AUTO_COMPRESS = FALSE")
        self.execute(
            f"COPY INTO {table} FROM {stage} FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE NULL_IF = ()) "
            "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE PURGE = TRUE"
        )

    def relations(self, schema: str) -> dict[str, bool]:
        found = self.execute(
            "SELECT lower(table_name), comment FROM information_schema.tables "
            f"WHERE table_catalog = current_database() AND table_schema = {self.text(self.spelled(schema))}"
        )
        return {name: comment == MARK for name, comment in found}

    def create_table(self, schema: str, name: str, columns: Columns, required: Sequence[str] = ()) -> None:
        declared = self.declared(columns, required)
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.table(schema, name)} ({declared}) COMMENT = '{MARK}'")

    def create_view(self, schema: str, name: str, query: str) -> None:
        query = translate(query, "snowflake", self)
        self.execute(f"CREATE OR REPLACE VIEW {self.table(schema, name)} COPY GRANTS COMMENT = '{MARK}' AS {query}")

    def spelled(self, name: str) -> str:
        return name.upper()

    def text(self, value: str) -> str:
        return super().text(value.replace("\\", "\\\\"))

    def _login(self) -> dict[str, Any]:
        reference = str(self.settings.credentials)
        given = self.credentials.fields(reference, "account", "user", "warehouse")
        login = {key: given[key] for key in ("account", "user", "warehouse", "role", "password") if given.get(key)}
        conceal(str(given.get("password", "")))
        if key := given.get("private_key"):
            passphrase = str(given.get("private_key_passphrase") or "").encode()
            try:
                login["private_key"] = load_pem_private_key(str(key).encode(), passphrase or None)
            except (ValueError, TypeError):
                raise Problem(f"The private_key in {reference} is no PEM key, or its passphrase is wrong.") from None
        elif "password" not in login:
            raise Problem(f"The secret {reference} has neither private_key nor password. Add one to the JSON.")
        return login
