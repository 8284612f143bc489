"""Runs the guide's own code and commands against a small Acme."""

import os
import re
import shlex
import shutil
import sys
import threading
import tomllib
from collections import Counter
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import ModuleType
from urllib.parse import parse_qsl, urlsplit

import dagster as dg
import pytest

import ad_assets.sources
from ad_assets import build_definitions
from ad_assets.settings import Settings
from ad_assets_tests.docs.pages import DOCS, ROOT, code_blocks
from ad_assets_tests.site import ago

GUIDE = DOCS / "adding-a-source.md"
TOKEN = "acme-marked-token"


class Acme(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cents = {
            (str(ago(age)), account, campaign): 1000 * age + 10 * int(account) + len(campaign)
            for age in range(6)
            for account in ("42", "43")
            for campaign in ("007", str(2**64 - 1))
        }
        self.calls, self.refused, self.lost_rows = [], set(), 0

    def totals(self):
        sums = Counter()
        for (day, account, _), cents in self.cents.items():
            sums[day, account] += cents
        return {key: Decimal(cents) / 100 for key, cents in sums.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        acme, address = self.server, urlsplit(self.path)
        account, query = re.fullmatch(r"/accounts/(\d+)/spend", address.path)[1], dict(parse_qsl(address.query))
        acme.calls.append((account, query["from"], query["to"]))
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or account in acme.refused:
            self.send_error(403)
            return
        rows = [
            f"{day},{campaign},3,{cents // 100}.{cents % 100:02},EUR\n"
            for (day, owner, campaign), cents in acme.cents.items()
            if owner == account and query["from"] <= day <= query["to"]
        ]
        self.send_response(200)
        self.send_header("X-Row-Count", str(len(rows)))
        self.end_headers()
        self.wfile.write("".join(["date,campaign_id,clicks,spend,currency\n", *rows[acme.lost_rows :]]).encode())

    def log_message(self, *_):
        pass


def files(language):
    """Each block names its file in its first line."""
    return dict(block.removeprefix("# ").split("\n", 1) for block in code_blocks(GUIDE, language))


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if not line.startswith("+"))
        assert text.count(before) == 1, before
        text = text.replace(before, "".join(line[1:] for line in lines))
    return text


@pytest.fixture
def guide_followed(tmp_path, monkeypatch):
    """The new folder and the edited settings.py take effect, and the checkout stays as it is."""
    for name, code in files("python").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(code)
    monkeypatch.setattr(
        ad_assets.sources, "__path__", [*ad_assets.sources.__path__, str(tmp_path / "ad_assets/sources")]
    )
    ((name, diff),) = files("diff").items()
    edited = ModuleType("edited_settings")
    exec(patched((ROOT / name).read_text("utf-8"), diff), vars(edited))
    monkeypatch.setattr(Settings, "load", edited.Settings.load)
    yield
    for module in [module for module in sys.modules if module.startswith("ad_assets.sources.acme")]:
        del sys.modules[module]


@pytest.fixture
def acme(clock, site, guide_followed):
    (block,) = code_blocks(GUIDE, "toml")
    os.environ["ACME_TOKEN"] = TOKEN
    with Acme() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        section = tomllib.loads(block)["acme"] | {"endpoint": f"http://127.0.0.1:{server.server_port}"}
        site.configure(acme=section)
        yield server
        server.shutdown()


def stored(site):
    rows = site.sql("SELECT date, account_id, sum(spend) AS spend FROM acme.spend GROUP BY ALL")
    return {(row["date"], row["account_id"]): row["spend"] for row in rows}


def test_the_source_syncs_restates_and_rebuilds(site, acme, clock):
    (block,) = code_blocks(GUIDE, "sh")
    sync, sql, status, rebuild = (shlex.split(line)[1:] for line in block.splitlines())

    first = acme.totals()
    site.cli(*sync)
    assert stored(site) == first
    assert str(first[str(ago(1)), "42"]) in site.cli(*sql).stdout
    assert "acme.spend" in site.cli(*status, "--check").stdout
    assert {row["campaign_id"] for row in site.sql("FROM acme.spend")} == {"007", str(2**64 - 1)}
    with site.instance() as instance:
        assert instance.get_materialized_partitions(dg.AssetKey(["acme", "spend"])) == {day for day, _ in first}

    day = str(ago(1))
    acme.cents[day, "42", "007"] -= 125
    acme.calls.clear()
    clock.shift(24 * 3600)
    site.cli(*sync)
    assert acme.calls == [(account, str(ago(3)), str(ago(0))) for account in ("42", "43")]
    assert stored(site) == acme.totals() != first
    changes = "SELECT date, account_id, old_value, new_value FROM ads.restatements WHERE table_name = 'acme.spend'"
    restated = [(day, "42", first[day, "42"], first[day, "42"] - Decimal("1.25"))]
    assert [tuple(row.values()) for row in site.sql(changes)] == restated

    shutil.rmtree(site.lake / "tables")
    acme.calls.clear()
    site.cli(*rebuild)
    assert stored(site) == acme.totals()
    assert [tuple(row.values()) for row in site.sql(changes)] == restated
    assert acme.calls == []


def test_a_refused_account_and_a_short_answer_replace_nothing(site, acme):
    site.fetch()
    first, days = acme.totals(), [ago(2), ago(1)]
    acme.cents = {key: cents + 1 for key, cents in acme.cents.items()}

    acme.lost_rows = 1
    assert "4 rows were announced and 3 came" in site.fetch(days=days, fails=True)
    assert stored(site) == first

    acme.lost_rows, acme.refused = 0, {"42"}
    assert "Acme refuses account 42" in site.fetch(days=days, fails=True)
    assert stored(site) == first | {(str(day), "43"): acme.totals()[str(day), "43"] for day in days}


def test_the_source_gets_a_schedule_and_a_sensor(site, acme):
    definitions = build_definitions(site.settings_file)

    assert definitions.resolve_schedule_def("ad_assets_acme_schedule").job_name == "ad_assets_acme"
    assert definitions.resolve_sensor_def("ad_assets_acme_gaps").job_name == "ad_assets_acme"
