"""Proxies, private CAs and .netrc, for every client."""

import base64
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ad_assets import http
from ad_assets.cli import doctor
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.sandbox import World
from ad_assets_tests.proxy import LOGIN, Proxy
from ad_assets_tests.site import ONE_REPORT


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


@pytest.fixture(autouse=True)
def netrc(tmp_path, isolated_environment):
    (tmp_path / "netrc").write_text("default login someone password of-another-service\n")
    os.environ["NETRC"] = str(tmp_path / "netrc")


@pytest.fixture
def proxy(tmp_path, site, sandbox, s3_server, monkeypatch):
    """All that the site names is behind it: vendors, the ECB, the lake and a secret."""
    monkeypatch.setattr(doctor, "_PATIENCE_SECONDS", 120)  # for a busy machine
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_ca_bundle"))]:
        del os.environ[name]
    site.configure("adx", days=3, amazon=ONE_REPORT, currency="EUR", **s3_server.lake_settings())
    key = os.environ[site.settings["adx"]["credentials"].removeprefix("env:")]
    site.change(adx={"credentials": s3_server.new_secret(key.replace("http://", "https://"))})
    site.settings_file.write_text(site.settings_file.read_text().replace("http://", "https://"))
    with Proxy(tmp_path) as running:
        os.environ.update(HTTPS_PROXY=running.url, AWS_ENDPOINT_URL=s3_server.url.replace("http://", "https://"))
        yield running


def test_a_sync_goes_through_the_proxy_trusts_its_ca_and_sends_no_login_of_netrc(site, proxy):
    os.environ["REQUESTS_CA_BUNDLE"] = str(proxy.certificate)
    site.cli("doctor")
    site.fetch()
    site.assert_true("adx.revenue")
    for sign in (b":fetchRows", b"/reporting/reports", b"eurofxref", b"GetSecretValue", b"/lake/tables/"):
        assert sign in proxy.sent
    assert b"Basic " not in proxy.sent


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_the_aws_clients_of_dagsters_runs_trust_the_ca_too(proxy, variable):
    os.environ[variable] = str(proxy.certificate)
    assert dagster_aws_client("secretsmanager").list_secrets()["SecretList"]
    assert dagster_aws_client("s3").list_buckets()["Buckets"]


@pytest.mark.parametrize(
    ("change", "cure"),
    [({}, "REQUESTS_CA_BUNDLE"), ({"REQUESTS_CA_BUNDLE": "missing.pem"}, "REQUESTS_CA_BUNDLE"), (None, "HTTPS_PROXY")],
    ids=["unknown CA", "no such file", "wrong login"],
)
def test_doctor_names_the_variable_to_set(site, proxy, change, cure):
    os.environ.update({"HTTPS_PROXY": proxy.url.replace("me:", "you:")} if change is None else change)
    output = site.cli("doctor", status=1).output
    failures = {line.split()[1]: line for line in output.splitlines() if line.startswith("FAIL")}
    for subject in ("Lake", "AdX", "Amazon", "Exchange"):
        assert cure in failures[subject]
    assert LOGIN.partition(":")[2] not in output


def test_only_our_own_login_is_sent_and_not_past_a_redirect_to_another_host():
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_response(302 if self.path == "/away" else 200)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server, http.Session() as session:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        session.get(f"http://127.0.0.1:{server.server_port}/away", headers={"Authorization": "Bearer ours"})
        session.get(f"http://hook:word@127.0.0.1:{server.server_port}/")
        server.shutdown()
    assert logins == ["Bearer ours", None, f"Basic {base64.b64encode(b'hook:word').decode()}"]
