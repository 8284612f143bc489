"""Whatever a vendor does, a good day stays, and the next sync catches up."""

import gzip
import os
import shutil
import time
from itertools import product

import pytest

from ad_assets.days import today
from ad_assets.sources.appsflyer import parts
from ad_assets_tests.faults.rounds import seeds, soak

ROUTES = {
    "adx": ["token", "networks.get", "reports.list", "reports.patch", "reports.run", "runs.get", "rows"],
    "v3": ["token", "profiles", "portfolios"]
    + [f"{api}.{call}" for api in ("v3", "exports") for call in ("create", "status", "download")],
    "v1": ["v1.accounts", "v1.create", "v1.retrieve", "v1.download"],
}
FAULTS = {
    "500": {"status": 500},
    "503 page": {"status": 503, "effect": "html"},
    "429": {"status": 429},
    "drop": {"effect": "drop"},
    "lose": {"effect": "lose"},
    "stall": {"effect": "stall"},
    "html": {"effect": "html"},
    "cut": {"effect": "cut"},
    "corrupt": {"effect": "corrupt"},
}
SPOILS_A_FILE = ("html", "cut", "corrupt")


def begin(scene, api, **settings):
    """Returns the API's routes."""
    source = "adx" if api == "adx" else "amazon"
    scene.begin(source, **{source: {} if api == "adx" else {"api": api}})
    scene.site.change(**{source: {"poll_seconds": 0.002, **settings}})
    return [f"{source}.{route}" for route in ROUTES[api]]


def impatient(fault):
    return {"request_timeout_seconds": 1} if fault == "stall" else {}


@pytest.mark.parametrize(
    ("api", "fault"),
    [case if case[0] != "v1" and case[1] != "stall" else soak(*case) for case in product(ROUTES, FAULTS)],
)
def test_one_fault_on_every_call_is_ridden_out(scene, api, fault):
    routes = begin(scene, api, **impatient(fault))
    calls = [route for route in routes if not (route.endswith("download") and fault in SPOILS_A_FILE)]
    planted = [scene.sandbox.inject(route, times=1, **FAULTS[fault]) for route in calls]
    scene.site.fetch()
    assert all(each.struck for each in planted)
    scene.assert_true()


LASTING_IN_QUICK = {("v3.download", "cut"), ("exports.download", "corrupt")}


@pytest.mark.parametrize(
    ("api", "route", "fault"),
    [
        (api, route, fault) if (route, fault) in LASTING_IN_QUICK else soak(api, route, fault)
        for api, routes in ROUTES.items()
        for route, fault in product(routes, FAULTS)
        if fault != "stall" or route in ("rows", "v3.download")
    ],
)
def test_a_lasting_fault_fails_the_run_and_keeps_the_old_days(scene, api, route, fault):
    routes = begin(scene, api, report_timeout_seconds=2, **impatient(fault))
    planted = scene.sandbox.inject(routes[ROUTES[api].index(route)], **FAULTS[fault])
    scene.site.fetch(fails=True)
    assert planted.struck
    scene.site.change(**{planted.route.partition(".")[0]: {"report_timeout_seconds": 600}})
    scene.assert_recovers()


@pytest.mark.parametrize("seed", seeds(20, quick=0))
def test_random_faults_on_all_calls_at_once_lose_nothing(scene, start, seed):
    scene.begin()
    scene.sandbox.faults.reseed(seed)
    for fault in sorted(FAULTS.keys() - {"stall"}):
        scene.sandbox.inject("*", share=0.04, **FAULTS[fault])
    command = start("sync")
    assert command.wait() in (0, 1), command.output
    scene.assert_recovers(scene.sync)


@pytest.mark.parametrize(("api", "route"), [("adx", "adx.reports.run"), ("v3", "amazon.v3.create")])
def test_a_long_throttle_is_waited_out(scene, api, route):
    begin(scene, api)
    throttle = scene.sandbox.inject(route, status=429, times=40)
    scene.site.fetch()
    assert throttle.struck == 40
    scene.assert_true()


@pytest.mark.parametrize(
    ("api", "route"),
    [
        ("adx", "adx.networks.get"),
        ("adx", "adx.rows"),
        ("v3", "amazon.v3.create"),
        ("v3", "amazon.v3.status"),
    ],
)
def test_a_throttle_that_outlasts_the_report_timeout_ends_the_run(scene, start, api, route):
    begin(scene, api, report_timeout_seconds=1)
    scene.sandbox.inject(route, status=429, headers={"Retry-After": "3600"})
    command = start("sync")
    assert command.wait(40) == 1
    assert "429" in command.output
    scene.site.change(**{route.partition(".")[0]: {"report_timeout_seconds": 600}})
    scene.assert_recovers()


