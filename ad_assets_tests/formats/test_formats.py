"""What a release has stored opens in every later one. No kept lake is ever made again."""

import json
import shutil
import tarfile
from decimal import Decimal
from pathlib import Path

import pytest

from ad_assets.engine.states import State
from ad_assets.lake import dayfile
from ad_assets_tests.formats.make import MADE_AT, MONEY
from ad_assets_tests.site import ago
from ad_assets_tests.sources.appsflyer.deliveries import deliver, row


def unpack(site, name):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # which Python 3.11.4 brought
        archive.extractall(site.folder)


@pytest.fixture
def moment():
    return MADE_AT


@pytest.fixture(params=range(1, dayfile.FORMAT + 1))
def kept(request, site):
    unpack(site, f"format-{request.param}")
    return site


def assert_holds_the_truth(site):
    for name, by_day in json.loads((site.folder / "truth.json").read_text()).items():
        rows = site.sql(f"SELECT date, count(*) AS n, sum({MONEY[name]}) AS money FROM {name} GROUP BY date")
        assert {row["date"]: (row["n"], row["money"]) for row in rows} == {
            day: (count, Decimal(money)) for day, (count, money) in by_day.items()
        }


def test_a_kept_lake_opens_whole_and_its_archive_restores_it(kept):
    def contents():
        daily = "(SELECT date, spend, ad_revenue, attributed_sales, currency, complete FROM ads.daily)"
        names = [*MONEY, "amazon.profiles", "amazon.campaigns_snapshot", daily, "ads.restatements"]
        return {name: kept.sql(f"FROM {name} ORDER BY ALL") for name in names}

    assert_holds_the_truth(kept)
    stored = contents()
    assert all(stored.values())

    shutil.rmtree(kept.lake / "tables")
    kept.cli("rebuild")
    assert contents() == stored


def test_no_day_of_a_kept_lake_is_in_doubt_and_its_rows_still_guard_it(kept):
    assert {state for name in MONEY for state in kept.states(name).values()} == {State.STORED, State.PARTIAL}

    (app,) = kept.sql("SELECT DISTINCT app_id, currency FROM appsflyer.cost_channel")
    deliver(
        kept.folder / "appsflyer", ago(0), 2, [row(ago(1), 10.0, **app), row(ago(2), 10.0, **app)], report="channel"
    )
    kept.fetch("appsflyer")
    assert kept.days_in("appsflyer.cost_channel", State.HELD) == [ago(2), ago(1)]
    assert_holds_the_truth(kept)


@pytest.mark.parametrize("number", range(1, dayfile.FORMAT + 1))
def test_holds_acceptances_and_doubts_stand_as_their_release_left_them(site, number):
    def standing():
        days = site.sql("SELECT date, sum(revenue) AS revenue FROM adx.revenue GROUP BY date")
        states = {str(day): state for (day, _), state in site.states("adx.revenue").items()}
        return {row["date"]: row["revenue"] for row in days}, {day: states[day] for day in judged}

    unpack(site, f"format-{number}-troubled")
    found = json.loads((site.folder / "found.json").read_text())
    # Re-reads have come due since the lake of format 1 was kept.
    judged = {day: state for day, state in found["states"].items() if day < str(ago(7)) or number > 1}
    expected = {row["date"]: Decimal(row["revenue"]) for row in found["days"]}, judged
    assert "held" in judged.values() and (number == 1 or "doubtful" in judged.values())

    assert standing() == expected
    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild")
    assert standing() == expected


def test_an_acceptance_of_format_2_can_be_taken_back(site):
    unpack(site, "format-2-troubled")
    day = ago(6)
    query = f"SELECT sum(revenue) FROM adx.revenue WHERE date = '{day}'"
    accepted = site.value(query)
    site.fetch("adx", days=[day], keep_stored=True, fails=True)  # The lake's own vendor is gone.
    assert site.value(query) == pytest.approx(accepted / Decimal("0.3"))


@pytest.mark.parametrize("command", [["sync"], ["rebuild"], ["status"], ["sql", "FROM adx.revenue"]])
def test_a_newer_format_is_refused_untouched(site, monkeypatch, command):
    def tables():
        return {path: path.read_bytes() for path in (site.lake / "tables").rglob("*.parquet")}

    with monkeypatch.context() as later_release:
        later_release.setattr(dayfile, "FORMAT", dayfile.FORMAT + 1)
        site.configure("adx", days=2).fetch()
    before = tables()
    shutil.rmtree(site.project.settings.home_folder)
    days = ["--from", ago(2)] if command == ["sync"] else []

    assert "Upgrade ad_assets" in site.cli(*command, *days, status=1).stderr
    assert before and tables() == before
