import random
import shutil
import threading
from collections import Counter
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets.sources.files import matching
from ad_assets_tests.site import ago

TABLE = "files.creators"
SECTION = {
    "path": "costs/*",
    "kind": "spend",
    "currency": "USD",
    "columns": {"date": "Day", "amount": "Fee", "campaign": "Creator"},
}
EARLY = [(9, "Ann", "100.00"), (8, "Bo", "20.50"), (8, "Bo", "20.50"), (7, "Ann", "300.00")]
LATE = [(4, "Ann", "7.25"), (2, "Cy", "5000.00")]


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


@pytest.fixture
def costs(site):
    """Two files, loaded."""
    site.configure(days=10, files={"creators": SECTION})
    (folder := site.folder / "costs").mkdir()
    write(folder / "early.csv", EARLY)
    write(folder / "late.csv", LATE)
    site.fetch()
    return folder


def text(rows):
    return "Day,Creator,Fee\n" + "".join(f"{ago(age)},{creator},{fee}\n" for age, creator, fee in rows)


def write(path, rows):
    path.write_text(text(rows))


def expected(rows):
    return Counter((str(ago(age)), creator, Decimal(fee)) for age, creator, fee in rows)


def stored(site):
    return Counter(tuple(row.values()) for row in site.sql(f"SELECT date, campaign, amount FROM {TABLE}"))


def incomplete(site):
    """The ages of the days, but for today, which has not ended."""
    states = site.states(TABLE)
    return sorted(age for age in range(1, 11) if not states[ago(age), ""].complete)


def archived(site):
    return sorted(path.read_text() for path in site.lake.glob("raw/files/**/*.csv"))


def test_days_without_rows_are_complete_and_an_idle_sync_archives_nothing(site, costs):
    assert stored(site) == expected(EARLY + LATE)
    assert incomplete(site) == []
    assert site.days_in(TABLE, State.PARTIAL) == [ago(0)]

    site.fetch()
    site.fetch(days=[ago(8)])
    assert archived(site) == sorted([text(EARLY), text(LATE)])


def test_any_edit_is_a_restatement_and_rebuild_needs_no_file(site, costs):
    edited = [(9, "Ann", "1.00"), (7, "Ann", "300000.00"), (6, "Di", "-5.00")]
    write(costs / "early.csv", edited)
    site.fetch()
    assert stored(site) == expected(edited + LATE)
    assert incomplete(site) == []
    assert archived(site) == sorted([text(EARLY), text(LATE), text(edited)])

    shutil.rmtree(costs)
    shutil.rmtree(site.lake / "tables")
    site.change(files={"creators": SECTION | {"columns": {"date": "When", "amount": "Cost"}}})
    site.cli("rebuild", "files")
    assert stored(site) == expected(edited + LATE)


def test_its_money_reaches_the_models_status_and_the_report(site, costs):
    deals = {"path": "deals.csv", "kind": "revenue", "columns": {"date": "On", "amount": "Net", "currency": "In"}}
    (site.folder / "deals.csv").write_text(f"On;Net;In\n{ago(8)};1.000,25;usd\n")
    site.change(files={"deals": deals}).cli("sync")

    daily = site.sql(
        f"SELECT spend, ad_revenue, complete FROM ads.daily WHERE date IN ('{ago(8)}', '{ago(6)}') ORDER BY date"
    )
    assert [tuple(row.values()) for row in daily] == [(41, Decimal("1000.25"), True), (0, 0, True)]
    assert site.sql("SELECT DISTINCT source, account_id, network FROM ads.spend") == [
        {"source": "files", "account_id": "creators", "network": "creators"}
    ]
    assert "files.deals" in site.cli("status", "files", "--check").stdout
    site.cli("report", "--output", site.folder / "report.html")
    assert "5,448.25" in (site.folder / "report.html").read_text("utf-8")

    (costs / "early.csv").unlink()
    site.cli("sync", status=1)
    assert "early.csv is gone" in site.cli("status", "--check", status=1).stdout
    assert site.sql(f"SELECT spend, complete FROM ads.daily WHERE date = '{ago(8)}'") == [
        {"spend": 41, "complete": False}
    ]


@pytest.mark.parametrize("forgets", [False, True])
def test_a_vanished_file_empties_nothing_until_it_is_accepted(site, costs, clock, forgets):
    (costs / "early.csv").rename(site.folder / "away.csv")
    if forgets:
        shutil.rmtree(site.lake / "state")
    assert "early.csv is gone" in site.fetch(fails=True)
    assert stored(site) == expected(EARLY + LATE)
    assert incomplete(site) == [7, 8, 9]

    (site.folder / "away.csv").rename(costs / "early.csv")
    site.fetch()
    assert incomplete(site) == []

    (costs / "late.csv").unlink()
    clock.shift(2 * 24 * 3600)
    site.fetch(fails=True)
    assert incomplete(site) == [1, 4, 6]
    site.fetch(accept_empty=True)
    assert stored(site) == expected([(age + 2, *row) for age, *row in EARLY])
    assert incomplete(site) == []


