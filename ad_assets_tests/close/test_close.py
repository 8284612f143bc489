"""`close` against books kept without the product: the sandbox's own totals and the test's rates, in fractions."""

import shutil
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import openpyxl
import pytest

from ad_assets.days import DAY, between
from ad_assets.sandbox import World
from ad_assets_tests.models.books import catch_up, write_rates
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.site import ONE_REPORT

DAYS = between(date(2026, 11, 1), date(2026, 11, 30))
NAMES = ['=HYPERLINK("http://127.0.0.1/","x")', "<r><t>+1</t></r>"]
HEADINGS = {"cost": "Spend", "revenue": "Ad revenue", "sales": "Attributed sales"}
CENT = Fraction(1, 100)


@pytest.fixture
def moment():
    return datetime(2026, 12, 2, 18, tzinfo=UTC)


@pytest.fixture
def world():
    return World(networks=1, profiles=2)


@pytest.fixture
def rates(site, monkeypatch):
    """Dollars for a euro, by day."""
    monkeypatch.chdir(site.folder)
    return {day: Fraction(1100 + 7 * day.day, 1000) for day in between(DAYS[0], date(2026, 12, 9))}


def configure(site, rates, *sources, **changes):
    american, german = site.sandbox.world.profiles[:2]
    clients = {
        "acme": {"name": "Acme Ltd", "amazon": [american.id], "currency": "EUR"},
        "bolt": {"amazon": [german.id]},
    }
    save(site, rates)
    return site.configure(*sources, days=31, amazon=ONE_REPORT, fx_rates=["rates.csv"], clients=clients, **changes)


def save(site, rates):
    write_rates(site, *(f"{day},EUR,USD,{float(rate)}" for day, rate in rates.items()))


def truth(site):
    """Each amount and its currency, by heading, account and day."""
    tables = ["amazon.sp_campaigns", *(["adx.revenue"] if "adx" in site.settings else [])]
    return {
        (HEADINGS[column], account, day): (Fraction(amount), totals.currency)
        for table in tables
        for day in DAYS
        for account, totals in site.sandbox.truth(table, day).items()
        for column, amount in totals.sums.items()
        if column in HEADINGS
    }


def value(amount, currency, day, rates, wanted="USD"):
    dollars = {"USD": 1, "EUR": rates[day]}
    return amount * dollars[currency] / dollars[wanted]


def by_account(amounts, rates, wanted="USD"):
    sums = Counter()
    for (heading, account, day), (amount, currency) in amounts.items():
        sums[heading, account] += value(amount, currency, day, rates, wanted)
    return sums


def tables(file, sheet):
    """Each table of the sheet, as rows by heading. Formulas give the value that a viewer without Excel would show."""
    found, headings = [], None
    for row in openpyxl.load_workbook(file, data_only=True)[sheet].iter_rows(values_only=True):
        cells = [Fraction(str(cell)) if isinstance(cell, int | float) else cell for cell in row]
        if sum(cell is not None for cell in cells) < 2:
            headings = None
        elif headings is None:
            headings = cells
            found.append([])
        else:
            found[-1].append(dict(zip(headings, cells, strict=True)))
    return found


def frozen(site):
    return site.sql("FROM ads.closes ORDER BY ALL")


