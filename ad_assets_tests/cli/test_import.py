import gzip
import json
import shutil
from decimal import Decimal

import dagster as dg
import pytest

from ad_assets_tests.site import ONE_REPORT, ago

SOAP_HEADER = "Dimension.DATE,Dimension.SITE_NAME,Column.AD_EXCHANGE_LINE_ITEM_LEVEL_REVENUE"
FLAGS = ("--currency", "usd", "--time-zone", "America/New_York")


@pytest.fixture
def code(site, sandbox):
    code = sandbox.world.networks[0].code
    site.configure(adx={"network_codes": [code]})
    return code


def soap(site, name, *rows):
    path = site.folder / name
    text = "\n".join([SOAP_HEADER, *(f"{day},a.example,{micros}" for day, micros in rows)]).encode()
    path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return path


def revenue(site):
    return {r["date"]: r["total"] for r in site.sql("SELECT date, sum(revenue) AS total FROM adx.revenue GROUP BY 1")}


def lake_files(site):
    return {path: path.stat().st_mtime_ns for folder in ("tables", "raw") for path in (site.lake / folder).rglob("*.*")}


def test_files_are_loaded_once_recorded_and_restored_by_rebuild(site, code):
    files = (
        soap(site, "a.csv", (ago(3), 1_500_000), (ago(3), 17403)),
        soap(site, "b.csv.gz", (ago(400), 2_000_000)),
    )
    expected = {str(ago(3)): Decimal("1.517403"), str(ago(400)): 2}

    assert "1.52 USD" in site.cli("import", "adx.revenue", *files, *FLAGS, "--dry-run").stdout
    assert not lake_files(site)

    assert f"Move it back to {ago(400)}" in site.cli("import", "adx.revenue", *files, *FLAGS).stderr
    assert revenue(site) == expected
    assert site.value(f"SELECT ad_revenue FROM ads.daily WHERE date = '{ago(3)}'") == Decimal("1.517403")
    with site.instance() as instance:
        assert instance.get_materialized_partitions(dg.AssetKey(["adx", "revenue"])) == {str(ago(3))}

    before = lake_files(site)
    assert "1 unchanged" in site.cli("import", "adx.revenue", *files, *FLAGS).stdout
    assert lake_files(site) == before

    shutil.rmtree(site.lake / "tables")
    for file in files:
        file.unlink()
    site.cli("rebuild")
    assert revenue(site) == expected


def test_an_import_that_cannot_be_recorded_fails_and_keeps_its_rows(site, code, monkeypatch):
    monkeypatch.setattr("ad_assets.orchestration.commands.record_in_op", None)
    said = site.cli("import", "adx.revenue", soap(site, "a.csv", (ago(3), 2_000_000)), *FLAGS, status=1).stderr
    assert "failed" in said
    assert revenue(site) == {str(ago(3)): 2}


def test_an_import_ranks_below_the_api_unless_it_replaces(site, code):
    site.cli("import", "adx.revenue", soap(site, "early.csv", (ago(2), 1_000_000)), *FLAGS)
    site.fetch(days=[ago(3), ago(2)])
    site.assert_true("adx.revenue", [ago(3), ago(2)], accounts=[code])

    late = soap(site, "late.csv", (ago(3), 1_000_000))
    assert "--replace" in site.cli("import", "adx.revenue", late, *FLAGS).stderr
    site.assert_true("adx.revenue", [ago(3)], accounts=[code])

    assert "add --accept-figures" in site.cli("import", "adx.revenue", late, *FLAGS, "--replace", "--dry-run").stderr
    assert "1 replaces" in site.cli("import", "adx.revenue", late, *FLAGS, "--replace", "--accept-figures").stdout
    assert revenue(site)[str(ago(3))] == 1


def test_two_files_for_one_day_are_an_error_and_the_others_load(site, code):
    one, other = soap(site, "one.csv", (ago(3), 1), (ago(4), 1)), soap(site, "other.csv", (ago(3), 2))
    third = soap(site, "third.csv", (ago(5), 3_000_000))

    assert f"both hold {ago(3)}" in site.cli("import", "adx.revenue", one, other, third, *FLAGS, status=1).stderr
    assert revenue(site) == {str(ago(5)): 3}
    again = soap(site, "again.csv", (ago(5), 4_000_000))
    assert "another file was imported" in site.cli("import", "adx.revenue", again, *FLAGS, status=1).stderr


def test_a_mistyped_account_counts_no_day_twice_and_a_closed_one_can_be_loaded(site, code):
    command = ("import", "adx.revenue", soap(site, "a.csv", (ago(3), 1_000_000)), *FLAGS, "--account")
    site.cli(*command, code)

    assert f"Did you mean {code}?" in site.cli(*command, code[:-1], status=2).stderr
    assert revenue(site) == {str(ago(3)): 1}
    site.cli(*command, 999, "--closed-account")
    assert revenue(site) == {str(ago(3)): 2}


