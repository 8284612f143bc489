"""Files from Amazon's console and from other tools."""

import gzip
import json
import re
from datetime import datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from ad_assets.engine.imports.archived import list_imports
from ad_assets.engine.imports.file import ImportFile, ImportOptions
from ad_assets.engine.imports.split import split_by_account
from ad_assets.errors import Problem
from ad_assets.lake.forgotten import change_forgotten
from ad_assets.lake.ledger import FORMAT
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.imports.reader import read_import
from ad_assets_tests.engine.importing import load, rebuild, save
from ad_assets_tests.engine.removal.traces import traces
from ad_assets_tests.site import ONE_REPORT
from ad_assets_tests.sources.adx.test_exports import as_csv, as_xlsx
from ad_assets_tests.spreadsheet.test_files import workbook
from ad_assets_tests.spreadsheet.test_rows import parquet

PROFILES = {
    "41": Profile(profile_id="41", currency="USD", time_zone="America/Los_Angeles", account_type="seller"),
    "52": Profile(profile_id="52", currency="JPY", time_zone="Asia/Tokyo", account_type="vendor"),
    "63": Profile(profile_id="63", currency="EUR", time_zone="Europe/Paris", country_code="FR", account_type="seller"),
}


def reader(table, file):
    return read_import(table, PROFILES, file)


