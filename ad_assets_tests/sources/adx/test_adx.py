import gzip
import os
from datetime import UTC, date, datetime

import pytest
import time_machine

from ad_assets.engine.states import State
from ad_assets_tests.site import ago


@pytest.fixture
def codes(sandbox):
    return [network.code for network in sandbox.world.networks]


def on_day(day, change):
    """An edit of the first row of one day."""

    def edit(rows):
        for row in rows:
            if row["DATE"] == int(f"{day:%Y%m%d}"):
                change(row)
                break
        return rows

    return edit


def test_every_page_of_every_network_is_stored(site, sandbox, codes):
    sandbox.behaviour.page_size = 7
    sandbox.inject("adx.rows", effect="empty_page", times=1)
    site.configure("adx", days=12).fetch()

    site.assert_true("adx.revenue")
    assert len(sandbox.calls("adx.reports.run")) == 2 * len(codes)  # the revenue, and its totals
    homes = {(row["network_code"], row["currency"], row["time_zone"]) for row in site.sql("FROM adx.revenue")}
    assert homes == {(network.code, network.currency, network.time_zone) for network in sandbox.world.networks}


def test_stored_reports_do_not_pile_up(site, sandbox, codes):
    site.configure("adx")
    for days_back in (2, 3, 4):
        site.fetch(days=[ago(days_back)])

    assert len(sandbox.calls("adx.reports.run")) == 3 * 2 * len(codes)
    assert len(sandbox.calls("adx.reports.create")) == 2 * len(codes)


def test_a_create_whose_answer_is_lost_leaves_no_duplicate(site, sandbox, codes):
    sandbox.inject("adx.reports.create", status=503, times=1)
    site.configure("adx").fetch()

    assert len(sandbox.calls("adx.reports.create", 200)) == 2 * len(codes)
    site.assert_true("adx.revenue")


def test_the_report_is_archived_as_csv_with_a_header(site, codes):
    site.configure(adx={"network_codes": codes[:1]}).fetch()

    (payload,) = site.lake.glob("raw/adx/revenue/*/*.csv.gz")
    header, *lines = gzip.decompress(payload.read_bytes()).decode().splitlines()
    assert header.replace('"', "").split(",")[:2] == ["DATE", "SITE"]
    assert len(lines) == site.value("SELECT count(*) FROM adx.revenue")


def test_own_reports_become_tables(site):
    report = {"dimensions": ["country_code"], "metrics": ["AD_EXCHANGE_REVENUE", "AD_EXCHANGE_AVERAGE_ECPM"]}
    site.configure(adx={"reports": {"by_country": report}}).fetch()

    by_country = site.sql("SELECT country_code, sum(ad_exchange_revenue) AS revenue FROM adx.by_country GROUP BY 1")
    assert len(by_country) > 1
    assert sum(row["revenue"] for row in by_country) == site.value("SELECT sum(revenue) FROM adx.revenue")
    assert site.project.table("adx.by_country").totals == ("ad_exchange_revenue",)


def test_another_time_zone_outdates_the_days_and_fetches_them_again(site):
    site.configure("adx").fetch()
    site.change(adx={"time_zone": "AD_EXCHANGE"})
    assert set(site.past_days) <= set(site.days_in("adx.revenue", State.OUTDATED))

    site.fetch()
    site.assert_true("adx.revenue", time_zone="AD_EXCHANGE")
    assert site.days_in("adx.totals", State.HELD) == []


