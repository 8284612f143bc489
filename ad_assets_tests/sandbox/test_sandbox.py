"""The sandbox is only worth testing against if it is strict, repeatable and equal to its own truth."""

import csv
import gzip
import io
import json
import zipfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pyarrow.parquet as pq
import pytest
import requests
import time_machine
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.service_account import Credentials

from ad_assets.sandbox import REAL_V1_QUOTA, SECRET_MARKER, WEBHOOK_VARIABLE, Sandbox, World
from ad_assets.sandbox.amazon.catalogue import CATALOGUE

NOW = datetime(2027, 1, 20, 12, tzinfo=UTC)
DAY = date(2027, 1, 18)
V3_TYPE = "application/vnd.createasyncreportrequest.v3+json"
V1_BASICS = ["date.value", "advertiserAccount.id", "advertiserAccount.entityId", "budgetCurrency.value"]


@pytest.fixture(autouse=True)
def clock() -> Iterator[time_machine.Traveller]:
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


@pytest.fixture
def sandbox(tmp_path) -> Iterator[Sandbox]:
    with Sandbox(tmp_path) as running:
        yield running


def download(url):
    return json.loads(gzip.decompress(requests.get(url).content), parse_float=Decimal)


class Amazon:
    """Calls as one profile's first login."""

    def __init__(self, sandbox, profile=0):
        self.profile = sandbox.world.profiles[profile]
        login, settings = self.profile.logins[0], sandbox.settings()["amazon"]
        form = json.loads(sandbox.environment[login.variable]) | {"grant_type": "refresh_token"}
        self.url = settings["endpoint"].format(region=self.profile.region)
        self.headers = {
            "Authorization": f"Bearer {requests.post(settings['token_url'], form).json()['access_token']}",
            "Amazon-Advertising-API-ClientId": login.client_id,
            "Amazon-Ads-ClientId": login.client_id,
            "Amazon-Advertising-API-Scope": self.profile.id,
        }

    def call(self, path, body=None, media="application/json"):
        headers = self.headers | {"Content-Type": media, "Accept": media}
        return requests.request("GET" if body is None else "POST", self.url + path, json=body, headers=headers)

    def order(self, table="sp_campaigns", first=DAY, last=DAY, **changes):
        kind = CATALOGUE[table]
        configuration = {
            "adProduct": kind.product,
            "reportTypeId": kind.type_id,
            "groupBy": kind.group_by,
            "columns": kind.columns,
            "timeUnit": "DAILY",
            "format": "GZIP_JSON",
        }
        body = {"startDate": str(first), "endDate": str(last), "configuration": configuration | changes}
        return self.call("/reporting/reports", body, V3_TYPE)

    def poll(self, answer):
        return self.call(f"/reporting/reports/{answer.json()['reportId']}").json()

    def order_v1(self, fields, product="SPONSORED_PRODUCTS", day=DAY):
        only = {"field": "adProduct.value", "comparisonOperator": "EQUALS", "not": False, "values": [product]}
        report = {
            "format": "PARTITIONED_GZIP_JSON",
            "periods": [{"datePeriod": {"startDate": str(day), "endDate": str(day)}}],
            "query": {"fields": V1_BASICS + fields, "filter": {"on": only}},
        }
        accounts = [{"advertiserAccountId": self.profile.account_id}]
        return self.call("/adsApi/v1/create/reports", {"accessRequestedAccounts": accounts, "reports": [report]})

    def parts_v1(self, answer):
        ids = {"reportIds": [answer.json()["success"][0]["report"]["reportId"]]}
        report = self.call("/adsApi/v1/retrieve/reports", ids).json()["success"][0]["report"]
        return [download(part["url"]) for part in report["completedReportParts"]]


def google(sandbox, scope="admanager"):
    key = json.loads(sandbox.environment["SANDBOX_ADX_KEY"])
    scopes = [f"https://www.googleapis.com/auth/{scope}"]
    return AuthorizedSession(Credentials.from_service_account_info(key, scopes=scopes))


def create_adx_report(sandbox, session, **changes):
    day = {"year": DAY.year, "month": DAY.month, "day": DAY.day}
    definition = {
        "reportType": "HISTORICAL",
        "dimensions": ["DATE", "SITE", "DEVICE_CATEGORY_NAME", "AD_UNIT_ID", "AD_UNIT_NAME"],
        "metrics": ["AD_EXCHANGE_REVENUE"],
        "dateRange": {"fixed": {"startDate": day, "endDate": day}},
    }
    url = f"{sandbox.url}/v1/networks/{sandbox.world.networks[0].code}/reports"
    return session.post(url, json={"reportDefinition": definition | changes})


