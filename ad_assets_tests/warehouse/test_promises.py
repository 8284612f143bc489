"""Postgres's promises, on each kind of warehouse."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from ad_assets.days import DAY
from ad_assets.errors import Problem
from ad_assets.lake.table import Column, ColumnType
from ad_assets.warehouse.books import Books
from ad_assets_tests.models.books import catch_up, keep_in_a_file
from ad_assets_tests.site import ago
from ad_assets_tests.warehouse.copies import assert_level, execute

REPORTS = {"reports": ["sp_campaigns", "sp_advertised_products"], "snapshots": []}


def fees(site, warehouse, *lines):
    site.configure(days=3, warehouse=warehouse, files=keep_in_a_file(site, *lines))
    return site.project.table("files.fees")


def test_tables_and_views_are_the_lakes_after_a_restatement_and_a_forget(site, sandbox, clock, warehouse):
    kept, gone = sandbox.world.profiles
    kept.campaigns[0].name = 'O\'Brien \\ "007" `x` ; -- {a} %s 日本'
    clients = {"acme": {"amazon": [kept.id], "currency": "EUR", "monthly_budget": 9000}}
    catch_up(site.configure(days=4, amazon=REPORTS, clients=clients, warehouse=warehouse))
    assert assert_level(site.project) > 200
    clock.shift(DAY)
    catch_up(site)
    site.cli("forget", "--account", gone.id, "--yes")
    assert assert_level(site.project) > 100
    assert execute(site.project, "SELECT DISTINCT account_id FROM {ads.products}") == [(kept.id,)]
    if warehouse["kind"] == "duckdb":
        content = (site.folder / warehouse["database"]).read_bytes()
        assert kept.id.encode() in content and gone.id.encode() not in content


def test_money_is_exact_and_days_that_are_emptied_or_gone_follow(site, warehouse):
    table = fees(site, warehouse, f"{ago(3)},999999999999.999999,USD", f"{ago(2)},0.000001,USD", f"{ago(1)},5,USD")
    site.fetch()
    amounts = execute(site.project, "SELECT amount FROM {files.fees} ORDER BY 1")
    assert amounts == [(Decimal("0.000001"),), (5,), (Decimal("999999999999.999999"),)]
    fees(site, warehouse, f"{ago(3)},7,USD", f"{ago(1)},5,USD")
    site.fetch()
    shutil.rmtree(site.lake / f"tables/files/fees/date={ago(1)}")
    site.project.warehouse.drop_absent_days([table])
    assert execute(site.project, "SELECT amount FROM {files.fees}") == [(7,)]


def test_a_transaction_that_fails_leaves_the_old_day(site, warehouse, monkeypatch):
    fees(site, warehouse, f"{ago(1)},5,USD")
    site.fetch()
    fees(site, warehouse, f"{ago(1)},6,USD")
    with monkeypatch.context() as patched:
        patched.setattr(Books, "noting_days", lambda *_: ["DELETE FROM no_such_table WHERE true"])
        assert "catches up in the next sync" in site.fetch(fails=True)
    assert execute(site.project, "SELECT amount FROM {files.fees}") == [(5,)]
    site.fetch()
    assert execute(site.project, "SELECT amount FROM {files.fees}") == [(6,)]


@pytest.mark.soak
def test_new_columns_new_types_and_a_dropped_table_need_no_vendor(site, warehouse):
    table = fees(site, warehouse, f"{ago(1)},5,USD")
    site.fetch()
    wider = replace(table, columns=(*table.columns, Column("rows", ColumnType.COUNT, "")))
    assert site.project.warehouse.behind([table, wider]) == [wider]
    site.project.warehouse.replicate([wider], ())
    assert assert_level(site.project, [table]) == 1
    assert execute(site.project, "SELECT * FROM {files.fees}")[0][-1] is None
    site.project.warehouse.replicate(
        [replace(table, columns=(*table.columns, Column("rows", ColumnType.MONEY, "")))], ()
    )
    assert assert_level(site.project, [table]) == 1

    for damage in ("DELETE FROM {files.fees} WHERE true", "DROP TABLE {files.fees}"):
        execute(site.project, damage)
        site.cli("rebuild", "files")
        assert assert_level(site.project, [table]) == 1


def test_racing_runs_double_no_day(site, warehouse, monkeypatch):
    # Snowflake's emulator answers a conflict with status 500, which the connector tries again for this long.
    monkeypatch.setattr("ad_assets.warehouse.snowflake.LONGEST_STATEMENT_SECONDS", 5)
    table = fees(site, warehouse, f"{ago(2)},4,USD")
    site.fetch()
    del site.settings["warehouse"]
    site.change(files=keep_in_a_file(site, f"{ago(2)},5,USD", f"{ago(1)},6,USD")).fetch()
    site.change(warehouse=warehouse)

    def run(project):
        try:
            project.warehouse.replicate([table], ())
        except Problem as problem:  # The emulators refuse a second transaction in words of their own.
            assert warehouse["kind"] != "duckdb", problem

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, [site.project for _ in range(3)]))
    site.fetch()
    assert assert_level(site.project, [table]) == 2


def test_another_lake_and_a_table_of_the_users_are_left_alone(site, warehouse):
    table = fees(site, warehouse, f"{ago(1)},5,USD")
    site.fetch()
    assert "holds 1 of our tables" in site.cli("doctor").stdout
    site.change(lake="another", files=keep_in_a_file(site, f"{ago(2)},6,USD"))
    assert "is the copy of another lake" in site.fetch(fails=True)
    assert execute(site.project, "SELECT amount FROM {files.fees}") == [(5,)]
    site.cli("take-over-warehouse", "--yes")
    site.fetch()
    assert assert_level(site.project, [table]) == 1

    site.fetch("ads")
    execute(site.project, "DROP TABLE {ads.revenue}")
    execute(site.project, "CREATE TABLE {ads.revenue} AS SELECT 7 AS own")
    if warehouse["kind"] == "snowflake":  # Its emulator keeps the comment of a dropped table.
        execute(site.project, "COMMENT ON TABLE {ads.revenue} IS 'Mine'")
    site.change(files=keep_in_a_file(site, f"{ago(2)},8,USD")).fetch()
    assert "ads.revenue that ad_assets did not make" in site.cli("rebuild", "ads", status=1).stderr
    assert execute(site.project, "SELECT * FROM {ads.revenue}") == [(7,)]
    assert assert_level(site.project, [site.project.table("ads.spend")]) == 1


@pytest.mark.parametrize("kind", ["bigquery", "snowflake"])
def test_a_warehouse_that_is_down_fails_the_run_and_holds_up_nothing_else(site, database, kind, monkeypatch):
    monkeypatch.setattr(f"ad_assets.warehouse.{kind}.PATIENCE_SECONDS", 1)
    monkeypatch.setenv("LOGIN", '{"account": "a", "user": "u", "warehouse": "w", "password": "hunter2-secret"}')
    reference = "env:LOGIN" if kind == "snowflake" else site.sandbox.settings()["adx"]["credentials"]
    down = {"kind": kind, "database": "analytics", "credentials": reference, "endpoint": "http://127.0.0.1:1"}
    fees(site, down, f"{ago(1)},5,USD")
    told = site.change(postgres={"url": "env:DATABASE_URL"}).fetch(fails=True)
    assert "The lake is unaffected" in told and "hunter2" not in told and "SANDBOXSECRET" not in told
    assert site.project.postgres.behind(site.project.sources[0].tables) == []
    assert site.value("SELECT amount FROM files.fees") == 5