def test_a_network_that_fails_keeps_its_rows_and_lets_the_others_through(site, sandbox, codes):
    with time_machine.travel(datetime(2027, 1, 12, 20, tzinfo=UTC)) as clock:
        site.configure("adx").fetch()
        failing = f"FROM adx.revenue WHERE network_code = '{codes[0]}' ORDER BY ALL"
        before = site.sql(failing)
        sandbox.behaviour.unknown_networks.add(codes[0])
        clock.shift(86400)

        assert "does not know the service account" in site.fetch(fails=True)
        assert site.sql(failing) == before
        site.assert_true("adx.revenue", accounts=codes[1:])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda row: row.pop("AD_EXCHANGE_CLICKS"), "2 metrics"),
        (lambda row: row.update(MORE=1), "4 metrics"),
        (lambda row: row.update(AD_EXCHANGE_CLICKS=3.5), "3.5"),
    ],
)
def test_a_bad_row_spoils_its_own_day_alone(site, sandbox, change, cause):
    sandbox.inject("adx.revenue", edit=on_day(ago(3), change))

    assert cause in site.configure("adx").fetch(fails=True)
    assert site.days_in("adx.revenue", State.FAILED) == [ago(3)]
    assert site.value(f"SELECT count(*) FROM adx.revenue WHERE date = '{ago(3)}'") == 0
    site.assert_true("adx.revenue", [ago(5), ago(4), ago(2)])


def test_a_day_that_was_not_asked_for_spoils_the_answer(site, sandbox):
    sandbox.inject("adx.revenue", edit=on_day(ago(3), lambda row: row.update(DATE=20200101)))

    assert "not asked for: 2020-01-01" in site.configure("adx").fetch(fails=True)
    assert site.sql("FROM adx.revenue") == []


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ({"totalRowCount": 3}, "3 rows were announced and 0 came"),
        ({"dateRanges": [{"startDate": {"year": 1}}]}, "other days"),
    ],
)
def test_the_row_count_and_the_range_are_verified(site, sandbox, page, cause):
    sandbox.inject("adx.rows", status=200, body=page)

    assert cause in site.configure("adx").fetch(fails=True)
    assert not list(site.lake.glob("tables/adx/**/*.parquet"))


def test_an_empty_answer_is_held_until_it_is_accepted(site, sandbox, codes):
    site.configure("adx").fetch()
    sandbox.behaviour.empty_networks.add(codes[0])

    assert "no rows at all" in site.fetch(days=[ago(3)])
    assert site.days_in("adx.revenue", State.HELD) == [ago(3)]
    site.assert_true("adx.revenue")

    asked = len(sandbox.calls("adx.reports.run"))
    site.fetch(accept_empty=True)
    assert len(sandbox.calls("adx.reports.run")) == asked
    assert site.sql(f"SELECT DISTINCT network_code FROM adx.revenue WHERE date = '{ago(3)}'") == [
        {"network_code": codes[1]}
    ]
    assert site.days_in("adx.revenue", State.HELD) == []


def test_the_lookback_is_read_daily_and_the_whole_month_on_the_third(site, sandbox, codes):
    def range_asked_on(day):
        clock.move_to(datetime(2027, 2, day, 20, tzinfo=UTC))
        site.fetch()
        fixed = sandbox.calls("adx.reports.patch")[-1].body["reportDefinition"]["dateRange"]["fixed"]
        return date(**fixed["startDate"]), date(**fixed["endDate"])

    with time_machine.travel(datetime(2027, 2, 1, 20, tzinfo=UTC)) as clock:
        site.configure(adx={"network_codes": codes[:1]}, start_date=date(2027, 1, 1)).fetch()
        assert range_asked_on(2) == (date(2027, 1, 26), date(2027, 2, 2))
        assert range_asked_on(3) == (date(2027, 1, 1), date(2027, 2, 3))
        assert range_asked_on(4) == (date(2027, 1, 28), date(2027, 2, 4))
        site.assert_true("adx.revenue", accounts=codes[:1])


def test_a_key_that_is_not_one_names_the_secret_and_not_its_content(site):
    os.environ["BAD_KEY"] = (
        '{"private_key": "hunter2-hunter2", "client_email": "a@b.c", "token_uri": "http://127.0.0.1:1"}'
    )
    messages = site.configure(adx={"credentials": "env:BAD_KEY"}).fetch(fails=True)

    assert "env:BAD_KEY is not a PEM key" in messages
    assert "hunter2" not in messages
