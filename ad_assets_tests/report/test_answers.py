"""The page's ratios, changes and rankings, against the sandbox's own figures in exact fractions."""

from collections import Counter, defaultdict
from fractions import Fraction

import pytest

from ad_assets.days import DAY
from ad_assets.sandbox import World
from ad_assets_tests.models.books import FRIDAY, SATURDAY, SUNDAY, catch_up, expected, per_euro, same_cents, start
from ad_assets_tests.report.reading import number, table, total
from ad_assets_tests.site import ONE_REPORT

WEEKEND, BEFORE = [SATURDAY, SUNDAY], [FRIDAY - DAY, FRIDAY]
RANGE = ("--from", SATURDAY, "--to", SUNDAY)
BREAKDOWNS = {"reports": ["sp_campaigns", "sp_advertised_products", "sp_search_terms"], "snapshots": []}


@pytest.fixture
def world():
    return World(networks=1, profiles=2)


def figures(sandbox, days):
    def summed(name, column):
        money = column in ("cost", "sales", "revenue")
        return sum(
            Fraction(totals.sums[column])
            * (per_euro(sandbox, "USD", day) / per_euro(sandbox, totals.currency, day)) ** money
            for day in days
            for totals in sandbox.truth(name, day).values()
        )

    on_sales, sales, orders = (summed("amazon.sp_campaigns", column) for column in ("cost", "sales", "purchases"))
    on_installs, revenue = summed("appsflyer.cost_channel", "cost"), summed("adx.revenue", "revenue")
    return {
        "spend": on_sales + on_installs,
        "acos": 100 * on_sales / sales,
        "roas": sales / on_sales,
        "orders": orders,
        "cpi": on_installs / summed("appsflyer.cost_channel", "installs"),
        "ecpm": 1000 * revenue / summed("adx.revenue", "impressions"),
        "profit": revenue - on_sales - on_installs,
    }


def test_ratios_changes_and_restatements_tie_to_the_books(site, sandbox, clock, show):
    apps = {"gem_quest": {"appsflyer": [sandbox.world.apps[0].id], "adx": ["play.gemquest.example"]}}
    start(site, "adx", "appsflyer", days=5, amazon=ONE_REPORT, apps=apps, checks={"largest_fall": 1})
    first_reported = {day: expected(site, day) for day in WEEKEND}
    clock.shift(DAY)
    sandbox.deliver(SUNDAY + 3 * DAY, amazon=True)
    catch_up(site)
    page, later, earlier = show(*RANGE), figures(sandbox, WEEKEND), figures(sandbox, BEFORE)
    for name in sorted(later.keys() - {"spend"}):
        places = 1 if name == "acos" else 2
        assert number(total(page, name)) == round(later[name], places), name
    for name in ("cpi", "ecpm", "profit"):
        assert number(page.inner_text(f"#{name} .change")) == round(later[name] - earlier[name], 2), name
    assert number(page.inner_text("#spend .change")) == round(100 * later["spend"] / earlier["spend"] - 100, 1)
    assert page.inner_text("#comparison").startswith("Changes compare with 12 Nov 2026 to 13 Nov 2026,")
    profits = {row[0]: number(row[-1]) for row in table(page, "apps")}
    assert profits.keys() == {"Gem Quest", "Not matched to an app"}
    assert abs(sum(profits.values()) - later["profit"]) <= Fraction(1, 100)

    titles = {"Advertising spend": "spend", "Ad revenue": "ad_revenue", "Attributed sales": "attributed_sales"}
    rows = {row[0].split("\n")[0]: row[2:4] for row in table(page, "restatements")}
    assert "6 of 6" in page.inner_text("#restatements h2") and "cost_channel" not in page.inner_text("#restatements")
    for day in WEEKEND:
        for title, column in titles.items():
            was, now = map(number, rows[f"{day.day} Nov 2026 · {title}"])
            assert same_cents(was, first_reported[day][column]) and same_cents(now, expected(site, day)[column])

    # Today is under way, and is left out on both sides.
    assert "over 2 of 3 days" in show("--from", SUNDAY + DAY).inner_text("#spend .change")
    assert show("--from", FRIDAY).locator(".change").count() == 0


def test_a_client_gets_its_products_and_wasted_terms_in_its_own_currency(site, sandbox, show):
    client, other = sandbox.world.profiles
    sent = defaultdict(dict)

    def note(report, rows):
        for row in rows:
            if report == "sp_search_terms" and row["clicks"] % 3 == 0:
                row.update(searchTerm=f"free {row['searchTerm']}", purchases7d=0, purchases30d=0)
        for day in WEEKEND:
            sent[report][day] = [row for row in rows if str(row["date"]) == str(day)]

    def in_pounds(report, key, wanted=lambda row: True):
        costs = Counter()
        for day, rows in sent[report].items():
            for row in filter(wanted, rows):
                costs[row[key]] += (
                    Fraction(str(row["cost"])) * per_euro(sandbox, "GBP", day) / per_euro(sandbox, "USD", day)
                )
        return [(name, round(cost, 2)) for name, cost in costs.most_common(10) if cost]

    for report in BREAKDOWNS["reports"][1:]:
        sandbox.inject(f"amazon.{report}", account=client.id, edit=lambda rows, report=report: note(report, rows))
    start(
        site, amazon=BREAKDOWNS, clients={"acme": {"name": "Acme Ltd", "amazon": [client.id, "42"], "currency": "GBP"}}
    )
    stored = {file: file.read_bytes() for file in site.lake.rglob("*") if file.is_file()}
    page = show(*RANGE, "--client", "acme")
    assert stored == {file: file.read_bytes() for file in site.lake.rglob("*") if file.is_file()}

    site.settings |= {"currency": "GBP", "amazon": ONE_REPORT}  # for the books alone
    assert same_cents(number(total(page, "spend")), sum(expected(site, day, client.id)["spend"] for day in WEEKEND))
    assert page.inner_text("h1") == "Acme Ltd" and "amounts in GBP" in page.inner_text("header")
    for section, wanted in {
        "products": in_pounds("sp_advertised_products", "advertisedAsin"),
        "search_terms": in_pounds("sp_search_terms", "searchTerm", lambda row: not row["purchases30d"]),
    }.items():
        assert wanted and [(row[0].split("\n")[0], number(row[-1])) for row in table(page, section)] == wanted
    assert other.name not in page.content() and other.id not in page.content()


def test_a_source_of_files_alone_makes_a_page(site, show):
    (site.folder / "fees.csv").write_text(f"Day,Fee,Creator\n{SATURDAY},120.50,Unboxing\n{SUNDAY},30,Speedrun\n")
    columns = {"date": "Day", "amount": "Fee", "campaign": "Creator"}
    start(site, files={"creators": {"path": "fees.csv", "kind": "spend", "currency": "USD", "columns": columns}})
    page = show(*RANGE)
    assert total(page, "spend") == "150.50 USD" and page.locator(".measure, .indicator").count() == 1
    assert [(row[0].split("\n")[0], row[-1]) for row in table(page, "campaigns")] == [
        ("Unboxing", "120.50"),
        ("Speedrun", "30.00"),
    ]