def test_a_path_that_matches_nothing_is_no_zero(site, costs):
    site.change(files={"creators": SECTION | {"path": "cost/*.csv"}})

    assert "No file matches cost/*.csv" in site.fetch(fails=True, accept_empty=True)
    assert stored(site) == expected(EARLY + LATE)
    assert incomplete(site) == list(range(1, 11))
    assert "No file matches" in site.cli("doctor", status=1).stdout

    (site.folder / "cost").mkdir()
    write(site.folder / "cost/none.csv", [])
    site.fetch(accept_empty=True)
    assert not stored(site)


@pytest.mark.parametrize(
    ("name", "content", "cause", "ages"),
    [
        ("early.csv", "", "early.csv is empty", [5, 6, 7, 8, 9]),
        ("early.csv", "Day,Creator,Cost\n", "early.csv has no column 'Fee'", [5, 6, 7, 8, 9]),
        (
            "late.csv",
            "Day,Creator,Fee\n2027-01-09,Ann,lots\n2027-01-11,Cy,5000\n",
            "late.csv, row 2, column 'Fee'",
            [4],
        ),
        ("late.csv", "Day,Creator,Fee\n2027-01-09,Ann,€7.25\n2027-01-11,Cy,5000\n", "another currency", [4]),
        ("late.csv", "Day,Creator,Fee\n01/09/2027,Ann,7.25\n", 'date_order = "', [1, 2, 3, 4]),
        ("late.csv", "Day,Creator,Fee\n2027-01-09,Ann,7.25\nTotal,,99\n", "stands as the total", [1, 2, 3, 4]),
        (
            "late.csv",
            "Day,Creator,Fee\n2027-01-09,Ann,\n2027-01-11,Cy,5000\n",
            "row 2, column 'Fee': an empty cell",
            [4],
        ),
        ("new.xlsx", "PK\x03\x04 cut short", "new.xlsx is damaged", list(range(1, 11))),
        ("late (1).csv", "Day,Creator,Fee\n2027-01-09,Ann,8\n", "late (1).csv and late.csv both have rows", [4]),
    ],
)
def test_a_file_in_doubt_changes_nothing_and_its_days_heal(site, costs, name, content, cause, ages):
    (costs / name).write_text(content)
    assert cause in site.fetch(fails=True)
    assert stored(site) == expected(EARLY + LATE)
    assert incomplete(site) == ages

    (costs / name).unlink()
    write(costs / "early.csv", EARLY)
    write(costs / "late.csv", LATE)
    site.fetch()
    assert incomplete(site) == []


@pytest.mark.soak
def test_one_bad_cell_fails_its_own_day_and_account_and_holds_up_no_other_clients_close(site, clock):
    def save(*fees):
        lines = (
            f"{day},{name},{fee}\n"
            for day, *own in fees
            for name, fee in zip(("Acme", "Bolt", "acme "), own, strict=False)
        )
        (site.folder / "fees.csv").write_text("Day,Client,Fee\n" + "".join(lines))

    def fees():
        return [
            tuple(row.values())[2] for row in site.sql(f"SELECT date, account_id, amount FROM {TABLE} ORDER BY ALL")
        ]

    section = SECTION | {"path": "fees.csv", "columns": {"date": "Day", "amount": "Fee", "account": "Client"}}
    clients = {"acme": {"files": ["Acme"]}, "bolt": {"files": ["Bolt"]}}
    save(("2026-12-05", 10, 20), ("2026-12-06", 30, 40, 1))
    site.configure(days=43, files={"creators": section}, clients=clients).fetch()
    save(("2026-12-05", "tbc", 21), ("2026-12-06", 31, 41, 1))
    assert "row 2, column 'Fee': 'tbc' is not a number" in site.fetch(fails=True)

    assert fees() == [10, 21, 31, 41, 1]
    assert site.days_in(TABLE, State.FAILED) == [date(2026, 12, 5)]
    close = ("close", "2026-12", "--output", site.folder / "close.xlsx", "--client")
    assert "2026-12-05 waits for" in site.cli(*close, "acme", status=1).stderr
    closed = site.cli(*close, "bolt")
    assert "62.00" in closed.stdout and "belong to no client" in closed.stderr and "'acme'" in closed.stderr
    assert "files acme" in site.cli("doctor", status=1).stdout
    for folder in ("tables", "state"):
        shutil.rmtree(site.lake / folder)
    site.cli("rebuild", "files")
    assert fees() == [10, 21, 31, 41, 1]
    assert not site.states(TABLE)[date(2026, 12, 5), ""].complete


