import shutil
import subprocess
import sys
import tarfile
from datetime import timedelta
from pathlib import Path

import pytest

from ad_assets.days import now
from ad_assets.engine.planner import SyncRequest, plan
from ad_assets.models.recipe import Recipe
from ad_assets_tests.formats.make import MADE_AT
from ad_assets_tests.models.books import (
    FRIDAY,
    assert_balanced,
    catch_up,
    daily,
    expected,
    keep_in_a_file,
    same_cents,
    start,
)
from ad_assets_tests.site import ONE_REPORT, RESTATED_AT_WILL, ago


def restate(site, clock):
    clock.shift(timedelta(days=2))
    site.sandbox.deliver(ago(0), amazon=True)
    catch_up(site)


def test_the_models_follow_a_restatement_and_record_it(site, clock):
    def cost():
        return site.sandbox.truth("appsflyer.cost_channel", FRIDAY)["EUR"].sums["cost"]

    def change(table, currency):
        where = f"date = '{FRIDAY}' AND table_name = '{table}' AND currency = '{currency}'"
        (row,) = site.sql(f"FROM ads.restatements WHERE {where} AND metric IN ('cost', 'spend')")
        return row

    start(site, "adx", "appsflyer", amazon=ONE_REPORT, checks=RESTATED_AT_WILL)
    assert site.value("SELECT count(*) FROM ads.restatements") == 0
    old_cost, old_spend = cost(), expected(site, FRIDAY)["spend"]
    restate(site, clock)
    assert_balanced(site)
    row = change("appsflyer.cost_channel", "EUR")
    assert (row["old_value"], row["new_value"], row["was_partial"]) == (old_cost, cost(), False)
    assert ("dt=2026-11-17" in row["old_origin"], "dt=2026-11-19" in row["new_origin"]) == (True, True)
    row = change("ads.daily", "USD")
    assert same_cents(row["old_value"], old_spend) and same_cents(row["new_value"], expected(site, FRIDAY)["spend"])
    partial = "SELECT DISTINCT date, was_partial FROM ads.restatements WHERE table_name = 'ads.daily'"
    assert {each["date"] for each in site.sql(partial) if each["was_partial"]} == {str(ago(2))}


def test_an_unchanged_reread_changes_only_when_coverage_says_that_it_was_fetched(site, clock):
    start(site, "adx", amazon=ONE_REPORT)
    clock.shift(timedelta(minutes=30))
    before = now()
    site.fetch(days=[FRIDAY])
    models = site.project.models
    due = plan(models, models.tables, SyncRequest(models.tables))
    assert [(item.table.name, item.days) for item in due] == [("ads.coverage", [FRIDAY])]
    site.fetch("ads")
    assert site.value(f"SELECT DISTINCT date FROM ads.coverage WHERE fetched_at >= '{before}'") == str(FRIDAY)


def test_the_models_follow_their_inputs_after_a_run_whose_clock_was_fast(site, clock):
    start(site, files=keep_in_a_file(site, f"{FRIDAY},814,USD"))
    clock.shift(timedelta(hours=9))
    site.fetch("ads", days=[FRIDAY])
    clock.shift(timedelta(hours=-8))
    keep_in_a_file(site, f"{FRIDAY},2442,USD")
    catch_up(site)
    assert daily(site)[FRIDAY]["spend"] == site.value("SELECT sum(spend) FROM ads.spend") == 2442


def test_a_run_that_is_overtaken_leaves_no_stale_rows(site, clock, monkeypatch):
    def overtaken(recipe, *arguments):
        monkeypatch.undo()
        stale = recipe.compute(*arguments)
        clock.shift(timedelta(hours=-8))
        keep_in_a_file(site, f"{FRIDAY},2442,USD")
        catch_up(site)
        return stale

    site.configure(days=4, files=keep_in_a_file(site, f"{FRIDAY},814,USD")).fetch()
    clock.shift(timedelta(hours=9))
    monkeypatch.setattr(Recipe, "compute", overtaken)
    site.fetch("ads.spend")
    assert site.value("SELECT sum(spend) FROM ads.spend") == 2442


def test_planning_the_models_does_not_load_duckdb(site):
    start(site, "adx")
    script = (
        "import sys; from ad_assets.project import Project; models = Project.open().models\n"
        "[list(models.policies(table)) for table in models.tables]; print('duckdb' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=200) == "False\n"


def test_old_days_without_rows_cost_no_file_and_an_idle_sync_writes_nothing(site, clock):
    def written():
        return {path: path.stat().st_mtime_ns for path in (site.lake / "tables/ads").rglob("*.parquet")}

    start(site, days=60, files=keep_in_a_file(site, f"{ago(50)},5,USD"))
    before = written()
    old = {
        (path.parts[-3], path.parts[-2]) for path in before if path.parts[-2] in (f"date={ago(50)}", f"date={ago(51)}")
    }
    assert {table for table, day in old if day == f"date={ago(51)}"} == {"coverage", "daily"}
    assert {table for table, _ in old} == {"coverage", "daily", "fx_rates", "profit", "spend"}
    clock.shift(timedelta(hours=1))
    catch_up(site)
    assert written() == before

    keep_in_a_file(site, f"{ago(51)},7,USD")
    catch_up(site)
    assert site.sql("SELECT date, spend FROM ads.profit") == [{"date": str(ago(51)), "spend": 7}]


@pytest.mark.parametrize("lost", ["tables/ads", "tables"])
def test_a_rebuild_keeps_the_restatements_and_calls_no_one(site, clock, lost):
    start(site, "adx")
    restate(site, clock)
    everything = [f"FROM ads.{name} ORDER BY ALL" for name in ("restatements", "daily", "revenue", "fx_rates")]
    before, asked = list(map(site.sql, everything)), len(site.sandbox.requests)
    assert {row["table_name"] for row in before[0]} == {"adx.revenue", "adx.totals", "ads.daily"}
    shutil.rmtree(site.lake / lost)
    site.cli("rebuild")
    assert list(map(site.sql, everything)) == before
    assert len(site.sandbox.requests) == asked


def test_the_first_releases_restatements_survive_the_new_models(site, clock):
    with tarfile.open(Path(__file__).parents[1] / "formats/format-1.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(site.folder)
    clock.move_to(MADE_AT + timedelta(minutes=5))
    before = site.sql("FROM ads.restatements")
    assert {row["table_name"] for row in before} > {"ads.daily"}
    site.fetch("ads")
    after = site.sql("FROM ads.restatements")
    assert all(row in after for row in before)
    assert site.value("SELECT count(*) FROM ads.revenue WHERE account_id IS NULL") == 0
