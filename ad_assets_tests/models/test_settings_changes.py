"""History keeps counting whatever happens to the settings, and a lake serves one set of them."""

import os
import shutil
import socket
from datetime import timedelta

import pytest

from ad_assets.errors import BadUsage
from ad_assets.sandbox import World
from ad_assets_tests.models.books import FRIDAY, SATURDAY, catch_up, daily, expected, keep_in_a_file, same_cents, start
from ad_assets_tests.site import ONE_REPORT, ago


@pytest.fixture
def world():
    return World(networks=2, profiles=1)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_history_keeps_counting_in_one_currency_when_sources_go_and_start_date_moves_on(site, clock):
    start(site, "adx", "appsflyer", amazon=ONE_REPORT)
    site.settings["currency"] = "GBP"
    books = {day: expected(site, day) for day in (FRIDAY, SATURDAY)}
    del site.settings["appsflyer"], site.settings["amazon"]
    kept, removed = site.settings["adx"]["network_codes"]
    site.change(adx={"network_codes": [kept]}, start_date=ago(1))
    clock.shift(timedelta(days=2))
    shutil.rmtree(site.lake / "state")
    catch_up(site)

    rows = daily(site)
    assert {row["currency"] for row in rows.values()} == {"GBP"}
    assert all(same_cents(rows[day][column], amount) for day in books for column, amount in books[day].items())
    assert [day for day, row in rows.items() if not row["complete"]] == [ago(0)]
    assert site.value("SELECT state FROM ads.accounts WHERE source = 'amazon'") == "ended"
    assert site.value(f"SELECT state FROM ads.accounts WHERE account_id = '{removed}'") == "ended"
    assert "SANDBOX" not in (site.lake / "raw/ads/sources.json").read_text()

    before = contents(site.lake)
    site.cli("status", "--check"), site.project.models.compute(site.project.table("ads.daily"), [FRIDAY])
    assert contents(site.lake) == before

    for source in ("appsflyer", "amazon"):
        site.cli("forget", "--table", source, "--yes")
    assert site.value("SELECT count(*) FROM ads.spend") == 0
    assert [path for source in ("appsflyer", "amazon") for path in site.lake.glob(f"*/{source}/*")] == []


@pytest.mark.parametrize(("was", "spend"), [("renamed", 5), ("removed", 10)])
def test_a_file_table_that_leaves_the_settings_waits_until_the_user_says_why(site, was, spend):
    start(site, files=keep_in_a_file(site, f"{FRIDAY},5,USD"))
    site.settings["files"] = {"other": site.settings["files"]["fees"] | {"path": "./fees.csv"}}
    catch_up(site.change())
    assert [daily(site)[day]["complete"] for day in (FRIDAY, SATURDAY)] == [False, True]
    for command in (["status", "--check"], ["doctor"]):
        assert "forget --table files.fees" in " ".join(site.cli(*command, status=1).stdout.split())

    if was == "renamed":
        site.cli("forget", "--table", "files.fees", "--yes")
    else:
        catch_up(site.change(files={"fees": {"enabled": False}}))
    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild")
    assert (daily(site)[FRIDAY]["spend"], daily(site)[FRIDAY]["complete"]) == (spend, True)
    site.cli("status", "--check")


def test_a_table_that_is_switched_on_is_not_forgotten(site):
    start(site, "adx")
    for name, cause in (
        ("adx.revenue", "Take it out"),
        ("ads", "computed"),
        ("amazon", "nothing of"),
        ("../x", "nothing"),
    ):
        assert cause in site.cli("forget", "--table", name, "--yes", status=2).stderr


class TestTwoSettingsFiles:
    @pytest.fixture(autouse=True)
    def first(self, site):
        site.configure("adx", "appsflyer", days=1).project.claim_lake()
        return site.settings_file

    def use(self, site, name, **changes):
        site.settings_file = site.folder / name
        os.environ["AD_ASSETS_CONFIG"] = str(site.settings_file)
        return site.change(**changes).project

    def test_a_rival_is_refused_before_anything_is_written(self, site, first):
        before = contents(site.lake)
        self.use(site, "second.toml", currency="EUR")
        said = site.cli("sync", status=2).stderr
        assert first.name in said and "--take-over" in said
        site.cli("rebuild", status=2)
        assert contents(site.lake) == before

    def test_after_a_hand_over_the_earlier_file_is_refused(self, site, first):
        self.use(site, "second.toml", currency="EUR")
        site.cli("sync", "ads.fx_rates", "--take-over")
        with pytest.raises(BadUsage, match=r"second\.toml"):
            self.use(site, first.name, currency="USD").claim_lake()

    def test_a_file_that_is_edited_moved_or_released_anew_is_no_rival(self, site, first):
        for currency in ("EUR", "USD", "EUR", "USD"):
            self.use(site, first.name, currency=currency).claim_lake()
        first.unlink()
        self.use(site, "moved.toml", currency="GBP").claim_lake()
        self.use(site, "laptop.toml", adx={"credentials": "file:key.json", "poll_seconds": 9}).claim_lake()
        self.use(site, "release.toml", clients={"acme": {"adx": ["1"]}}).claim_lake()
        del site.settings["clients"]
        assert self.use(site, "moved.toml").claim_lake() is None

    def test_no_redeploy_or_rollback_is_refused(self, site, first, monkeypatch):
        for host, currency in enumerate(["EUR", "USD"] * 3):
            monkeypatch.setattr(socket, "gethostname", lambda host=host: f"pod-{host}")
            self.use(site, f"release-{host}.toml", currency=currency).claim_lake()
            assert f"pod-{host}" in (site.lake / "state/keeper.json").read_text()
