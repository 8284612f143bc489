"""A warehouse as people use it: beside Postgres, under dbt, killed halfway, and paid for by the statement."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
import yaml

from ad_assets.days import DAY
from ad_assets.project import Project
from ad_assets.sandbox.demo import demo_sandbox, demo_settings
from ad_assets.warehouse.duckdb import DuckDB
from ad_assets_tests.models.books import catch_up, keep_in_a_file
from ad_assets_tests.orchestration.deployment import Deployment
from ad_assets_tests.postgres import copies as postgres
from ad_assets_tests.site import ONE_REPORT, Site, ago
from ad_assets_tests.warehouse import emulators
from ad_assets_tests.warehouse.copies import assert_level, execute

# It dies after the uploads. In DuckDB the transaction has begun by then, and in the emulators it has not.
KILLED = """
import os
from ad_assets.project import Project
project = Project.open()
driver = type(project.warehouse.driver())
method = "execute" if project.settings.warehouse.kind == "duckdb" else "transact"
original = getattr(driver, method)
def dying(self, statements):
    if "INSERT INTO" in str(statements) and "scratch_" in str(statements).lower():
        os.kill(os.getpid(), 9)
    return original(self, statements)
setattr(driver, method, dying)
project.warehouse.replicate(project.groups["amazon"].tables, ())
"""


def test_idle_syncs_and_ticks_do_not_connect_and_a_daily_run_replaces_only_days(site, clock, duckdb, monkeypatch):
    site.configure(amazon=ONE_REPORT, days=2, warehouse=duckdb).cli("sync")
    sent, original = [], DuckDB.execute
    monkeypatch.setattr(DuckDB, "execute", lambda self, statement: sent.append(statement) or original(self, statement))
    for command in ("sync", "status"):
        site.cli(command)
    assert not Deployment(site).tick_all() and sent == []
    clock.shift(DAY)
    site.fetch("amazon.sp_campaigns")
    (delete,) = [each for each in sent if each.startswith('DELETE FROM "amazon"."sp_')]
    assert f"DATE '{ago(0)}'" in delete and "SELECT" not in delete
    assert sent.count("COMMIT") == 1


def test_a_damaged_file_holds_up_no_other_day_and_a_reader_is_named(site, duckdb, monkeypatch):
    # The damage lies in an early block of a large file, whose footer is sound.
    many = (f"{ago(2)},{number * 7919 % 100_003}.{number % 100},USD" for number in range(40_000))
    site.configure(days=3, files=keep_in_a_file(site, *many, f"{ago(1)},5,USD")).fetch()
    file = site.lake / f"tables/files/fees/date={ago(2)}/data.parquet"
    file.write_bytes(file.read_bytes()[:100] + b"xx" + file.read_bytes()[102:])
    project = site.change(warehouse=duckdb).project
    (failure,) = project.warehouse.replicate([project.table("files.fees")], ())
    assert "is damaged" in failure.message
    assert execute(project, "SELECT amount FROM {files.fees}") == [(5,)]

    monkeypatch.setattr("ad_assets.warehouse.duckdb.WAIT_FOR_READERS_SECONDS", 0)
    reader = "import duckdb, sys; db = duckdb.connect('warehouse.duckdb', True); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", reader], cwd=site.folder, **pipes) as process:
        process.stdout.readline()
        assert "Close the program that has the file open" in site.cli("doctor", status=1).stdout


def test_a_file_that_was_deleted_or_restored_is_filled_again(site, duckdb):
    site.configure(days=2, warehouse=duckdb, files=keep_in_a_file(site, f"{ago(1)},5,USD")).fetch()
    file, table = site.folder / duckdb["database"], site.project.table("files.fees")
    backup = file.read_bytes()
    file.unlink()
    site.change(files=keep_in_a_file(site, f"{ago(1)},5,USD")).fetch()
    assert assert_level(site.project, [table]) == 1
    site.change(files=keep_in_a_file(site, f"{ago(1)},6,USD")).fetch()
    file.write_bytes(backup)
    assert "no longer has what was copied of files.fees" in site.cli("doctor", status=1).stdout
    site.fetch()
    assert execute(site.project, "SELECT amount FROM {files.fees}") == [(6,)]


@pytest.mark.soak
def test_init_tries_a_warehouse_and_a_table_can_be_forgotten(site, sandbox, monkeypatch):
    monkeypatch.chdir(site.folder)
    sandbox.deliver(ago(0))
    source = sandbox.settings()["appsflyer"]["source"]
    monkeypatch.setenv("AD_ASSETS_ECB_URL", sandbox.settings()["ecb_url"])
    site.cli("init", "--no-input", "--appsflyer", source, "--start-date", ago(1), "--warehouse", "duckdb")
    assert site.project.settings.warehouse.database == "warehouse.duckdb"

    warehouse = {"kind": "duckdb", "database": "warehouse.duckdb"}
    catch_up(site.configure("adx", days=1, warehouse=warehouse, files=keep_in_a_file(site, f"{ago(1)},5,USD")))
    del site.settings["files"]
    assert "in DuckDB: the table files.fees" in site.change().cli("forget", "--table", "files.fees", "--yes").stdout
    assert execute(site.project, "SELECT count(*) FROM {ads.spend}") == [(0,)]
    assert "Call it warehouse.duckdb" in site.change(warehouse={"database": "ads.db"}).cli("sync", status=2).stderr


@pytest.mark.soak
@pytest.mark.real_clock
def test_the_demos_tables_are_equal_everywhere_after_a_restatement_a_kill_and_a_forget(tmp_path, warehouse, database):
    with demo_sandbox(tmp_path / "demo") as sandbox:
        os.environ.update(sandbox.environment)
        site = Site(tmp_path / "shop", sandbox)
        site.settings = {"start_date": ago(4), **demo_settings(sandbox), "postgres": {"url": "env:DATABASE_URL"}}
        with sandbox.clock_behind(2 * DAY):
            sandbox.deliver(ago(2))
            site.change(warehouse=warehouse).fetch(days=[ago(4), ago(3)])
        sandbox.deliver(ago(0))
        without = {key: value for key, value in site.settings.items() if key != "warehouse"}
        site.settings_file.write_text(tomli_w.dumps(without))
        site.fetch(days=[ago(back) for back in range(4, -1, -1)])
        before = execute(site.change().project, "SELECT count(*), sum(clicks) FROM {amazon.sp_campaigns}")
        assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
        assert execute(site.project, "SELECT count(*), sum(clicks) FROM {amazon.sp_campaigns}") == before

        site.cli("sync")
        site.cli("forget", "--client", "bolt", "--yes")
        project = Project.open()
        assert assert_level(project) > 3000
        for table in (table for group in project.groups.values() for table in group.tables if not table.sql):
            assert postgres.in_postgres(
                database, table, names := [c.name for c in table.columns if not c.provenance]
            ) == (postgres.in_lake(project.lake, table, names)), table.name
        with (driver := project.warehouse.driver()).connected():
            assert driver.relations("ad_assets").keys() == {"lake", "definitions", "days"}


@pytest.mark.soak
def test_dbt_builds_on_the_duckdb_copy_from_the_generated_sources(site, sandbox, duckdb):
    catch_up(site.configure("adx", amazon=ONE_REPORT, days=2, warehouse=duckdb))
    folder = Path(site.folder, "dbt")
    (folder / "models").mkdir(parents=True)
    (folder / "models/sources.yml").write_text(site.cli("dbt-sources").stdout)
    (folder / "models/total.sql").write_text("SELECT sum(spend) AS spend FROM {{ source('ads', 'products') }}")
    flags = {"send_anonymous_usage_stats": False}
    (folder / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", "profile": "shop", "flags": flags}))
    output = {"type": "duckdb", "path": str(site.folder / duckdb["database"])}
    (folder / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "t", "outputs": {"t": output}}}))
    done = subprocess.run([emulators.program("dbt"), "build"], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert execute(site.project, "FROM main.total") == [(site.value("SELECT sum(spend) FROM ads.spend"),)]
