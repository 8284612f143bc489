"""The archive of closed months, one Parquet file each, and `ads.closes`, which is a copy of it."""

import re
from calendar import monthrange
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.days import between, now
from ad_assets.errors import Problem
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.storage import ABSENT
from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets.models.queries import macros, query

CLOSES = Table(
    "ads.closes",
    "The frozen rows of each closed month. An account's day without money has one row without amounts.",
    (
        Column("date", ColumnType.DATE, "The day, in each source's own time zone."),
        Column("month", ColumnType.TEXT, "Such as `2027-01`."),
        Column("client", ColumnType.TEXT, "The account's client at the close."),
        Column("source", ColumnType.TEXT, "As in `ads.accounts`."),
        Column("account_id", ColumnType.TEXT, "As in `ads.accounts`. Null in the one line of a forgotten account."),
        Column("account_name", ColumnType.TEXT, "At the close."),
        Column("network", ColumnType.TEXT, "As in `ads.spend`."),
        Column("campaign_id", ColumnType.TEXT, "As in `ads.spend`."),
        Column("campaign_name", ColumnType.TEXT, "As in `ads.spend`."),
        Column("site", ColumnType.TEXT, "As in `ads.revenue`."),
        *(Column(name, ColumnType.MONEY, "In `currency`.") for name in ("spend", "revenue", "sales")),
        Column("currency", ColumnType.TEXT, "The reporting currency at the close."),
        *(Column(f"original_{n}", ColumnType.MONEY, "In `original_currency`.") for n in ("spend", "revenue", "sales")),
        Column("original_currency", ColumnType.TEXT, "The source's currency."),
        Column("rate", ColumnType.RATIO, "Units of `currency` for one of `original_currency`."),
        Column("rate_date", ColumnType.DATE, "As in `ads.fx_rates`."),
        Column("rate_origin", ColumnType.TEXT, "As `origin` in `ads.fx_rates`."),
        Column("client_currency", ColumnType.TEXT, "Of the client's own workbook."),
        Column("client_rate", ColumnType.RATIO, "Units of `client_currency` for one of `original_currency`."),
        Column("client_rate_date", ColumnType.DATE, "As `rate_date`, for `client_rate`."),
        Column("client_rate_origin", ColumnType.TEXT, "As `rate_origin`, for `client_rate`."),
        Column("complete", ColumnType.FLAG, "The account's day was complete at the close."),
        Column("closed_at", ColumnType.TIME, "When the row was frozen."),
        Column("ad_product", ColumnType.TEXT, "As in `ads.spend`. Null in a close that release 0.2 made."),
        Column("portfolio", ColumnType.TEXT, "Likewise."),
    ),
    checks=(),
)
_FOLDER = "raw/closes/"
_MONTH_KEY = re.compile(rf"{_FOLDER}(\d{{4}}-\d\d)\.parquet")
_WHOLE, _MAY_REPEAT = b"whole", b"may_repeat"


@dataclass(frozen=True)
class Close:
    """All that is frozen of one month."""

    rows: pa.Table
    whole: bool = False
    """The month was closed for everybody, and not only for some clients."""
    tag: str = ABSENT
    """This is the tag of the archived file that it was read from, and that it may replace."""
    may_repeat: bool = False
    """A forgotten account has been let in again, and one of the lines without names may be its money."""


def month_of(day: date) -> str:
    return f"{day:%Y-%m}"


def days_of(first: date) -> list[date]:
    return between(first, first.replace(day=monthrange(first.year, first.month)[1]))


def tags(lake: Lake) -> dict[date, str]:
    """Returns the tag of each closed month's file, by the month's first day."""
    found = ((_MONTH_KEY.fullmatch(listed.key), listed.tag) for listed in lake.storage.list(_FOLDER))
    return {date.fromisoformat(f"{match[1]}-01"): tag for match, tag in found if match}


def fingerprints(lake: Lake, days: Sequence[date]) -> dict[date, str]:
    """Each changes with the close of the day's month. A day without one is absent."""
    closed = tags(lake)
    archived = {day: closed[first] for day in days if (first := day.replace(day=1)) in closed}
    # A file that has vanished is then an error, and does not empty the table.
    return archived | dict.fromkeys(published(lake, set(days) - archived.keys()), "gone")


def rows(lake: Lake, days: Sequence[date]) -> pa.Table:
    """Returns these days' rows of `ads.closes`."""
    months = [read(lake, month).rows for month in {month_of(day) for day in days}]
    found = pa.concat_tables([CLOSES.schema.empty_table(), *months])
    return found.filter(pc.field("date").isin(pa.array(days, pa.date32())))


def read(lake: Lake, month: str, may_be_gone: bool = False) -> Close:
    """A month that is not closed has no rows."""
    if close := _read(lake, _key(month)):
        return close
    if not may_be_gone and published(lake, [day for day in lake.files(CLOSES) if month_of(day) == month]):
        raise Problem(
            f"{lake.storage.url}/{_key(month)} is gone, though {month} was closed. Restore it from a backup, or "
            f"close the month afresh with `ad-assets close {month} --again`."
        )
    return Close(CLOSES.schema.empty_table())


