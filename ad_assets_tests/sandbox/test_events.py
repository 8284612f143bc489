"""Honest changes reach both the vendors' answers and the truth."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import get_args

import pyarrow.parquet as pq
import pytest
import requests

from ad_assets.sandbox import Sandbox, World
from ad_assets.sandbox.campaigns import SB
from ad_assets.sandbox.events import Kind
from ad_assets_tests.sandbox.test_sandbox import DAY, NOW, Amazon, create_adx_report, download, google

SUNDAY, YEAR = date(2027, 1, 17), (date(2027, 1, 1), date(2027, 12, 31))


@pytest.fixture
def moment():
    return NOW


def money(sandbox, day):
    """Of the first account of each vendor."""
    world = sandbox.world
    sandbox.deliver(datetime.now(UTC).date(), reports=["cost_geo"])
    apps = sandbox.breakdown("appsflyer.cost_geo", day, ["app_id"])
    return [
        sandbox.truth("adx.revenue", day)[world.networks[0].code].sums["revenue"],
        sandbox.truth("amazon.sp_campaigns", day)[world.profiles[0].id].sums["cost"],
        sum(totals.sums["cost"] for (_, app), totals in apps.items() if app == world.apps[0].id),
    ]


@pytest.mark.parametrize(
    ("kind", "arguments", "factors"),
    [
        ("pause", (SUNDAY - timedelta(days=2), 3), (0, 1)),
        ("sale", (DAY,), (1, 6)),
        ("launch", (DAY,), (0, 1)),
        ("stop", (SUNDAY,), (1, 0)),
        ("idle_weekends", (), (0, 1)),
        ("clawback", (DAY,), (1, 1)),  # not before February
    ],
)
def test_an_event_changes_its_own_days_for_every_vendor(sandbox, world, kind, arguments, factors):
    before = [money(sandbox, day) for day in (SUNDAY, DAY)]
    for account in (world.networks[0].code, world.profiles[0].id, world.apps[0].id):
        getattr(world.events, kind)(account, *arguments)
    for day, amounts, factor in zip((SUNDAY, DAY), before, factors, strict=True):
        assert money(sandbox, day) == pytest.approx([amount * factor for amount in amounts], rel=Decimal("0.02"))


def test_a_clawback_comes_on_the_second_of_the_next_month(sandbox, world, clock):
    clock.move_to(datetime(2027, 2, 2, 12, tzinfo=UTC))
    before = money(sandbox, date(2027, 1, 30))
    for account in (world.networks[0].code, world.profiles[0].id, world.apps[0].id):
        world.events.clawback(account, DAY, 0.25)
    assert money(sandbox, date(2027, 1, 30)) == pytest.approx(
        [amount * 3 / 4 for amount in before], rel=Decimal("0.01")
    )


def test_a_late_network_and_a_western_app_are_short_in_the_nights_delivery(sandbox, world):
    world.apps[0].time_zone = "America/Los_Angeles"
    world.events.late_cost("tiktokglobal_int")

    def impressions(dt, hour):
        folder = sandbox.deliver(dt, at=time(hour))["cost_geo"]
        found = Counter()
        for row in pq.read_table(folder, partitioning=None).to_pylist():
            if row["date"] == str(SUNDAY):
                found[row["app_id"], row["media_source"]] += row["impressions"]
        return found

    night, noon, later = impressions(DAY, 2), impressions(DAY, 12), impressions(DAY + timedelta(days=1), 2)
    west, east = ((app.id, "applovin_int") for app in world.apps[:2])
    assert (night[west] / noon[west], night[east] / noon[east]) == pytest.approx((18 / 24, 1), rel=0.001)
    assert {source for _, source in later.keys() - noon.keys()} == {"tiktokglobal_int"}


def test_an_eventful_world_has_every_kind_of_event_by_its_seed(tmp_path):
    world = World(networks=6, profiles=6, eventful=YEAR)
    assert {event.kind for event in world.events} == set(get_args(Kind)) - {"play"}
    assert world.events == World(networks=6, profiles=6, eventful=YEAR).events != World(2, eventful=YEAR).events
    [tiny] = {event.account for event in world.events if event.kind == "tiny"} & {p.id for p in world.profiles}
    with Sandbox(tmp_path, world) as sandbox:
        days = [sandbox.truth("amazon.sp_campaigns", DAY - timedelta(days=age))[tiny] for age in range(30)]
    clicks = sorted(totals.sums["clicks"] for totals in days)
    assert clicks[0] == 0 < clicks[-1] < 100


def test_an_ad_product_can_be_granted_and_revoked(sandbox, world):
    amazon = Amazon(sandbox, 3)
    assert not amazon.order("sb_campaigns").ok
    world.grant(amazon.profile, SB, DAY)
    rows = download(amazon.poll(amazon.order("sb_campaigns", first=SUNDAY))["url"])
    world.revoke(amazon.profile, SB)
    assert not amazon.order("sb_campaigns").ok
    assert sum(row["cost"] for row in rows) == sandbox.truth("amazon.sb_campaigns", DAY)[amazon.profile.id].sums["cost"]
    assert {row["date"] for row in rows} == {str(DAY)}


def test_adx_names_appsflyers_apps_and_its_totals_have_faults_of_their_own(sandbox, world):
    session, base = google(sandbox), f"{sandbox.url}/v1/"

    def fetch(*dimensions):
        report = create_adx_report(sandbox, session, dimensions=dimensions).json()
        run = session.get(base + session.post(f"{base}{report['name']}:run").json()["name"]).json()
        return session.get(f"{base}{run['response']['reportResult']}:fetchRows").json(parse_float=Decimal).get("rows")

    sandbox.inject("adx.totals", edit=lambda rows: [])
    assert fetch("DATE") is None
    by = ("MOBILE_APP_ID", "COUNTRY_CODE")
    served = {
        tuple(value["stringValue"] for value in row["dimensionValues"]): row["metricValueGroups"][0]["primaryValues"]
        for row in fetch(*by)
    }
    assert served == {
        tuple(key): [{"doubleValue": totals.sums["revenue"]}]
        for (code, *key), totals in sandbox.breakdown("adx.revenue", DAY, by).items()
        if code == world.networks[0].code
    }
    assert {app for app, _ in served} == {"1500000000", "com.pixelharbor.tinytycoon", "(Not applicable)"}
    assert [app.id for app in world.apps[:2]] == ["id1500000000", "com.pixelharbor.tinytycoon"]


def test_the_vendors_clock_can_lag_and_a_mistyped_webhook_redirects(sandbox):
    with sandbox.clock_behind(timedelta(hours=9)):
        answer = requests.post(sandbox.mistyped_webhook_url, json={"text": "hi"})
    assert parsedate_to_datetime(answer.headers["Date"]).hour == NOW.hour - 9
    assert (answer.history[0].status_code, answer.status_code, sandbox.messages) == (302, 200, [])


def test_a_series_is_played_to_the_cent_and_the_click(sandbox, world):
    series = {DAY - timedelta(days=9): (1234.56, 789), DAY - timedelta(days=8): (0.03, 0)}
    network, profile, app = world.networks[0].code, world.profiles[0].id, world.apps[0].id
    for account in (network, profile, f"{app}/applovin_int"):
        world.events.play(account, series)
    for day, (amount, clicks) in (series | {DAY - timedelta(days=10): (0, 0)}).items():
        sandbox.deliver(day + timedelta(days=6), reports=["cost_geo"])
        by_network = sandbox.breakdown("appsflyer.cost_geo", day, ["app_id", "media_source"])
        delivered = by_network.get(("USD", app, "applovin_int"))
        amazon, adx = sandbox.truth("amazon.sp_campaigns", day)[profile], sandbox.truth("adx.revenue", day)[network]
        assert amazon.sums["cost"] == adx.sums["revenue"] == Decimal(str(amount))
        assert amazon.sums["clicks"] == clicks
        assert (
            (delivered.sums["cost"], delivered.sums["clicks"]) == (Decimal(str(amount)), clicks)
            if amount
            else not delivered
        )
