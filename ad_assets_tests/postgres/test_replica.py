"""The copy in Postgres, of a small table that holds every kind of column."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.errors import Problem
from ad_assets.lake.findings import Severity
from ad_assets.postgres import connection as postgres_connection
from ad_assets.postgres.replica import Postgres
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.postgres.shop import FIRST, RETURNS, SALES, SECOND, WIDER, publish, schema_of, writes
from ad_assets_tests.servers import POSTGRES_PASSWORD, free_port, wait_until


def test_extreme_values_arrive_exactly(postgres, database, lake):
    columns = {
        "units": [2**63 - 1, -(2**63), 0, None],
        "cost": [Decimal("999999999999.999999"), Decimal("-0.000001"), Decimal(0), None],
        "share": [0.1 + 0.2, 5e-324, float("inf"), None],
        "since": [date(1999, 12, 31), date(9999, 12, 31), date(1970, 1, 1), None],
        "seen_at": [datetime(2026, 3, 1, 23, 59, 59, 999999, UTC), None, None, None],
        "order": [True, False, None, None],
    }
    publish(lake, **columns)
    settings = "SET TimeZone = 'Asia/Tokyo'", "SET DateStyle = 'ISO, DMY'"
    for setting in settings:
        query(database, f"ALTER DATABASE {urlsplit(database).path[1:]} {setting}")
    postgres.replicate([SALES], [])
    stored = query(database, 'SELECT units, cost, share, since, seen_at, "order" FROM shop.sales')
    assert stored == list(zip(*columns.values(), strict=True))


def test_table_has_exact_types_comments_and_indexes_on_the_date_and_the_account(postgres, database):
    postgres.replicate([SALES], [])
    columns = query(
        database,
        "SELECT format_type(atttypid, atttypmod), col_description(attrelid, attnum) FROM pg_attribute "
        "WHERE attrelid = 'shop.sales'::regclass AND attnum > 0 ORDER BY attnum",
    )
    types, comments = zip(*columns, strict=True)
    moment = "timestamp with time zone"
    assert types[:6] == ("date", "text", "text", "bigint", "numeric(18,6)", "double precision")
    assert types[6:] == ("date", moment, "boolean", moment, "bigint")
    assert comments[:-2] == tuple(column.description for column in SALES.columns)
    assert query(database, "SELECT obj_description('shop.sales'::regclass)") == [("What's 100% sold.",)]
    indexes = query(database, "SELECT indexdef FROM pg_indexes WHERE schemaname = 'shop'")
    assert sorted(index.partition("USING ")[2] for (index,) in indexes) == ["btree (account)", "btree (date)"]


def test_awkward_text_stays_text_and_nul_is_shown_with_a_warning(postgres, database, lake):
    names = ["\\.", "a\n\\.\nb", "a\r\n\\.\r\nb", '"', "'); --", "\\N", "NULL", "", None, " a,b\t", "日本🙂"]
    publish(lake, name=[*names, "a\0b"])
    (warning,) = postgres.replicate([SALES], [])
    assert "NUL bytes" in warning.message
    assert [name for (name,) in query(database, "SELECT name FROM shop.sales")] == [*names, "a␀b"]


@settings(max_examples=25)
@given(st.lists(st.none() | st.text('\\\t\n\r",.N0x4é'), min_size=1))
def test_any_mix_of_the_characters_that_copy_reads_specially_stays_as_it_was(postgres, database, lake, names):
    publish(lake, name=names, units=list(range(len(names))))
    postgres.replicate([SALES], [])
    assert [name for (name,) in query(database, "SELECT name FROM shop.sales ORDER BY units")] == names


def test_only_the_changed_account_of_the_changed_day_is_written(postgres, database, lake):
    cells = [(day, account) for day in (FIRST, SECOND) for account in "12"]
    for day, account in cells:
        publish(lake, day, account, units=[1, 2])
    postgres.replicate([SALES], [])
    before = writes(database)
    for day, account in cells:
        publish(lake, day, account, units=[7] if (day, account) == (SECOND, "2") else [2, 1])
    assert postgres.behind([SALES]) == [SALES]
    postgres.replicate([SALES], [])
    assert [cell for cell in cells if writes(database)[cell] != before[cell]] == [(SECOND, "2")]
    assert postgres.behind([SALES]) == []
    assert_level(database, lake, [SALES])


def test_emptied_account_loses_its_rows(postgres, database, lake):
    for account in "12":
        publish(lake, account=account, units=[1])
    postgres.replicate([SALES], [])
    publish(lake, account="2", accepted=True)
    postgres.replicate([SALES], [])
    assert query(database, "SELECT account FROM shop.sales") == [("1",)]


def test_day_that_the_lake_no_longer_has_is_deleted(postgres, database, lake):
    for day in (FIRST, SECOND):
        publish(lake, day, units=[1])
    postgres.replicate([SALES], [])
    lake.storage.delete(lake.key(SALES, FIRST))
    postgres.replicate([SALES], [])
    assert query(database, "SELECT date FROM shop.sales") == [(SECOND,)]


def test_day_stored_anew_with_fewer_accounts_is_copied_as_it_now_is(postgres, database, lake):
    for account in "12":
        publish(lake, account=account, units=[1])
    postgres.replicate([SALES], [])
    lake.storage.delete(lake.key(SALES, FIRST))
    assert postgres.behind([SALES]) == [SALES]
    publish(lake, account="1", units=[1])
    postgres.replicate([SALES], [])
    assert postgres.behind([SALES]) == []
    assert_level(database, lake, [SALES])


def test_polling_reader_sees_only_whole_days_during_restatements(postgres, database, lake):
    sizes, seen, done = [70_000, 90_000, 80_000], set(), threading.Event()  # more than one COPY each

    def poll():
        with psycopg.connect(database, autocommit=True) as connection:
            while not done.wait(0.002):
                seen.add(connection.execute("SELECT count(*), sum(units) FROM shop.sales").fetchone())

    postgres.replicate([SALES], [])
    with ThreadPoolExecutor() as pool:
        try:
            for size in sizes:
                publish(lake, units=[size] * size)
                postgres.replicate([SALES], [])
                if size == sizes[0]:
                    pool.submit(poll)
                wait_until(lambda size=size: (size, size * size) in seen)
        finally:
            done.set()
    assert seen == {(size, size * size) for size in sizes}


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_racing_runs_on_an_empty_database_write_each_row_once(postgres, database, lake, isolation):
    name = urlsplit(database).path[1:]
    query(database, f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'")
    for day in (FIRST, SECOND):
        publish(lake, day, units=list(range(5000)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: postgres.replicate([SALES], [schema_of("1", f"Name {number}")]), range(4)))
    assert_level(database, lake, [SALES])
    assert query(database, "SELECT count(*) FROM pg_views WHERE viewname = 'sales'") == [(1,)]


def test_users_views_survive_a_restatement_and_an_added_column(postgres, database, lake):
    publish(lake, units=[1])
    postgres.replicate([SALES], [schema_of("1", "Max")])
    query(database, "CREATE VIEW on_table AS SELECT * FROM shop.sales")
    query(database, "CREATE VIEW on_view AS SELECT * FROM amazon_advertising__max_1.sales")
    publish(lake, table=WIDER, units=[5], returns=[2])
    postgres.replicate([WIDER], [schema_of("1", "Max", WIDER)])
    assert query(database, "SELECT a.units, b.units FROM on_table a, on_view b") == [(5, 5)]
    assert query(database, "SELECT returns FROM amazon_advertising__max_1.sales") == [(2,)]


def test_open_reader_holds_up_no_sync_and_an_upgrade_gives_up_with_the_cure(postgres, database, lake, monkeypatch):
    monkeypatch.setattr(postgres_connection, "LONGEST_WAIT_FOR_READERS", "200ms")
    postgres.replicate([SALES], [schema_of("1", "Max")])
    with psycopg.connect(database) as reader:
        reader.execute("TABLE amazon_advertising__max_1.sales")
        publish(lake, units=[1])
        postgres.replicate([SALES], [schema_of("1", "Max")])
        with pytest.raises(Problem, match=r"is busy.*End the open transaction"):
            postgres.replicate([WIDER], [])
    postgres.replicate([WIDER], [])
    assert_level(database, lake, [WIDER])


def test_dropped_table_comes_back_with_its_views(postgres, database, lake):
    publish(lake, units=[1, 2])
    postgres.replicate([SALES], [schema_of("1", "Max")])
    query(database, "DROP TABLE shop.sales CASCADE")
    assert postgres.behind([SALES]) == [SALES]
    postgres.replicate([SALES], [schema_of("1", "Max")])
    assert query(database, "SELECT sum(units) FROM amazon_advertising__max_1.sales") == [(3,)]


def test_views_of_a_table_that_was_renamed_show_its_successor(postgres, database, lake):
    publish(lake, units=[1, 2])
    postgres.replicate([SALES], [schema_of("1", "Max")])
    query(database, "ALTER TABLE shop.sales RENAME TO sales_backup")
    publish(lake, units=[5])
    postgres.replicate([SALES], [schema_of("1", "Max")])
    assert query(database, "SELECT sum(units) FROM amazon_advertising__max_1.sales") == [(5,)]


def test_recount_restores_deleted_rows_and_leaves_other_days(postgres, database, lake):
    for day in (FIRST, SECOND):
        publish(lake, day, units=[1, 2])
    postgres.replicate([SALES], [])
    before = writes(database)
    query(database, "DELETE FROM shop.sales WHERE date = %s AND units = 2", [FIRST])
    postgres.replicate([SALES], [], recount=True)
    assert_level(database, lake, [SALES])
    assert writes(database)[SECOND, "1"] == before[SECOND, "1"]


def test_damaged_files_keep_their_old_rows_and_hold_up_no_other_day(postgres, database, lake):
    days = [date(2026, 3, number) for number in range(1, 6)]
    publish(lake, units=[1])
    postgres.replicate([SALES], [])
    publish(lake, days[-1], units=[2])
    for day in days[:-1]:
        publish(lake, day, units=[number**3 for number in range(20_000)])  # a small file fails as soon as it is opened
        path = lake.storage.root / lake.key(SALES, day)
        path.write_bytes(b"PAR1" + bytes(40) + path.read_bytes()[44:])
    with pytest.raises(Problem, match="is damaged"):
        postgres.replicate([SALES], [])
    assert query(database, "SELECT date, units FROM shop.sales ORDER BY 1") == [(FIRST, 1), (days[-1], 2)]


@pytest.mark.parametrize(
    ("label", "slug"),
    [
        ("Max Technology", "max_technology"),
        ("Müller & Söhne Straße", "muller_sohne_strasse"),
        ("\"; DROP SCHEMA shop; -- %s '\0", "drop_schema_shop_s"),
        ("株式会社", "account"),
        ("", "account"),
        ("x" * 300, "x" * 23),
    ],
)
def test_any_account_name_gives_a_plain_schema_that_ends_in_the_whole_id(postgres, database, lake, label, slug):
    accounts = [str(2**63 - 1), str(2**63 - 2)]
    for account in accounts:
        publish(lake, account=account, units=[1])
    postgres.replicate([SALES], [schema_of(account, label) for account in accounts])
    for account in accounts:
        name = f"amazon_advertising__{slug}_{account}"
        assert query(database, "SELECT count(*) FROM pg_namespace WHERE nspname::text = %s", [name]) == [(1,)]
        assert query(database, f"SELECT account FROM {name}.sales") == [(account,)]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE shop.sales AS TABLE own",
        "CREATE TABLE shop.sales AS SELECT date, units FROM own",
        "CREATE TABLE shop.sales (LIKE shop.returns INCLUDING ALL); INSERT INTO shop.sales TABLE own",
        "CREATE VIEW shop.sales AS TABLE own",
        "CREATE MATERIALIZED VIEW shop.sales AS TABLE own",
        "CREATE SEQUENCE shop.sales",
        "CREATE TYPE shop.sales AS ENUM ('big')",
    ],
)
def test_users_own_table_of_our_name_is_refused_untouched_and_the_others_go_through(
    postgres, postgres_server, database, lake, statement
):
    for table in (SALES, RETURNS):
        publish(lake, table=table, units=[1])
    postgres.replicate([SALES, RETURNS], [])  # so the bookkeeping knows the name
    query(database, f"CREATE TABLE own AS TABLE shop.sales; DROP TABLE shop.sales; {statement}")
    before = postgres_server.dump(database, "--exclude-table=shop.returns", "--exclude-schema=ad_assets")
    for table in (SALES, RETURNS):
        publish(lake, table=table, units=[2])

    (refusal,) = postgres.replicate([SALES, RETURNS], [schema_of("1", "Max")], recount=True)
    assert refusal.severity is Severity.FAILED
    assert re.search(r"shop\.sales that ad_assets did not make.*Rename it", refusal.message)
    assert postgres_server.dump(database, "--exclude-table=shop.returns", "--exclude-schema=ad_assets") == before
    assert postgres.behind([SALES, RETURNS]) == [SALES]
    assert_level(database, lake, [RETURNS])

    query(database, f"ALTER {statement[7:].partition(' shop')[0]} shop.sales RENAME TO mine")
    assert postgres.replicate([SALES], [schema_of("1", "Max")]) == []
    assert query(database, "SELECT units FROM amazon_advertising__max_1.sales") == [(2,)]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW", "MATERIALIZED VIEW"])
def test_users_own_view_of_our_name_is_left_alone_with_a_warning(postgres, database, lake, kind):
    query(database, "CREATE SCHEMA amazon_advertising__max_1")
    query(database, f"CREATE {kind} amazon_advertising__max_1.sales AS SELECT date '{SECOND}' AS date")
    publish(lake, units=[1])
    schema = replace(schema_of("1", "Max"), views={"sales": SALES, "other": SALES})
    (warning,) = postgres.replicate([SALES], [schema])
    assert "amazon_advertising__max_1.sales" in warning.message
    assert query(database, "TABLE amazon_advertising__max_1.sales") == [(SECOND,)]
    assert query(database, "SELECT units FROM amazon_advertising__max_1.other") == [(1,)]


@pytest.mark.parametrize("name", ["days", "schemas", "lake"])
def test_users_own_table_is_not_taken_for_the_bookkeeping(postgres, database, name):
    query(database, f"CREATE SCHEMA ad_assets; CREATE TABLE ad_assets.{name} AS SELECT 'shop.sales' AS table_name")
    with pytest.raises(Problem, match=f"ad_assets.{name} that ad_assets did not make"):
        postgres.replicate([SALES], [schema_of("1", "Max")])
    assert query(database, f"TABLE ad_assets.{name}") == [("shop.sales",)]


def test_restored_dump_is_still_ours_even_without_comments_and_owners(postgres, postgres_server, database, lake):
    longest = replace(SALES, name=f"shop.{'x' * 60}")
    publish(lake, units=[1])
    postgres.replicate([SALES, longest], [schema_of("1", "Max")])
    restored = postgres_server.new_database()
    postgres_server.restore(restored, postgres_server.dump(database, "--no-comments", "--no-owner"))
    publish(lake, table=WIDER, units=[5], returns=[2])
    assert Postgres(lambda: restored, lake).replicate([WIDER, longest], [schema_of("1", "Max", WIDER)]) == []
    assert query(restored, "SELECT units, returns FROM amazon_advertising__max_1.sales") == [(5, 2)]


def test_role_without_the_right_to_create_is_told_what_to_grant(database, lake):
    role = f"loader_{urlsplit(database).path[1:]}"
    query(database, f"CREATE ROLE {role} LOGIN PASSWORD 'of-the-loader'")
    postgres = Postgres(lambda: f"{database}?user={role}&password=of-the-loader", lake)
    publish(lake, units=[1])
    with pytest.raises(Problem, match=r"permission denied.*Grant the role"):
        postgres.replicate([SALES], [])
    query(database, f"GRANT CREATE ON DATABASE {urlsplit(database).path[1:]} TO {role}")
    postgres.replicate([SALES], [schema_of("1", "Max")])
    assert_level(database, lake, [SALES])


def test_profiles_schema_of_another_role_holds_up_no_table_and_no_other_profile(database, lake):
    name = urlsplit(database).path[1:]
    query(database, f"CREATE ROLE {name} LOGIN PASSWORD 'of-the-loader'; GRANT CREATE ON DATABASE {name} TO {name}")
    query(database, "CREATE SCHEMA amazon_advertising__max_1")
    postgres = Postgres(lambda: f"{database}?user={name}&password=of-the-loader", lake)
    publish(lake, account="2", units=[1])
    (warning,) = postgres.replicate([SALES], [schema_of("1", "Max"), schema_of("2", "Min")])
    assert re.search("no views in amazon_advertising__max_1.*Grant", warning.message)
    assert query(database, "SELECT units FROM amazon_advertising__min_2.sales") == [(1,)]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://postgres:hidden%40word@127.0.0.1:{port}/postgres", "refuses the login.*user and password"),
        ("postgresql://postgres:hidden@127.0.0.1:{port},127.0.0.1:{closed}/postgres", "refuses the login"),
        ("postgresql://nobody:hidden@127.0.0.1:{port}/postgres", "refuses the login"),
        ("postgresql://postgres@127.0.0.1:{port}/postgres?passfile=none", "refuses the login"),
        ("postgresql://postgres:{right}@127.0.0.1:{port}/absent", 'has no such database.*"absent".*Create it'),
        ("postgresql://postgres:{right}@127.0.0.1:{port}/template0", "refuses the connection"),
        ("postgresql://postgres:{right}@127.0.0.1:{port}/postgres?sslmode=require", "Check the options"),
        ("postgresql://postgres:hidden@127.0.0.1:{closed}/postgres", "is unreachable"),
        ("postgresql://127.0.0.1:hidden/word@127.0.0.1:{port}/postgres", "malformed"),
        ("mysql://postgres:hidden@127.0.0.1:{port}/postgres", "malformed"),
        ("postgresql://postgres:hidden@127.0.0.1:{port}/postgres?sslmod=require", "no option sslmod"),
        ('{{"username": "postgres", "password": "hidden"}}', "names no host"),
        ('{{"username": "postgres", "password": "hidden"', "starts like JSON"),
    ],
)
def test_wrong_url_is_explained_without_its_password(postgres_server, lake, url, cause):
    url = url.format(port=postgres_server.port, closed=free_port(), right=POSTGRES_PASSWORD)
    with pytest.raises(Problem, match=cause) as raised:
        Postgres(lambda: url, lake).diagnose()
    assert not re.search(f"hidden|{POSTGRES_PASSWORD}", str(raised.value))
