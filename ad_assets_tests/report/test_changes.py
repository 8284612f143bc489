"""Changes compare like with like. The accounts here are simple enough for their figures to be worked out by hand."""

from datetime import UTC, date, datetime
from fractions import Fraction

import pytest

from ad_assets.days import DAY, between, today
from ad_assets.report.figures import gather
from ad_assets.sandbox import World
from ad_assets_tests.models.books import catch_up, keep_in_a_file, start
from ad_assets_tests.report.reading import number
from ad_assets_tests.site import ONE_REPORT, ago

GROWING = ("attributed_sales", "orders", "acos", "roas")


@pytest.fixture
def moment():
    return datetime(2026, 11, 17, 12, tzinfo=UTC)


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


class Shop:
    """Spends 100 a day for 40 orders of 10 each, five of which come on the day and on each of the seven after it."""

    def __init__(self, site, days):
        self.site, self.falls_on, self.cost = site, date.max, {}
        site.sandbox.inject("amazon.sp_campaigns", edit=self._edit)
        site.configure(days=days, amazon=ONE_REPORT).fetch()

    def _edit(self, rows):
        rows[:] = {str(row["date"]): row for row in rows}.values()
        for row in rows:
            day = date.fromisoformat(str(row["date"]))
            orders = (4 if day >= self.falls_on else 5) * min((today() - day).days + 1, 8)
            row.update(cost=self.cost.get(day, 100), clicks=200, purchases7d=orders, sales7d=10 * orders)

    def mornings(self, clock, count):
        for _ in range(count):
            clock.shift(DAY)
            self.site.fetch()

    def changes(self, first=None, last=None):
        self.site.fetch("ads")
        return gather(self.site.project, None, [], first, last).comparisons


def assert_steady(found):
    assert [(name, found[name].later) for name in GROWING] == [(name, found[name].earlier) for name in GROWING]


def test_a_steady_shop_shows_no_change_and_a_fall_of_a_fifth_shows_at_once(site, clock, show):
    shop = Shop(site, days=8)
    shop.mornings(clock, 7)
    assert_steady(found := shop.changes(ago(7), ago(1)))
    assert (found["orders"].later, found["acos"].days) == (5 * sum(range(2, 9)), 7)

    shop.falls_on = today()
    shop.mornings(clock, 3)
    site.fetch("ads")
    page, before, lost = show("--from", ago(7), "--to", ago(1)), 5 * sum(range(2, 9)), 2 + 3 + 4
    assert page.inner_text("#orders .change") == "\N{MINUS SIGN}5.1% on the 7 days before at the same age"
    assert number(page.inner_text("#attributed_sales .change")) == round(Fraction(-100 * lost, before), 1)
    assert number(page.inner_text("#acos .change")) == round(Fraction(7000, before - lost) - Fraction(7000, before), 1)
    assert number(page.inner_text("#spend .change")) == 0


@pytest.mark.soak
def test_no_morning_of_a_month_shows_a_steady_shop_a_change(site, clock):
    shop = Shop(site, days=47)
    shop.mornings(clock, 30)
    for _ in range(31):
        clock.shift(DAY / 24 * (today().day % 3 - 1))  # Cron is not punctual.
        shop.mornings(clock, 1)
        assert_steady(shop.changes(ago(7), ago(1)))
        assert_steady(shop.changes())
        if today().day > 1:
            assert_steady(shop.changes(today().replace(day=1)))
        if today().month == 1:
            december = shop.changes(date(2026, 12, 1), date(2026, 12, 31))["acos"]
            assert december.earlier == december.later


def test_no_change_in_sales_is_shown_where_the_history_cannot_say(site, clock, show):
    shop = Shop(site, days=5)
    assert shop.changes(ago(2), ago(1)).keys() == {"spend"}
    assert "None is shown for sales" in show("--from", ago(2), "--to", ago(1)).inner_text("#comparison")

    shop.mornings(clock, 1)
    clock.shift(DAY)  # This morning's sync is missed.
    shop.mornings(clock, 2)
    assert shop.changes(ago(2), ago(1)).keys() == {"spend"}
    shop.mornings(clock, 1)
    assert_steady(shop.changes(ago(2), ago(1)))


def test_an_answer_that_was_wrong_at_the_time_is_no_base(site, clock):
    shop = Shop(site, days=8)
    shop.cost[today()] = 1000
    shop.mornings(clock, 1)
    shop.cost.clear()
    shop.mornings(clock, 4)
    assert_steady(found := shop.changes(ago(4), ago(1)))
    assert (found["acos"].days, found["spend"].days) == (3, 4)


def test_sales_that_have_stopped_growing_need_no_history(site):
    assert_steady(Shop(site, days=40).changes(ago(34), ago(31)))


@pytest.mark.soak
def test_a_calendar_month_is_compared_with_the_month_before(site, clock, show):
    clock.move_to(datetime(2026, 11, 8, 12, tzinfo=UTC))
    days = between(date(2026, 8, 1), today())
    start(site, days=len(days) - 1, files=keep_in_a_file(site, *(f"{day},{day.month},USD" for day in days)))
    page = show("--from", "2026-10-01", "--to", "2026-10-31")
    assert page.inner_text("#spend .change") == f"+{100 * 310 / 270 - 100:.1f}% on September"
    assert "1 Sep 2026 to 30 Sep 2026" in page.inner_text("#comparison")
    for (first, last), wanted in {
        (date(2026, 9, 1), date(2026, 9, 30)): (31 * 8, 30 * 9),
        (date(2026, 11, 1), None): (7 * 10, 7 * 11),
        (date(2026, 11, 1), date(2026, 11, 30)): (7 * 10, 7 * 11),
        (date(2026, 11, 1), date(2026, 11, 7)): (7 * 10, 7 * 11),
        (date(2026, 11, 1), date(2026, 12, 31)): (7 * 9, 7 * 11),
        (date(2026, 10, 1), date(2026, 10, 7)): (7 * 9, 7 * 10),
    }.items():
        assert gather(site.project, None, [], first, last).comparisons["spend"][:2] == wanted, first

    sheet = site.folder / "fees.csv"
    sheet.write_text(sheet.read_text().replace("2026-10-10,10,", "2026-10-10,tbc,"))
    site.fetch(fails=None)
    found = gather(site.project, None, [], date(2026, 10, 1), date(2026, 10, 31)).comparisons["spend"]
    assert found == (29 * 9, 30 * 10, 30)


def test_each_figure_pairs_the_days_on_which_its_own_sources_are_complete(site, sandbox):
    start(site, "appsflyer", days=6, amazon=ONE_REPORT)
    sound = gather(site.project, None, [], ago(3), ago(1)).comparisons
    sandbox.inject("amazon.v3.create", effect="fail")
    site.fetch("amazon.sp_campaigns", days=[ago(2)], fails=True)
    site.fetch("ads")
    found = gather(site.project, None, [], ago(3), ago(1)).comparisons
    assert (found["spend"].days, found["cpi"].days, found["cpi"]) == (2, 3, sound["cpi"])
    sandbox.faults.clear()
    catch_up(site)
    assert gather(site.project, None, [], ago(3), ago(1)).comparisons["spend"].days == 3
