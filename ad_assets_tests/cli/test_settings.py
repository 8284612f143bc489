import os

import pytest

from ad_assets.settings import Settings


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"adx": {"lookback_day": 3}}, "adx.lookback_day is not a setting. Did you mean lookback_days"),
        ({"adx": {"network_codes": ["12/../3"]}}, "adx.network_codes.0"),
        ({"adx": {"reports": {"mine": {"metrics": ["AD_EXCHANGE_REVENU"]}}}}, "Try AD_EXCHANGE_REVENUE"),
        ({"amazon": {"reports": ["sp_campaign"]}}, "Try sp_campaigns"),
        ({"amazon": {"columns": {"sp_campaigns": ["costs"]}}}, "Try cost"),
        ({"postgres": {"url": "postgresql://me:hunter2@db/ads"}}, "postgres.url: write a reference"),
        ({"_env_prefix": "X_"}, "_env_prefix is not a setting"),
        ({"__pydantic_self__": 1}, "__pydantic_self__ is not a setting"),
        ({"LAKE": "here"}, "LAKE is not a setting. Did you mean lake"),
        ({"adx": {"lookback_days": True}}, "adx.lookback_days: write a number"),
        ({"amazon": {"poll_seconds": True}}, "amazon.poll_seconds: write a number"),
        ({"amazon": {"poll_seconds": float("inf")}}, "amazon.poll_seconds: Input should be a finite number"),
        ({"start_date": "soon"}, "start_date"),
        ({"lake": "gs://bucket"}, "neither a folder nor an s3:// address"),
    ],
)
def test_bad_settings_get_the_cause_and_exit_2(site, changes, cause):
    message = site.configure("adx", **changes).cli("sync", status=2).stderr

    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["adx.revenu"], "Try adx.revenue"),
        (["amazon"], "not a source or table that the settings switch on"),
        (["--from", "2027-01-12", "--to", "2027-01-11"], "Swap them"),
        (["--from", "2027-01-04"], "before start_date"),
        (["--from", "2027-01-15"], "in the future"),
        (["--profile", "1"], "1 is not among the accounts"),
    ],
)
def test_bad_arguments_get_the_cause_and_exit_2(site, arguments, cause):
    assert cause in site.configure("adx").cli("sync", *arguments, status=2).stderr


def test_an_unknown_profile_lists_the_known_ones(site, sandbox):
    assert sandbox.world.profiles[0].id in site.configure("amazon").cli("sync", "--profile", "1", status=2).stderr


def test_no_settings_file_points_to_init(site):
    assert "ad-assets init" in site.cli("sql", "SELECT 1", status=2).stderr


def test_the_environment_overrides_one_key_and_keeps_the_rest(site, sandbox):
    site.configure("amazon", "appsflyer")
    os.environ.update(AD_ASSETS_AMAZON__LOOKBACK_DAYS="9", AD_ASSETS_APPSFLYER__SOURCE="elsewhere")
    settings = Settings.load()

    assert (settings.amazon.lookback_days, settings.amazon.logins) == (
        9,
        sandbox.settings()["amazon"]["logins"],
    )
    assert settings.appsflyer.location == "elsewhere"


def test_a_stray_variable_switches_no_source_on(site):
    site.configure("amazon")
    os.environ["AD_ASSETS_ADX__POLL_SECONDS"] = "1"

    assert list(Settings.load().sections) == ["amazon"]


def test_a_secret_in_a_file_is_found_beside_the_settings(site, sandbox):
    variable = sandbox.settings()["adx"]["credentials"].removeprefix("env:")
    site.configure(adx={"credentials": "file:key.json"})
    assert "file:key.json is missing" in site.fetch(fails=True)

    (site.folder / "key.json").write_text(os.environ[variable])
    site.fetch()
    site.assert_true("adx.revenue")
