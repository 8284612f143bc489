"""`ad-assets ui` with its daemon, on the real clock, and a user at a browser."""

import signal

import dagster as dg
import pytest

from ad_assets.days import between
from ad_assets.orchestration.names import asset_key
from ad_assets_tests.browser import chromium_page
from ad_assets_tests.orchestration.deployment import Deployment, spoil
from ad_assets_tests.orchestration.served import days_shown_as, is_alive, serve
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import ONE_REPORT, ago, scratch_files

pytestmark = pytest.mark.real_clock
CAMPAIGNS, COST = "amazon.sp_campaigns", "appsflyer.cost_channel"
STARTED = dg.DagsterRunStatus.STARTED
ASSET_PAGE = "/assets/amazon/sp_campaigns"


@pytest.fixture
def page():
    with chromium_page() as opened:
        yield opened


@pytest.fixture
def synced(site):
    """Nothing is due, so the daemon fetches nothing unasked."""
    site.configure(amazon=ONE_REPORT | {"api": "v3"}, days=6).cli("sync")
    return Deployment(site)


def seven_clicks(rows):
    for row in rows:
        row["clicks"] = 7


def days_with_seven_clicks(site):
    rows = site.sql(f"SELECT date FROM {CAMPAIGNS} GROUP BY date HAVING bool_and(clicks = 7) ORDER BY date")
    return [row["date"] for row in rows]


def launch(page, ui, dagster, selection):
    """Returns the id of the run that comes of it."""
    of_the_ui = dg.RunsFilter(job_name="__ASSET_JOB")
    earlier = set(dagster.instance.get_run_ids(of_the_ui))
    page.goto(f"{ui.url}{ASSET_PAGE}?view=partitions")
    page.get_by_role("button", name="Materialize").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill(selection)
    dialog.get_by_role("textbox").press("Enter")
    dialog.get_by_role("button", name="Launch").click()
    (run_id,) = wait_until(lambda: set(dagster.instance.get_run_ids(of_the_ui)) - earlier, 120, 0.5)
    return run_id


def ending(dagster, run_id):
    wait_until(lambda: dagster.instance.get_run_by_id(run_id).is_finished, 120, 0.5)
    return dagster.instance.get_run_by_id(run_id).status.value


def worker_waiting_for_amazon(dagster, run_id):
    """Its process id."""
    wait_until(lambda: dagster.site.project.lake.storage.list("state/jobs/amazon/"), 120)
    assert scratch_files(dagster.site.project.settings.home_folder)
    (start,) = dagster.instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_START)
    return start.dagster_event.pid


@pytest.mark.soak
def test_a_cancelled_run_leaves_whole_days_and_the_next_materializes_its_one_day(site, sandbox, synced, page):
    sandbox.inject(CAMPAIGNS, edit=seven_clicks)
    sandbox.behaviour.report_seconds = 3600
    with serve(site) as ui:
        run_id = launch(page, ui, synced, str(ago(3)))
        worker = worker_waiting_for_amazon(synced, run_id)
        page.goto(f"{ui.url}/runs/{run_id}")
        page.get_by_role("button", name="Terminate").click()
        page.get_by_role("dialog").get_by_role("button", name="Terminate 1 run").click()
        assert ending(synced, run_id) == "CANCELED"
        wait_until(lambda: not is_alive(worker))
        assert not [name for name in scratch_files(site.project.settings.home_folder) if run_id in name]
        site.assert_true(CAMPAIGNS)

        sandbox.behaviour.report_seconds = 0
        sandbox.finish_jobs()
        assert ending(synced, launch(page, ui, synced, str(ago(3)))) == "SUCCESS"
        assert days_with_seven_clicks(site) == [str(ago(3))]
        page.reload()
        assert set(map(str, site.past_days)) <= set(days_shown_as(page, "Materialized"))
        assert ui.stop() == 0


def test_a_backfill_is_one_run_and_shows_its_one_bad_day(site, sandbox, synced, page):
    sandbox.inject(CAMPAIGNS, edit=seven_clicks)
    sandbox.inject(CAMPAIGNS, edit=spoil(ago(4)))
    with serve(site) as ui:
        assert ending(synced, launch(page, ui, synced, f"[{ago(5)}...{ago(2)}]")) == "FAILURE"
        assert days_with_seven_clicks(site) == [str(ago(days)) for days in (5, 3, 2)]
        site.assert_true(CAMPAIGNS, [ago(6), ago(4)])

        page.goto(f"{ui.url}{ASSET_PAGE}?view=partitions")
        assert days_shown_as(page, "Failed") == [str(ago(4))]
        page.goto(f"{ui.url}{ASSET_PAGE}?view=checks&checkDetail=header")
        page.get_by_role("tab", name="Execution history").wait_for()
        page.get_by_role("tab", name="Partitions").last.click()
        assert days_shown_as(page, "Failed") == [str(ago(4))]


@pytest.mark.parametrize("signals", ["SIGINT", "SIGTERM", "SIGHUP", "SIGINT SIGINT"])
@pytest.mark.soak
def test_stopping_the_ui_ends_a_run_under_way_and_leaves_nothing(site, sandbox, signals):
    dagster = Deployment(site.configure(amazon=ONE_REPORT | {"api": "v3"}, days=2))
    sandbox.behaviour.report_seconds = 3600
    with serve(site) as ui:
        wait_until(lambda: site.calls("amazon.v3.create"), 120)  # a schedule may have had a run of its own before
        (run_id,) = dagster.instance.get_run_ids(dg.RunsFilter(job_name="ad_assets_amazon", statuses=[STARTED]))
        worker_waiting_for_amazon(dagster, run_id)
        assert ui.stop(*(signal.Signals[name] for name in signals.split())) == 0
    assert scratch_files(site.project.settings.home_folder) == []
    assert dagster.instance.get_run_by_id(run_id).is_finished


@pytest.mark.soak
def test_a_dropped_delivery_turns_green_with_nobody_there(site, sandbox):
    dagster = Deployment(site.configure("appsflyer", days=3))
    days = between(ago(3), ago(0))

    def has_looked():
        states = [s for s in dagster.instance.all_instigator_state() if "appsflyer" in s.instigator_name]
        ticks = [tick for s in states for tick in dagster.instance.get_ticks(s.instigator_origin_id, s.selector_id)]
        return any(tick.status.value == "SKIPPED" for tick in ticks)

    with serve(site):
        wait_until(has_looked, 120)
        sandbox.deliver(ago(0), reports=["cost_channel"])
        wait_until(lambda: len(dagster.instance.get_materialized_partitions(asset_key(COST))) == len(days), 120, 0.5)
        assert dagster.days(COST) == {"green": days}
        site.assert_true(COST, days)