@pytest.mark.parametrize("zone", ["PUBLISHER", "AD_EXCHANGE"])
def test_adx_pages_add_up_to_the_truth(sandbox, zone):
    sandbox.behaviour.page_size = 4
    session, base = google(sandbox), f"{sandbox.url}/v1/"
    report = create_adx_report(sandbox, session, timeZoneSource=zone).json()
    run = session.post(f"{base}{report['name']}:run").json()
    url = f"{base}{session.get(base + run['name']).json()['response']['reportResult']}:fetchRows"
    pages = [session.get(url).json(parse_float=Decimal)]
    while token := pages[-1].get("nextPageToken"):
        pages.append(session.get(url, params={"pageToken": token}).json(parse_float=Decimal))
    values = [row["metricValueGroups"][0]["primaryValues"][0] for page in pages for row in page["rows"]]
    truth = sandbox.truth("adx.revenue", DAY, time_zone=zone)[sandbox.world.networks[0].code]
    assert pages[0]["totalRowCount"] == len(values) == truth.rows
    assert "totalRowCount" not in pages[1]
    assert sum(value["doubleValue"] for value in values) == truth.sums["revenue"]


def test_adx_refuses_what_google_refuses(sandbox):
    session = google(sandbox)
    assert "INCOMPATIBILITY" in create_adx_report(sandbox, session, timeZoneSource="UTC").text
    assert create_adx_report(sandbox, session, dimensions=["SITE_NAME"]).status_code == 400
    custom = {"dimensions": ["CUSTOM_DIMENSION_0_VALUE"]}
    assert create_adx_report(sandbox, session, **custom).status_code == 400
    assert create_adx_report(sandbox, session, **custom, customDimensionKeyIds=["7"]).ok
    assert "SCOPE_INSUFFICIENT" in create_adx_report(sandbox, google(sandbox, "admanager.readonly")).text
    assert create_adx_report(sandbox, requests).status_code == 401
    sandbox.behaviour.unknown_networks.add(sandbox.world.networks[0].code)
    assert "AUTHENTICATION_FAILED" in create_adx_report(sandbox, session).text


@pytest.mark.parametrize(
    ("table", "metric", "changes_at_ages"),
    [
        ("adx.revenue", "revenue", {*range(1, 8), 15}),  # the 2nd of the next month is day 15
        ("amazon.sp_campaigns", "cost", {1, 2, 3}),
        ("amazon.sp_campaigns", "sales", set(range(1, 15))),  # A vendor's window is 14 days.
    ],
)
def test_figures_are_restated_and_then_settle(sandbox, clock, table, metric, changes_at_ages):
    totals = []
    for age in range(40):
        clock.move_to(datetime(DAY.year, DAY.month, DAY.day, 12, tzinfo=UTC) + timedelta(days=age))
        totals.append(sum(account.sums[metric] for account in sandbox.truth(table, DAY).values()))
    changed = {age for age in range(1, 40) if totals[age] != totals[age - 1]}
    corrections = {age for age in changed - changes_at_ages if metric == "sales" and age <= 28}
    assert changed - corrections <= changes_at_ages
    assert all(totals[age] < totals[age - 1] * Decimal("1.01") for age in corrections)
    assert len(changed) > 0.8 * len(changes_at_ages)


def test_the_seed_alone_decides_the_figures(tmp_path):
    def truths(seed):
        with Sandbox(tmp_path, World(seed)) as sandbox:
            sandbox.deliver(DAY)
            return [sandbox.truth(table, DAY) for table in ("adx.revenue", "amazon.sb_ads", "appsflyer.cost_geo")]

    assert truths(1) == truths(1)
    assert all(one != two for one, two in zip(truths(1), truths(2), strict=True))


def test_every_v3_report_adds_up_to_the_truth(sandbox):
    amazon = Amazon(sandbox)
    sandbox.world.grant(amazon.profile, "SPONSORED_TELEVISION")
    for table, kind in CATALOGUE.items():
        rows = download(amazon.poll(amazon.order(table, first=DAY - timedelta(days=5)))["url"])
        rows = [row for row in rows if row["date"] == str(DAY)]
        truth = sandbox.truth(f"amazon.{table}", DAY)[amazon.profile.id]
        assert len(rows) == truth.rows > 0, table
        assert list(rows[0]) == kind.columns
        for name in truth.sums.keys() & kind.columns:
            assert sum(row[name] for row in rows) == truth.sums[name], (table, name)


@pytest.mark.parametrize(("profile", "column"), [(0, "sales7d"), (2, "sales14d")])
def test_v1_sales_are_v3s_in_the_consoles_window(sandbox, clock, profile, column):
    clock.shift(timedelta(days=14))  # By then the two windows differ.
    sandbox.behaviour.v1_part_rows = 1
    amazon = Amazon(sandbox, profile)
    v3 = download(amazon.poll(amazon.order())["url"])
    parts = amazon.parts_v1(amazon.order_v1(["campaign.id", "metric.sales", "metric.totalCost"]))
    v1 = [row for [row] in parts if row["advertiserAccount.entityId"] == amazon.profile.entity_id]
    assert [(row["campaign.id"], row["metric.sales"], row["metric.totalCost"]) for row in v1] == [
        (str(row["campaignId"]), row[column], row["cost"]) for row in v3
    ]
    assert sum(row["sales7d"] for row in v3) < sum(row["sales14d"] for row in v3)


