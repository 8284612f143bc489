"""The command line in users' shells: few descriptors, little memory, ASCII, files, and no right to write."""

import csv
import gc
import io
import os
import subprocess
import sys
from datetime import date, timedelta
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from ad_assets.cli.app import app
from ad_assets.lake import query
from ad_assets.lake.lake import Lake
from ad_assets.lake.query import View, sql
from ad_assets.lake.storage import Folder
from ad_assets.sandbox import World
from ad_assets_tests.postgres.copies import query as ask_postgres
from ad_assets_tests.postgres.shop import SALES, publish

QUERY = "-- whose?\r\nSELECT 'Crème' AS name;\r\n"


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


@pytest.fixture
def site(site):
    return site.configure("adx", days=3)


def test_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"ad-assets {version('ad_assets')}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_query_comes_from_a_file_or_standard_input(site, tmp_path, encoding):
    (tmp_path / "q.sql").write_bytes(content := QUERY.encode(encoding))
    from_file = site.cli("sql", "--file", tmp_path / "q.sql", "--format", "csv")
    piped = CliRunner().invoke(app, ["sql", "-", "--format", "csv"], input=content)
    assert from_file.stdout == piped.stdout == "name\nCrème\n"


@pytest.mark.parametrize(
    ("content", "said"), [(QUERY.encode("cp1252"), "Save it as UTF-8"), (b" \n", "is empty"), (None, "cannot be read")]
)
def test_a_query_file_that_cannot_be_used_is_named(site, tmp_path, content, said):
    if content:
        (tmp_path / "q.sql").write_bytes(content)
    assert all(part in site.cli("sql", "--file", tmp_path / "q.sql", status=2).stderr for part in ("q.sql", said))


@pytest.mark.parametrize(("output", "expected"), [("table", rb"Cr\xe8me"), ("csv", "Crème".encode())])
def test_in_an_ascii_locale_a_table_is_escaped_and_data_is_utf_8(site, output, expected):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "ad_assets.cli", "sql", "SELECT 'Crème' AS name", "--format", output]
    assert expected in subprocess.run(command, env=os.environ | locale, capture_output=True, check=True).stdout


@pytest.mark.parametrize("output", ["table", "csv", "json"])
def test_a_result_larger_than_memory_starts_to_come(site, output):
    endless = "SELECT i, repeat('x', 20) AS text FROM range(1000000000000) t(i)"
    with site.start("sql", endless, "--format", output) as command:
        assert len(command.stdout.read(20_000)) == 20_000
        command.stdout.close()
        assert "Traceback" not in command.stderr.read()


def test_a_query_that_cannot_spill_gets_the_memory_that_it_needs(site, monkeypatch):
    monkeypatch.setattr(query, "_FRUGAL_MEMORY", "2MB")
    assert site.value("SELECT len(list(i)) FROM range(2000000) t(i)") == 2_000_000


def test_rows_come_whole_and_in_order_across_batches(site):
    rows = site.cli("sql", "SELECT i FROM range(25000) t(i) ORDER BY i DESC", "--format", "csv").stdout
    assert [int(row["i"]) for row in csv.DictReader(io.StringIO(rows))] == list(range(24_999, -1, -1))


def test_a_query_closes_its_files_without_a_collection(tmp_path):
    lake = Lake(Folder(tmp_path / "lake"), tmp_path / "home")
    for number in range(10):
        publish(lake, date(2026, 3, 1) + timedelta(number), units=[1])
    gc.collect()
    gc.disable()
    try:
        before = len(list(Path("/dev/fd").iterdir()))
        for _ in range(3):
            assert sql(lake, "FROM shop.sales", {SALES.name: View(SALES)}).num_rows == 10
        assert len(list(Path("/dev/fd").iterdir())) < before + 10
    finally:
        gc.enable()


def test_readers_write_nothing_to_the_lake(site):
    def files():
        return {path: path.stat().st_mtime_ns for path in site.lake.rglob("*")}

    site.fetch()
    before = files()
    for command in (["status"], ["sql", "FROM adx.revenue"], ["dbt-sources"]):
        CliRunner().invoke(app, command, catch_exceptions=False)
    assert files() == before


def test_dbt_sources_names_the_tables_and_columns_that_postgres_holds(site, database):
    site.change(postgres={"url": "env:DATABASE_URL"}).fetch()
    (adx,) = [each for each in yaml.safe_load(site.cli("dbt-sources").stdout)["sources"] if each["name"] == "adx"]
    declared = {(table["name"], column["name"]) for table in adx["tables"] for column in table["columns"]}
    held = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'adx'"
    assert declared == {row for row in ask_postgres(database, held) if row[1] not in ("loaded_at", "row_hash")} != set()


def test_take_over_asks_first(site, database):
    site.change(postgres={"url": "env:DATABASE_URL"}).fetch()
    assert "take-over-postgres" in site.change(lake="second").fetch(fails=True)
    assert "--yes" in site.cli("take-over-postgres", status=2).stderr
    assert "another lake" in site.cli("doctor", status=1).stdout
    site.cli("take-over-postgres", "--yes")
    site.fetch()


def test_a_sync_makes_every_table_and_view_that_dbt_is_told_of(site, database):
    def missing():
        sources = yaml.safe_load(site.cli("dbt-sources").stdout)["sources"]
        names = [f"{source['name']}.{table['name']}" for source in sources for table in source["tables"]]
        return [name for name in names if ask_postgres(database, "SELECT to_regclass(%s)", [name]) == [(None,)]]

    site.change(postgres={"url": "env:DATABASE_URL"}).cli("sync")
    assert missing() == []
    ask_postgres(database, "DROP VIEW ads.products")
    assert missing() == ["ads.products"]
    site.cli("sync")
    assert missing() == []
