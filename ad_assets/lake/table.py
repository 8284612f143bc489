"""The declaration of a table. Its Arrow schema, Postgres DDL, asset spec and reference page follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cached_property

import pyarrow as pa


class ColumnType(Enum):
    """A column's type, in Arrow and in SQL."""

    TEXT = (pa.string(), "text")
    COUNT = (pa.int64(), "bigint")
    MONEY = (pa.decimal128(18, 6), "numeric(18,6)")
    RATIO = (pa.float64(), "double precision")
    DATE = (pa.date32(), "date")
    TIME = (pa.timestamp("us", "UTC"), "timestamptz")
    FLAG = (pa.bool_(), "boolean")

    def __init__(self, arrow: pa.DataType, sql: str) -> None:
        self.arrow = arrow
        self.sql = sql


CLIENT_COLUMN = "client"
ENCODED_TEXT = pa.dictionary(pa.int32(), pa.string())
"""Text has this type on its way to the lake. It takes less than half the memory, and each value is hashed once."""


class Check(StrEnum):
    """A test that an answer undergoes. Dagster shows each for each day."""

    HEADER = "header"
    ROW_COUNT = "row_count"
    CONTINUITY = "continuity"
    MATCHES_SUMMARY = "matches_summary"
    COMPLETE = "complete"

    @property
    def blocks(self) -> bool:
        """An answer that fails it is an error, and not a matter of doubt."""
        return self in (Check.HEADER, Check.ROW_COUNT)


@dataclass(frozen=True)
class Column:
    """The declaration of a column."""

    name: str
    kind: ColumnType
    description: str
    required: bool = False
    provenance: bool = False
    """It says where a row came from, so a change in it alone is no change."""


EXTRA = Column("extra", ColumnType.TEXT, "Columns that the vendor sent and this table does not declare, as JSON.")


@dataclass(frozen=True, eq=False)
class Table:
    """The declaration of a table."""

    name: str
    """It has the form `source.table`, and gives the asset key, the lake's folder and the name in SQL."""
    description: str
    columns: tuple[Column, ...]
    """A table with a `date` column is partitioned by it. Any other holds current state."""
    account: str | None = None
    """This column names the account. Each account's rows of a day are replaced together."""
    owner: str | None = None
    """Where all accounts' rows are replaced together, this column says whose a row is, and there is no `account`."""
    totals: tuple[str, ...] = ()
    """The ledger keeps the sums of these money columns, and their changes are restatements."""
    currency: str = "currency"
    sliced_by: tuple[str, ...] = ()
    """These are columns that cut an account's money into slices, such as app and network, each of which is checked
    alone.
    """
    traffic: str = ""
    """The money is paid for this count, such as clicks. Money that leaps without it is doubted."""
    orders: str = ""
    """This column counts the orders. They grow with the sales, so the history keeps their sum beside the totals."""
    is_delivered: bool = False
    """The vendor sends the table's days, and cannot be asked for them."""
    one_day_at_a_time: bool = False
    """The vendor's answers hold one day each."""
    is_snapshot: bool = False
    """Each day shows how things stood on it, so a day that was missed cannot be fetched later."""
    checks: tuple[Check, ...] = (Check.HEADER, Check.ROW_COUNT, Check.CONTINUITY)
    inputs: tuple[str, ...] = ()
    """These are the names of the tables that it is made from."""
    sql: str = ""
    """With a query, the table is a view of its inputs and has no files."""

    @property
    def source(self) -> str:
        return self.name.partition(".")[0]

    @property
    def short_name(self) -> str:
        return self.name.partition(".")[2]

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def money(self) -> str:
        """The column that the rules judge is the first total that is required. It is empty if there is none."""
        judged = Check.CONTINUITY in self.checks
        return next((name for name in self.totals if judged and self.by_name[name].required), "")

    @property
    def confirms_alone(self) -> bool:
        """An empty day cannot be asked for together with its neighbour, so any later answer confirms it."""
        return self.is_delivered or self.one_day_at_a_time

    @property
    def partitioned(self) -> bool:
        return "date" in self.by_name

    @cached_property
    def schema(self) -> pa.Schema:
        """Readers see this schema."""
        return pa.schema((column.name, column.kind.arrow) for column in self.columns)

    @cached_property
    def file_schema(self) -> pa.Schema:
        """Files have this schema. The date is in the path alone, or pandas and pyarrow would refuse the folder."""
        return pa.schema(
            (column.name, ENCODED_TEXT if column.kind is ColumnType.TEXT else column.kind.arrow)
            for column in self.columns
            if column.name != "date"
        )


def in_rounds(tables: Iterable[Table]) -> list[list[Table]]:
    """Groups the tables so that each comes in a later round than those that it is made from."""
    waiting, rounds = list(tables), []
    while waiting:
        names = {table.name for table in waiting}
        rounds.append([table for table in waiting if names.isdisjoint(table.inputs)])
        waiting = [table for table in waiting if table not in rounds[-1]]
    return rounds


def in_order(tables: Iterable[Table]) -> list[Table]:
    """Sorts the tables so that each comes after those that it is made from."""
    return [table for some in in_rounds(tables) for table in some]


def without_views(tables: Iterable[Table]) -> list[Table]:
    """A view has no files, and no run computes it."""
    return [table for table in tables if not table.sql]


@dataclass(frozen=True)
class ViewSchema:
    """A Postgres schema of views. Without `account` or `clients` they show all rows, and the prefix is its name."""

    prefix: str
    views: dict[str, Table]
    account: str = ""
    """The views show this account's rows, and the schema is named after it and the label."""
    label: str = ""
    clients: tuple[str, ...] | None = None
    """It stands for one schema `prefix__NAME` for each client. That of a client who is left out shows no rows."""
    readers: tuple[tuple[str, str], ...] = ()
    """With `clients`, the schema `prefix` shows each of these roles the rows of the client beside it."""