def write(lake: Lake, month: str, close: Close) -> None:
    """Raises `Changed` if another close of the month came first."""
    _write(lake, _key(month), close)


def keep_replaced(lake: Lake, month: str, close: Close) -> None:
    """Keeps what a month was closed at before it was closed again, for the auditor."""
    _write(lake, _key(f"replaced/{month}_{now():%Y-%m-%dT%H%M%S.%f}"), replace(close, tag=ABSENT))


def check_sound(lake: Lake) -> None:
    accounts(lake)


def accounts(lake: Lake) -> set[tuple[str, str]]:
    """Returns the accounts that any close has rows of."""
    closed = filter(None, (_read(lake, listed.key) for listed in lake.storage.list(_FOLDER)))
    return {key for close in closed for key in accounts_in(close.rows)}


def accounts_in(rows: pa.Table) -> set[tuple[str, str]]:
    keys = rows.group_by(["source", "account_id"]).aggregate([]).to_pylist()
    return {(key["source"], key["account_id"]) for key in keys if key["account_id"] is not None}


@retry_on_change
def forget(lake: Lake, clients: Mapping[tuple[str, str], str | None], client: str | None = None) -> int:
    """Puts one line without names in the place of each of these accounts' rows, so that every total stays.

    `clients` has each account's client of today, and `client` is one whose name goes too. Returns how many rows went.
    """
    owners = pa.table(
        [*zip(*clients, strict=True), [None if name == client else name for name in clients.values()]]
        if clients
        else [[]] * 3,
        schema=pa.schema(dict.fromkeys(("source", "account_id", "client"), pa.string())),
    )
    removed = 0
    for listed in lake.storage.list(_FOLDER):
        if close := _read(lake, listed.key):
            kept = close.rows.filter(~of_accounts(clients))
            if count := close.rows.num_rows - kept.num_rows:
                kept = pa.concat_tables([kept, _forgotten_lines(lake, close.rows, owners)], promote_options="default")
            names = pc.if_else(pc.is_in(kept["client"], pa.array([client], pa.string())), None, kept["client"])
            kept = kept.set_column(kept.schema.get_field_index("client"), "client", names)
            if not kept.equals(close.rows):
                _write(lake, listed.key, replace(close, rows=kept))
            removed += count
    return removed


@retry_on_change
def note_return(lake: Lake, sources: Collection[str]) -> None:
    """Marks the closes that have a line without names of these sources, of which an account may now come back."""
    for month in map(month_of, tags(lake)):
        close = read(lake, month)
        if close.rows.filter(pc.field("account_id").is_null() & pc.field("source").isin(list(sources))).num_rows:
            write(lake, month, replace(close, may_repeat=True))


def of_accounts(accounts: Collection[tuple[str, str]]) -> pc.Expression:
    """Returns a filter for these accounts' rows."""
    wanted = pc.scalar(False)
    for source in {source for source, _ in accounts}:
        ids = [account for owner, account in accounts if owner == source]
        wanted |= pc.field("source").isin([source]) & pc.field("account_id").isin(ids)
    return wanted


def _forgotten_lines(lake: Lake, rows: pa.Table, owners: pa.Table) -> pa.Table:
    from ad_assets.lake.query import sql  # DuckDB is slow to import.

    lines = sql(lake, macros() + query("forgotten_lines"), {}, frames={"closed": rows, "owners": owners})
    return lines.cast(pa.schema(map(CLOSES.schema.field, lines.column_names)))


def published(lake: Lake, days: Collection[date]) -> list[date]:
    """Returns the days on which `ads.closes` has rows."""
    ledgers = lake.ledgers(CLOSES, days, damaged={})
    return [day for day, ledger in ledgers.items() if any(entry.rows for entry in ledger.values())]


def _key(name: str) -> str:
    return f"{_FOLDER}{name}.parquet"


def _read(lake: Lake, key: str) -> Close | None:
    opened = lake.storage.open(key)
    if opened is None:
        return None
    content = pa.BufferReader(opened.file.read())
    try:
        found = pq.read_table(content, page_checksum_verification=True)
        marks = found.schema.metadata or {}
        # An older close lacks the newer columns.
        rows = pa.concat_tables([CLOSES.schema.empty_table(), found], promote_options="default")
        return Close(rows.cast(CLOSES.schema), _WHOLE in marks, opened.tag, _MAY_REPEAT in marks)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Problem(f"{lake.storage.url}/{key} is damaged ({error}). Restore it from a backup.") from None


def _write(lake: Lake, key: str, close: Close) -> None:
    content = pa.BufferOutputStream()
    marks = {_WHOLE: close.whole, _MAY_REPEAT: close.may_repeat}
    marked = close.rows.replace_schema_metadata({key: b"true" for key, is_set in marks.items() if is_set})
    pq.write_table(marked, content, compression="zstd", write_page_checksum=True)
    lake.storage.put(key, content.getvalue().to_pybytes(), expect=close.tag)
