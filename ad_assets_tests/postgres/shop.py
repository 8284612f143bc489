"""A small table that holds every kind of column, and rows for it."""

from dataclasses import replace
from datetime import date

import pyarrow as pa

from ad_assets.days import now
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.table import Column, ColumnType, Table, ViewSchema
from ad_assets_tests.engine.answers import answer, load
from ad_assets_tests.postgres.copies import query

FIRST, SECOND = date(2026, 3, 1), date(2026, 3, 2)
SALES = Table(
    "shop.sales",
    "What's 100% sold.",
    (
        Column("date", ColumnType.DATE, "The day."),
        Column("account", ColumnType.TEXT, "The seller's id."),
        Column("name", ColumnType.TEXT, "A name."),
        Column("units", ColumnType.COUNT, "A count."),
        Column("cost", ColumnType.MONEY, "An amount."),
        Column("share", ColumnType.RATIO, "A ratio."),
        Column("since", ColumnType.DATE, "A day."),
        Column("seen_at", ColumnType.TIME, "A moment."),
        Column("order", ColumnType.FLAG, "A reserved word."),
    ),
    account="account",
)
RETURNS = replace(SALES, name="shop.returns")
WIDER = replace(SALES, columns=(*SALES.columns, Column("returns", ColumnType.COUNT, "Declared later.")))


def publish(lake, day=FIRST, account="1", table=SALES, accepted=False, **columns):
    count = len(next(iter(columns.values()), []))
    arrays = {name: pa.array(values, table.by_name[name].kind.arrow) for name, values in columns.items()}
    rows = pa.table({"date": [day] * count, "account": [account] * count, **arrays})
    scope = Scope(account, [day], version(Rank.VENDOR, now()))
    manifest = Manifest(scopes=[scope], fetched_at=now(), empties_days=accepted)
    assert not load(lake, answer(table, manifest, rows)).findings


def schema_of(account, label, table=SALES):
    return ViewSchema("amazon_advertising", {"sales": table}, account, label)


def writes(database):
    """The transaction that wrote each account's day."""
    rows = query(database, "SELECT date, account, xmin::text FROM shop.sales")
    return {(day, account): transaction for day, account, transaction in rows}