@pytest.fixture
def read(tmp_path):
    def read(content, columns="cost", report="sp_campaigns", known=PROFILES, named=None, old=0, **options):
        (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        file = ImportFile(
            path,
            "f",
            ImportOptions(**options, columns=named or {}),
            known,
            (),
            bool(old),
            old or FORMAT,
            warnings=read.warnings,
        )
        parts = split_by_account(reader, report_types()[report].table, file, tmp_path)
        rows = (row for part in parts for row in pq.read_table(part.path, columns=columns.split()).to_pylist())
        return [tuple(row.values()) for row in rows]

    read.warnings = []
    return read


HEADER = ["Date", "Start Date", "End Date", "Portfolio name", "Campaign Name", "Currency", "Impressions", "Clicks"]
HEADER += ["Top-of-search Impression Share", "Spend", "Last Year Spend", "7 Day Total Orders (#)", "7 Day Total Sales "]
MARCH_5 = datetime.fromisoformat("2024-03-05")
CONSOLE = {
    "CSV": as_csv(
        [
            HEADER,
            [
                "Mar 5, 2024",
                "Jan 9, 2023",
                "",
                "Tea",
                "Oolong",
                "USD",
                "1,200",
                30,
                "<5%",
                "$14.20",
                "$9.00",
                3,
                "$1,204.10",
            ],
            ["Mar 5, 2024", "Jan 9, 2023", "", "No Portfolio", "Total", "USD", 9, 1, "", "$0.35", "", 0, "$0.00"],
        ]
    ),
    "XLSX": as_xlsx(
        [
            HEADER,
            [MARCH_5, MARCH_5, None, "Tea", "Oolong", "USD", 1200.0, 30.0, "<5%", 14.2, 9, 3.0, 1204.1],
            [MARCH_5, MARCH_5, None, "No Portfolio", "Total", "USD", 9.0, 1.0, None, 0.35, None, 0.0, 0.0],
        ]
    ),
}


@pytest.mark.parametrize("form", CONSOLE)
def test_a_console_report_has_names_and_no_ids(read, form):
    columns = "date campaign_id campaign_name impressions cost sales sales_7d purchases attribution_days currency api"
    day, stamps = MARCH_5.date(), (7, "USD", "import")
    assert read(CONSOLE[form], columns, account="41") == [
        (day, None, "Oolong", 1200, Decimal("14.2"), Decimal("1204.1"), Decimal("1204.1"), 3, *stamps),
        (day, None, "Total", 9, Decimal("0.35"), 0, 0, 0, *stamps),
    ]
    assert not [warning for warning in read.warnings if "money" in warning]


def test_a_name_that_stands_for_an_id_has_one_spelling(read):
    text = "Date,Campaign Name,Spend\n2024-03-05,Cre\u0300me,1\n2024-03-06,Cr\u00e8me,1\n"
    assert read(text, "campaign_name", account="41") == [("Crème",)] * 2


def test_display_has_each_conversion_twice(read):
    text = (
        "Date,Campaign Name,Ad Group Name,Targeting,Spend,14 Day Total Sales (€),14 Day Total Sales \u2013 (Click),"
        "14 Day Total Orders (#),14 Day Total Orders (#) - (Click)\n2024-03-05,a,b,views,1.5,40,30,4,3\n"
    )
    columns = "targeting_text sales sales_clicks purchases purchases_clicks extra"
    assert read(text, columns, "sd_targeting", account="63") == [("views", 40, 30, 4, 3, None)]


def test_another_language_needs_its_columns_named(read):
    text = "Datum;Kampagne;Ausgaben;Umsatz\n05.03.2024;Tee;1.204,50 €;99,00 €\n"
    named = {"Datum": "date", "kampagne": "campaignName", "Ausgaben": "cost", "Klicks": "clicks"}
    assert read(text, "date cost", named=named, account="63") == [(MARCH_5.date(), Decimal("1204.5"))]
    assert "no column 'Klicks'" in read.warnings[0]
    assert "look like money and are not counted: 'Umsatz'" in read.warnings[1]


def test_the_window_is_the_profiles_or_else_the_files(read):
    text = "Date,Campaign Name,Currency,Spend,14 Day Total Sales\n2024-03-05,a,USD,1,8\n"
    assert read(text, "sales", account="41") == [(None,)]
    assert "`sales` stays empty" in read.warnings[0]
    closed = {"account": "99", "known": None, "time_zone": "UTC"}
    assert read(text, "sales attribution_days currency", **closed) == [(8, 14, "USD")]


BIG = 2**58 + 1
WAREHOUSE = {
    "campaign_id": [BIG, BIG + 1],
    "date": ["2024-03-05"] * 2,
    "profile_id": [41, 52],
    "clicks": [12.0, 80.0],
    "cost": [14.2, 31000.0],
    "sales_7_d": [55.5, 1.0],
    "sales_14_d": [60.0, 90000.0],
    "_fivetran_synced": ["2024-03-06 04:00:00"] * 2,
}


def records(names=WAREHOUSE):
    return [dict(zip(names, row, strict=True)) for row in zip(*WAREHOUSE.values(), strict=True)]


CAMEL = ["campaignId", "date", "profileId", "clicks", "cost", "sales7d", "sales14d", "_airbyte_extracted_at"]
TABLES = {
    "CSV": as_csv([list(WAREHOUSE), *zip(*WAREHOUSE.values(), strict=True)]),
    "CSV in capitals": as_csv([[name.upper() for name in CAMEL], *zip(*WAREHOUSE.values(), strict=True)], "|"),
    "JSON": json.dumps([record | {"impressions": 1} for record in records(CAMEL)]),
    "JSON Lines": gzip.compress("\n".join(map(json.dumps, records(CAMEL))).encode()),
    "Parquet": parquet(**WAREHOUSE),
}


@pytest.mark.parametrize("form", TABLES)
def test_each_row_of_a_table_goes_to_its_own_profile(read, form):
    columns = "profile_id campaign_id clicks cost sales currency extra"
    ours, other = (
        ("41", str(BIG), 12, Decimal("14.2"), 55.5, "USD", None),
        ("52", str(BIG + 1), 80, 31000, 90000, "JPY", None),
    )
    assert read(TABLES[form], columns) == [ours, other]
    assert read(TABLES[form], columns, account="41", known=["41"]) == [ours]
    assert "rows of 52 are left out" in read.warnings[0]


UNIFIED = [
    ["Date", "Advertiser account ID", "Ad product", "Campaign ID", "Country", "Budget currency", "Total cost", "Sales"],
    *(
        ["Mar 05, 2024", '="amzn1.g.a"', f"Sponsored {product}", f'="{BIG + n}"', country, currency, cost, 3 * cost]
        for n, (product, country, currency, cost) in enumerate(
            [
                ("Products", "", "USD", 100),
                ("Brands", "", "USD", 40),
                ("Products", "JP", "JPY", 15000),
                ("Products", "France", "EUR", 7),
                ("Products", "DE", "EUR", 9),
            ]
        )
    ),
]


def unified(*without):
    kept = [place for place, header in enumerate(UNIFIED[0]) if header not in without]
    return as_csv([[row[place] for place in kept] for row in UNIFIED])


@pytest.mark.parametrize(
    ("content", "report", "options", "rows"),
    [
        (unified(), "sp_campaigns", {"account": "41"}, {0: 100}),
        (unified(), "sb_campaigns", {"account": "41"}, {1: 40}),
        (unified(), "sp_campaigns", {"account": "52"}, {2: 15000}),
        (unified(), "sp_campaigns", {"account": "63"}, {3: 7}),
        (unified("Country"), "sp_campaigns", {"account": "63", "marketplace": "FR"}, {3: 7, 4: 9}),
        (unified("Ad product"), "sp_campaigns", {"account": "52", "ad_product": "sp"}, {2: 15000}),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_unified_export_gives_one_products_and_marketplaces_rows_and_names_the_rest(
    read, content, report, options, rows
):
    expected = [(str(BIG + n), cost, 3 * cost) for n, cost in rows.items()]
    assert read(content, "campaign_id cost sales", report, **options) == expected
    named = re.findall(r"left out: (\d+), with", " ".join(read.warnings))
    assert sum(map(int, named)) == len(UNIFIED) - 1 - len(rows)


@pytest.mark.parametrize("month", ["3", "March"])
def test_a_unified_export_may_have_its_date_in_three_parts(read, month):
    text = (
        "Day of Month,Month,Year,Campaign ID,Ad group ID,Advertised product ID,Budget currency,Total cost\n"
        f"5,{month},2024,1,2,B00TEA,USD,4\n"
    )
    found = read(text, "date advertised_asin cost", "sp_advertised_products", account="41", ad_product="sp")
    assert found == [(MARCH_5.date(), "B00TEA", 4)]


def test_a_loaders_ad_groups_need_no_campaign(read):
    text = "ad_group_id,date,_fivetran_synced,cost,profile_id\n11,2024-03-05,now,1.50,41\n"
    assert read(text, "campaign_id cost", "sp_ad_groups") == [(None, 1.5)]


def test_a_console_row_keeps_its_portfolio_and_other_marketplaces_stay_out_of_the_archive(site, sandbox):
    site.configure(amazon=ONE_REPORT).fetch("amazon.profiles")
    profile = next(each for each in sandbox.world.profiles if each.currency == "USD")
    rows = [("Tea", "Oolong", "USD", 5), ("No Portfolio", "Loose", "USD", 6), ("Tea", "Sencha", "JPY", 700)]
    header = ["Date", "Ad product", "portfolio name", "Campaign name", "Budget currency", "Total cost"]
    file = save(site, "all.csv", as_csv([header, *(["2024-03-05", "Sponsored Products", *row] for row in rows)]))
    load(site, "amazon.sp_campaigns", file, account=profile.id)
    site.fetch("ads")

    found = site.sql("SELECT campaign_name, portfolio FROM ads.spend WHERE date = '2024-03-05' ORDER BY 1")
    assert [tuple(row.values()) for row in found] == [("Loose", None), ("Oolong", "Tea")]
    assert traces(site, ["Sencha"]) == []


PLAIN = "Date,Campaign Name,Spend"
SERVED = {"date": "2024-03-05", "campaignId": 1, "impressions": 5, "clicks": 1, "cost": 2}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TABLES["CSV"], {"account": "63"}, "rows of 41, 52 are left out"),
        (TABLES["CSV"], {"account": None, "known": ["41", "520"]}, "Account 52 is not among.*Did you mean 520"),
        (TABLES["CSV"] + TABLES["CSV"].split(b"\n")[1], {}, "row 4: it has the same date and campaign_id as row 2"),
        (CONSOLE["CSV"], {"account": None}, "does not name its profile"),
        (CONSOLE["CSV"], {"account": "52"}, r"rows are in \$, not JPY"),
        (CONSOLE["XLSX"], {"account": "52"}, "rows are in USD, not JPY"),
        (CONSOLE["CSV"], {"report": "sb_campaigns"}, "another ad product.*Sponsored Products"),
        (CONSOLE["CSV"], {"report": "sp_search_terms"}, "no column for search_term"),
        (CONSOLE["CSV"], {"named": {"Spend": "costs"}}, "has no column costs. Try cost"),
        (unified("Ad product"), {}, "does not show its ad product.*--ad-product sp"),
        (unified().replace(b"USD", b"USD.", 1), {}, "row 2.*no currency code"),
        (unified("Budget currency"), {}, "does not show its marketplace"),
        (unified("Country"), {"account": "63"}, "of which marketplace its euros are.*--marketplace FR"),
        (unified("Country"), {"account": "63", "marketplace": "DE"}, "--marketplace DE conflicts with FR"),
        (unified(), {"report": "sd_campaigns"}, "Sponsored Brands are left out: 1, with 40.00 USD"),
        (unified(), {"ad_product": "sb"}, "another ad product"),
        (f"{PLAIN},14 Day Total Sales\n2024-03-05,a,1,2\n", {"report": "sd_campaigns"}, "--ad-product sd"),
        (f"{PLAIN},Cost type\n2024-03-05,a,1,CPC\n", {}, "another ad product"),
        (f"{PLAIN},Ad Group Name,Customer Search Term\n", {}, "Import it as amazon.sp_search_terms"),
        (f"{PLAIN},Country\n2024-03-05,a,1,France\n2024-03-05,a,1,Spain\n", {"account": "63"}, "more than one profile"),
        (f"{PLAIN},Profile ID\n2024-03-05,a,1,\n", {}, "row 2, column 'Profile ID': an empty cell"),
        (f"{PLAIN},_fivetran_deleted\n2024-03-05,a,1,true\n", {}, "row 2.*marks a deleted row"),
        (f"{PLAIN},_fivetran_synced\n2024-03-05,a,1,now\n", {}, "has no column profile_id"),
        ("Date,Spend\n", {}, "no column for campaign_name or campaign_id.*THEIRS=campaign_name"),
        (f"{PLAIN}\n2024-03-05,a,\n", {}, "row 2, column 'Spend': an empty cell"),
        ("Start Date,End Date,Campaign Name,Spend\n2024-03-01,2024-03-31,a,1\n", {}, "row 2.*this is a summary"),
        ("campaign_id,date,cost\n2.88230376151712E+17,2024-03-05,1\n", {}, "row 2.*digits are lost"),
        (json.dumps([SERVED, SERVED | {"cost": None}]), {}, "row 2: cost is empty"),
        (json.dumps([SERVED, SERVED | {"cost": "2_5"}]), {}, "row 2: cost holds '2_5'"),
        (json.dumps([SERVED, SERVED | {"profileId": 52}]), {}, "only some of its rows name their profile"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else str(value)[:24],
)
def test_what_could_be_misread_is_refused(read, content, options, message):
    with pytest.raises(Problem, match=message):
        read(content, **{"account": "41"} | options)


@pytest.mark.parametrize("report", report_types())
def test_every_report_reads_its_own_columns(read, report):
    table = report_types()[report].table
    given = {
        "date": "2024-03-05",
        "profile_id": "41",
        "time_zone": "America/Los_Angeles",
        "api": "import",
        "extra": "{}",
    }
    row = {name: given.get(name, "USD" if "currency" in name else "14") for name in table.by_name if name != "run_date"}
    (found,) = read(as_csv([row, row.values()]), " ".join(row), report)
    assert [str(value).rstrip("0").rstrip(".") for value in found] == list(row.values())


def test_a_forgotten_profile_stays_out_of_the_tables_and_the_archive(site, sandbox):
    site.configure(amazon=ONE_REPORT).fetch("amazon.profiles")
    kept, gone = (profile.id for profile in sandbox.world.profiles[:2])
    change_forgotten(site.project.lake.storage, {"amazon": {gone}}, set.union)
    file = save(site, "both.csv", f"{PLAIN},profile_id\n2024-03-05,Oolong,7,{kept}\n2024-03-05,Sencha,7,{gone}\n")
    command = ("import", "amazon.sp_campaigns", file, "--dry-run")

    assert f"rows of {gone} are left out, as forgotten" in site.cli(*command).stderr
    assert "--allow-again" in site.cli(*command, "--account", gone, status=1).stderr
    load(site, "amazon.sp_campaigns", file)
    (payload,) = site.lake.rglob("*.import*")
    assert pq.read_table(payload)["campaign_name"].to_pylist() == ["Oolong"]


def test_what_the_first_release_took_is_still_read(read):
    content = json.dumps([SERVED | {"profileId": 52}, SERVED | {"cost": None}])
    assert read(content, "profile_id cost", account="41", old=1) == [("41", 2), ("41", 0)]


def test_a_file_of_two_profiles_is_archived_so_that_each_can_be_removed(site, sandbox):
    site.configure(amazon=ONE_REPORT).fetch("amazon.profiles")
    names = {sandbox.world.profiles[place].id: name for place, name in ((0, "Oolong"), (2, "Sencha"))}
    rows = "".join(f"2024-03-05,{name},7,{profile_id},{name} note\n" for profile_id, name in names.items())
    load(site, "amazon.sp_campaigns", save(site, "both.csv", f"{PLAIN},profile_id,Note\n{rows}"))
    stored = site.sql("FROM amazon.sp_campaigns ORDER BY profile_id")
    assert {row["profile_id"]: row["campaign_name"] for row in stored} == names

    (imported,) = list_imports(site.project.context.archive)
    assert imported.accounts == sorted(names)
    for manifest in imported.manifests.values():
        (scope,), (payload,) = manifest.scopes, manifest.payloads
        content = pq.read_table(site.lake / payload, read_dictionary=["campaign_name"])
        assert content["campaign_name"].chunk(0).dictionary.to_pylist() == [names[scope.account]]
    rebuild(site, "amazon.sp_campaigns")
    assert site.sql("FROM amazon.sp_campaigns ORDER BY profile_id") == stored


def test_a_workbook_of_an_earlier_release_is_read_from_the_tab_that_was_read_then(read):
    """That was the one with the most known headers, though another has more columns."""
    draft = [["Date", "Spend", "Owner", "Note", "Due"], ["2024-03-05", 9, "a", "b", "c"]]
    report = [["Date", "Campaign Name", "Spend"], ["2024-03-05", "Oolong", 4]]

    assert read(workbook(Draft=draft, Report=report), account="41", old=2) == [(4,)]
