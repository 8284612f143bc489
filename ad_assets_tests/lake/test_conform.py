from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.lake.conform import Rejected, conform, convert
from ad_assets.lake.digest import row_hashes
from ad_assets.lake.table import Column, ColumnType, Table


def converted(kind, *values):
    return convert(Column("x", kind, ""), pa.chunked_array([list(values)])).to_pylist()


@given(st.decimals(Decimal("-999999999999.999999"), Decimal("999999999999.999999"), places=6))
def test_money_as_text_is_exact(amount):
    assert converted(ColumnType.MONEY, str(amount)) == [amount]


@given(
    st.decimals(Decimal("-999999999.999999"), Decimal("999999999.999999"), places=6)
    | st.decimals(10**9, 10**12 - 1, places=2)
)
def test_money_as_a_double_is_what_was_written(amount):
    assert converted(ColumnType.MONEY, float(amount)) == [amount]


@pytest.mark.parametrize(
    ("kind", "value", "result"),
    [
        (ColumnType.MONEY, "0.30000000000000004", Decimal("0.3")),
        (ColumnType.MONEY, "1e-7", 0),
        (ColumnType.MONEY, 5, 5),
        (ColumnType.COUNT, "3.0", 3),
        (ColumnType.COUNT, " ", None),
        (ColumnType.TEXT, 21700000001.0, "21700000001"),
        (ColumnType.TEXT, 0.35, "0.35"),
    ],
)
def test_what_loses_nothing_is_converted(kind, value, result):
    assert converted(kind, value) == [result]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        *((ColumnType.MONEY, 1.0, bad) for bad in (float("nan"), float("inf"), 1e12, 1e30)),
        *((ColumnType.MONEY, "1", bad) for bad in ("1e13", "1,5", "NaN", "1e60")),
        (ColumnType.COUNT, 1.0, 3.5),
        (ColumnType.COUNT, "1", "3.5"),
        (ColumnType.COUNT, "1", str(2**63)),
        (ColumnType.TEXT, 1.0, 1.4415844948873028e17),
        (ColumnType.TEXT, b"a", b"\xff"),
        (ColumnType.DATE, "2027-01-01", "2027-02-30"),
    ],
)
def test_what_would_change_is_rejected_with_its_row(kind, good, bad):
    with pytest.raises(Rejected) as rejection:
        converted(kind, good, good, bad, good)
    assert rejection.value.row == 2


TABLE = Table(
    "test.digest",
    "",
    (
        Column("a", ColumnType.TEXT, ""),
        Column("b", ColumnType.COUNT, ""),
        Column("c", ColumnType.MONEY, ""),
        Column("d", ColumnType.RATIO, ""),
        Column("origin", ColumnType.TEXT, "", provenance=True),
    ),
)
small = st.none() | st.integers(-1, 2)
rows = st.lists(st.tuples(st.none() | st.sampled_from(["", "x", "y"]), small, small, small), min_size=1, max_size=3)


def digest(some, origin):
    table = pa.Table.from_pylist([dict(zip("abcd", row, strict=True), origin=origin) for row in some])
    return int(row_hashes(TABLE, conform(TABLE, table)).sum())


@given(rows, rows, st.data())
def test_a_digest_tells_other_rows_and_ignores_order_and_provenance(one, other, data):
    assert digest(one, "here") == digest(data.draw(st.permutations(one)), "there")
    assert (digest(one, "") == digest(other, "")) == (sorted(map(repr, one)) == sorted(map(repr, other)))
