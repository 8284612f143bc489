"""Installs the guide's own package, and runs its commands against a small Acme."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import tomllib
from collections import Counter
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from ad_assets import build_definitions
from ad_assets.cli.init import init
from ad_assets.cli.init.terminal import Terminal
from ad_assets.sandbox import World
from ad_assets_tests.docs.pages import DOCS, code_blocks
from ad_assets_tests.packages import Packages
from ad_assets_tests.site import ago

GUIDE = DOCS / "adding-a-source.md"
TOKEN = "acme-marked-token"
ACCOUNTS = ("eu-42", "us-43")


class Acme(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cents = {
            (str(ago(age)), account, campaign): 1000 * age + 10 * int(account[3:]) + len(campaign)
            for age in range(6)
            for account in ACCOUNTS
            for campaign in ("007", str(2**64 - 1))
        }
        self.calls, self.refused, self.hiccups, self.page = [], set(), [], None

    def totals(self):
        sums = Counter()
        for (day, account, _), cents in self.cents.items():
            sums[day, account] += cents
        return {key: Decimal(cents) / 100 for key, cents in sums.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        acme, address = self.server, urlsplit(self.path)
        account, query = re.fullmatch(r"/accounts/(.+)/spend", address.path)[1], dict(parse_qsl(address.query))
        acme.calls.append((account, query["from"], query["to"]))
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or account in acme.refused:
            self.send_error(403)
            return
        if acme.hiccups:
            self.send_error(acme.hiccups.pop())
            return
        rows = [
            f"{day},{campaign},3,{cents // 100}.{cents % 100:02},EUR\n"
            for (day, owner, campaign), cents in acme.cents.items()
            if owner == account and query["from"] <= day <= query["to"]
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(acme.page or "".join(["Day,Campaign ID,clicks,Cost,currency\n", *rows]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Each block of the package names its file in its first line."""
    source, target = tmp_path_factory.mktemp("acme-ads"), tmp_path_factory.mktemp("site-packages")
    for block in code_blocks(GUIDE, "toml")[:1] + code_blocks(GUIDE, "python"):
        name, text = block.removeprefix("# ").split("\n", 1)
        (source / name).write_text(text)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, source], check=True)
    return target


@pytest.fixture
def acme(installed, clock, site, monkeypatch):
    monkeypatch.chdir(site.folder)
    os.environ["ACME_TOKEN"] = TOKEN
    with Packages(installed), Acme() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        local = {"endpoint": f"http://127.0.0.1:{server.server_port}", "poll_seconds": 0.01}
        site.configure(acme=section() | local, currency="EUR")
        yield server
        server.shutdown()


def section():
    return tomllib.loads(code_blocks(GUIDE, "toml")[1])["acme"]


def stored(site):
    rows = site.sql("SELECT date, account_id, sum(spend) AS spend FROM acme.spend GROUP BY ALL")
    return {(row["date"], row["account_id"]): row["spend"] for row in rows}


def test_its_money_is_counted_reported_restated_and_rebuilt(site, acme, clock):
    (block,) = code_blocks(GUIDE, "sh")
    sync, sql, status, report, rebuild = (shlex.split(line)[1:] for line in block.splitlines())

    first, day = acme.totals(), str(ago(1))
    site.cli(*sync)
    assert stored(site) == first
    assert {row["campaign_id"] for row in site.sql("FROM ads.spend")} == {"007", str(2**64 - 1)}
    daily = {str(ago(age)): sum(first[str(ago(age)), account] for account in ACCOUNTS) for age in range(6)}
    assert site.sql(sql[1]) == [
        {"date": each, "spend": daily[each], "complete": each != str(ago(0))} for each in sorted(daily)
    ]
    assert "acme.spend" in site.cli(*status, "--check").stdout
    site.cli(*report, "--from", ago(5), "--to", day)
    page = (site.folder / "report.html").read_text("utf-8")
    assert "Acme" in page
    assert f"{sum(daily.values()) - daily[str(ago(0))]:,.2f}" in page

    acme.cents[day, "eu-42", "007"] -= 125
    acme.calls.clear()
    clock.shift(24 * 3600)
    site.cli(*sync)
    assert acme.calls == [(account, str(ago(3)), str(ago(0))) for account in ACCOUNTS]
    assert site.value(f"SELECT spend FROM ads.daily WHERE date = '{day}'") == daily[day] - Decimal("1.25")

    shutil.rmtree(site.lake / "tables")
    acme.calls.clear()
    site.cli(*rebuild)
    assert stored(site) == acme.totals() != first
    assert acme.calls == []