@pytest.mark.parametrize(
    ("lines", "flags", "cure"),
    [
        ("Network code,7654321", (), "while the settings have only"),
        ("Network code,7654321", ("--account", "999", "--closed-account"), "Correct --account"),
        ("Report currency,EUR", (), "Correct --currency"),
        ("Time zone,Asia/Tokyo", (), "Correct --time-zone"),
        ("Report currency,USD\nCurrency,EUR", (), "Export the report again"),
    ],
)
def test_a_conflict_blames_only_a_flag_that_causes_it(site, code, lines, flags, cure):
    file = soap(site, "a.csv", (ago(3), 1))
    file.write_text(f"{lines}\n\n{file.read_text()}")

    assert cure in site.cli("import", "adx.revenue", file, *FLAGS, *flags, status=1).stderr


@pytest.fixture
def profile(site, sandbox):
    site.configure(amazon=ONE_REPORT).fetch("amazon.profiles")
    return sandbox.world.profiles[2]


def report(site, name, *records):
    path, text = site.folder / name, json.dumps(records, indent=1).encode()
    path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return path


def campaign(day, **changes):
    figures = {"impressions": 10, "clicks": 2, "cost": 1.25, "sales7d": 7, "sales14d": 14}
    return {"date": str(day), "campaignId": 2**64 - 1, **figures} | changes


def test_amazon_reports_take_their_facts_from_the_profile(site, profile):
    one_day = campaign(None, startDate=str(ago(4)), endDate=str(ago(4)))
    del one_day["date"]
    files = (
        report(site, "a.json.gz", campaign(ago(2)), campaign(ago(3))),
        report(site, "summary.json", one_day),
    )
    site.cli("import", "amazon.sp_campaigns", *files, "--account", profile.id)

    rows = site.sql("SELECT DISTINCT campaign_id, cost, sales, currency, time_zone, extra FROM amazon.sp_campaigns")
    assert [tuple(row.values()) for row in rows] == [(str(2**64 - 1), Decimal("1.25"), 14, "JPY", "Asia/Tokyo", None)]
    assert site.value("SELECT count(DISTINCT date) FROM amazon.sp_campaigns") == 3


@pytest.mark.parametrize(
    ("changes", "flags", "cause"),
    [
        ({"clicks": 3.5}, (), "bad.json: row 2: clicks holds '3.5'"),
        ({"campaignBudgetCurrencyCode": "EUR"}, (), "rows are in EUR, not JPY"),
        ({}, ("--currency", "EUR"), "conflicts with JPY of profile"),
    ],
)
def test_nothing_of_a_bad_amazon_file_is_published(site, profile, changes, flags, cause):
    file = report(site, "bad.json", campaign(ago(2)), campaign(ago(3), **changes))

    assert cause in site.cli("import", "amazon.sp_campaigns", file, "--account", profile.id, *flags, status=1).stderr
    assert site.sql("FROM amazon.sp_campaigns") == []


def test_an_unknown_profile_is_refused_with_no_blame_for_the_currency(site, profile):
    file = report(site, "a.json", campaign(ago(2), campaignBudgetCurrencyCode="JPY"))
    command = ("import", "amazon.sp_campaigns", file, "--dry-run", "--time-zone", "Asia/Tokyo", "--account")

    assert "warning" not in site.cli(*command, profile.id).stderr
    assert "Account 999 is not among" in site.cli(*command, 999, "--currency", "JPY", status=2).stderr
    closed = ("--closed-account", "--currency", "EUR")
    assert "not EUR, as --currency says" in site.cli(*command, 999, *closed, status=1).stderr


def test_before_the_first_sync_the_user_must_vouch_for_the_id(site):
    file = report(site.configure(amazon=ONE_REPORT), "a.json", campaign(ago(2)))
    flags = ("--account", 999, "--currency", "JPY", "--time-zone", "Asia/Tokyo")

    assert "999 cannot be checked" in site.cli("import", "amazon.sp_campaigns", file, *flags, status=2).stderr
    site.cli("import", "amazon.sp_campaigns", file, *flags, "--closed-account")
    assert site.sql("SELECT profile_id, currency FROM amazon.sp_campaigns") == [
        {"profile_id": "999", "currency": "JPY"}
    ]


def test_a_file_of_another_report_is_refused(site, profile):
    file = report(site, "terms.json", campaign(ago(2), adGroupId=1, keywordId=2, searchTerm="gems"))

    assert (
        "amazon.sp_search_terms"
        in site.cli("import", "amazon.sp_campaigns", file, "--account", profile.id, status=1).stderr
    )


def test_an_export_needs_its_day(site, profile):
    file = report(site, "export.json", {"targetId": "1", "bid": {"bid": 0.4}, "targetDetails": {"matchType": "EXACT"}})
    command = ("import", "amazon.targets_snapshot", file, "--account", profile.id)

    assert "--date" in site.cli(*command, status=2).stderr
    site.cli(*command, "--date", ago(3))
    assert site.sql("SELECT date, bid, match_type FROM amazon.targets_snapshot") == [
        {"date": str(ago(3)), "bid": Decimal("0.4"), "match_type": "EXACT"}
    ]
