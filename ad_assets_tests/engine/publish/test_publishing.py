"""Answers that are checked or published at the same time do each other no harm."""

from datetime import date, timedelta

import pyarrow as pa
import pytest

from ad_assets.days import now
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.storage import Folder
from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets_tests.engine.answers import answer, load

DAY = date(2026, 12, 1)
TEXTS = (Column(name, ColumnType.TEXT, "") for name in ("account", "name", "currency"))
COLUMNS = (Column("date", ColumnType.DATE, ""), *TEXTS, Column("cost", ColumnType.MONEY, "", required=True))
COSTS = Table("shop.costs", "", COLUMNS, account="account", totals=("cost",))


@pytest.fixture
def lake(tmp_path):
    return Lake(Folder(tmp_path / "lake"), tmp_path / "home")


def costing(account, cost, hour=0, name=b"tea", settings="usual"):
    names = pa.DictionaryArray.from_arrays(pa.array([0], pa.int32()), pa.array([name]).view(pa.string()))
    rows = pa.table({"date": [DAY], "account": [account], "name": names, "currency": ["USD"], "cost": [cost]})
    made_at = now() + timedelta(hours=hour)
    scope = Scope(account, [DAY], version(Rank.VENDOR, made_at), settings)
    return answer(COSTS, Manifest(scopes=[scope], fetched_at=made_at), rows)


def stored(lake):
    """By the rows and by the ledger."""
    file = lake.open(COSTS, DAY)
    by_rows = {row["account"]: row["cost"] for rows in file.batches() for row in rows.to_pylist()}
    assert by_rows == {account: entry.totals["USD"]["cost"] for account, entry in file.ledger.items()}
    return by_rows


def test_a_small_answer_that_is_unsound_fails_alone(lake):
    run = load(lake, costing("1", 10), costing("2", 20, name=b"\xff"), costing("3", 30))
    assert [finding.account for finding in run.findings] == ["2"]
    assert stored(lake) == {"1": 10, "3": 30}


def test_an_answer_that_was_held_in_a_lost_race_never_wins_with_other_rows(lake, monkeypatch):
    def put_after_another_run(storage, key, *arguments, **options):
        if key.startswith("tables/"):
            monkeypatch.setattr(Folder, "put", put)
            load(lake, costing("1", 850, hour=1, settings="other"))
        return put(storage, key, *arguments, **options)

    load(lake, costing("1", 1000), costing("2", 5))
    put = Folder.put
    monkeypatch.setattr(Folder, "put", put_after_another_run)
    run = load(lake, costing("1", 700, hour=2), costing("2", 6, hour=2))

    assert "Sync again" in run.findings[0].message
    assert stored(lake) == {"1": 850, "2": 5}
    assert not load(lake, costing("1", 700, hour=2), costing("2", 6, hour=2)).findings
    assert stored(lake) == {"1": 700, "2": 6}
