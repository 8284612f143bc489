"""What a source in another package builds on. These names stay when the modules behind them move."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import csv

from ad_assets.credentials import SecretReference
from ad_assets.days import now
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import Context
from ad_assets.engine.policy import FetchPolicy, RollingPolicy
from ad_assets.engine.reports.calls import Throttled
from ad_assets.engine.reports.job import ApiSettings
from ad_assets.engine.source import Source, SourceSettings
from ad_assets.errors import Problem, Transient
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.conform import Rejected, stamp
from ad_assets.lake.table import EXTRA, Check, Column, ColumnType, Table
from ad_assets.sources.interview import Draft, Interview
from ad_assets.sources.plugin import Plugin

__all__ = [
    "EXTRA",
    "AccountDetails",
    "Answer",
    "ApiSettings",
    "Check",
    "Column",
    "ColumnType",
    "Context",
    "Draft",
    "Feed",
    "FetchPolicy",
    "Interview",
    "Manifest",
    "Plugin",
    "Problem",
    "Rejected",
    "Response",
    "RollingPolicy",
    "Scope",
    "SecretReference",
    "Source",
    "SourceSettings",
    "Stream",
    "Table",
    "Throttled",
    "Transient",
    "WorkItem",
    "get",
    "read_csv",
    "stamp",
]


class Response(NamedTuple):
    """A vendor's successful answer to an HTTP request."""

    body: bytes
    headers: Mapping[str, str]
    asked_at: datetime


def get(settings: ApiSettings, subject: str, url: str, **options: Any) -> Response:
    """Makes an HTTP GET, and tries again while that may help. Messages name `subject`, and `options` go to requests."""
    from ad_assets import http

    def attempt() -> Response:
        asked_at = now()
        status, headers, body = http.Client(subject, settings.request_timeout_seconds).send("GET", url, **options)
        if status == 429:
            raise Throttled(f"{subject} is throttled. Try again later.", headers.get("Retry-After", ""))
        if 400 <= status < 500:
            raise Problem(f"{subject} is refused (HTTP {status}). Check the settings and the credentials.")
        if status != 200:
            raise Transient(f"{subject} has no answer (HTTP {status}). Try again later.")
        return Response(body, headers, asked_at)

    return settings.patiently(attempt)


def read_csv(
    table: Table, payload: pa.NativeFile, headers: Mapping[str, str] | None = None, **constants: object
) -> Iterator[pa.Table]:
    """Reads CSV into the table's columns, and adds `constants` as further columns.

    `headers` maps the vendor's headers to the table's names, where they differ. All is read as text, so that no id
    loses a zero and no amount a digit.
    """
    headers = headers or {}
    as_text = csv.ConvertOptions(column_types=dict.fromkeys([*table.by_name, *headers], pa.string()))
    try:
        batches = csv.open_csv(
            payload, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=as_text
        )
        names = [headers.get(header, header) for header in batches.schema.names]
        present = {*names, *constants}
        # Otherwise a line of text in place of a report would pass for one without rows.
        if missing := [column.name for column in table.columns if column.required and column.name not in present]:
            raise Rejected(Check.HEADER, f"the required column {', '.join(missing)} is missing")
        yield from (stamp(pa.table(batch).rename_columns(names), constants) for batch in batches)
    except pa.ArrowInvalid as error:
        raise Rejected(Check.HEADER, f"it is not sound CSV ({error})") from None
