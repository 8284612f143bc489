"""What a source in another package builds on. These names stay when the modules behind them move."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from itertools import chain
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

_MOST_COLUMNS = 1000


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
    # The header is read as a row, since pyarrow would guess the type of any column that it was not told of by name.
    options = {
        "read_options": csv.ReadOptions(autogenerate_column_names=True),
        "parse_options": csv.ParseOptions(newlines_in_values=True),
        "convert_options": csv.ConvertOptions(column_types={f"f{n}": pa.string() for n in range(_MOST_COLUMNS)}),
    }
    try:
        batches = csv.open_csv(payload, **options)
        first = batches.read_next_batch()
        if first.num_columns > _MOST_COLUMNS:
            raise Rejected(Check.HEADER, f"it has over {_MOST_COLUMNS:,} columns")
        names = _column_names(table, [column[0].as_py() for column in first.columns], headers or {}, constants)
        for batch in chain([first.slice(1)], batches):
            if batch.num_rows:
                yield stamp(pa.table(batch).rename_columns(names), constants)
    except pa.ArrowInvalid as error:
        raise Rejected(Check.HEADER, f"it is not sound CSV ({error})") from None


def _column_names(table: Table, found: list[str], headers: Mapping[str, str], constants: Collection[str]) -> list[str]:
    """Gives each header its column. One that repeats an unknown header or a constant gets a name of its own."""
    wanted = [headers.get(header, header) for header in found]
    for column in (column for column in table.columns if column.name not in constants):
        own = [header for header, name in zip(found, wanted, strict=True) if name == column.name]
        if len(own) > 1:
            raise Rejected(Check.HEADER, f"the headers {' and '.join(own)} both stand for {column.name}")
        # Otherwise a line of text in place of a report would pass for one without rows.
        if column.required and not own:
            expected = " or ".join(header for header, name in headers.items() if name == column.name) or column.name
            raise Rejected(Check.HEADER, f"the required column {expected} is missing from {', '.join(found)[:200]!r}")
    return [
        f"{name} (column {place + 1})" if name in constants or name in wanted[:place] else name
        for place, name in enumerate(wanted)
    ]
