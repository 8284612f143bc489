"""The page as a browser shows it, against books kept without the product."""

from collections import Counter
from fractions import Fraction

import pytest

from ad_assets.days import DAY
from ad_assets_tests.models.books import (
    FRIDAY,
    SATURDAY,
    SUNDAY,
    catch_up,
    expected,
    same_cents,
    start,
    write_rates,
)
from ad_assets_tests.report.reading import number, table, total
from ad_assets_tests.site import ONE_REPORT, SOURCES

MARKUP = """</script><script>document.title = "run"</script><b>Tom & 'Jerry'</b><img src="x.png">{{ 7 * 7 }}"""
WHOLE_DAYS = [FRIDAY, SATURDAY, SUNDAY]
RANGE = ("--from", FRIDAY, "--to", SUNDAY)


def drawn(page, column):
    """How many solid bars, hatched bars and crosses the chart has."""
    return tuple(page.locator(f"#{column} .step > {mark}").count() for mark in (".solid", ".hatched", ".gap"))


def read_off(page, column):
    """Each bar's amount as the eye reads it against the axis, and the amount that one pixel stands for."""
    ticks = page.locator(f"#{column} .tick").all()
    top = number(ticks[-1].text_content().replace("k", "e3"))
    per_pixel = top / (ticks[0].bounding_box()["y"] - ticks[-1].bounding_box()["y"])
    return [bar.bounding_box()["height"] * per_pixel for bar in page.locator(f"#{column} .step > i").all()], per_pixel


def tooltips(page, column):
    """What shows while the pointer is on each day, just above the axis, where a cross would be."""
    shown = []
    for day in page.locator(f"#{column} .step").all():
        day.hover(position={"x": 1, "y": day.bounding_box()["height"] - 2})
        shown += page.locator(".tip:visible").all_inner_texts()
    return shown


def assert_totals(page, site, columns, profile=None):
    for column in columns:
        wanted = sum(expected(site, day, profile)[column] for day in WHOLE_DAYS)
        assert same_cents(number(total(page, column)), wanted), column


def test_totals_days_and_bars_match_the_books(site, show):
    start(site, *SOURCES)
    page, columns = show(*RANGE), ("spend", "ad_revenue", "attributed_sales")
    assert_totals(page, site, columns)
    for place, column in enumerate(columns, 1):
        bars, pixel = read_off(page, column)
        for day, row, bar in zip(WHOLE_DAYS, table(page, "days"), bars, strict=True):
            wanted = expected(site, day)[column]
            assert same_cents(number(row[place]), wanted) and abs(bar - wanted) < pixel, (day, column)
        assert drawn(page, column) == (3, 0, 0)
    assert "3 of 3 days complete" in page.inner_text("header")
    assert page.locator(".notice").count() == 0 and "ncomplete" not in page.inner_text("main")
    assert "Google's estimate, not its payment" in page.inner_text("#ad_revenue")


def test_campaigns_are_ranked_by_what_the_vendor_sent(site, sandbox, show):
    american, sent = sandbox.world.profiles[0], {}
    sandbox.inject(
        "amazon.sp_campaigns",
        account=american.id,
        edit=lambda rows: sent.update({(str(r["date"]), r["campaignName"]): r for r in rows}),
    )
    start(site, amazon=ONE_REPORT)
    cost, clicks = Counter(), Counter()
    for (day, name), row in sent.items():
        if day in map(str, WHOLE_DAYS):
            cost[name] += Fraction(str(row["cost"]))
            clicks[name] += row["clicks"]
    rows = table(show(*RANGE, "--profile", american.id), "campaigns")
    assert len(rows) > 1
    assert [(row[0].split("\n")[0], number(row[1]), number(row[-1])) for row in rows] == [
        (name, clicks[name], spend) for name, spend in cost.most_common()
    ]


