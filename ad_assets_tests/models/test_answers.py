"""Clients, products, profit and changes, against the sandbox's own figures."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest
from pydantic import ValidationError

from ad_assets.engine.feeds import Feed
from ad_assets.errors import BadUsage, Problem
from ad_assets.models.settings import ModelSettings
from ad_assets.sandbox import World
from ad_assets.sources.appsflyer.tables import GEO
from ad_assets_tests.models.books import FRIDAY, QUERIES, SATURDAY, catch_up, converted, daily, same_cents, start
from ad_assets_tests.site import ago
from ad_assets_tests.sources.amazon.worlds import MONEY, add_rare_money

BREAKDOWNS = {
    "products": ("asin", ["sp_advertised_products", "sd_advertised_products"]),
    "targets": ("target", ["sp_targeting", "sb_targeting", "sd_targeting"]),
    "search_terms": ("search_term", ["sp_search_terms", "sb_search_terms"]),
}
FIGURES = {"spend": "cost", "sales": "sales"}


@pytest.fixture
def world():
    return World(networks=2, profiles=2, countries=6)


def assert_same(rows, books):
    """The last value of each row is an amount, and the others are its key."""
    found = {tuple(row[:-1]): row[-1] for row in rows if row[-1]}
    assert found.keys() == {key for key, amount in books.items() if amount}
    assert all(same_cents(amount, books[key]) for key, amount in found.items()), (found, books)


def doctor(site, subject):
    return dict(site.project.models.diagnose())[subject]()


def test_amazons_tables_tie_to_its_console_by_client_in_the_lake_and_in_postgres(site, database):
    world, sandbox = site.sandbox.world, site.sandbox
    advertiser, (american, german) = add_rare_money(world), world.profiles
    clients = {american.id: "acme", advertiser.id: "acme", german.id: None}
    reports = [*MONEY, *(report for _, some in BREAKDOWNS.values() for report in some)]
    start(
        site,
        amazon={"reports": reports, "snapshots": ["campaigns"]},
        clients={"acme": {"amazon": [american.id, advertiser.id]}},
        currency="GBP",
        postgres={"url": "env:DATABASE_URL"},
    )

    def books(by_account, column):
        sums = Counter()
        for account, totals in (each for found in by_account for each in found.items()):
            sums[clients[account],] += converted(site, totals, column, FRIDAY)
        return sums

    def lake(query):
        return [list(row.values()) for row in site.sql(query)]

    def postgres(query):
        with psycopg.connect(database) as connection:
            return connection.execute(query).fetchall()

    console = sandbox.console(FRIDAY)
    for ask in (lake, postgres):
        for name, column in FIGURES.items():
            by_client = f"SELECT client, sum({name}) FROM ads.{{}} WHERE date = '{FRIDAY}' {{}} GROUP BY client"
            assert_same(ask(by_client.format("spend", "")), books([console], column))
            for table, (key, details) in BREAKDOWNS.items():
                assert_same(ask(by_client.format(table, "")), books([console], column))
                truths = [sandbox.truth(f"amazon.{report}", FRIDAY) for report in details]
                assert_same(ask(by_client.format(table, f"AND {key} IS NOT NULL")), books(truths, column))
        ((orders,),) = ask(f"SELECT sum(orders) FROM ads.products WHERE date = '{FRIDAY}'")
        assert orders == sum(totals.sums["purchases"] for totals in console.values())
    for query in QUERIES:
        assert len(lake(query)) == len(postgres(query))
    for table in ("accounts", "spend", *BREAKDOWNS):
        assert set(postgres(f"SELECT account_id FROM client__acme.{table}")) == {(american.id,), (advertiser.id,)}
    assert lake(f"SELECT * EXCLUDE (account_id) FROM ads.accounts WHERE account_id = '{german.id}'") == [
        ["amazon", german.name, "DE", "EUR", "Europe/Paris", None, "stored"]
    ]
    assert german.id in doctor(site, "Clients")
    with pytest.raises(Problem, match=r"123 in `amazon` of \[clients.typo\]"):
        doctor(site.change(clients={"typo": {"amazon": ["123"]}}), "Clients")


def test_profit_by_app_and_country_ties_to_both_vendors(site, clock):
    world, sandbox = site.sandbox.world, site.sandbox
    ios, android, unmapped = (app.id for app in world.apps)
    start(site, "adx", "appsflyer", apps={"game": {"appsflyer": [ios, android], "adx": [ios, android.upper()]}})
    apps = dict.fromkeys([ios, ios.removeprefix("id"), android], "game")

    spend, revenue = Counter(), Counter()
    for (_, app, geo), totals in sandbox.breakdown("appsflyer.cost_geo", FRIDAY, ["app_id", "geo"]).items():
        country = {"UK": "GB"}.get(geo, geo) if len(geo or "") == 2 else None
        spend[apps.get(app, app), country] += converted(site, totals, "cost", FRIDAY)
    by = ["MOBILE_APP_ID", "SITE", "COUNTRY_CODE"]
    for (network, app, domain, code), totals in sandbox.breakdown("adx.revenue", FRIDAY, by).items():
        name = next(each for each in (apps.get(app, app), domain, network) if not each.startswith("("))
        revenue[name, code if len(code) == 2 else None] += converted(site, totals, "revenue", FRIDAY)
    assert ("game", "GB") in spend.keys() & revenue.keys()
    profit = {key: revenue[key] - spend[key] for key in {*revenue, *spend}}
    for column, books in (("spend", spend), ("revenue", revenue), ("profit", profit)):
        rows = site.sql(f"SELECT app, country, {column} FROM ads.profit WHERE date = '{FRIDAY}' AND complete")
        assert_same([list(row.values()) for row in rows], books)
    assert unmapped in doctor(site, "Apps") and "game" not in doctor(site, "Apps").split(", ")

    # The report by country falls behind the one that is counted.
    sandbox.deliver(ago(0), 2, reports=["cost_channel"], amazon=True)
    clock.shift(timedelta(hours=2))  # For an hour, a report waits for the others of its delivery.
    catch_up(site)
    sums = site.sql("SELECT sum(spend) AS spend, sum(revenue) AS revenue FROM ads.profit GROUP BY date ORDER BY date")
    assert not same_cents(sums[0]["spend"], sum(spend.values()))
    for found, (_, day) in zip(sums, sorted(daily(site).items()), strict=True):
        assert same_cents(found["spend"] - day["spend"], 0) and same_cents(found["revenue"] - day["ad_revenue"], 0)


@pytest.mark.parametrize("world", [World(networks=1, profiles=1)])
def test_snapshots_give_the_changes_and_each_days_portfolio(site, clock):
    def portfolios(day):
        rows = site.sql(f"SELECT campaign_id, portfolio FROM ads.spend WHERE date = '{day}'")
        return {int(row["campaign_id"]): row["portfolio"] for row in rows}

    profile = site.sandbox.world.profiles[0]
    moved, other, paused = profile.campaigns[:3]
    old, new = profile.portfolios[:2]
    start(site, amazon={"reports": ["sp_campaigns"], "snapshots": ["campaigns", "targets"]})
    assert portfolios(FRIDAY) == {moved.id: old.name, other.id: None}
    assert site.value("SELECT count(*) FROM ads.changes") == 0

    clock.shift(timedelta(days=3))
    first = other.ad_groups[0].targets[0]
    moved.portfolio, bid, first.dollars = new, first.dollars, 9.5
    profile.campaigns[2] = replace(paused, id=77, ad_groups=[], negative_targets=[])
    catch_up(site)
    assert [portfolios(day)[moved.id] for day in (SATURDAY, ago(2), ago(1))] == [old.name, old.name, new.name]
    columns = "entity, entity_id::HUGEINT, change, field, old_value, new_value"
    rows = site.sql(f"SELECT {columns} FROM ads.changes WHERE entity = 'campaign' OR change = 'changed'")
    assert {tuple(row.values()) for row in rows} == {
        ("campaign", moved.id, "changed", "portfolio_id", str(old.id), str(new.id)),
        ("campaign", paused.id, "removed", None, None, None),
        ("campaign", 77, "added", None, None, None),
        ("target", first.id, "changed", "bid", str(round(bid, 2)), "9.5"),
    }
    assert site.sql("SELECT DISTINCT date, previous_date FROM ads.changes") == [
        {"date": str(ago(0)), "previous_date": str(ago(3))}
    ]

    # Neither a portfolio's budget nor another snapshot with the same members bears on past spend.
    written = (site.lake / f"tables/ads/spend/date={FRIDAY}/data.parquet").read_bytes()
    clock.shift(timedelta(days=1))
    old.dollars = 1
    site.fetch("amazon.portfolios", "amazon.campaigns_snapshot"), site.fetch("ads.spend")
    assert (site.lake / f"tables/ads/spend/date={FRIDAY}/data.parquet").read_bytes() == written


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"clients": {"a": {"amazon": [1]}, "b": {"amazon": ["1"]}}}, "both a and b list 1 of amazon"),
        ({"apps": {"a": {"adx": ["id15"]}, "b": {"adx": ["15"]}}}, "both a and b list 15 of adx"),
        ({"clients": {"Acme Ltd": {}}}, "lower-case letters"),
        ({"clients": {"a": {"amazon": "1"}}}, "valid list"),
    ],
)
def test_unsound_clients_and_apps_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        ModelSettings(**keys)


def test_a_mistyped_source_is_refused(site):
    site.configure("adx", clients={"acme": {"amazn": ["1"]}})
    assert "amazn in [clients.acme] is not a source. Try amazon" in site.cli("status", status=2).stderr


@pytest.mark.parametrize(
    ("kind", "columns", "message"),
    [("cost", {}, "no known kind"), ("spend", {}, "lacks spend"), ("spend", {"cost": "cost"}, "cannot give cost")],
)
def test_an_unsound_feed_is_refused_with_its_table(kind, columns, message):
    with pytest.raises(BadUsage, match=f"appsflyer.cost_geo .*{message}"):
        Feed(kind, GEO, columns)