@pytest.mark.parametrize("api", ["v3", "v1"])
def test_an_expired_link_is_renewed_without_a_new_report(scene, api):
    begin(scene, api)
    scene.sandbox.requests.clear()
    scene.sandbox.inject(f"amazon.{api}.download", status=403, body=b"<Error>Request has expired</Error>", times=2)
    scene.site.fetch()
    assert len(scene.sandbox.calls(f"amazon.{api}.create")) == {"v3": 2, "v1": 1}[api]
    scene.assert_true()


@pytest.mark.parametrize(
    ("api", "route"), [("adx", "adx.rows"), ("v3", "amazon.portfolios"), ("v1", "amazon.v1.accounts")]
)
def test_a_page_token_that_loops_fails_the_run(scene, api, route):
    begin(scene, api)
    scene.sandbox.inject(route, effect="loop")
    assert "a page token came twice" in scene.site.fetch(fails=True)
    scene.assert_recovers()


def test_a_file_that_lacks_only_the_end_of_its_gzip_is_refused(scene):
    begin(scene, "v3")
    scene.sandbox.inject("amazon.v3.download", status=200, body=gzip.compress(b"[]")[:-4])
    assert "cut short" in scene.site.fetch(fails=True)
    scene.assert_recovers()


@pytest.mark.parametrize("table", ["amazon.sp_campaigns", "amazon.campaigns_snapshot", "appsflyer.cost_geo"])
def test_a_new_field_is_kept_with_a_warning(scene, table):
    scene.begin(table.partition(".")[0])
    scene.sandbox.inject(table, edit=lambda rows: [row | {"novelty": "yes"} for row in rows])
    scene.sandbox.deliver(today())
    assert "novelty" in scene.site.fetch()
    assert {row["extra"] for row in scene.rows(table) if row["date"] == today()} == {'{"novelty":"yes"}'}
    scene.assert_true()


@pytest.mark.parametrize(
    ("table", "field"),
    [
        ("adx.revenue", "AD_EXCHANGE_REVENUE"),
        ("amazon.sp_campaigns", "cost"),
        ("amazon.campaigns_snapshot", "campaignId"),
        ("appsflyer.cost_geo", "cost"),
    ],
)
def test_a_missing_required_field_fails_the_header_check(scene, table, field):
    scene.begin(table.partition(".")[0])
    scene.sandbox.inject(table, edit=lambda rows: [{k: v for k, v in row.items() if k != field} for row in rows])
    scene.sandbox.deliver(today())
    assert "header" in scene.site.fetch(fails=True)
    scene.sandbox.faults.clear()
    scene.sandbox.deliver(today())
    scene.assert_recovers()


def test_a_delivery_that_is_rewritten_between_its_parts_is_not_mixed(scene, monkeypatch):
    scene.begin("appsflyer")
    streams, rewritten = parts.streams, []

    def rewrite_after_the_first_part(*arguments):
        yield from [list(stream) for stream in streams(*arguments)]
        if not rewritten:
            rewritten.append(scene.sandbox.deliver(today(), revision=1, reports=["cost_geo"]))

    monkeypatch.setattr(parts, "streams", rewrite_after_the_first_part)
    assert "replaced" in scene.site.fetch("appsflyer.cost_geo", fails=True)
    scene.assert_recovers()


@pytest.mark.parametrize("stage", ["a part is deleted", "a part is replaced"])
def test_a_half_rewritten_delivery_under_its_old_marker_replaces_nothing(scene, start, stage):
    scene.begin("appsflyer")
    folder = scene.sandbox.deliver(today(), parts=7)["cost_geo"]
    scene.site.fetch()
    before = scene.rows("appsflyer.cost_geo")
    first, second = sorted(folder.glob("part-*"))[:2]
    if stage == "a part is deleted":
        second.unlink()
    else:
        shutil.copyfile(first, second)
        os.utime(second, (time.time() + 1,) * 2)
    assert start("sync", "appsflyer.cost_geo", "--from", scene.site.settings["start_date"]).wait() in (0, 1)
    assert scene.rows("appsflyer.cost_geo") == before