def test_a_failed_account_and_a_day_under_way_look_incomplete(site, sandbox, show):
    start(site, amazon=ONE_REPORT)
    sandbox.inject("amazon.v3.create", account=sandbox.world.profiles[0].id, effect="fail")
    site.fetch("amazon.sp_campaigns", days=[SATURDAY], fails=True)
    site.fetch("ads")
    page = show()
    assert [row[0].split()[0] for row in table(page, "days") if "Incomplete" in row[0]] == ["14", "17"]
    assert drawn(page, "spend") == (3, 2, 0)
    assert page.locator("#gaps p").all_inner_texts() == [
        f"14 Nov 2026: waiting for Amazon {sandbox.world.profiles[0].name} (US) (failed).",
        "Today is not over yet.",
    ]
    assert page.inner_text("#spend .gaps") == "2 days incomplete"
    assert page.locator("#coverage").get_by_title("14 Nov 2026: Needs you (failed)").count() == 1
    # The other client's Saturday is whole.
    assert drawn(show("--profile", sandbox.world.profiles[1].id), "spend") == (4, 1, 0)


def test_a_source_that_never_answered_is_a_gap(site, sandbox, show):
    sandbox.inject("adx.*", status=403)
    site.configure("adx", days=4, amazon=ONE_REPORT).fetch(fails=True)
    site.fetch("ads")
    page = show(*RANGE)
    assert total(page, "ad_revenue") == "No figure"
    assert (drawn(page, "ad_revenue"), drawn(page, "spend")) == ((0, 0, 3), (3, 0, 0))


def test_one_day_without_a_rate_blanks_every_total_over_it(site, sandbox, show):
    cairo = sandbox.world.add_profile("EG")
    write_rates(site, f"{SATURDAY - 7 * DAY},USD,EGP,48.55")  # it serves until Saturday
    start(site, "adx", amazon=ONE_REPORT, fx_rates=["rates.csv", "ecb"])
    page = show(*RANGE)
    assert total(page, "spend") == total(page, "attributed_sales") == "No rate"
    del site.settings["amazon"]  # from the books alone, which have no such rate
    assert_totals(page, site, ["ad_revenue"])
    assert drawn(page, "spend") == (2, 0, 1)
    assert table(page, "days")[-1][1] == "No figure"
    friday, saturday = (row[1] for row in table(page, "days")[:2])
    assert tooltips(page, "spend") == [
        f"13 Nov 2026: {friday} USD",
        f"14 Nov 2026: {saturday} USD",
        "15 Nov 2026: No figure",
    ]
    unranked = [row[-1].split() for row in table(page, "campaigns") if cairo.name in row[0]]
    assert {(*cell[:2], cell[3]) for cell in unranked} == {("No", "rate", "EGP")}
    assert sum(number(cell[2]) for cell in unranked) == sum(
        sandbox.truth("amazon.sp_campaigns", day)[cairo.id].sums["cost"] for day in WHOLE_DAYS
    )
    pounds = sandbox.truth("amazon.sp_campaigns", SUNDAY)[cairo.id].sums["cost"]
    notice = page.inner_text(".notice.severe")
    assert "No rate from EGP to USD on 1 day." in notice and f"{pounds:,.2f} EGP" in notice


def test_the_largest_restatement_comes_first(site, sandbox, clock, show):
    def sums():
        return {
            (day, column): sandbox.truth("amazon.sp_campaigns", day)[american.id].sums[column]
            for day in WHOLE_DAYS
            for column in ("cost", "sales")
        }

    del sandbox.world.profiles[1:]
    american = sandbox.world.profiles[0]
    start(site, amazon=ONE_REPORT)
    before = sums()
    clock.shift(DAY)
    catch_up(site)
    changes = [(before[key], now, now - before[key]) for key, now in sums().items() if now != before[key]]
    rows = table(show(*RANGE), "restatements")
    assert changes
    assert [tuple(map(number, row[2:])) for row in rows] == sorted(changes, key=lambda change: -abs(change[2]))


def test_markup_and_long_names_are_text_that_fits_a_desk_and_a_phone(site, sandbox, show):
    client = sandbox.world.profiles[0]
    client.name, client.campaigns[0].name, client.campaigns[1].name = MARKUP, MARKUP, "W" * 200
    start(site, "adx", amazon=ONE_REPORT)
    for options in ((), ("--profile", client.id)):
        page = show(*options)
        assert MARKUP in [row[0].split("\n")[0] for row in table(page, "campaigns")]
        assert MARKUP in page.inner_text("h1" if options else "#coverage")
        assert page.locator("img, td b, h1 b").count() == 0 and page.title() != "run"
        for width in (1440, 320):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert page.inner_text("h1") == f"{MARKUP} (US)"


