"""`ads.client_daily` and `ads.pacing`, against the books and against sums that can be done by hand."""

from datetime import date
from decimal import Decimal
from fractions import Fraction
from statistics import median_low

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.days import DAY, between
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Folder
from ad_assets.models.clients import pacing
from ad_assets.models.tables import CLIENT_DAILY
from ad_assets.report.figures import gather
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


@pytest.mark.soak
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
    lines = [f"{day},100,USD" for day in NOVEMBER[:16]] + [
        "2026-11-15,1500,USD",
        "2026-11-13,800,USD",
        "2026-11-12,-300,USD",
    ]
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
    told = "acme has spent 3,600 USD up to 2026-11-16, of a budget of 4,500 for 2026-11. It is on course for 5,000."
    assert told in " ".join(site.cli("status").stdout.split())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budgets": {"2026-13": 5}}, "write the month as 2027-11"),
        ({"monthly_budget": "20,000"}, "clients.acme.monthly_budget"),
        ({"monthly_budget": -1}, "greater than or equal to 0"),
        ({"budget": 5}, "Did you mean monthly_budget"),
    ],
)
def test_a_budget_that_cannot_be_read_is_refused(site, keys, message):
    assert message in site.configure("adx", clients={"acme": keys}).cli("status", status=2).stderr


@settings(max_examples=25)
@given(
    days=st.lists(st.tuples(st.integers(-500, 9000), st.booleans()), min_size=1, max_size=30),
    budget=st.integers(0, 10**5),
)
def test_the_pace_is_what_the_manual_says(tmp_path_factory, days, budget):
    rows = [
        {"date": day, "client": "acme", "spend": spend, "finished": finished, "monthly_budget": budget}
        for day, (spend, finished) in zip(NOVEMBER, days, strict=False)
    ]
    folder = tmp_path_factory.mktemp("lake")
    (found,) = pacing(Lake(Folder(folder), folder), pa.Table.from_pylist(rows, CLIENT_DAILY.schema))
    spent = {row["date"].day: row["spend"] for row in rows if row["finished"]}
    week, last = list(spent.values())[-7:], max(spent, default=0)
    usual = [spend for spend in week if 0 <= spend <= 2 * median_low(week)]
    pace = Fraction(sum(usual), len(usual) or 1) if len(week) >= 5 else None
    stored = {row["date"].day: row["spend"] for row in rows}
    estimates = {day: max(stored.get(day, 0), pace or 0) for day in range(1, 31) if day not in spent}
    left = max(budget - sum(spent.values()) - sum(each for day, each in estimates.items() if day < last), 0)
    assert found["spend"] == sum(spent.values())
    assert same_cents(found["projected_spend"], None if pace is None else sum(spent.values()) + sum(estimates.values()))
    assert same_cents(found["daily_allowance"], Fraction(left) / (30 - last) if 0 < last < 30 else None)


def test_a_failed_reread_and_a_client_that_has_left_do_not_move_the_spend(site, sandbox, clock):
    profile = sandbox.world.profiles[0].id
    start(site, amazon=ONE_REPORT, clients={"acme": {"amazon": [profile], "monthly_budget": 100}})
    before = site.sql("FROM ads.pacing")
    sandbox.inject("amazon.v3.create", effect="fail")
    site.fetch("amazon.sp_campaigns", days=[FRIDAY, SATURDAY], fails=True)
    site.fetch("ads")
    assert site.sql("FROM ads.pacing") == before and before[0]["finished_days"] == 4
    assert "acme has spent" in site.cli("status").stdout

    sandbox.faults.clear()
    clock.shift(2 * DAY)
    catch_up(site.change(amazon={"profiles": {profile: {"enabled": False}}}))
    assert site.sql("SELECT DISTINCT complete FROM ads.client_daily") == [{"complete": True}]


def test_a_sheet_concerns_only_the_clients_that_have_rows_in_it(site):
    files = {}
    for kind, account in (("spend", "shop"), ("revenue", "blog")):
        (site.folder / f"{kind}.csv").write_text(f"Day,Amount,Of\n{FRIDAY},5,{account}\n")
        columns = {"date": "Day", "amount": "Amount", "account": "Of"}
        files[kind] = {"path": f"{kind}.csv", "kind": kind, "currency": "USD", "columns": columns}
    start(site, files=files, clients={"acme": {"files": ["shop"]}, "bolt": {"files": ["blog"]}})
    (site.folder / "revenue.csv").unlink()
    site.fetch(fails=True)
    site.fetch("ads")
    rows = site.sql(f"SELECT spend, ad_revenue, complete FROM ads.client_daily WHERE date = '{FRIDAY}' ORDER BY client")
    assert [tuple(row.values()) for row in rows] == [(5, None, True), (None, 5, False)]
    assert gather(site.project, "acme", [], None, None).totals.keys() == {"spend", "cpi"}
