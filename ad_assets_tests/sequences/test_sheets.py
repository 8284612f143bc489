"""Short sequences with a sheet, on paths that the state machine does not take."""

from datetime import date

import pytest

from ad_assets_tests.engine.removal.traces import traces
from ad_assets_tests.spreadsheet.test_files import workbook

DAY, HEADER = date(2026, 12, 28), ["Day", "Client", "Creator", "Fee"]
COLUMNS = {"date": "Day", "account": "Client", "campaign": "Creator", "amount": "Fee"}
SECTION = {"path": "costs/*", "kind": "spend", "currency": "USD", "columns": COLUMNS}
ROWS = [("zebra", "Zq1secret", 300), ("yak", "plain", 10), ("other", "plain", 1)]
CLOSE = ("close", "2026-12", "--allow-incomplete")


@pytest.fixture(autouse=True)
def configured(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    (site.folder / "costs").mkdir()
    (site.folder / "rates.csv").write_text("date,base,quote,rate\n2026-12-27,EUR,USD,2\n")
    clients = {"acme": {"files": ["zebra", "yak"]}, "bolt": {"files": ["other"]}}
    site.configure(start_date=date(2026, 12, 27), files={"fees": SECTION}, clients=clients, fx_rates=["rates.csv"])


def load(site, rows=ROWS, name="fees.csv"):
    lines = [HEADER, *([DAY, *row] for row in rows)]
    (site.folder / "costs" / name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    site.fetch("files", "ads")


def spend(site, table):
    return site.value(f"SELECT sum(spend) FROM ads.{table}")


@pytest.mark.soak
def test_a_respelled_account_is_not_closed_twice(site):
    load(site)
    site.cli(*CLOSE, "--client", "acme")
    load(site.change(clients={"acme": {"files": ["Zebra", "yak"]}}), [("Zebra", "Zq1secret", 300), *ROWS[1:]])

    assert "could count twice" in site.cli(*CLOSE, status=1).stderr
    assert "was 310.00 USD, and is 310.00 USD" in site.cli(*CLOSE, "--client", "acme", "--again").stderr
    site.cli(*CLOSE)
    assert spend(site, "closes") == 311


@pytest.mark.soak
def test_an_account_that_is_let_in_again_comes_back_and_is_not_closed_twice(site):
    load(site)
    site.cli(*CLOSE, "--client", "acme")
    site.cli("forget", "--account", "zebra", "--yes")
    assert (spend(site, "daily"), spend(site, "closes")) == (11, 310)

    site.cli("forget", "--account", "zebra", "--allow-again")
    site.fetch("files")
    assert "could count twice" in site.cli(*CLOSE, status=1).stderr
    assert spend(site, "daily") == 311


def test_forgetting_a_moved_account_leaves_its_new_clients_close_as_it_was(site):
    load(site.change(clients={"acme": {"files": ["zebra", "yak"], "currency": "EUR"}}))
    site.cli(*CLOSE)
    site.change(clients={"acme": {"files": ["yak"], "currency": "EUR"}, "bolt": {"files": ["other", "zebra"]}})
    site.cli("forget", "--account", "zebra", "--yes")
    assert site.cli("close", "2026-12", "--client", "bolt", "--reprint").stdout.split()[-2:] == ["301.00", "USD"]

    site.change(start_date=date(2026, 12, 30))
    assert "-300.00" in site.cli("close", "2026-12", "--diff").stdout.splitlines()[2]


def test_a_changed_byte_in_an_archived_sheet_changes_no_figure(site):
    load(site)
    (payload,) = site.lake.glob("raw/files/fees/*/*.csv")
    payload.write_text(payload.read_text().replace("300", "900"))

    assert "fails its checksum" in site.cli("rebuild", "files").stderr
    assert "fails its checksum" in site.cli("forget", "--account", "yak", "--yes", status=1).stderr
    assert spend(site, "daily") == 311


def test_no_old_version_tab_or_file_name_keeps_a_forgotten_account(site):
    unnamed = {key: header for key, header in COLUMNS.items() if key != "account"}
    load(site.change(files={"fees": SECTION | {"columns": unnamed}}), ROWS[:1], "Zq2secret.csv")
    site.change(files={"fees": SECTION}).fetch("files")
    (site.folder / "costs/Zq2secret.csv").unlink()
    book = workbook(Fees=[HEADER, [DAY, *ROWS[2]]], Notes=[["Zq3secret is a creator of zebra"]])
    (site.folder / "costs/fees.xlsx").write_bytes(book)
    site.fetch("files", accept_empty=True)

    site.change(files={"fees": SECTION | {"path": "costs/*.xlsx"}}).cli("forget", "--account", "zebra", "--yes")
    assert traces(site, ["Zq1secret", "Zq2secret"]) == []
    assert [path for path in site.lake.glob("raw/files/fees/*/*") if path.read_bytes().startswith(b"PK")] == []
    assert spend(site, "daily") == 1


def test_an_account_of_a_section_that_is_switched_off_can_be_forgotten(site):
    load(site)
    site.change(files={"fees": {"enabled": False}}).cli("forget", "--account", "zebra", "--yes")
    assert (spend(site, "daily"), traces(site, ["Zq1secret"])) == (11, [])


def test_no_table_is_forgotten_while_one_that_counts_is_damaged(site):
    load(site.change(files={"deal": SECTION}))
    site.change(files={"deal": {"enabled": False}})
    (site.lake / f"tables/files/fees/date={DAY}/data.parquet").write_bytes(b"remains")

    assert "Nothing was changed" in site.cli("forget", "--table", "files.deal", "--yes", status=1).stderr
    assert site.value("SELECT sum(amount) FROM files.deal") == 311
