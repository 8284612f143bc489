import os
import socket

import pytest

from ad_assets.cli import doctor
from ad_assets.lake.s3 import Bucket
from ad_assets.sandbox import SECRET_MARKER
from ad_assets_tests.servers import POSTGRES_PASSWORD, free_port
from ad_assets_tests.site import SOURCES, ago


@pytest.fixture(autouse=True)
def configured(site, sandbox, monkeypatch):
    monkeypatch.setattr(doctor, "_PATIENCE_SECONDS", 120)  # for a busy machine
    sandbox.deliver(ago(0))
    site.configure(*SOURCES)


def failures(site):
    result = site.cli("doctor", status=1)
    lines = result.stdout.splitlines()
    assert all(line.startswith(("ok  ", "FAIL")) for line in lines), lines
    assert SECRET_MARKER not in result.output
    assert POSTGRES_PASSWORD not in result.output
    return [line for line in lines if line.startswith("FAIL")]


def test_all_is_well_gives_one_line_each_and_orders_only_adxs_trials(site, sandbox, world, database):
    site.change(postgres={"url": "env:DATABASE_URL"}, alerts={"webhook": "env:SANDBOX_WEBHOOK_URL"})
    lines = site.cli("doctor").stdout.splitlines()
    subjects = ["Lake", "Home", "Postgres", "AdX", "AdX", "AppsFlyer", "Amazon", "Amazon", "Exchange"]
    subjects += ["Currencies", "Alerts"]
    assert [line.split()[1].rstrip(":") for line in lines] == subjects
    assert world.networks[1].name in lines[4]
    assert not site.calls("amazon.*.create") + site.calls("*webhook") + site.calls("adx.rows")
    site.cli("doctor")
    assert len(site.calls("adx.reports.create")) <= len(world.networks)  # Google deletes no stored report
    assert not list(site.lake.rglob("doctor-*"))


def test_a_missing_secret_names_the_variable(site):
    del os.environ["SANDBOX_AMAZON_LOGIN_2"]
    (line,) = failures(site)
    assert "is missing. Set the environment variable SANDBOX_AMAZON_LOGIN_2" in line


def test_a_dead_refresh_token_points_to_init(site, sandbox, world):
    sandbox.behaviour.dead_logins.add(world.logins[0].client_id)
    (line,) = failures(site)
    assert all(part in line for part in ("SANDBOX_AMAZON_LOGIN_1", "refresh token", "ad-assets init"))


def test_an_unknown_service_account_is_named_with_its_network(site, sandbox, world):
    sandbox.behaviour.unknown_networks.add(world.networks[1].code)
    (line,) = failures(site)
    assert world.networks[1].code in line
    assert "Add reports@pixel-harbor.iam.gserviceaccount.com as a user" in line


def test_a_disabled_api_is_not_taken_for_missing_rights(site, sandbox):
    sandbox.behaviour.api_disabled = True
    assert ["enable admanager.googleapis.com" in line for line in failures(site)] == [True, True]


@pytest.mark.parametrize(
    ("place", "said"), [("empty", "is empty"), ("nowhere", "does not exist"), (".", "wrong prefix")]
)
def test_appsflyer_prefixes_are_told_apart(site, place, said):
    (site.folder / "empty").mkdir()
    (line,) = failures(site.change(appsflyer={"source": place}))
    assert said in line


@pytest.mark.parametrize("ignored", [lambda tag: tag == "", bool], ids=["If-None-Match", "If-Match"])
def test_a_store_that_ignores_either_condition_fails(site, s3_server, monkeypatch, ignored):
    site.change(**s3_server.lake_settings()).cli("doctor")
    put = Bucket.put
    monkeypatch.setattr(
        Bucket,
        "put",
        lambda self, key, body, expect: put(self, key, body, None if ignored(expect) else expect),
    )
    (line,) = failures(site)
    assert "ignores conditional puts" in line


def test_all_that_is_unreachable_is_listed_in_one_run(site):
    nowhere = f"127.0.0.1:{free_port()}"
    os.environ["DATABASE_URL"] = f"postgresql://me:{POSTGRES_PASSWORD}@{nowhere}/ads"
    down = {"endpoint": f"http://{nowhere}"}
    site.change(postgres={"url": "env:DATABASE_URL"}, adx=down, amazon=down, ecb_url=f"http://{nowhere}")
    site.change(lake="s3://b/l", s3={"endpoint_url": down["endpoint"]})
    lake, postgres, *vendors, rates, currencies, _ = failures(site)
    assert "s3://b/l" in currencies
    assert "Check the bucket's name, the endpoint" in lake
    assert "Postgres is unreachable" in postgres
    assert ["cannot be reached" in line for line in vendors] == [True] * 4
    assert "cannot be fetched" in rates


def test_a_silent_server_is_given_up_on(site, monkeypatch):
    monkeypatch.setattr(doctor, "_PATIENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.configure(adx={"endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        assert ["No answer within" in line for line in failures(site) if "AdX" in line] == [True, True]


def test_settings_without_a_source_point_to_init(site):
    (line,) = failures(site.configure())
    assert "ad-assets init" in line
