"""Tables that are views, clients' schemas, widened columns, and forgetting."""

from dataclasses import replace
from decimal import Decimal

import pytest

from ad_assets.errors import Problem
from ad_assets.lake.dayfile import DayWriter
from ad_assets.lake.findings import Severity
from ad_assets.lake.query import View, sql
from ad_assets.lake.table import Column, ColumnType, Table, ViewSchema
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.postgres.shop import FIRST, SALES, SECOND, publish, schema_of, writes

TOTALS = Table(
    "books.totals",
    "A third of the cost, by client.",
    (
        Column("date", ColumnType.DATE, "The day."),
        Column("client", ColumnType.TEXT, "Whose it is."),
        Column("third", ColumnType.MONEY, "Rounded by its type."),
    ),
    inputs=(SALES.name,),
    sql="SELECT date, name AS client, sum(cost) / 3 AS third FROM shop.sales WHERE name NOT LIKE '%{}' "
    "GROUP BY date, name -- a comment at the end",
)
DOUBLED = replace(
    TOTALS, name="books.doubled", inputs=(TOTALS.name,), sql="SELECT date, client, 2 * third AS third FROM books.totals"
)
FRACTIONAL = replace(
    SALES, columns=tuple(replace(c, kind=ColumnType.RATIO) if c.name == "units" else c for c in SALES.columns)
)


@pytest.fixture
def sold(lake):
    publish(lake, FIRST, name=["acme", "acme", "o'neil"], cost=[Decimal(1), Decimal(1), Decimal(3)])
    publish(lake, SECOND, name=["acme"], cost=[Decimal(6)])


def clients(*names):
    return [ViewSchema("client", {"totals": TOTALS}, clients=names)]


def in_lake(lake, statement, days=None):
    views = {DOUBLED.name: View(DOUBLED, days), TOTALS.name: View(TOTALS), SALES.name: View(SALES)}
    return [tuple(row.values()) for row in sql(lake, statement, views).to_pylist()]


def test_a_view_of_a_view_gives_the_same_rows_in_the_lake_and_in_postgres(postgres, database, lake, sold):
    assert postgres.replicate([DOUBLED, TOTALS, SALES], []) == []
    statement = "SELECT * FROM books.doubled ORDER BY 1, 2"
    expected = [(FIRST, "acme", Decimal("1.333334")), (FIRST, "o'neil", 2), (SECOND, "acme", 4)]
    assert query(database, statement) == in_lake(lake, statement) == expected
    assert query(database, "SELECT obj_description('books.totals'::regclass)") == [(TOTALS.description,)]
    assert postgres.behind([DOUBLED, TOTALS, SALES]) == []


@pytest.mark.parametrize(("condition", "days"), [(f"date >= '{SECOND}'", None), ("true", [SECOND])])
def test_a_view_opens_only_the_files_of_the_days_that_are_asked_for(lake, sold, condition, days):
    (lake.storage.root / lake.key(SALES, FIRST)).write_bytes(b"damaged")
    assert in_lake(lake, f"SELECT third FROM books.doubled WHERE {condition}", days) == [(4,)]
    with pytest.raises(Problem, match="is damaged"):
        in_lake(lake, "FROM books.doubled")


def test_a_view_follows_its_declaration_under_users_views(postgres, database, sold):
    postgres.replicate([SALES, TOTALS], clients("acme"))
    query(database, "CREATE VIEW own AS TABLE books.totals; CREATE VIEW clients AS TABLE client__acme.totals")
    changed = replace(
        TOTALS,
        columns=(Column("cost", ColumnType.MONEY, "New, and first."), *TOTALS.columns[:2]),
        sql="SELECT cost, date, name AS client FROM shop.sales WHERE cost > 5",
    )
    assert postgres.behind([SALES, changed]) == [changed]
    postgres.replicate([changed], [ViewSchema("client", {"totals": changed}, clients=("acme",))])
    assert query(database, "TABLE client__acme.totals") == [(SECOND, "acme", None, 6)]
    assert query(database, "TABLE own UNION ALL TABLE clients") == [(SECOND, "acme", None)] * 2


def test_a_view_waits_for_its_input_and_leaves_one_that_was_renamed(postgres, database, lake, sold):
    (warning,) = postgres.replicate([TOTALS], clients("acme"))
    assert "without shop.sales" in warning.message
    assert postgres.behind([TOTALS]) == []
    postgres.replicate([SALES], [])
    assert postgres.behind([TOTALS]) == [TOTALS]
    postgres.replicate([TOTALS], [])
    query(database, "ALTER TABLE shop.sales RENAME TO backup")
    publish(lake, SECOND, name=["acme"], cost=[Decimal(9)])
    postgres.replicate([SALES, TOTALS], [])
    assert query(database, "SELECT max(third) FROM books.totals") == [(3,)]


