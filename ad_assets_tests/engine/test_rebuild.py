"""`rebuild`, from the archive alone."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from ad_assets.sandbox import World
from ad_assets_tests.postgres.copies import assert_level, in_lake, query
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS = "amazon.sp_campaigns"


@pytest.fixture
def moment():
    """The network's day is not UTC's, so a zone that was lost with `state/` would show in the coverage."""
    return datetime(2027, 1, 12, 4, 30, tzinfo=UTC)


@pytest.fixture
def world():
    return World(networks=1, profiles=2, logins=1)


@pytest.fixture
def site(site):
    """With Amazon's campaigns stored."""
    site.configure(days=4, amazon=ONE_REPORT).fetch()
    return site


def contents(site):
    project = site.project
    tables = [table for source in project.groups.values() for table in source.tables if not table.sql]
    return {table.name: in_lake(project.lake, table) for table in tables}


def delete(site, *folders):
    storage = site.project.lake.storage
    for file in [file for folder in folders for file in storage.list(f"{folder}/")]:
        storage.delete(file.key)
    shutil.rmtree(site.project.settings.home_folder)


def rebuild(site, *arguments, status=0):
    site.sandbox.requests.clear()
    result = site.cli("rebuild", *arguments, status=status)
    assert not site.sandbox.requests
    return result.stderr


def fetch_again(site, day, edit, fails=False, **word):
    site.sandbox.inject(CAMPAIGNS, edit=edit)
    site.fetch(CAMPAIGNS, days=[day], fails=fails)
    if word:
        site.fetch(CAMPAIGNS, days=[day], **word)
    site.sandbox.faults.clear()


def costing(amount):
    return lambda rows: [row | {"cost": amount} for row in rows]


def file_of(site, day):
    return site.lake / f"tables/amazon/sp_campaigns/date={day}/data.parquet"


def payloads(site):
    return set((site.lake / "raw/amazon/sp_campaigns").rglob("*.gz"))


@pytest.mark.parametrize(
    ("any_lake", "lost"),
    [
        ("folder", ["tables"]),
        ("folder", ["tables", "state"]),
        pytest.param("s3", ["tables", "state"], marks=pytest.mark.soak),
    ],
    indirect=["any_lake"],
)
def test_deleted_tables_come_back_row_for_row_with_their_restatements(site, sandbox, any_lake, lost):
    sandbox.deliver(ago(1))
    amazon = ONE_REPORT | {"snapshots": ["campaigns"]}
    site.configure("adx", "appsflyer", days=3, amazon=amazon, **any_lake).fetch()
    for amount in (2, 3):
        fetch_again(site, ago(2), costing(amount), accept_figures=True)
    site.fetch("ads")
    before = contents(site)
    assert {name for name, rows in before.items() if not rows} <= {"ads.changes", "ads.client_daily", "ads.closes"}
    delete(site, *lost)
    for name in sandbox.environment:
        del os.environ[name]
    rebuild(site)
    after = contents(site)
    assert {
        name: (after[name] - rows, rows - after[name]) for name, rows in before.items() if rows != after[name]
    } == {}


def test_rebuild_of_sound_tables_changes_no_row(site):
    fetch_again(site, ago(2), costing(2))
    site.fetch("ads")
    before = contents(site)
    rebuild(site)
    assert contents(site) == before


def test_held_day_stays_held_and_accepted_day_stays_empty(site):
    fetch_again(site, ago(3), lambda _: [], accept_empty=True)
    fetch_again(site, ago(2), lambda _: [])
    delete(site, "tables", "state")
    rebuild(site)
    assert site.days_in(CAMPAIGNS, "held") == [ago(2)]
    site.assert_true(CAMPAIGNS, [ago(4), ago(2)])
    assert ago(3) in site.days_in(CAMPAIGNS, "stored")
    assert site.value(f"SELECT count(*) FROM {CAMPAIGNS} WHERE date = '{ago(3)}'") == 0


