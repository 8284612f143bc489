"""The archived closes, in a folder and on S3."""

from datetime import date

import pyarrow as pa
import pytest

from ad_assets.errors import Problem
from ad_assets.lake.storage import Changed
from ad_assets.models import closes

ACCOUNTS = [("acme", "amazon", "1"), ("acme", "adx", "2"), ("bolt", "amazon", "2"), (None, "amazon", "3")]
DAY = date(2026, 10, 5)


@pytest.fixture
def lake(site, any_lake):
    lake = site.configure(**any_lake).project.lake
    rows = [dict(zip(("client", "source", "account_id"), account, strict=True), date=DAY) for account in ACCOUNTS]
    close = closes.Close(pa.Table.from_pylist(rows, closes.CLOSES.schema), whole=True)
    closes.keep_replaced(lake, "2026-10", close)
    closes.write(lake, "2026-10", close)
    return lake


def test_forgetting_reaches_replaced_closes_and_can_be_run_again(lake):
    before = closes.fingerprints(lake, [DAY, date(2026, 11, 1)])
    assert list(before) == [DAY]
    assert closes.forget(lake, {("amazon", "2"): "bolt"}) == 2
    assert closes.forget(lake, {("amazon", "2"): "bolt", ("amazon", "1"): "acme"}, "acme") == 2
    assert closes.forget(lake, {("amazon", "2"): "bolt"}, "acme") == 0
    rows = closes.rows(lake, [DAY]).select(["client", "account_id"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [(None, "2"), (None, "3"), ("bolt", None), (None, None)]
    assert closes.fingerprints(lake, [DAY]) != before and closes.read(lake, "2026-10").whole


def test_of_two_closes_at_once_the_second_is_refused_and_damage_is_named(lake):
    with pytest.raises(Changed):
        closes.write(lake, "2026-10", closes.Close(closes.CLOSES.schema.empty_table()))
    assert closes.read(lake, "2026-10").rows.num_rows == len(ACCOUNTS)
    lake.storage.put("raw/closes/2026-10.parquet", b"PAR1 cut short")
    with pytest.raises(Problem, match=r"2026-10\.parquet is damaged"):
        closes.read(lake, "2026-10")
