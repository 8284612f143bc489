import csv
import io
import subprocess
import sys
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest

import ad_assets
from ad_assets.errors import BadUsage
from ad_assets_tests.site import ago
from ad_assets_tests.sources.appsflyer.deliveries import deliver, row

NAMES = ["=cmd|' /C calc'!A0", "[bold]\x1b[31m", 'a,"b"\n🙂']


@pytest.fixture
def stored(site):
    rows = [
        row(ago(1), -0.1, campaign=NAMES[0]),
        row(ago(2), 123456789.123456, campaign=NAMES[1], clicks=2**60 + 1),
    ]
    deliver(site.folder / "bucket", ago(1), 1, [row(ago(1), 0.3, campaign=NAMES[2], clicks=None), *rows])
    site.configure(appsflyer={"source": "bucket"}).fetch()
    return site


def test_json_is_exact(stored):
    assert stored.sql("SELECT sum(cost) AS cost, max(clicks) AS clicks, min(date) AS date FROM appsflyer.cost_geo") == [
        {"cost": Decimal("123456789.323456"), "clicks": 2**60 + 1, "date": str(ago(2))}
    ]


def test_csv_holds_no_formula_and_keeps_negative_numbers(stored):
    output = stored.cli("sql", "SELECT campaign, cost FROM appsflyer.cost_geo ORDER BY cost LIMIT 2", "--format", "csv")

    assert list(csv.reader(io.StringIO(output.stdout))) == [
        ["campaign", "cost"],
        [f"'{NAMES[0]}", "-0.100000"],
        [NAMES[2], "0.300000"],
    ]


def test_the_table_shows_markup_and_control_codes_as_text(stored):
    assert r"[bold]\x1b[31m" in stored.cli("sql", "SELECT campaign FROM appsflyer.cost_geo").stdout


def test_a_wrong_query_is_bad_usage_and_the_tables_can_be_listed(stored):
    assert "SHOW ALL TABLES" in stored.cli("sql", "FROM appsflyer.cost", status=2).stderr
    assert {"cost_geo", "daily"} <= {row["name"] for row in stored.sql("SHOW ALL TABLES")}


def test_read_gives_real_dates_and_float_money(stored):
    frame = ad_assets.read("appsflyer.cost_geo", ago(2), str(ago(2)))

    assert frame[["date", "cost", "clicks"]].to_dict("records") == [
        {"date": pd.Timestamp(ago(2)), "cost": 123456789.123456, "clicks": 2**60 + 1}
    ]
    assert frame["cost"].dtype == "float64"
    with pytest.raises(BadUsage, match=r"Try appsflyer\.cost_geo"):
        ad_assets.read("appsflyer.costgeo")


def test_other_programs_read_the_folder_as_it_is(stored):
    folder = stored.lake / "tables/appsflyer/cost_geo"
    totals = [
        pd.read_parquet(folder)["cost"].sum(),
        sum(ds.dataset(folder, partitioning="hive").to_table()["cost"].to_pylist()),
        duckdb.sql(f"SELECT sum(cost) FROM '{folder}/*/*.parquet' WHERE date < '2100-01-01'").fetchall()[0][0],
        pl.read_parquet(folder)["cost"].sum(),
    ]

    assert totals == [Decimal("123456789.323456")] * 4


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "FROM appsflyer.cost_geo"]])
def test_quick_commands_do_not_import_dagster(stored, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ad_assets.cli", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "typer" in imported
    assert "dagster" not in imported
