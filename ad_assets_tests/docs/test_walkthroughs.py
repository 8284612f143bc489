"""Runs each walkthrough's commands against the sandbox, and compares what they print with what the page shows."""

import doctest
import os
import re
import shlex
import tomllib
from datetime import UTC, datetime, timedelta

import pytest

from ad_assets.sandbox import World
from ad_assets.sandbox.sandbox import WEBHOOK_VARIABLE
from ad_assets_tests.cli.test_init import lead_to_the_sandbox
from ad_assets_tests.docs.pages import DOCS, code_blocks
from ad_assets_tests.site import ONE_REPORT


class Walkthrough:
    """A reader who follows one page, and must have run all of its commands by the end."""

    def __init__(self, site, name):
        self.site, self.page = site, DOCS / "walkthroughs" / f"{name}.md"
        self.consoles, self.sections = code_blocks(self.page, "console"), code_blocks(self.page, "toml")

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        assert error or (self.consoles, self.sections) == ([], [])

    def run(self, blocks=1):
        for _ in range(blocks):
            for command, shown in re.findall(r"^\$ ad-assets (.*)\n((?:[^$\n].*\n|\n)*)", self.consoles.pop(0), re.M):
                assert_shows(shown, self.site.cli(*shlex.split(command)).output)

    def edit_settings(self):
        self.site.change(**tomllib.loads(self.sections.pop(0)))


def assert_shows(shown, printed):
    """Three dots on the page stand for any text."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), printed


@pytest.fixture(autouse=True)
def working_folder(site, monkeypatch):
    monkeypatch.chdir(site.folder)


@pytest.fixture
def world():
    return World(networks=1, profiles=2, logins=1)


def test_the_first_hour(site, sandbox, world):
    lead_to_the_sandbox(sandbox)
    os.environ["AMAZON_ADS"] = os.environ[world.logins[0].variable]

    with Walkthrough(site, "first-hour") as reader:
        reader.run(4)

    site.settings = tomllib.loads(site.settings_file.read_text())
    site.assert_true("amazon.sp_campaigns")


def test_an_alert(site, sandbox, clock):
    def revenue():
        return site.value("SELECT sum(revenue) FROM adx.revenue WHERE date = '2027-01-10'")

    def lower(rows):
        for row in rows:
            if row["DATE"] == 20270110:
                row["AD_EXCHANGE_REVENUE"] /= 10

    site.configure("adx", alerts={"webhook": f"env:{WEBHOOK_VARIABLE}"}).fetch()
    old = revenue()
    clock.shift(timedelta(days=1))
    sandbox.inject("adx.revenue", edit=lower)
    sandbox.inject("adx.totals", edit=lower)
    site.cli("sync")

    with Walkthrough(site, "alert") as reader:
        assert [f"{each['text']}\n" for each in sandbox.messages] == code_blocks(reader.page, "text")
        reader.run()
        assert revenue() == old
        reader.run()
        assert revenue() < old / 9
        reader.run(2)
        assert revenue() == old


@pytest.mark.parametrize("moment", [datetime(2027, 1, 4, 12, tzinfo=UTC)])
def test_month_end(site, sandbox, world, clock):
    def refund(rows):
        for row in rows:
            if row["date"] == "2026-12-20":
                row["cost"] -= 10

    acme = world.profiles[0].id
    site.configure(days=34, amazon=ONE_REPORT, clients={"acme": {"amazon": [acme]}})

    with Walkthrough(site, "month-end") as reader:
        reader.run(2)
        clock.shift(timedelta(days=7))
        sandbox.inject("amazon.sp_campaigns", edit=refund, account=acme)
        site.fetch("amazon", "ads")
        reader.run(2)

    assert {path.name for path in site.folder.glob("*.xlsx")} == {"close-2026-12.xlsx", "close-2026-12-acme.xlsx"}


def test_a_client_comes_and_goes(site, world):
    def accounts():
        return {row["account_id"] for row in site.sql("SELECT DISTINCT account_id FROM ads.spend")}

    other, acme = (profile.id for profile in world.profiles)
    site.configure(days=2, amazon=ONE_REPORT, clients={"bolt": {"amazon": [other]}})

    with Walkthrough(site, "clients") as reader:
        reader.run()
        reader.edit_settings()
        reader.run()
        page = (site.folder / "acme.html").read_text("utf-8")
        assert "Acme Ltd" in page and other not in page
        reader.edit_settings()
        site.fetch("amazon", "ads")
        assert accounts() == {other, acme}
        reader.run()
        assert accounts() == {other}
