import gzip
import json
import shutil

import pytest

from ad_assets.days import DAY
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.site import ONE_REPORT, RESTATED_AT_WILL, ago

SP = "amazon.sp_campaigns"


@pytest.fixture
def world():
    return World(networks=1, profiles=1, logins=1)


def answers(site, name):
    return len(list(site.lake.glob(f"raw/{name.replace('.', '/')}/*/*.manifest.json")))


def restore(site, name):
    shutil.rmtree(site.lake / "tables")
    project = site.project
    source = project.groups[name.partition(".")[0]]
    with project.run(source) as run:
        project.rebuild(run, source.tables, ago(1000), ago(0))
    assert run.findings == []


def test_a_rebuild_after_prune_gives_the_same_rows_states_and_history(site, sandbox, world, clock):
    def stored():
        history = site.project.lake.of_files(
            site.project.table("adx.revenue"), site.past_days, lambda file: file.history
        )
        return site.sql("FROM adx.revenue ORDER BY ALL"), site.states("adx.revenue"), history

    world.events.pause(world.networks[0].code, ago(3), days=1)
    site.configure(days=8, adx={"check_totals": False})
    for _ in range(3):
        site.fetch(days=site.past_days)
    sandbox.inject("adx.revenue", edit=lambda rows: rows[:1], times=2)
    for _ in range(2):
        site.fetch(days=[ago(2)])
    assert "Nothing to prune" in site.cli("prune", "--yes").stderr  # the month is not final

    clock.shift(30 * DAY)
    before = stored()
    assert State.HELD in before[1].values()
    site.cli("prune", "--dry-run")
    assert answers(site, "adx.revenue") == 5
    site.cli("prune", "--yes")

    assert answers(site, "adx.revenue") == 2  # the newest that is sound, and the newest that is held
    restore(site, "adx.revenue")
    assert stored() == before


def test_nothing_is_pruned_for_a_day_whose_table_or_own_answer_is_gone(site):
    site.configure(days=2, adx={"check_totals": False})
    for _ in range(2):
        site.fetch(days=[ago(2)])
    origin = site.statuses("adx.revenue")[ago(2), site.sandbox.world.networks[0].code].entry.origin
    (site.lake / origin).unlink()
    assert "Nothing to prune" in site.cli("prune", "--unsettled", "--yes").stderr
    shutil.rmtree(site.lake / "tables")
    assert "Nothing to prune" in site.cli("prune", "--unsettled", "--yes").stderr


@pytest.mark.soak
def test_after_a_year_of_daily_syncs_the_archive_is_within_five_copies(site, sandbox, clock):
    def copies(last):
        files = site.lake.glob("raw/amazon/sp_campaigns/*/*.json.gz")
        rows = sum(row["date"] <= str(last) for path in files for row in json.loads(gzip.decompress(path.read_bytes())))
        return rows / site.value(f"SELECT count(*) FROM {SP} WHERE date <= '{last}'")

    sandbox.behaviour.v3_last_day = ago(-1000)
    site.configure(days=1, amazon=ONE_REPORT | {"api": "v3", "poll_seconds": 0.002}, checks=RESTATED_AT_WILL)
    for _ in range(365):
        clock.shift(DAY)
        site.fetch(SP)
    rows, found = site.sql(f"FROM {SP} ORDER BY ALL"), [copies(ago(0))]
    site.cli("prune", "--yes")
    found += [copies(ago(0)), copies(ago(92))]
    site.cli("prune", "--unsettled", "--yes")
    found.append(copies(ago(0)))

    print("Copies before, after prune, of its settled days, and after prune --unsettled:", found)
    assert found[0] > 25 and found[2] <= 5 and found[3] <= 5
    restore(site, SP)
    assert site.sql(f"FROM {SP} ORDER BY ALL") == rows