def test_a_clients_file_holds_its_figures_and_nobody_elses(site, sandbox, clock, show):
    client, *others = sandbox.world.profiles
    others.append(sandbox.world.add_profile("AE"))  # for which there is no rate
    for profile in others:
        for campaign in profile.campaigns:
            campaign.name = "Launch of a rival"
    start(site, *SOURCES)
    clock.shift(DAY)  # so that all have restatements
    catch_up(site)
    page = show(*RANGE, "--profile", client.id)
    del site.settings["appsflyer"]  # for the books alone
    assert_totals(page, site, ["spend", "attributed_sales"], client.id)

    text = (site.folder / "report.html").read_text("utf-8")
    foreign = [value for other in others for value in (other.id, other.name, other.currency)]
    foreign += [network.code for network in sandbox.world.networks] + ["rival", "AdX", "AppsFlyer", "Installs"]
    assert [value for value in (*foreign, str(site.folder)) if value in text] == []
    assert client.name in text and client.campaigns[0].name in text


def test_a_request_that_cannot_be_met_writes_no_file(site):
    file = site.configure("appsflyer").folder / "report.html"
    assert "Run `ad-assets sync` first" in site.cli("report", "--output", file, status=1).stderr
    start(site, "appsflyer")
    for options, message in {
        ("--client", "acme"): "acme is not a client",
        ("--profile", "42"): "42 is not an account",
        ("--profile", ""): "is not an account",
        ("--from", SUNDAY, "--to", FRIDAY): "Swap them",
        ("--output", file.with_suffix(".xlsx")): "would hold HTML",
        ("--to", "2020-01-01"): f"The lake holds {FRIDAY} to",
    }.items():
        assert message in site.cli("report", "--output", file, *options, status=2).stderr
    assert not list(site.folder.glob("report.*"))
    assert "cannot be written" in site.cli("report", "--output", file / "no" / "folder", status=1).stderr


def test_several_profiles_share_a_page_and_a_period_cut_short_says_so(site, sandbox, show):
    first, second, third, _ = sandbox.world.profiles
    start(site, amazon=ONE_REPORT)
    page = show("--from", "2026-01-01", "--to", SUNDAY, "--profile", first.id, "--profile", second.id)
    wanted = sum(expected(site, day, profile.id)["spend"] for day in WHOLE_DAYS for profile in (first, second))
    assert same_cents(number(total(page, "spend")), wanted)
    assert same_cents(
        number(table(page, "days")[0][1]), sum(expected(site, FRIDAY, p.id)["spend"] for p in (first, second))
    )
    assert first.name in page.title() and second.name in page.title() and third.name not in page.content()
    assert "nothing is stored before 13 Nov 2026" in show("--from", "2026-01-01", "--to", SUNDAY).inner_text(".notice")


BROKEN_WORDS = """cells => cells.filter(cell => cell.firstChild?.data).flatMap(cell =>
[...cell.firstChild.data.matchAll(/\\w+/g)].filter(word => {
    const range = new Range();
    range.setStart(cell.firstChild, word.index);
    range.setEnd(cell.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1;
}).map(word => word[0]))"""
OUTSIDE_THEIR_SECTION = """parts => parts.filter(part => {
    const inner = part.getBoundingClientRect(), outer = part.closest("section").getBoundingClientRect();
    return !inner.width || inner.left < outer.left || inner.right > Math.min(outer.right, innerWidth);
}).length"""


@pytest.mark.soak
def test_a_tablet_breaks_no_name_and_paper_loses_no_day(site, show):
    start(site, *SOURCES)
    page = show()
    page.set_viewport_size({"width": 768, "height": 1024})
    assert page.locator("td:first-child").evaluate_all(BROKEN_WORDS) == []
    page.emulate_media(media="print")
    for width in (703, 1032):  # A4 inside its margins, upright and on its side
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".step, td").evaluate_all(OUTSIDE_THEIR_SECTION) == 0
        assert page.locator("#days td:first-child:visible").count() == 5