def test_v3_refuses_what_amazon_refuses(sandbox, clock):
    amazon = Amazon(sandbox)
    assert "invalid values: (sales)" in amazon.order(columns=["sales"]).text
    assert "(32 days)" in amazon.order(first=DAY - timedelta(days=31)).text
    assert "start date (2026-10-17)" in amazon.order(first=date(2026, 10, 16), last=date(2026, 10, 20)).text
    assert Amazon(sandbox, 3).order("sd_campaigns").status_code == 403
    sandbox.behaviour.report_seconds, sandbox.behaviour.reports_in_flight = 60, 1
    first = amazon.order()
    assert amazon.order().json()["detail"].endswith(f" : {first.json()['reportId']}")
    throttled = amazon.order("sb_ads")
    assert (throttled.status_code, throttled.headers.get("Retry-After")) == (429, None)
    clock.shift(60)
    url = amazon.poll(first)["url"]
    assert SECRET_MARKER in url
    assert requests.get(url, headers=amazon.headers).status_code == 400
    clock.shift(3600)
    assert (requests.get(url).status_code, amazon.order().status_code) == (403, 401)
    clock.move_to(datetime(2027, 7, 1, tzinfo=UTC))
    assert Amazon(sandbox).order().status_code == 404


def test_v1_refuses_bad_queries_and_keeps_its_quota(sandbox, clock):
    amazon = Amazon(sandbox, 3)
    for fields, day, number in [
        (["campaign.name", "metric.clicks"], DAY, "400006"),
        (["productRelevance.value", "metric.clicks"], DAY, "400004"),
        (["target.value", "metric.clicks"], DAY, "400005"),
        (["metric.clicks"], date(2025, 1, 19), "400025"),
    ]:
        answer = amazon.order_v1(fields, day=day)
        assert (answer.status_code, answer.json()["code"]) == (400, number)
    assert amazon.parts_v1(amazon.order_v1(["metric.clicks"], "SPONSORED_BRANDS")) == []
    sandbox.behaviour.v1_quota, sandbox.behaviour.report_seconds = REAL_V1_QUOTA, 10
    statuses = []
    for wait in (2, 2, 10):
        clock.shift(wait)
        statuses.append(amazon.order_v1(["metric.clicks"]).status_code)
    assert statuses == [207, 429, 207]


def test_the_console_has_the_money_that_v3_leaves_out_and_v2_and_v1_overlap(sandbox):
    amazon, world = Amazon(sandbox), sandbox.world
    world.add_legacy_campaigns(amazon.profile)
    world.grant(amazon.profile, "SPONSORED_TELEVISION")
    v3 = {
        kind: sum(row["cost"] for row in download(amazon.poll(amazon.order(f"{kind}_campaigns"))["url"]))
        for kind in ("sp", "sb", "sd", "st")
    }
    order = {"reportDate": f"{DAY:%Y%m%d}", "metrics": "campaignId,cost", "creativeType": "all"}
    report = amazon.call(f"/v2/reports/{amazon.call('/v2/hsa/campaigns/report', order).json()['reportId']}").json()
    assert requests.get(report["location"]).status_code == 401
    link = requests.get(report["location"], headers=amazon.headers, allow_redirects=False).headers["Location"]
    v2 = sum(row["cost"] for row in download(link))
    [v1] = amazon.parts_v1(amazon.order_v1(["adProduct.value", "metric.totalCost"], "SPONSORED_BRANDS"))

    assert v3["sb"] < v2 == sum(row["metric.totalCost"] for row in v1 if row["budgetCurrency.value"] == "USD")
    assert sandbox.console(DAY)[amazon.profile.id].sums["cost"] == v3["sp"] + v2 + v3["sd"] + v3["st"]
    assert {row["adProduct.value"] for row in v1} == {"Sponsored Brands"}


def test_view_only_profiles_and_archived_entities_must_be_asked_for(sandbox):
    amazon = Amazon(sandbox, 1)
    assert amazon.call("/v2/profiles").json() == []
    assert amazon.call("/v2/profiles?accessLevel=view").json()[0]["profileId"] == int(amazon.profile.id)
    media, counts = "application/vnd.targetsexport.v1+json", []
    for body in ({}, {"stateFilter": ["ENABLED", "PAUSED", "ARCHIVED"]}):
        path = f"/exports/{amazon.call('/targets/export', body, media).json()['exportId']}"
        assert amazon.call(path).status_code == 406
        counts.append(len(download(amazon.call(path, media=media).json()["url"])))
    assert counts[0] < counts[1] == sandbox.truth("amazon.targets_snapshot", DAY)[amazon.profile.id].rows