@pytest.mark.real_clock
def test_a_file_is_not_read_while_it_is_being_saved(site, monkeypatch):
    monkeypatch.setattr(matching, "REST_SECONDS", 0.3)
    site.configure(days=10, files={"creators": SECTION | {"path": "fees.csv"}})
    (path := site.folder / "fees.csv").write_text(text(EARLY[:1]))
    threading.Timer(0.1, write, [path, EARLY]).start()
    site.fetch()
    assert stored(site) == expected(EARLY)

    path.write_text(text(EARLY)[:-5])
    assert "as if it were being saved" in site.fetch(fails=True)
    assert stored(site) == expected(EARLY)


def test_copies_and_editors_litter_count_for_nothing(site, costs):
    shutil.copy(costs / "late.csv", costs / "late - Copy.csv")
    for name in ("~$late.xlsx", ".~lock.late.csv#", "._late.csv", "late.csv~", "late.csv.crdownload", "Thumbs.db"):
        (costs / name).write_text("litter")
    site.fetch()

    assert stored(site) == expected(EARLY + LATE)
    assert "late - Copy.csv is a copy of late.csv" in site.cli("status", "files").stdout


def test_a_renamed_and_edited_file_goes_on_but_empties_no_day(site, costs):
    (costs / "early.csv").unlink()
    write(costs / "early v2.csv", [(9, "Ann", "101.00"), *EARLY[1:]])
    site.fetch()
    assert stored(site) == expected([(9, "Ann", "101.00"), *EARLY[1:], *LATE])

    (costs / "early v2.csv").unlink()
    write(costs / "early v3.csv", EARLY[1:])
    assert "early v2.csv is gone" in site.fetch(fails=True)
    assert incomplete(site) == [9]


def test_rows_in_the_future_count_once_their_day_has_come(site, costs, clock):
    write(costs / "late.csv", [*LATE, (-1, "Ann", "9.00"), (-30, "Ann", "")])
    assert "Rows in the future (2027-01-14 to 2027-02-12)" in site.fetch()
    assert stored(site) == expected(EARLY + LATE)

    after = expected([*EARLY, *LATE, (-1, "Ann", "9.00")])
    clock.shift(24 * 3600)
    site.fetch()
    assert stored(site) == after


def test_workbooks_parquet_and_a_totals_row_in_nested_folders(site):
    site.configure(days=10, files={"creators": SECTION | {"path": "**/*fees*"}})
    (folder := site.folder / "a [1]" / "b").mkdir(parents=True)
    book = openpyxl.Workbook()
    for row in (["Creator fees"], [], ["creator", "Note", "DAY", "Fee"], ["Ann", "paid", ago(3), 1234.5]):
        book.active.append(row)
    book.active.append(["Total", None, None, 1234.5])
    book.save(folder / "Fees.XLSX")
    parquet.write_table(pa.table({"Day": [ago(3)], "Creator": ["Bo"], "Fee": [0.1]}), site.folder / "fees.parquet")
    site.fetch()

    assert stored(site) == expected([(3, "Ann", "1234.5"), (3, "Bo", "0.1")])


def test_files_on_s3(site, s3_server):
    bucket = s3_server.lake_settings()
    site.configure(days=10, **bucket, files={"creators": SECTION | {"path": f"{bucket['lake']}/**/*.csv"}})
    storage = site.project.lake.storage
    for rows in (EARLY, LATE):
        storage.put("costs/all.csv", text(rows).encode())
        site.fetch()
        assert stored(site) == expected(rows)


def test_random_edits_leave_the_table_equal_to_the_files(site, costs):
    chance, files = random.Random(13), {"early.csv": EARLY, "late.csv": LATE, "third.csv": []}
    for _ in range(12):
        name = chance.choice(list(files))
        ages = chance.choices(range(11), k=chance.randrange(4))
        files[name] = [(age, name, f"{chance.randrange(10**5)}.01") for age in ages]
        write(costs / name, files[name])
        site.fetch()
        assert stored(site) == expected(row for rows in files.values() for row in rows)
        assert incomplete(site) == []
    before = stored(site)
    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild", "files")
    assert stored(site) == before
    assert incomplete(site) == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (SECTION, "files: name the table in the section"),
        ({"My Costs": SECTION}, "'My Costs' cannot name a table"),
        ({"a": SECTION | {"knd": "spend"}}, "files.a.knd is not a setting. Did you mean kind"),
        ({"a": SECTION | {"columns": {"date": "Day"}}}, "files.a.columns.amount is required"),
        ({"a": {key: SECTION[key] for key in ("path", "kind", "columns")}}, "files.a: it names no currency"),
    ],
)
def test_a_wrong_section_is_named(site, files, cause):
    assert cause in site.configure(files=files).cli("status", status=2).stderr