def test_the_workbook_adds_up_to_the_cent_and_each_client_gets_its_own(site, sandbox, rates):
    american, german = sandbox.world.profiles
    american.campaigns[0].name, american.campaigns[1].name = NAMES
    catch_up(configure(site, rates, "adx"))
    wanted = by_account(truth(site), rates)
    site.cli("close", "2026-11")
    (clients, accounts), (detail,), (days,) = (tables("close-2026-11.xlsx", s) for s in ("Summary", "Detail", "Rates"))
    assert [line["Client"] for line in clients] == ["acme", "bolt", "No client", "Total"]
    for heading in HEADINGS.values():
        column, exact = f"{heading} (USD)", sum(amount for (name, _), amount in wanted.items() if name == heading)
        for *lines, total in (clients, accounts, detail, days):
            assert sum(line[column] or 0 for line in lines) == total[column] == round(exact, 2), column
            assert all((line[column] or 0) % CENT == 0 for line in lines)
        for line in accounts[:-1]:
            own = [each[column] or 0 for each in detail if each["Account id"] == line["Account id"]]
            assert sum(own) == (line[column] or 0) and abs(sum(own) - wanted[heading, line["Account id"]]) < CENT
    billed = {line["Account id"]: (line["Currency"], line["Spend (original)"]) for line in accounts}
    euros = sum(amount for key, (amount, _) in truth(site).items() if key[:2] == ("Spend", german.id))
    assert billed[german.id] == ("EUR", euros) and billed[None] == (None, None)
    assert {line["Ad product"] for line in detail if line["Source"] == "amazon"} == {"SPONSORED_PRODUCTS"}
    euro_rates = {line["Day"].date(): line["Rate"] for line in days if line["Currency"] == "EUR"}
    assert euro_rates == {day: rates[day] for day in DAYS}
    cells = [cell for row in openpyxl.load_workbook("close-2026-11.xlsx")["Detail"].iter_rows() for cell in row]
    assert [cell.data_type for cell in cells if cell.value in NAMES] == ["s", "s"]
    assert all(cell.value.startswith("=SUBTOTAL(9,") for cell in cells if cell.data_type == "f")

    site.cli("close", "2026-11", "--client", "acme", "--reprint")
    ((line, total),) = tables("close-2026-11-acme.xlsx", "Summary")
    in_euros = by_account(truth(site), rates, "EUR")["Spend", american.id]
    assert (line["Account id"], total["Spend (EUR)"]) == (american.id, round(in_euros, 2))
    text = str([list(sheet.values) for sheet in openpyxl.load_workbook("close-2026-11-acme.xlsx")])
    assert "Close of November 2026: Acme Ltd" in text
    assert [other for other in (german.id, german.name, "bolt", sandbox.world.networks[0].code) if other in text] == []


@pytest.mark.soak
def test_the_parts_of_a_change_add_up_when_all_causes_come_together(site, sandbox, rates, clock):
    american, german = sandbox.world.profiles
    late = DAYS[-1]
    configure(site, rates).fetch(days=DAYS[:-1])
    site.fetch(days=[late], accounts=[american.id])
    refusal = site.cli("close", "2026-11", status=1).stderr
    assert f"{late} waits for" in refusal and "--allow-incomplete" in refusal
    assert not list(site.folder.glob("*.xlsx")) and not frozen(site)
    site.cli("close", "2026-11", "--allow-incomplete")
    assert "Nothing has changed" in site.cli("close", "2026-11", "--diff").stderr
    before = {key: amount for key, amount in truth(site).items() if key[1:] != (german.id, late)}

    clock.shift(3 * DAY)
    newcomer, new_rates = sandbox.world.add_profile("DE"), rates | dict.fromkeys(DAYS[20:], Fraction(3, 2))
    save(site, new_rates)
    site.fetch(days=DAYS)
    site.change(currency="EUR").fetch("ads")  # the close stays in dollars
    shown = site.cli("close", "2026-11", "--diff", "--output", "changes.xlsx").stdout

    after, wanted = truth(site), Counter()
    for (heading, account, day), (amount, currency) in after.items():
        was = before.get((heading, account, day), (0,))[0]
        cause = (
            "New account"
            if account == newcomer.id
            else "Late day"
            if (account, day) == (german.id, late)
            else "Restatement"
        )
        wanted[heading, account, cause] += value(amount - was, currency, day, new_rates)
        wanted[heading, account, "Exchange rate"] += value(was, currency, day, new_rates) - value(
            was, currency, day, rates
        )
    causes = ("Restatement", "Exchange rate", "Late day", "New account")
    (totals,) = tables("changes.xlsx", "Summary")
    assert [total["Figure"] for total in totals] == ["Spend", "Attributed sales"]
    for total in totals:
        heading = total["Figure"]
        for column, amounts, at in (("At the close", before, rates), ("Now", after, new_rates)):
            assert total[column] == round(sum(v for (h, _), v in by_account(amounts, at).items() if h == heading), 2)
        assert total["Now"] - total["At the close"] == total["Change"] == sum(total[cause] for cause in causes)
        assert f"{float(total['Change']):,.2f}" in shown
        ((*lines, _),) = tables("changes.xlsx", heading)
        assert all(line["Change"] == sum(line[cause] for cause in causes) for line in lines)
        for cause in causes:
            assert sum(line[cause] for line in lines) == total[cause] != 0
            for profile in (american, german, newcomer):
                own = [line[cause] for line in lines if line["Account id"] == profile.id]
                assert abs(sum(own) - wanted[heading, profile.id, cause]) < len(own) * CENT