def test_only_a_new_consent_cures_a_dead_login_and_its_code_works_once(sandbox):
    login, token_url = sandbox.world.logins[0], sandbox.settings()["amazon"]["token_url"]
    sandbox.behaviour.dead_logins.add(login.client_id)
    form = json.loads(sandbox.environment[login.variable]) | {"grant_type": "refresh_token"}
    assert requests.post(token_url, form).json()["error"] == "invalid_grant"
    query = {"client_id": login.client_id, "redirect_uri": sandbox.url, "response_type": "code"}
    query["scope"] = "advertising::campaign_management"
    location = requests.get(sandbox.consent_url, query, allow_redirects=False).headers["Location"]
    exchange = form | query | parse_qs(urlsplit(location).query) | {"grant_type": "authorization_code"}
    form["refresh_token"] = requests.post(token_url, exchange).json()["refresh_token"]
    assert requests.post(token_url, form).ok
    assert not requests.post(token_url, exchange).ok


@pytest.mark.parametrize("layout", ["data_locker", "legacy"])
def test_the_newest_complete_delivery_is_the_truth_and_its_reports_agree(sandbox, layout):
    folders = sandbox.deliver(DAY, 2, layout)
    sandbox.deliver(DAY, 1, layout)
    sandbox.deliver(DAY, 3, layout, complete=False)
    costs = {}
    for report, folder in folders.items():
        rows = pq.read_table(folder, partitioning=None).to_pylist()
        assert len({row["date"] for row in rows}) == 10
        yen = [row for row in rows if (row["date"], row["currency"]) == (str(DAY), "JPY")]
        truth = sandbox.truth(f"appsflyer.{report}", DAY)["JPY"]
        costs[report] = sum(Decimal(str(row["cost"])) for row in yen)
        assert (len(yen), costs[report]) == (truth.rows, truth.sums["cost"])
    assert costs["all_cost_geo"] < costs["cost_geo"] == costs["cost_channel"] == costs["cost_summary"]


def test_the_ecb_file_holds_the_published_rates(sandbox):
    archive = zipfile.ZipFile(io.BytesIO(requests.get(sandbox.settings()["ecb_url"]).content))
    latest = next(csv.DictReader(io.StringIO(archive.read("eurofxref-hist.csv").decode())))
    assert (latest["Date"], latest["CYP"], latest[""]) == ("2027-01-19", "N/A", "")
    assert Decimal(latest["USD"]) == sandbox.rate("USD", date(2027, 1, 19))
    assert sandbox.rate("USD", date(2027, 1, 17)) is sandbox.rate("AED", DAY) is None


def test_faults_strike_their_route_and_account_as_often_as_told(sandbox):
    amazon, other = Amazon(sandbox), Amazon(sandbox, 2)
    sandbox.inject("amazon.v3.*", account=amazon.profile.id, status=503, times=1)
    assert [client.order().status_code for client in (other, amazon, amazon)] == [200, 503, 200]
    sandbox.inject("amazon.v3.create", effect="fail", times=1)
    assert amazon.poll(amazon.order())["status"] == "FAILED"
    sandbox.inject("amazon.v3.create", effect="stuck", times=1)
    stuck = amazon.order("sb_ads")
    assert amazon.poll(stuck)["status"] == "PENDING"
    sandbox.finish_jobs()
    assert amazon.poll(stuck)["status"] == "COMPLETED"
    sandbox.inject("amazon.sp_campaigns", edit=lambda rows: [{"cost": "NaN"}])
    url = amazon.poll(amazon.order())["url"]
    sandbox.inject("*.download", effect="cut", times=1)
    with pytest.raises(EOFError):
        download(url)
    assert download(url) == [{"cost": "NaN"}]
    for effect in ("drop", "stall"):
        sandbox.inject("*.download", effect=effect, times=1)
        with pytest.raises(requests.ConnectionError):
            requests.get(url, timeout=0.2)
    sandbox.inject("amazon.portfolios", effect="loop")
    media = "application/vnd.spPortfolio.v3+json"
    token = amazon.call("/portfolios/list", {}, media).json()["nextToken"]
    assert amazon.call("/portfolios/list", {"nextToken": token}, media).json()["nextToken"] == token


def test_the_webhook_records_messages(sandbox):
    url = sandbox.environment[WEBHOOK_VARIABLE]
    assert [requests.post(url, json=body).status_code for body in ({"text": "hi"}, {})] == [200, 400]
    assert sandbox.messages == [{"text": "hi"}]
