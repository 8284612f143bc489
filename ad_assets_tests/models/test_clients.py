"""`ads.client_daily` and `ads.pacing`, against the books and against sums that can be done by hand."""

from datetime import date
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.days import between
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Folder
from ad_assets.models.clients import pacing
from ad_assets.models.tables import CLIENT_DAILY
from ad_assets.sandbox import World
from ad_assets_tests.models.books import FRIDAY, SATURDAY, catch_up, expected, keep_in_a_file, same_cents, start
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.site import ONE_REPORT

NOVEMBER = between(date(2026, 11, 1), date(2026, 11, 30))


@pytest.fixture
def world():
    return World(profiles=2)


def test_a_client_has_its_own_currency_and_is_complete_whatever_befalls_another(site, sandbox, database):
    sound, failing = (profile.id for profile in sandbox.world.profiles)
    clients = {"acme": {"amazon": [sound], "currency": "GBP"}, "bolt": {"amazon": [failing]}}
    start(site, amazon=ONE_REPORT, clients=clients, postgres={"url": "env:DATABASE_URL"})
    sandbox.inject("amazon.v3.create", account=failing, effect="fail")
    site.fetch("amazon.sp_campaigns", days=[SATURDAY], fails=True)
    site.fetch("ads")
    acme, bolt = site.sql(f"FROM ads.client_daily WHERE date = '{SATURDAY}' ORDER BY client")
    assert (bolt["complete"], bolt["waiting_for"], bolt["currency"]) == (False, f"Amazon {failing} (failed)", "USD")
    assert same_cents(bolt["spend"], expected(site, SATURDAY, failing)["spend"])
    site.settings["currency"] = "GBP"  # This is for the books alone.
    assert (acme["complete"], acme["currency"], acme["ad_revenue"]) == (True, "GBP", None)
    assert all(same_cents(acme[name], expected(site, SATURDAY, sound)[name]) for name in ("spend", "attributed_sales"))
    seen = query(database, f"SELECT client, spend, complete FROM client__acme.client_daily WHERE date = '{SATURDAY}'")
    assert seen == [("acme", acme["spend"], True)]


def test_the_days_follow_the_settings_and_a_forgotten_client_leaves_no_name(site, sandbox):
    first, second = (profile.id for profile in sandbox.world.profiles)
    start(site, amazon=ONE_REPORT, clients={"acme": {"amazon": [first]}, "bolt": {"amazon": [second]}})
    catch_up(site.change(clients={"acme": {"amazon": [second]}, "bolt": {"amazon": [first], "monthly_budget": 7}}))
    row = site.sql(f"FROM ads.client_daily WHERE date = '{FRIDAY}' AND client = 'bolt'")[0]
    assert same_cents(row["spend"], expected(site, FRIDAY, first)["spend"]) and row["monthly_budget"] == 7
    site.cli("forget", "--client", "bolt", "--yes")
    assert site.value("SELECT DISTINCT client FROM ads.client_daily") == "acme"
    assert not any(b"bolt" in file.read_bytes() for file in site.lake.rglob("*") if file.is_file())
    del site.settings["clients"]
    catch_up(site.change())
    assert site.sql("FROM ads.client_daily") == site.sql("FROM ads.pacing") == []


def test_a_month_on_course_to_overrun_is_told_of_and_a_retainer_is_no_pace(site, database):
    lines = [f"{day},100,USD" for day in NOVEMBER[:16]] + ["2026-11-15,2000,USD"]
    client = {"files": ["fees"], "monthly_budget": 1, "budgets": {"2026-11": 4600}}
    start(
        site,
        days=16,
        files=keep_in_a_file(site, *lines),
        clients={"acme": client},
        postgres={"url": "env:DATABASE_URL"},
    )
    columns = "month, budget, spend, projected_spend, daily_allowance, finished_days"
    wanted = ("2026-11", 4600, 3600, 5000, round(Decimal(1000) / 14, 6), 16)
    assert [tuple(row.values()) for row in site.sql(f"SELECT {columns} FROM ads.pacing")] == [wanted]
    assert query(database, f"SELECT {columns} FROM client__acme.pacing") == [wanted]
    assert "budget" not in site.cli("status").stdout

    catch_up(site.change(clients={"acme": client | {"budgets": {"2026-11": 4500}}}))
    told = "acme is on course to spend 5,000 USD in 2026-11, against a budget of 4,500."
    assert told in " ".join(site.cli("status").stdout.split())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budgets": {"2026-13": 5}}, "write the month as 2027-11"),
        ({"monthly_budget": "20,000"}, "clients.acme.monthly_budget"),
        ({"monthly_budget": -1}, "greater than or equal to 0"),
        ({"budget": 5}, "Did you mean budgets"),
    ],
)
def test_a_budget_that_cannot_be_read_is_refused(site, keys, message):
    assert message in site.configure("adx", clients={"acme": keys}).cli("status", status=2).stderr


@settings(max_examples=25)
@given(
    days=st.lists(st.tuples(st.integers(0, 9000), st.booleans()), min_size=1, max_size=30), budget=st.integers(0, 10**5)
)
def test_the_pace_is_what_the_manual_says(tmp_path_factory, days, budget):
    rows = [
        {"date": day, "client": "acme", "spend": spend, "complete": complete, "monthly_budget": budget}
        for day, (spend, complete) in zip(NOVEMBER, days, strict=False)
    ]
    folder = tmp_path_factory.mktemp("lake")
    (found,) = pacing(Lake(Folder(folder), folder), pa.Table.from_pylist(rows, CLIENT_DAILY.schema))
    finished = {row["date"].day: row["spend"] for row in rows if row["complete"]}
    recent, spent, last = sorted(list(finished.values())[-7:]), sum(finished.values()), max(finished, default=0)
    pace = Fraction(sum(recent[:-1]) + recent[-2], len(recent)) if len(recent) >= 3 else None
    left = max(budget - spent - (pace or 0) * (last - len(finished)), 0)
    assert found["spend"] == spent
    assert same_cents(found["projected_spend"], None if pace is None else spent + pace * (30 - len(finished)))
    assert same_cents(found["daily_allowance"], Fraction(left) / (30 - last) if last < 30 else None)