def test_days_from_v1_and_from_v3_each_come_back_from_their_own_answer(site):
    site.change(start_date=ago(6), amazon={"api": "v1"}).fetch(CAMPAIGNS, days=[ago(6), ago(5)])
    site.change(amazon={"api": "auto"})
    before = contents(site)[CAMPAIGNS]
    delete(site, "tables", "state")
    rebuild(site)
    assert contents(site)[CAMPAIGNS] == before
    apis = site.sql(f"SELECT DISTINCT date, api FROM {CAMPAIGNS} WHERE date <= '{ago(4)}' ORDER BY 1")
    assert [row["api"] for row in apis] == ["v1", "v1", "v3"]


@pytest.mark.parametrize("spoil", [lambda file: file[: len(file) // 2], lambda file: file[:30] + bytes(30) + file[60:]])
def test_damaged_file_is_restored_and_its_remains_are_archived(site, spoil):
    path = file_of(site, ago(2))
    path.write_bytes(remains := spoil(path.read_bytes()))
    rebuild(site, CAMPAIGNS)
    site.assert_true(CAMPAIGNS)
    assert [kept.read_bytes() for kept in site.lake.glob("raw/amazon/*/displaced/*")] == [remains]


def test_days_that_the_archive_lacks_are_left_alone(site):
    shutil.rmtree(site.lake / "raw/amazon/sp_campaigns")
    file_of(site, ago(2)).write_bytes(b"remains")
    assert "the archive cannot restore it" in rebuild(site, CAMPAIGNS, status=1)
    assert file_of(site, ago(2)).read_bytes() == b"remains"
    file_of(site, ago(2)).unlink()
    site.assert_true(CAMPAIGNS, [ago(4), ago(3)])


def test_lost_newest_answer_never_sets_a_stored_day_back_and_fails_a_deleted_one(site):
    older = payloads(site)
    fetch_again(site, ago(2), costing(2), accept_figures=True)
    for payload in payloads(site) - older:
        payload.write_bytes(payload.read_bytes()[:-20])
    rebuild(site, CAMPAIGNS)
    assert site.value(f"SELECT DISTINCT cost FROM {CAMPAIGNS} WHERE date = '{ago(2)}'") == 2
    delete(site, "tables")
    assert "no sound copy of the newest answer" in rebuild(site, status=1)
    site.assert_true(CAMPAIGNS)


def test_answer_that_never_was_sound_is_passed_over(site):
    fetch_again(site, ago(2), costing("much"), fails=True)
    delete(site, "tables", "state")
    rebuild(site)
    site.assert_true(CAMPAIGNS)


def test_only_the_named_days_are_restored(site):
    delete(site, "tables/amazon/sp_campaigns")
    rebuild(site, CAMPAIGNS, "--from", ago(3), "--to", ago(3))
    assert site.value(f"SELECT DISTINCT date FROM {CAMPAIGNS}") == str(ago(3))


def test_days_before_start_date_and_tables_switched_off_are_restored_too(site):
    site.change(start_date=ago(2), amazon={"reports": ["sb_campaigns"]})
    delete(site, "tables")
    rebuild(site)
    site.assert_true(CAMPAIGNS, [ago(4), ago(3), ago(2)])


def test_new_postgres_is_brought_level_even_as_the_tables_come_back(site, database):
    delete(site, "tables", "state")
    site.change(postgres={"url": "env:DATABASE_URL"})
    rebuild(site)
    project = site.project
    assert_level(database, project.lake, map(project.table, [CAMPAIGNS, "amazon.profiles", "ads.spend"]))
    views = "SELECT count(*) FROM pg_views WHERE viewname = 'sponsored_products_report__campaigns'"
    assert query(database, views) == [(2,)]
    query(database, f"TRUNCATE {CAMPAIGNS}")
    rebuild(site, CAMPAIGNS)
    assert_level(database, project.lake, [project.table(CAMPAIGNS)])
