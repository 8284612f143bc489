"""Databases as users have them: behind a pooler, published, shared by two lakes, and named in other programs' ways."""

import json
import os
import shutil
from datetime import timedelta
from urllib.parse import quote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.errors import Problem
from ad_assets.lake.identity import read_id
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Folder
from ad_assets.postgres.address import parse_address
from ad_assets.postgres.replica import Postgres
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.postgres.shop import FIRST, SALES, SECOND, WIDER, publish, schema_of, writes
from ad_assets_tests.servers import POSTGRES_PASSWORD, pgbouncer, wait_until


def as_the_first_release_left_it(database):
    query(database, "DROP TABLE ad_assets.lake; DROP INDEX shop.sales_account_idx")
    query(database, "ALTER TABLE shop.sales REPLICA IDENTITY DEFAULT")


@pytest.mark.parametrize("pool_size", [1, 3])
def test_a_transaction_pooler_is_left_no_statement_or_setting(postgres_server, database, lake, pool_size):
    with pgbouncer(postgres_server, pool_size) as port:
        pooled = database.replace(f":{postgres_server.port}/", f":{port}/")
        postgres = Postgres(lambda: f"{pooled}?pgbouncer=true", lake)
        for units in (1, 2):
            for number in range(20):  # psycopg would prepare a statement at its sixth use
                publish(lake, FIRST + timedelta(number), units=[units])
            assert postgres.replicate([SALES], [schema_of("1", "Max")], recount=True) == []
            assert_level(database, lake, [SALES])
        assert query(pooled, "SHOW lock_timeout") == [("0",)]
        assert query(pooled, "TABLE pg_prepared_statements") == []


