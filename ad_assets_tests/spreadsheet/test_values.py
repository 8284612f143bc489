from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.errors import Problem
from ad_assets.spreadsheet import Hints, SheetColumn, dates
from ad_assets.spreadsheet.numbers import read_ids, read_numbers

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def column(*cells, typed=False):
    rows = np.arange(len(cells)) + 2
    return SheetColumn("f.csv", "x", pa.array(cells, pa.string()), rows, np.full(len(cells), typed))


def read_dates(cells, order):
    return dates.read_dates(cells, Hints(order))


def numbers(kind, *cells, mark=None, typed=False):
    return read_numbers({"x": (column(*cells, typed=typed), kind)}, Hints(decimal_mark=mark))["x"].values.to_pylist()


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        *(
            ("money", cell, Decimal("1234.5"))
            for cell in ("1234.5", "1,234.50", "1.234,50 €", "1\u202f234,5", "CHF 1'234.50", "1.23450E+03")
        ),
        *(("money", cell, Decimal("-7.5")) for cell in ("-$7.50", "$-7.50", "($7.50)", "7,50-", "\u22127.5")),
        ("money", "₹12,34,567.89", Decimal("1234567.89")),
        ("money", "0.123", Decimal("0.123")),
        ("money", "0.30000000000000004", Decimal("0.3")),
        ("money", "5E-06", Decimal("0.000005")),
        ("money", "999999999999.999999", Decimal("999999999999.999999")),
        ("money", "N/A", None),
        ("money", "\uff11\uff12\uff0e\uff15", Decimal("12.5")),
        *(("money", cell, 0) for cell in ("$ -", "-   €")),
        ("micros", "17403", Decimal("0.017403")),
        ("micros", "€ -17403", Decimal("-0.017403")),
        ("count", "1,234", 1234),
        ("count", "12.0", 12),
        ("count", "1.2E+01", 12),
        ("count", "-", None),
        ("percent", "12,5 %", 0.125),
        ("percent", "0.125", 0.125),
        ("float", "1.99E+04", 19900),
    ],
)
def test_a_number_with_one_reading_is_read(kind, cell, value):
    assert numbers(kind, cell) == [value]


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        ("money", "1,234", "--decimal-mark"),
        ("money", "1.234", "--decimal-mark"),
        ("count", "1,000", "--decimal-mark"),
        ("money", "1,23,4", "not a number"),
        ("money", "1.2K", "not a number"),
        ("money", "1$2", "not a number"),
        ("money", "5%", "not a number"),
        ("money", "NaN", "not a number"),
        ("money", "1000000000000", "too large"),
        ("money", "1.23E+03", "digits are lost"),
        ("micros", "1.23457E+11", "digits are lost"),
        ("micros", "27.78", "whole number of micros"),
        ("count", "3.5", "whole number"),
    ],
)
def test_any_other_number_is_refused_with_its_place(kind, cell, message):
    with pytest.raises(Problem, match=f"^f.csv, row 3, column 'x': .*{message}"):
        numbers(kind, "1", cell)


def test_an_ambiguous_number_is_settled_by_a_neighbour_a_count_a_hint_or_its_type():
    assert numbers("money", "1,234", "0.5")[0] == 1234
    assert numbers("money", "1,234", "0,125")[0] == Decimal("1.234")
    with pytest.raises(Problem, match=r"'1,200' can be read as thousands"):
        numbers("money", "1,200", "35,5")
    assert numbers("money", "1,234", mark=",") == [Decimal("1.234")]
    assert numbers("money", "1.234", mark=",", typed=True) == [Decimal("1.234")]
    both = read_numbers({"money": (column("1.234"), "money"), "clicks": (column("5.678"), "count")}, Hints())
    assert both["money"].values.to_pylist() == [1234]


def test_a_count_with_three_zeros_has_decimals_only_if_its_whole_column_has():
    assert numbers("count", "7.000", "40.000", mark=".") == [7, 40]
    assert numbers("count", "7,000", "40", mark=".") == [7000, 40]
    with pytest.raises(Problem, match=r"row 2.*thousands or as decimals"):
        numbers("count", "7.000", "40", mark=".")


def test_contradictions_matter_only_where_a_value_depends_on_them():
    assert numbers("money", "0.5", mark=",") == [Decimal("0.5")]
    with pytest.raises(Problem, match="contradict --decimal-mark"):
        numbers("money", "0.5", "1,234", mark=",")
    with pytest.raises(Problem, match="both decimal marks"):
        numbers("money", "0.5", "0,5", "1,234")


@seeded
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.integers(0, 6),
    st.sampled_from([(".", ","), (",", "."), (",", " "), (".", ""), (",", "")]),
)
def test_money_is_read_exactly_or_refused_but_never_misread(integers, places, marks):
    amounts = [Decimal(integer).scaleb(-places) for integer in integers]
    cells = [f"{amount:,f}".translate({ord("."): marks[0], ord(","): marks[1]}) for amount in amounts]
    assert numbers("money", *cells, mark=marks[0]) == amounts
    try:
        assert numbers("money", *cells) == amounts
    except Problem as problem:
        assert "--decimal-mark" in str(problem)


def test_ids_lose_their_number_format_but_never_their_digits():
    ids = read_ids(column("007", "21700000001.0", "21,700,000,001", "(Not applicable)", ""))
    assert ids.to_pylist() == ["007", "21700000001", "21700000001", "(Not applicable)", None]
    with pytest.raises(Problem, match=r"row 2.*'2,17E\+10'.*digits are lost"):
        read_ids(column("2,17E+10"))


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-09-13", "2026/9/13", "20260913", "2026-09-13 00:00:00", "2026-09-13T00:00:00Z"),
        *("13/09/2026", "9/13/26", "13.09.2026", "9/13/2026 12:00:00 AM"),
        *("Sep 13, 2026", "13-Sep-26", "Sunday, September 13, 2026", "set. 13, 2026", "13 de set. de 2026"),
    ],
)
def test_a_date_with_one_reading_is_read(cell):
    assert read_dates(column(cell), None).to_pylist() == [date(2026, 9, 13)]


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["03/04/2026"], None, "--date-order dmy"),
        (["03/04/2026", "13/04/2026"], "mdy", "contradict"),
        (["03/04/2026", "13/04/2026", "04/13/2026"], None, "both orders"),
        *(([cell], None, "not a date") for cell in ("2026-02-30", "46115", "2026-09", "26-09-13", "2026-09-13 23:00")),
    ],
)
def test_any_other_date_is_refused_with_its_place(cells, order, message):
    with pytest.raises(Problem, match=f"^f.csv, row 2, column 'x': .*{message}"):
        read_dates(column(*cells), order)


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(Problem, match=r"row 3.*may be swapped"):
        read_dates(column("2026-03-04", "13/04/2026", typed=[True, False]), None)


@seeded
@given(
    st.lists(st.dates(date(2000, 1, 1), date(2099, 1, 1)), min_size=1, max_size=4),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%m/%d/%y", "mdy"), ("%d.%m.%y", "dmy"), ("%Y%m%d", None)]),
)
def test_dates_are_read_exactly_or_refused_but_never_misread(days, style):
    cells = column(*(day.strftime(style[0]) for day in days))
    assert read_dates(cells, style[1]).to_pylist() == days
    try:
        assert read_dates(cells, None).to_pylist() == days
    except Problem as problem:
        assert "--date-order" in str(problem)
