"""`ad-assets demo`, from an empty folder to Dagster's UI."""

import re
import signal
import subprocess

import pytest

from ad_assets.days import between
from ad_assets_tests.browser import chromium_page
from ad_assets_tests.orchestration.served import days_shown_as, serve
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import ago, scratch_files

pytestmark = pytest.mark.real_clock


@pytest.mark.soak
def test_the_demo_ends_in_thirty_green_days_of_each_source_and_spares_the_users_own_lake(site):
    site.configure("adx")
    with chromium_page() as page, serve(site, "demo") as demo:
        for asset in ("adx/revenue", "appsflyer/cost_channel", "amazon/sp_campaigns", "ads/daily"):
            page.set_viewport_size({"width": 1440, "height": 1600})  # only the days in view are drawn
            page.goto(f"{demo.url}/assets/{asset}?view=partitions")
            assert set(map(str, between(ago(30), ago(1)))) <= set(days_shown_as(page, "Materialized")), asset
        hint = re.search(r"Try: (.*)", demo.output)[1]
        assert str(ago(30)) in subprocess.check_output(hint, shell=True, cwd=site.folder, text=True)
        assert demo.stop(signal.SIGTERM) == 0
    assert "Traceback" not in demo.output
    assert scratch_files(site.folder / ".ad_assets_demo" / ".ad_assets") == []
    assert (site.folder / ".ad_assets_demo" / "report.html").exists()
    assert not site.lake.exists() and not site.sandbox.requests


def test_ctrl_c_in_the_middle_of_the_demos_sync_leaves_nothing(site):
    home = site.folder / ".ad_assets_demo" / ".ad_assets"
    with serve(site, "demo", until="Syncing") as demo:
        wait_until(lambda: any(home.glob("scratch/*.adx")), 120, 0.02)
        assert demo.stop() == 130
    assert "Traceback" not in demo.output
    assert scratch_files(home) == []


def test_the_demo_does_not_empty_a_folder_that_is_not_its_own(site, monkeypatch):
    (own := site.folder / ".ad_assets_demo" / "mine").mkdir(parents=True)
    monkeypatch.chdir(site.folder)
    assert "was not made by the demo" in site.cli("demo", "--no-ui", status=2).stderr
    assert own.exists()
