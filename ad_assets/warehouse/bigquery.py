"""BigQuery, through Google's client. Reading our own tables and loading files are free of charge."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import google.auth.credentials
from google.api_core.exceptions import Forbidden, GoogleAPIError, NotFound, Unauthorized
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.cloud import bigquery
from google.oauth2.service_account import Credentials as ServiceAccount
from google.resumable_media import InvalidResponse
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from ad_assets.credentials import conceal
from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.lake.table import ColumnType
from ad_assets.warehouse.dialects import translate
from ad_assets.warehouse.driver import BOOKKEEPING, MARK, Columns, Driver

PATIENCE_SECONDS = 30
_LONGEST_JOB_SECONDS = 1800
_TRIES = 10
_SCOPE = "https://www.googleapis.com/auth/bigquery"
_SCRATCH_LIVES = timedelta(days=1)


class BigQuery(Driver):
    """A schema is a dataset. Tables are partitioned by day, so that deleting whole days scans nothing."""

    types = {  # noqa: RUF012
        ColumnType.TEXT: "STRING",
        ColumnType.COUNT: "INT64",
        ColumnType.MONEY: "NUMERIC",
        ColumnType.RATIO: "FLOAT64",
        ColumnType.DATE: "DATE",
        ColumnType.TIME: "TIMESTAMP",
        ColumnType.FLAG: "BOOL",
    }
    errors = (GoogleAPIError, GoogleAuthError, InvalidResponse, OSError)

    @contextmanager
    def connected(self) -> Iterator[None]:
        settings = self.settings
        key = self.credentials.fields(str(settings.credentials), "private_key", "client_email", "token_uri")
        try:
            account = ServiceAccount.from_service_account_info(key, scopes=[_SCOPE])
        except (ValueError, GoogleAuthError):
            raise Problem(
                f"The private_key in {settings.credentials} is not a PEM key. Use Google's JSON file."
            ) from None
        retries = bigquery.DEFAULT_RETRY.with_timeout(PATIENCE_SECONDS)
        self._patience: dict[str, Any] = {"retry": retries, "timeout": PATIENCE_SECONDS}
        options = {"api_endpoint": settings.endpoint}
        client = bigquery.Client(settings.database, _Token(account), location=settings.location, client_options=options)
        with closing(client) as self._client:
            yield

    def cure(self, error: Exception) -> str:
        if isinstance(error, RefreshError | Unauthorized):
            return f"Check this machine's clock, or put a new key in {self.settings.credentials}"
        if isinstance(error, Forbidden):
            return (
                "Give the service account the roles BigQuery Data Editor and BigQuery Job User, and check the billing"
            )
        return "Check `database` and `location` in [warehouse], and the network"

    def execute(self, statement: str) -> list[tuple]:
        job = self._client.query(statement, job_retry=None, **self._patience)
        rows = job.result(retry=self._patience["retry"], timeout=_LONGEST_JOB_SECONDS, job_retry=None)
        return [row.values() for row in rows]

    @retry(
        retry=retry_if_exception(lambda error: "concurrent update" in str(error)),
        stop=stop_after_attempt(_TRIES),
        wait=wait_random_exponential(2, max=60),
        reraise=True,
    )
    def transact(self, statements: Sequence[str]) -> None:
        """A script that fails is rolled back. Of two that change the same table, BigQuery cancels one."""
        self.execute(";\n".join(["BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION"]))

    def load(self, name: str, columns: Columns, path: Path) -> None:
        table = bigquery.Table(self._id(BOOKKEEPING, name), self._fields(columns))
        table.expires = now() + _SCRATCH_LIVES
        self._client.create_table(table, exists_ok=True, **self._patience)
        config = bigquery.LoadJobConfig(source_format="PARQUET", schema=table.schema, write_disposition="WRITE_APPEND")
        with path.open("rb") as file:
            job = self._client.load_table_from_file(file, table, job_config=config, timeout=10 * PATIENCE_SECONDS)
        job.result(retry=self._patience["retry"], timeout=_LONGEST_JOB_SECONDS)

    def drop_scratch(self, name: str) -> None:
        self._client.delete_table(self._id(BOOKKEEPING, name), not_found_ok=True, **self._patience)

    def relations(self, schema: str) -> dict[str, bool]:
        try:
            found = self._client.list_tables(self._id(schema), **self._patience)
            # The emulator's listing leaves labels out.
            return {
                table.table_id: MARK in (table.labels or self._client.get_table(table, **self._patience).labels)
                for table in found
            }
        except NotFound:
            return {}

    def rows(self, name: str, columns: Columns) -> list[tuple]:
        rows = self._client.list_rows(self._id(BOOKKEEPING, name), **self._patience)
        return [tuple(row[column] for column in columns) for row in rows]

    def create_schema(self, schema: str) -> None:
        self._client.create_dataset(self._id(schema), exists_ok=True, **self._patience)

    def create_table(self, schema: str, name: str, columns: Columns, required: Sequence[str] = ()) -> None:
        table = bigquery.Table(self._id(schema, name), self._fields(columns, required))
        if "date" in columns and schema != BOOKKEEPING:
            table.time_partitioning = bigquery.TimePartitioning(field="date")
        self._create(table)

    def create_view(self, schema: str, name: str, query: str) -> None:
        view = bigquery.Table(self._id(schema, name))
        view.view_query = translate(query, "bigquery", self)
        if (made := self._create(view)).view_query != view.view_query:
            made.view_query = view.view_query
            self._client.update_table(made, ["view_query"], **self._patience)

    def add_columns(self, schema: str, name: str, columns: Columns) -> None:
        """They are added at once, since BigQuery allows a table only a few changes in ten seconds."""
        added = ", ".join(f"ADD COLUMN IF NOT EXISTS {self.declared({each: columns[each]})}" for each in columns)
        if added:
            self.execute(f"ALTER TABLE {self.table(schema, name)} {added}")

    def quoted(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def text(self, value: str) -> str:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def table(self, *parts: str) -> str:
        return super().table(self.settings.database, *parts)

    def _create(self, table: bigquery.Table) -> bigquery.Table:
        """A dataset may give its tables a time to expire. Days would then vanish that our books still list."""
        table.labels = {MARK: "true"}
        made = self._client.create_table(table, exists_ok=True, **self._patience)
        if made.expires or (made.time_partitioning and made.time_partitioning.expiration_ms):
            made.expires = None
            if made.time_partitioning:
                made.time_partitioning.expiration_ms = None
            self._client.update_table(made, ["expires", "time_partitioning"], **self._patience)
        return made

    def _id(self, *parts: str) -> str:
        return ".".join((self.settings.database, *parts))

    def _fields(self, columns: Columns, required: Sequence[str] = ()) -> list[bigquery.SchemaField]:
        return [
            bigquery.SchemaField(name, self.types[kind], "REQUIRED" if name in required else "NULLABLE")
            for name, kind in columns.items()
        ]


class _Token(google.auth.credentials.Credentials):
    """Only asks for a token. The account's own class also calls a further service of Google's, in the background."""

    def __init__(self, account: ServiceAccount) -> None:
        super().__init__()
        self._account = account

    def refresh(self, request: Any) -> None:
        self._account.refresh(request)
        self.token, self.expiry = self._account.token, self._account.expiry
        conceal(str(self.token))