@pytest.mark.parametrize("existed", [False, True], ids=["new table", "table of the first release"])
def test_a_subscriber_gets_rows_and_restatements(postgres, postgres_server, database, lake, existed):
    slot, subscriber = urlsplit(database).path[1:], postgres_server.new_database()
    Postgres(lambda: subscriber, lake).replicate([SALES], [])
    query(subscriber, "DELETE FROM ad_assets.lake")
    if existed:
        postgres.replicate([SALES], [])
        as_the_first_release_left_it(database)
    query(database, "CREATE PUBLICATION everything FOR ALL TABLES")
    query(database, "SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [slot])
    options = "create_slot = false, copy_data = false"  # within one cluster, making the slot would wait for ever
    query(subscriber, f"CREATE SUBSCRIPTION {slot} CONNECTION '{database}' PUBLICATION everything WITH ({options})")
    try:
        postgres.replicate([SALES], [])
        query(subscriber, f"ALTER SUBSCRIPTION {slot} REFRESH PUBLICATION WITH (copy_data = false)")
        for units in ([1, 1, 2], [5]):
            publish(lake, units=units)
            postgres.replicate([SALES], [])
            expected = [(each,) for each in units]
            wait_until(lambda rows=expected: query(subscriber, "SELECT units FROM shop.sales ORDER BY 1") == rows)
    finally:
        query(subscriber, f"DROP SUBSCRIPTION {slot}")


def test_a_key_that_the_user_added_stays_the_replica_identity(postgres, database, lake):
    postgres.replicate([SALES], [])
    query(database, "ALTER TABLE shop.sales ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
    query(database, "ALTER TABLE shop.sales REPLICA IDENTITY DEFAULT")
    publish(lake, units=[1])
    postgres.replicate([SALES], [])
    assert query(database, "SELECT relreplident FROM pg_class WHERE oid = 'shop.sales'::regclass") == [("d",)]
    assert_level(database, lake, [SALES])


def test_a_database_of_the_first_release_is_adopted_with_no_row_copied_again(postgres, database, lake):
    publish(lake, units=[1])
    postgres.replicate([SALES], [])
    as_the_first_release_left_it(database)
    query(
        database,
        "CREATE SCHEMA amazon_advertising__max_1; CREATE VIEW amazon_advertising__max_1.sales WITH (security_barrier) "
        "AS SELECT * FROM shop.sales made_by_ad_assets WHERE account = '1'; "
        "CREATE VIEW own AS TABLE amazon_advertising__max_1.sales",
    )
    lake.storage.delete("id")
    before = writes(database)
    postgres.diagnose([SALES])
    assert postgres.behind([SALES]) == [SALES]
    assert read_id(lake.storage) is None
    assert postgres.replicate([SALES], [schema_of("1", "Max")]) == []
    assert (writes(database), postgres.behind([SALES])) == (before, [])
    assert query(database, "SELECT units FROM own") == [(1,)]


@pytest.mark.parametrize(("clear", "left"), [(False, [(FIRST, 7), (SECOND, 2)]), (True, [(FIRST, 7)])])
def test_a_second_lake_is_refused_until_it_takes_over(postgres, database, lake, tmp_path, clear, left):
    other = Lake(Folder(tmp_path / "other"), tmp_path / "other home")
    second, rows = Postgres(lambda: database, other), "SELECT date, units FROM shop.sales ORDER BY 1"
    publish(lake, FIRST, units=[1])
    publish(lake, SECOND, units=[2])
    publish(other, FIRST, "2", units=[7])
    postgres.replicate([SALES], [])
    for attempt in (second.diagnose, second.behind, lambda tables: second.replicate(tables, [])):
        with pytest.raises(Problem, match=f"another lake, last seen at {lake.storage.url},.*take-over"):
            attempt([SALES])
    with pytest.raises(Problem, match="another lake"):
        second.forget([SALES], ["1"])
    assert query(database, rows) == [(FIRST, 1), (SECOND, 2)]

    second.take_over(clear)
    second.replicate([SALES], [])
    with pytest.raises(Problem, match=f"last seen at {other.storage.url},"):
        postgres.replicate([SALES], [])
    assert query(database, rows) == left


def test_a_lake_that_moved_and_lost_its_state_is_the_same_lake(postgres, database, lake, tmp_path):
    publish(lake, units=[1])
    postgres.replicate([SALES], [])
    shutil.rmtree(lake.storage.root / "state", ignore_errors=True)
    moved = Lake(Folder(lake.storage.root.rename(tmp_path / "moved")), tmp_path / "new home")
    publish(moved, units=[2])
    assert Postgres(lambda: database, moved).replicate([SALES], []) == []
    assert query(database, "SELECT units, location FROM shop.sales, ad_assets.lake") == [(2, moved.storage.url)]


@pytest.mark.parametrize(
    "secret",
    [
        "postgresql+psycopg2://postgres:{password}@127.0.0.1:{port}/template1",
        "postgresql+asyncpg://postgres:{password}@127.0.0.1:{port}/template1?ssl=disable",
        "postgres://postgres:{password}@127.0.0.1:{port}/template1?pgbouncer=true",
        "postgres://postgres:{password}@127.0.0.1:{port}/template1?schema=public&sslmode=disable&connection_limit=1",
        "jdbc:postgresql://127.0.0.1:{port}/template1?user=postgres&password={password}",
        "host=127.0.0.1 port={port} user=postgres password={password} dbname=template1",
        '{{"engine": "postgres", "host": "127.0.0.1", "port": {port}, "username": "postgres", '
        '"password": "{password}", "dbname": "template1", "dbInstanceIdentifier": "ads"}}',
    ],
)
def test_other_programs_ways_to_name_a_database_are_taken(postgres_server, database, lake, secret):
    name = urlsplit(database).path[1:]
    secret = secret.format(password=POSTGRES_PASSWORD, port=postgres_server.port).replace("template1", name)
    assert Postgres(lambda: secret, lake).diagnose().startswith(f"database {name},")


def test_a_secret_that_rds_manages_is_completed_by_the_environment(postgres_server, database, lake):
    name = urlsplit(database).path[1:]
    os.environ.update(PGHOST="127.0.0.1", PGPORT=str(postgres_server.port), PGDATABASE=name)
    secret = json.dumps({"username": "postgres", "password": POSTGRES_PASSWORD})
    assert Postgres(lambda: secret, lake).diagnose().startswith(f"database {name},")


@given(st.text("?&=@/%:#é x", min_size=1, max_size=5).filter(str.strip))
def test_any_password_is_read_as_it_was_written(password):
    url = f"postgresql+psycopg://me:{quote(password, safe='?&=:')}@host/ads?pgbouncer=true&sslmode=require"
    expected = {"user": "me", "password": password, "host": "host", "dbname": "ads", "sslmode": "require"}
    assert parse_address(url) == expected
    assert parse_address(json.dumps(expected)) == expected


def test_diagnose_tries_what_a_run_needs_and_leaves_no_table(postgres, database, lake):
    name = urlsplit(database).path[1:]
    postgres.diagnose([SALES])
    assert query(database, "SELECT to_regnamespace('shop')") == [(None,)]
    query(database, f"CREATE ROLE {name} LOGIN PASSWORD 'of-the-loader'; GRANT ALL ON SCHEMA ad_assets TO {name}")
    query(database, f"GRANT ALL ON ALL TABLES IN SCHEMA ad_assets TO {name}")
    loader = Postgres(lambda: f"{database}?user={name}&password=of-the-loader", lake)
    with pytest.raises(Problem, match="permission denied for database"):
        loader.diagnose([SALES])
    postgres.replicate([SALES], [])
    query(database, f"GRANT USAGE ON SCHEMA shop TO {name}; GRANT SELECT, DELETE ON shop.sales TO {name}")
    with pytest.raises(Problem, match="permission denied for table sales"):
        loader.diagnose([SALES])
    with pytest.raises(Problem, match="must be owner of table sales"):
        loader.diagnose([WIDER])
    query(database, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    with pytest.raises(Problem, match=r"is read-only.*primary server"):
        postgres.diagnose([SALES])
