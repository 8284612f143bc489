"""What someone who only glances at Dagster concludes."""

import dagster as dg
import pandas as pd
import yaml

import ad_assets
from ad_assets.days import between
from ad_assets.orchestration.names import asset_key
from ad_assets_tests.orchestration.deployment import Deployment, at, failures, recorded_days, times
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS, COST = "amazon.sp_campaigns", "appsflyer.cost_channel"


def last_result(dagster, name, check):
    """An asset's overview shows this one."""
    key = dg.AssetCheckKey(asset_key(name), check)
    return dagster.instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key].evaluation


def test_a_healthy_lake_looks_healthy(site, clock):
    clock.move_to(at(ago(0), 4))  # Yesterday is not over in Los Angeles.
    site.configure(amazon=ONE_REPORT, days=2).cli("sync")
    dagster = Deployment(site)
    assert dagster.checks("ads.daily", "complete") == {"succeeded": [ago(2)]}
    assert dagster.days("ads.products") == {"green": between(ago(2), ago(0))}
    assert not dagster.tick("ads_changes")


def test_an_older_held_day_stays_in_sight_with_its_totals_and_the_run_config_that_settles_it(site, sandbox, clock):
    profile, day = sandbox.world.profiles[0].id, ago(3)
    site.configure(amazon=ONE_REPORT, days=3).cli("sync", CAMPAIGNS)
    stored = sandbox.truth(CAMPAIGNS, day)[profile].sums["cost"]
    sandbox.inject(CAMPAIGNS, account=profile, edit=times(100, day))
    dagster = Deployment(site)
    log = dagster.log(dagster.materialize([CAMPAIGNS], day))
    assert f"kept the answer for account {profile}; {day} out" in log
    assert dagster.materialize([CAMPAIGNS], ago(1)).success
    result = last_result(dagster, CAMPAIGNS, "continuity")
    assert (result.passed, result.partition) == (False, str(day))
    assert f"is {stored:,.2f} USD as stored, and {100 * stored:,.2f} USD in" in result.metadata["total"].value
    assert [line.data["stored"] for line in result.metadata["amounts"].records] == [float(stored)]

    config = yaml.safe_load(result.metadata["run config if the vendor is right"].value)
    assert dagster.materialize([CAMPAIGNS], day, config=config).success
    assert "failed" not in dagster.checks(CAMPAIGNS, "continuity")


def test_appsflyers_log_counts_the_rows_that_are_there_and_fetches_no_rejected_delivery(site, sandbox):
    dagster = Deployment(site.configure("appsflyer", days=2))
    sandbox.deliver(ago(0))
    rows = sum(each.rows for each in sandbox.truth(COST, ago(2)).values())
    for _ in range(2):
        assert f"{rows:,} rows are stored" in dagster.log(dagster.materialize([COST], ago(2)))
    sandbox.inject("appsflyer.cost_channel", edit=lambda rows: [row | {"cost": None} for row in rows])
    sandbox.deliver(ago(0), 2)
    assert f"{COST}: fetched" not in dagster.log(dagster.materialize([COST], ago(2)))


def test_a_backfill_of_one_profile_ends_well_and_nobody_takes_its_gap_for_zeros(site, sandbox):
    site.configure(amazon=ONE_REPORT, days=2)
    days, seen = dg.DailyPartitionsDefinition(str(ago(2)), end_offset=1), []

    def reader(name, **metadata):
        @dg.asset(name=name, ins={"rows": dg.AssetIn(asset_key(CAMPAIGNS), metadata=metadata)}, partitions_def=days)
        def read(rows: pd.DataFrame) -> None:
            seen.append(name)

        return read

    theirs = dg.Definitions([reader("strict"), reader("lenient", allow_gaps=True)])
    dagster = Deployment(site, dg.Definitions.merge(theirs, ad_assets.build_definitions()))
    first, second = (profile.id for profile in sandbox.world.profiles)
    config = {"ops": {"ad_assets_amazon_sync": {"config": {"accounts": [first]}}}}
    result = dagster.materialize([CAMPAIGNS], ago(2), ago(1), config, tags={"dagster/backfill": "abcdefgh"})
    assert result.success and recorded_days(result, CAMPAIGNS) == [ago(2), ago(1)]
    assert f"No figures for account {second}" in dagster.cause(CAMPAIGNS, "continuity", ago(2))
    assert "is not the same as zero" in failures([dagster.materialize(["strict"], ago(2))])[0]
    assert dagster.materialize(["lenient"], ago(2)).success and seen == ["lenient"]

    site.cli("sync", CAMPAIGNS)
    assert "failed" not in dagster.checks(CAMPAIGNS, "continuity")
    assert dagster.materialize(["strict"], ago(2)).success
