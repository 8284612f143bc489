"""How a source's tables feed the `ads.*` tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

import pyarrow as pa

from ad_assets.errors import BadUsage
from ad_assets.lake.table import ColumnType, Table

Kind = Literal["spend", "revenue", "app_spend", "app_revenue", "products", "targets", "search_terms", "changes"]


def _columns(text: str, counts: str = "", money: str = "") -> dict[str, str]:
    kinds = {ColumnType.TEXT: f"account_id {text}", ColumnType.COUNT: counts, ColumnType.MONEY: money}
    return {"date": ColumnType.DATE.sql} | {name: kind.sql for kind, names in kinds.items() for name in names.split()}


def _breakdown(text: str) -> dict[str, str]:
    shared = "currency ad_product campaign_id campaign_name ad_group_id ad_group_name"
    return _columns(f"{shared} {text}", "impressions clicks orders", "spend sales")


FEED_COLUMNS: dict[Kind, dict[str, str]] = {
    "spend": _columns(
        "currency network ad_product portfolio campaign_id campaign_name copy_of trust",
        "impressions clicks installs orders",
        "spend sales",
    ),
    "revenue": _columns("currency site", "impressions clicks", "revenue"),
    "app_spend": _columns("currency network country", "installs", "spend"),
    "app_revenue": _columns("currency site app_id country", "impressions", "revenue"),
    "products": _breakdown("asin sku"),
    "targets": _breakdown("target_id target match_type"),
    "search_terms": _breakdown("search_term target_id target match_type"),
    "changes": _columns("entity entity_id name campaign_id") | {"fields": "text[]", "field_values": "text[]"},
}
"""This is what a feed of each kind can give, and the SQL types.

Only `spend` and `revenue` add money: the others cut it up.
"""


class Frame(NamedTuple):
    """Rows that are made in Python, for SQL to read under this name."""

    name: str
    fingerprints: Callable[[Sequence[date]], Mapping[date, object]]
    """Each changes whenever the day's rows do. It is called on every plan, so it must be cheap."""
    rows: Callable[[Sequence[date]], pa.Table]
    tables: Sequence[Table] = ()
    """The frame is made from these tables."""


@dataclass(frozen=True, eq=False)
class Feed:
    """A source's table, and the SQL that maps its rows to the columns of an `ads.*` table."""

    kind: Kind
    table: Table
    columns: Mapping[str, str] = field(default_factory=dict)
    """These are SQL expressions, by the names in `FEED_COLUMNS`.

    Any other is the table's column of that name, or null.
    """
    where: str = "true"
    reads: Sequence[Table] = ()
    """These are other tables whose rows of the same day the SQL looks at."""
    frames: Sequence[Frame] = ()
    holds: str = ""
    """This names the money.

    Another source's rows that give it as `copy_of` are left out while this feed has it. Where the copy is clearly
    larger, its `trust` says which is right: `original` or `copy`.
    """
    note: str = ""
    """This is what a reader of the report should know of these figures."""
    network_title: Callable[[str], str] = str
    """It turns a value of `network` into the name that a reader of the report knows."""
    when_larger: str = ""
    """This is the trouble of a copy that is clearly larger and has no `trust`.

    It may name the `{amount}` and `{days}`.
    """

    def __post_init__(self) -> None:
        known, subject = FEED_COLUMNS.get(self.kind, {}), f"The {self.kind} feed of {self.table.name}"
        if not known:
            raise BadUsage(f"{subject} is of no known kind. Choose from {', '.join(FEED_COLUMNS)}.")
        if unknown := sorted(self.columns.keys() - known.keys()):
            raise BadUsage(f"{subject} cannot give {', '.join(unknown)}. Choose from {', '.join(known)}.")
        if lacking := [name for name in ("date", "currency", "spend", "revenue") if name in known.keys() - self.given]:
            raise BadUsage(f"{subject} lacks {', '.join(lacking)}. Add it to the feed's columns.")
        # The ledger's totals tell which days and currencies have money, without a look at the rows.
        if "currency" in known and not (self.table.totals and self.table.currency in self.table.by_name):
            raise BadUsage(f"{subject} needs the table to name its money in `totals`, and its `currency` column.")

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def given(self) -> dict[str, str]:
        """This maps each column that the feed fills to its SQL."""
        table = self.table
        own = {name: name for name in FEED_COLUMNS[self.kind]} | {"currency": table.currency}
        own["account_id"] = table.account or table.owner or "account_id"
        return {name: f'"{column}"' for name, column in own.items() if column in table.by_name} | dict(self.columns)

    def column(self, name: str) -> str:
        """Returns the table's own name for this column of the feed, where it is taken over as it is."""
        return self.given[name].strip('"')


def sql_text(value: str) -> str:
    """Quotes the text as a literal in SQL."""
    return "'" + value.replace("'", "''") + "'"


class AccountDetails(NamedTuple):
    """What a source knows of an account, for `ads.accounts`."""

    account_id: str
    account_name: str | None = None
    country: str | None = None
    currency: str | None = None
    time_zone: str | None = None
