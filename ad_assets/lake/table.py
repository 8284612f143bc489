"""The declaration of a table. Its Arrow schema, Postgres DDL, asset spec and reference page follow from it."""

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


ENCODED_TEXT = pa.dictionary(pa.int32(), pa.string())
"""Text on its way to the lake: it takes less than half the memory, and each value is hashed once."""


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
    """`source.table`: the asset key, the lake folder and the SQL name."""
    description: str
    columns: tuple[Column, ...]
    """A table with a `date` column is partitioned by it. Any other holds current state."""
    account: str | None = None
    """The column that names the account. Each account's rows of a day are replaced together."""
    owner: str | None = None
    """In place of `account`, where all accounts' rows are replaced together: the column that says whose a row is."""
    totals: tuple[str, ...] = ()
    """The money columns whose sums the ledger keeps, and whose changes are restatements."""
    currency: str = "currency"
    sliced_by: tuple[str, ...] = ()
    """Columns that cut an account's money into slices, such as app and network, each of which is checked alone."""
    traffic: str = ""
    """The count that the money is paid for, such as clicks. Money that leaps without it is doubted."""
    is_delivered: bool = False
    """The vendor sends the table's days, and cannot be asked for them."""
    one_day_at_a_time: bool = False
    """The vendor's answers hold one day each."""
    checks: tuple[Check, ...] = (Check.HEADER, Check.ROW_COUNT, Check.CONTINUITY)
    inputs: tuple[str, ...] = ()
    """The names of the tables that it is made from."""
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
        """As readers see it."""
        return pa.schema((column.name, column.kind.arrow) for column in self.columns)

    @cached_property
    def file_schema(self) -> pa.Schema:
        """As it is written. The date is in the path alone, or pandas and pyarrow refuse the folder."""
        return pa.schema(
            (column.name, ENCODED_TEXT if column.kind is ColumnType.TEXT else column.kind.arrow)
            for column in self.columns
            if column.name != "date"
        )
