import pyarrow as pa
import pytest

from ad_assets import sdk

COLUMNS = (
    sdk.Column("date", sdk.ColumnType.DATE, "", required=True),
    sdk.Column("account_id", sdk.ColumnType.TEXT, "", required=True),
    sdk.Column("spend", sdk.ColumnType.MONEY, "", required=True),
    sdk.EXTRA,
)
TABLE = sdk.Table("acme.spend", "", COLUMNS, account="account_id")


def read(content):
    batches = sdk.read_csv(TABLE, pa.BufferReader(content), {"Cost": "spend", "Media Cost": "spend"}, account_id="a")
    return [row for batch in batches for row in batch.to_pylist()]


def test_unknown_columns_stay_text_however_late_their_first_value_comes():
    rows = read(b"date,Cost,Ad,Note\n" + b"2027-01-01,1.10,007,\n" * 100_000 + b"2027-01-02,2,1e5,promo\n")

    assert len(rows) == 100_001
    assert rows[0] == {"date": "2027-01-01", "spend": "1.10", "Ad": "007", "Note": "", "account_id": "a"}
    assert rows[-1] == {"date": "2027-01-02", "spend": "2", "Ad": "1e5", "Note": "promo", "account_id": "a"}


def test_a_header_alone_is_no_rows():
    assert read(b"\xef\xbb\xbfdate,Cost\n") == []


def test_a_repeated_unknown_header_and_a_constants_header_get_names_of_their_own():
    assert read(b"date,spend,account_id,,\n2027-01-01,1,b,x,y\n") == [
        {
            "date": "2027-01-01",
            "spend": "1",
            "account_id (column 3)": "b",
            "": "x",
            " (column 5)": "y",
            "account_id": "a",
        }
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"date,Cost,Media Cost\n", "the headers Cost and Media Cost both stand for spend"),
        (b"date,spend,Cost\n", "the headers spend and Cost both stand for spend"),
        (b"date,Spent\n", "the required column Cost or Media Cost is missing from 'date, Spent'"),
        (b"date,Cost,Co\xfbt\n", "not sound CSV"),
        (b"", "not sound CSV"),
        (b"date,Cost" + b",1" * 999 + b"\n", "over 1,000 columns"),
    ],
    ids=range(6),
)
def test_a_header_that_cannot_be_read_is_rejected_with_its_cause(content, cause):
    with pytest.raises(sdk.Rejected, match=cause):
        read(content)