def test_users_own_view_of_a_declared_name_is_refused_untouched(postgres, database, sold):
    query(database, "CREATE SCHEMA books; CREATE VIEW books.totals AS SELECT 'acme' AS client")
    (refusal,) = postgres.replicate([SALES, TOTALS], clients("acme"))
    assert (refusal.severity, "books.totals that ad_assets did not make" in refusal.message) == (Severity.FAILED, True)
    assert query(database, "SELECT client, to_regnamespace('client__acme') FROM books.totals") == [("acme", None)]


def test_a_client_sees_its_own_rows_only_while_it_is_declared(postgres, database, sold):
    def seen():
        statement = 'SELECT count(*) FROM "client__{}".totals'
        return [query(database, statement.format(name))[0][0] for name in ("acme", "o'neil")]

    postgres.replicate([SALES, TOTALS], clients("acme", "o'neil"))
    query(database, "CREATE VIEW own AS TABLE client__acme.totals")
    postgres.replicate([SALES], [schema_of("1", "Max")])  # another source's run
    assert seen() == [2, 1]
    for names, expected in [(["o'neil"], [0, 1]), ([], [0, 0]), (["acme"], [2, 0])]:
        postgres.replicate([TOTALS], clients(*names))
        assert seen() == expected
    options = query(database, "SELECT reloptions FROM pg_class WHERE oid = 'client__acme.totals'::regclass")
    assert options == [(["security_barrier=true"],)]
    with pytest.raises(Problem, match="Shorten"):
        postgres.replicate([TOTALS], clients("x" * 56))


def test_a_widened_column_keeps_old_days_and_takes_fractions(postgres, database, lake):
    publish(lake, FIRST, units=[3])
    postgres.replicate([SALES], [])
    publish(lake, SECOND, table=FRACTIONAL, units=[1.5])
    assert postgres.replicate([FRACTIONAL], []) == []
    statement = "SELECT units FROM shop.sales ORDER BY date"
    assert query(database, statement) == [(3,), (1.5,)]
    assert sql(lake, statement, {SALES.name: View(FRACTIONAL)})["units"].to_pylist() == [3, 1.5]


def test_users_views_on_a_widened_column_go_on_with_whole_numbers(postgres, database, lake):
    publish(lake, FIRST, units=[3])
    postgres.replicate([SALES], [schema_of("1", "Max")])
    query(database, "CREATE VIEW on_table AS TABLE shop.sales")
    query(database, "CREATE VIEW on_view AS TABLE amazon_advertising__max_1.sales")
    publish(lake, SECOND, table=FRACTIONAL, units=[1.75])
    (warning,) = postgres.replicate([FRACTIONAL], [schema_of("1", "Max", FRACTIONAL)])
    assert "units_rounded" in warning.message
    sums = {"shop.sales": 4.75, "amazon_advertising__max_1.sales": 4.75, "on_table": 5, "on_view": 5}
    assert {name: query(database, f"SELECT sum(units) FROM {name}")[0][0] for name in sums} == sums
    assert postgres.replicate([FRACTIONAL], [schema_of("1", "Max", FRACTIONAL)]) == []


def test_a_day_that_was_rewritten_without_accounts_is_removed(postgres, database, lake, tmp_path, sold):
    postgres.replicate([SALES], [])
    DayWriter(SALES, tmp_path / "empty").close({}, {})
    lake.storage.put(lake.key(SALES, FIRST), tmp_path / "empty")
    query(database, "DELETE FROM ad_assets.days WHERE date = %s", [FIRST])
    postgres.replicate([SALES], [])
    assert (list(writes(database)), postgres.behind([SALES])) == ([(SECOND, "1")], [])


def test_forget_leaves_no_trace_of_an_account_or_client_and_all_of_the_others(
    postgres, postgres_server, database, lake, sold
):
    publish(lake, FIRST, "7654321", name=["gone"], cost=[Decimal(1)])
    schemas = [schema_of("1", "Max"), schema_of("7654321", "Gone"), *clients("acme", "gone")]
    postgres.replicate([SALES, TOTALS], schemas)
    query(database, "ANALYZE")
    assert postgres.forget([], ["7654321"], ["another_source"]) == []
    expected = ["1 rows of shop.sales", "the schema amazon_advertising__gone_7654321"]
    assert postgres.forget([SALES], ["7654321"], ["amazon_advertising"]) == expected
    assert postgres.forget_client("gone") == ["the schema client__gone"]
    postgres.clear_traces()
    assert "gone" not in str(
        query(database, "SELECT s::text FROM pg_stats s WHERE schemaname IN ('shop', 'ad_assets')")
    )
    assert not [line for line in postgres_server.dump(database).splitlines() if "gone" in line or "7654321" in line]
    assert query(database, "SELECT count(*) FROM client__acme.totals, amazon_advertising__max_1.sales") == [(2 * 4,)]
    assert postgres.forget([SALES], ["7654321"], ["amazon_advertising"]) == []


def test_forget_empties_a_view_that_one_of_the_users_rests_on(postgres, database, sold):
    postgres.replicate([SALES, TOTALS], clients("acme"))
    query(database, "CREATE VIEW own AS TABLE client__acme.totals")
    assert "client__acme itself stays" in postgres.forget_client("acme")[-1]
    assert query(database, "TABLE own") == []
