"""What a client, a phone and a reader of a whole year get to see."""

from datetime import date
from fractions import Fraction

import pytest

from ad_assets.days import DAY, between, today
from ad_assets.sandbox import World
from ad_assets_tests.models.books import SATURDAY, SUNDAY, expected, keep_in_a_file, start
from ad_assets_tests.report.reading import number, table, total
from ad_assets_tests.site import ONE_REPORT, ago

RANGE = ("--from", SATURDAY, "--to", SUNDAY)


@pytest.fixture
def world():
    return World(networks=1, profiles=1, apps=1)


def test_a_client_reads_none_of_our_words_and_loses_no_figure_on_a_phone(site, sandbox, show):
    (profile,), (app,) = sandbox.world.profiles, sandbox.world.apps
    client = {"amazon": [profile.id, "4242"], "appsflyer": [app.id], "currency": "JPY", "monthly_budget": 9_000_000}
    start(site, "appsflyer", amazon=ONE_REPORT, clients={"acme": client})
    sandbox.inject("amazon.v3.create", effect="fail")
    site.fetch("amazon.sp_campaigns", days=[SUNDAY], fails=True)
    site.fetch("ads")
    assert "amazon 4242" in site.cli("report", "--client", "acme", "--output", site.folder / "a.html").stderr
    page = show("--client", "acme")
    assert page.locator("#gaps p").all_inner_texts() == [
        "15 Nov 2026: Some figures are still to come, or are being checked.",
        "Today is not over yet.",
    ]
    text = page.inner_text("body")
    ours = ("cost_channel", "partial", "failed", "attempt", "_int", "4242", "Coverage", "estatement", "ads.")
    assert [word for word in ours if word in text] == []
    assert {"Amazon", "Google Ads", "TikTok"} < {row[0] for row in table(page, "networks")}
    assert "9,000,000 JPY" in page.inner_text("#budgets") and page.inner_text("#cpi .total").endswith(" JPY")
    assert "." not in "".join([total(page, "spend"), total(page, "cpi"), *(row[1] for row in table(page, "days"))])

    figures = [cell for row in table(page, "campaigns") for cell in row if cell != "\N{EN DASH}"]
    page.set_viewport_size({"width": 320, "height": 800})
    assert page.locator("#campaigns td:visible").all_inner_texts() == figures
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_ratio_says_what_it_is_made_of_and_products_what_they_leave_out(site, sandbox, show):
    reports = {"reports": ["sp_campaigns", "sb_campaigns", "sp_advertised_products"], "snapshots": []}
    start(site, amazon=reports, files=keep_in_a_file(site, f"{SATURDAY},5000,USD"))
    products, brands = (
        sum(each.sums["cost"] for day in (SATURDAY, SUNDAY) for each in sandbox.truth(f"amazon.{name}", day).values())
        for name in reports["reports"][:2]
    )
    page = show(*RANGE)
    assert number(total(page, "spend")) == products + brands + 5000
    assert page.inner_text("#acos .terms").startswith(f"{products + brands:,.2f} USD spent at Amazon, for ")
    assert f"Another {brands:,.2f}, or {brands / (products + brands):.0%} of this" in page.inner_text("#products")


def test_apps_that_lose_money_are_listed_however_many_earn_more(site, show):
    earned = {f"app{n}": 100_000 + n for n in range(11)}
    columns = {"date": "Day", "amount": "Amount", "account": "App"}
    files = {}
    for kind, amounts in (("revenue", earned), ("spend", {"app0": 1, "dud": 24_800, "flop": 24_801})):
        lines = (f"{SATURDAY},{amount},{app}\n" for app, amount in amounts.items())
        (site.folder / f"{kind}.csv").write_text("Day,Amount,App\n" + "".join(lines))
        files[kind] = {"path": f"{kind}.csv", "kind": kind, "currency": "USD", "columns": columns}
    start(site, files=files, apps={name: {"files": [name]} for name in (*earned, "dud", "flop")})
    page = show(*RANGE)
    rows = table(page, "apps")
    assert [(row[0].split()[0], number(row[-1])) for row in rows[-2:]] == [("Dud", -24_800), ("Flop", -24_801)]
    assert rows[0][:3] == ["App10\nNo spend is matched to it", "100,010.00", "\N{EN DASH}"]
    assert page.inner_text("#apps .rest") == "The other one comes to 99,999.00."


@pytest.mark.soak
def test_revenue_is_no_profit_on_a_day_whose_spend_is_missing(site, sandbox, show):
    apps = {"gem_quest": {"appsflyer": [sandbox.world.apps[0].id], "adx": ["play.gemquest.example"]}}
    start(site, "adx", "appsflyer", days=8, apps=apps)  # The one delivery reaches back six days.
    page = show("--from", ago(8), "--to", ago(6))
    books = expected(site, ago(6))
    assert number(total(page, "profit")) == round(books["ad_revenue"] - books["spend"], 2)
    assert abs(sum(number(row[-1]) for row in table(page, "apps")) - number(total(page, "profit"))) <= Fraction(1, 100)
    assert "on the 1 day with complete figures" in page.inner_text("#profit")
    assert "the 1 day on which both revenue and spend are complete, out of 3" in page.inner_text("#apps")
    assert show("--from", ago(8), "--to", ago(7)).locator("#profit, #apps").count() == 0


@pytest.mark.soak
def test_a_long_period_shows_months_and_does_not_wait_for_days_that_have_expired(site, sandbox, show):
    days = between(date(2026, 8, 5), today() - DAY)
    fees = keep_in_a_file(site, *(f"{day},10,USD" for day in days))
    start(site, days=len(days), amazon=ONE_REPORT | {"api": "v3"}, files=fees)
    page = show("--from", days[0], "--to", days[-1])
    rows = table(page, "days")
    assert [" ".join(row[0].split()) for row in rows] == [
        "5 to 31 Aug 2026 9 days incomplete",
        "Sep 2026",
        "Oct 2026",
        "1 to 16 Nov 2026",
    ]
    assert number(rows[1][1]) == sum(expected(site, day)["spend"] + 10 for day in days if day.month == 9)
    assert page.locator("#spend .months small").all_inner_texts() == ["Aug", "Sep", "Oct", "Nov"]
    assert [bar.get_attribute("class") for bar in page.locator("#spend .step i").all()] == ["hatched", *["solid"] * 3]
    assert page.inner_text("#gaps").startswith("5 Aug 2026 to 13 Aug 2026: too old for Amazon to serve")
    assert "waiting" not in page.inner_text("body").lower()

    page.emulate_media(forced_colors="active")
    colour = "element => getComputedStyle(element).backgroundColor"
    assert page.locator("#spend .solid").first.evaluate(colour) == "rgb(0, 0, 0)"
