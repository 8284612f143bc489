import io
import json
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ad_assets.errors import Problem
from ad_assets.spreadsheet import Field, Hints, RowReader, SheetFile, currencies_of, files
from ad_assets_tests.spreadsheet.test_files import Columns, workbook

FIELDS = {
    "day": Field("day", "date"),
    "id": Field("id", "id"),
    "cost": Field("cost", "money", required=True, adds_up=True),
}
LONG = 120_000  # rows: several of Arrow's blocks, and three parts


@pytest.fixture
def parts(tmp_path):
    def parts(content, **hints):
        (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return list(RowReader(SheetFile(path, "f", Hints(**hints)), Columns(FIELDS)))

    return parts


def values(parts, name):
    return [value for part in parts for value in part.values[name].to_pylist()]


def parquet(**columns):
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


DAYS = [date(2026, 4, 3) + timedelta(days) for days in range(5)]
IDS, COSTS = [21_700_000_000 + n for n in range(5)], [1.234, 20.5, 0.000001, -3.0, 50000.0]
RECORDS = [{"day": str(day), "id": id, "cost": cost} for day, id, cost in zip(DAYS, IDS, COSTS, strict=True)]
TYPED = {
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON Lines": "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)),
    "Parquet": parquet(day=DAYS, id=IDS, cost=[Decimal(str(cost)) for cost in COSTS]),
    "Parquet from a data frame": parquet(
        day=pa.array(DAYS).cast(pa.timestamp("ns")), id=list(map(float, IDS)), cost=COSTS, tags=[[1]] * 5
    ),
    "workbook": workbook(Data=[["Title"], list(FIELDS), *zip(DAYS, IDS, COSTS, strict=True)]),
}


@pytest.mark.parametrize("form", TYPED)
def test_typed_values_are_read_exactly_in_any_number_of_parts(parts, monkeypatch, form):
    monkeypatch.setattr(files, "ROWS_AT_ONCE", 2)
    read = parts(TYPED[form], decimal_mark=",")
    assert (values(read, "day"), values(read, "id")) == (DAYS, list(map(str, IDS)))
    assert values(read, "cost") == [Decimal(str(cost)) for cost in COSTS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(RECORDS)[:-1], "row 6: it is not sound JSON"),
        (json.dumps(RECORDS)[:-9], "row 5: it is not sound JSON"),
        (json.dumps([RECORDS[0], 5]), "row 2: it is not sound JSON"),
        (json.dumps([RECORDS[0], RECORDS[1] | {"cost": None}]), "row 2, column 'cost': an empty cell"),
        (json.dumps([RECORDS[0] | {"cost": "1_0"}]), "row 1, column 'cost': '1_0' is not a number"),
        (parquet(id=[float(2**57 + 1)]), "row 1, column 'id'.*digits are lost"),
        (TYPED["Parquet"][:-20], "is damaged"),
        ("[]", "is empty"),
        ("day,cost\n2026-04-03,5\nBonus,5\n", "row 3, column 'day': 'Bonus' is not a date"),
        ("day,cost\n2026-04-03,5\nApril total,7\n", "row 3: .*7 in 'cost'.*add up to 5"),
        ("day;cost\n02.12.2026;1.5\n", "--date-order"),
        ("day;cost\n02/12/2026;1,5\n", "--date-order"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else value[:20],
)
def test_a_refusal_names_the_place(parts, content, message):
    with pytest.raises(Problem, match=f"^f.*{message}"):
        parts(content)


def test_the_last_row_of_a_long_file_settles_the_first(parts):
    read = parts("day;cost\n" + "03/04/2026;1,234\n" * LONG + f"13/04/2026;0,500\n\nGesamt;{LONG * 1234 // 1000},5\n")
    assert len(read) > 1
    assert set(values(read, "day")) == {date(2026, 4, 3), date(2026, 4, 13)}
    assert sum(values(read, "cost")) == LONG * Decimal("1.234") + Decimal("0.5")


def test_a_bad_cell_far_down_has_its_own_row_number(parts):
    with pytest.raises(Problem, match=f"row {LONG // 2 * 3 + 2}, column 'cost'"):
        parts("day,cost\n" + "2026-04-03,1.5\n,,,\n2026-04-03,2.5\n" * (LONG // 2) + "2026-04-03,x\n")


def test_dotted_dates_beside_decimal_commas_are_day_first_unless_something_says_otherwise(parts):
    text = "day;cost\n02.12.2026;1,5\n"
    assert values(parts(text), "day") == [date(2026, 12, 2)]
    assert values(parts(text, date_order="mdy"), "day") == [date(2026, 2, 12)]
    assert values(parts(text + "02.13.2026;1\n"), "day")[0] == date(2026, 2, 12)


def test_subtotals_and_a_note_in_the_margin_are_no_rows(parts):
    text = "day,cost,\n2026-01-03,1,\n2026-01-04,2,paid\nJanuary total,3,\n2026-02-03,4,\nSubtotal,4,\n合计,7,\n"
    assert sorted(values(parts(text), "cost")) == [1, 2, 4]


@pytest.mark.parametrize(
    ("cell", "amount", "currency"),
    [
        *(("￥1,234", 1234, "JPY"), ("CDN$ 1,234.50", 1234.5, "CAD"), ("$.50", 0.5, "USD"), ("Rs.50", 50, "INR")),
        *(("R$ 1.234,50", 1234.5, "BRL"), ("1 234,50 kr.", 1234.5, "SEK"), ("1.234,50 TL", 1234.5, "TRY")),
        *(("د.إ.\u200f1,234.50", 1234.5, "AED"), ("ر.س.\u200f50", 50, "SAR"), ("R 12,50", 12.5, "ZAR")),
        *(("E£7.50", 7.5, "EGP"), ("S$7.50", 7.5, "SGD"), ("12,50 zł", 12.5, "PLN"), ("AED7.50", 7.5, "AED")),
    ],
)
def test_each_marketplace_has_its_way_of_writing_money(parts, cell, amount, currency):
    (rows,) = parts(f"day;cost\n2026-04-03;{cell}\n")
    ((_, sign),) = rows.currencies()
    assert values([rows], "cost") == [amount]
    assert currency in currencies_of(sign)
