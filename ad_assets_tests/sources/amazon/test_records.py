import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.lake.conform import Rejected, conform
from ad_assets.sources.amazon.api.records import FIGURE, TEXT, flat_rows
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.reports.rows import V3Rows

TYPES = {"name": TEXT, "cost": FIGURE}
names = st.text(st.sampled_from('":\\ nt1,}'), max_size=5) | st.integers(0, 2**70) | st.none()
costs = st.integers(-(10**12), 10**12) | st.sampled_from([None, 0.25, True, False, "much", "1_0", " 7", [1]])
records = st.lists(st.fixed_dictionaries({}, optional={"name": names, "cost": costs, "new": costs}), max_size=4)
spacings = st.sampled_from([(",", ":"), (", ", ": "), (",", " : "), (",", " :")])


@given(records, spacings)
def test_every_value_arrives_unchanged_however_it_is_spaced(array, separators):
    def spelt(key, value):
        if key == "new":
            return json.dumps(value, separators=(",", ":"))
        return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")

    found = [
        {key: value if key == "new" else spelt(key, value) for key, value in row.items() if value is not None}
        for rows in flat_rows(json.dumps(array, separators=separators).encode(), TYPES, [])
        for row in rows.to_pylist()
    ]
    expected = [{key: spelt(key, value) for key, value in record.items() if value is not None} for record in array]
    assert list(filter(None, found)) == list(filter(None, expected))


@pytest.mark.parametrize("blank", [" ", "\t", "\r\n  "])
def test_an_unknown_key_that_alone_is_spaced_is_kept(blank):
    (rows,) = flat_rows(f'[{{"name":"a","cost":1,"new"{blank}:7}}]'.encode(), TYPES, [])
    assert rows["new"].to_pylist() == ["7"]


@pytest.mark.parametrize("spelt", ["1.10", "-0.50", "10.0"])
def test_a_number_in_a_text_field_keeps_its_digits(spelt):
    (rows,) = flat_rows(f'[{{"name":{spelt},"cost":1}}]'.encode(), TYPES, [])
    assert rows["name"].to_pylist() == [spelt]


@given(records, st.data())
def test_records_that_are_cut_anywhere_are_refused(array, data):
    text = json.dumps(array).encode()
    with pytest.raises(Rejected, match="cut short"):
        list(flat_rows(text[: data.draw(st.integers(0, len(text) - 1))], TYPES, []))


def test_bytes_that_are_not_utf8_are_refused():
    with pytest.raises(Rejected, match="UTF-8"):
        list(flat_rows(b'[{"name":"caf\xe9","cost":1}]', TYPES, []))


def stored_ids(*ids):
    report, rest = report_types()["sp_campaigns"], '"date":"2026-12-01","cost":1.5,"clicks":1,"impressions":2'
    text = "[" + ",".join(f'{{"campaignId":{each},{rest}}}' for each in ids) + "]"
    facts = {"type": "seller", "currency": "USD", "time_zone": "UTC", "api": "v3", "run_date": None}
    (rows,) = V3Rows(report, text.encode(), "1", facts)
    return conform(report.table, rows.drop_columns("date"))["campaign_id"].to_pylist()


@pytest.mark.parametrize(("spelt", "stored"), [("222.0", "222"), ("2.22e2", "222"), ('"007"', "007"), ('"a.1"', "a.1")])
def test_an_id_that_became_a_float_is_still_the_same_id(spelt, stored):
    ids = stored_ids(spelt, '"007"', 2**64 - 1, 222)
    assert ids == [stored, "007", str(2**64 - 1), "222"]


@pytest.mark.parametrize("spelt", ["9.571148226740205e+18", "1e18", "9007199254740993.0"])
def test_an_id_that_lost_digits_as_a_float_is_refused(spelt):
    with pytest.raises(Rejected, match="campaign_id holds"):
        stored_ids(spelt)