def test_a_hiccup_is_ridden_out_and_a_refusal_or_a_wrong_page_replaces_nothing(site, acme):
    acme.hiccups = [503, 429]
    site.fetch()
    first, days = acme.totals(), [ago(2), ago(1)]
    acme.cents = {key: cents + 1 for key, cents in acme.cents.items()}

    acme.page = b"Down for maintenance\n"
    assert "fails the header check" in site.fetch(days=days, fails=True)
    assert stored(site) == first

    acme.page = b"Day,Campaign ID,Cost,spend,currency\n"
    assert "Cost and spend both stand for spend" in site.fetch(days=days, fails=True)

    acme.page, acme.refused = None, {"eu-42"}
    assert "Acme's account eu-42 is refused" in site.fetch(days=days, fails=True)
    assert stored(site) == first | {(str(day), "us-43"): acme.totals()[str(day), "us-43"] for day in days}
    site.fetch("ads")
    assert site.value(f"SELECT complete FROM ads.daily WHERE date = '{ago(1)}'") is False


def test_init_asks_for_it(site, sandbox, acme, monkeypatch):
    os.environ["AD_ASSETS_ECB_URL"] = sandbox.settings()["ecb_url"]
    answers = {"Where Acme's token is kept (Enter skips Acme)": "env:ACME_TOKEN", "Acme's accounts": "eu-42 us-43"}
    monkeypatch.setattr(Terminal, "prompt", lambda _, question, default, hidden: answers.get(question, default))

    init({}, interactive=True, force=True, renew=False)

    assert tomllib.loads(site.settings_file.read_text())["acme"] == section()


def test_the_source_gets_a_schedule_and_a_sensor(site, acme):
    definitions = build_definitions(site.settings_file)

    assert definitions.resolve_schedule_def("ad_assets_acme_schedule").job_name == "ad_assets_acme"
    assert definitions.resolve_sensor_def("ad_assets_acme_gaps").job_name == "ad_assets_acme"


GAMES = """
from ad_assets import sdk

COLUMNS = (
    sdk.Column("date", sdk.ColumnType.DATE, "", required=True),
    *(sdk.Column(name, sdk.ColumnType.TEXT, "") for name in ("account_id", "bundle_id", "geo", "currency")),
    sdk.Column("revenue", sdk.ColumnType.MONEY, "", required=True),
)
EARNINGS = sdk.Table("games.earnings", "", COLUMNS, account="account_id", totals=("revenue",))

{feeds}

class Games(sdk.Source):
    name, label, tables, feeds = "games", "Games", [EARNINGS], feeds

    def policies(self, table):
        return [sdk.RollingPolicy("one", retention_days=90, restated_days=3)]

    def fetch(self, work, scratch):
        from ad_assets.days import now
        for item in work:
            rows = [f"{{day}},one,com.gem,{{rest}},USD" for day in item.days for rest in ("DE,3", "US,4")]
            text = "\\n".join(["date,account_id,bundle_id,geo,revenue,currency", *rows])
            yield item.answer(text.encode(), "csv", now())

    def decode(self, table, manifest, payloads):
        return [sdk.read_csv(table, payload) for payload in payloads]

PLUGIN = sdk.Plugin(Games, sdk.SourceSettings)
"""


def test_revenue_by_app_is_broken_down_and_counted_once(site, tmp_path):
    (feeds,) = code_blocks(GUIDE, "py")
    with Packages(tmp_path / "packages") as packages:
        packages.add("games", "games", GAMES.format(feeds=feeds))
        site.configure(days=1, games={}, currency="USD").fetch("games", "ads")

        assert site.value(f"SELECT ad_revenue FROM ads.daily WHERE date = '{ago(1)}'") == 7
        assert site.sql(f"SELECT app, country, revenue FROM ads.profit WHERE date = '{ago(1)}' ORDER BY country") == [
            {"app": "com.gem", "country": "DE", "revenue": 3},
            {"app": "com.gem", "country": "US", "revenue": 4},
        ]