@pytest.mark.soak
def test_a_close_outlives_restatements_another_currency_and_a_rebuild(site, sandbox, rates, clock, database):
    catch_up(configure(site, rates, postgres={"url": "env:DATABASE_URL"}))
    site.cli("close", "2026-11")
    closed, total = frozen(site), site.value("SELECT sum(spend) FROM ads.daily WHERE date < '2026-12-01'")
    assert sum(row["spend"] or 0 for row in closed) == total
    clock.shift(3 * DAY)
    catch_up(site.change(currency="EUR"))
    shutil.rmtree(site.lake / "tables" / "ads" / "closes")
    site.cli("rebuild", "ads")
    assert frozen(site) == closed
    assert query(database, "SELECT currency, sum(spend) FROM ads.closes GROUP BY 1") == [("USD", total)]
    acme = sum(row["spend"] or 0 for row in closed if row["client"] == "acme")
    assert query(database, "SELECT client, sum(spend) FROM client__acme.closes GROUP BY 1") == [("acme", acme)]

    (site.lake / "raw/closes/2026-11.parquet").unlink()
    assert "is gone, though 2026-11 was closed" in site.fetch("ads", fails=True)
    assert frozen(site) == closed


@pytest.mark.soak
def test_an_account_is_frozen_once_until_its_month_is_closed_again(site, sandbox, rates, clock):
    def sales():
        return {
            row["client"]: row["sales"]
            for row in site.sql("SELECT client, sum(sales) AS sales FROM ads.closes GROUP BY ALL")
        }

    def true_sales(profile):
        return pytest.approx(
            Decimal(float(by_account(truth(site), rates)["Attributed sales", profile.id])), abs=Decimal("0.001")
        )

    american, german = sandbox.world.profiles
    catch_up(configure(site, rates))
    site.cli("close", "2026-11", "--client", "acme")
    early = true_sales(american)
    assert sales() == {"acme": early}
    assert "closed already" in site.cli("close", "2026-11", "--client", "acme", status=1).stderr
    assert "--client: acme" in site.cli("close", "2026-11", "--diff", status=1).stderr
    clock.shift(3 * DAY)
    site.fetch(days=DAYS)
    site.cli("close", "2026-11")
    assert sales() == {"acme": early, "bolt": true_sales(german)}
    assert "closed already" in site.cli("close", "2026-11", status=1).stderr
    site.cli("close", "2026-11", "--client", "acme", "--again")
    assert sales() == {"acme": true_sales(american), "bolt": true_sales(german)} and sales()["acme"] != early
    assert len(list(site.lake.glob("raw/closes/replaced/2026-11_*"))) == 1


def test_a_close_that_cannot_be_right_freezes_nothing(site, rates):
    catch_up(configure(site, {day: rate for day, rate in rates.items() if day < DAYS[15]}))
    for options, (status, message) in {
        ("2026-11", "--allow-incomplete"): (1, "there is no rate from EUR to USD on 2026-11-23 to 2026-11-30"),
        ("2026-11", "--allow-incomplete", "--client", "acme"): (1, "there is no rate from USD to EUR"),
        ("2026-12",): (1, "2026-12-03 to 2026-12-31 has not begun"),
        ("2026-10",): (1, "is not between start_date"),
        ("2026-11", "--reprint"): (1, "has not been closed"),
        ("2026-13",): (2, "2026-13"),
        ("2026-11", "--client", "Acme"): (2, "Try acme, bolt"),
        ("2026-11", "--output", "close.csv"): (2, "End its name in .xlsx"),
        ("2026-11", "--output", "no/close.xlsx"): (2, "does not exist"),
        ("2026-11", "--diff", "--again"): (2, "close nothing"),
    }.items():
        assert message in site.cli("close", *options, status=status).stderr
    assert not (site.lake / "raw/closes").exists() and not list(site.folder.glob("*.xlsx"))
