"""The order of arrival never changes the result."""

import shutil
import tempfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.engine.publish import gather as gathering
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.storage import Folder
from ad_assets.lake.table import EXTRA, Column, ColumnType, Table
from ad_assets_tests.engine.answers import answer, load
from ad_assets_tests.site import ago
from ad_assets_tests.sources.appsflyer.deliveries import deliver, row

TABLE = Table(
    "test.costs",
    "",
    (
        Column("date", ColumnType.DATE, ""),
        Column("account", ColumnType.TEXT, ""),
        Column("cost", ColumnType.MONEY, ""),
        EXTRA,
    ),
    account="account",
    totals=("cost",),
)
DAYS = [date(2027, 1, day) for day in (1, 2, 3)]
BROKEN = "x"
costs = st.lists(st.integers(1, 99).map(str) | st.just(BROKEN), max_size=2)
answers = st.lists(
    st.tuples(
        st.sampled_from("ab"),
        st.sampled_from(Rank),
        st.booleans(),
        st.dictionaries(st.sampled_from(DAYS), costs, min_size=1),
    ),
    min_size=1,
    max_size=6,
)


def expected(made):
    """By going through the answers from the least to the best."""
    rows, held = {}, set()
    for _, (account, _, accepted, by_day) in sorted(made, key=lambda pair: (pair[1][1], pair[0])):
        for day, amounts in by_day.items():
            if BROKEN in amounts:
                continue
            if amounts or accepted or not rows.get((day, account)):
                rows[day, account] = amounts
                held.discard((day, account))
            else:
                held.add((day, account))
    return sorted(
        (str(day), account, Decimal(cost)) for (day, account), amounts in rows.items() for cost in amounts
    ), held


@settings(max_examples=150)
@given(answers, st.data(), st.sampled_from([1, 1 << 30]))
def test_answers_in_any_order_give_the_newest_valid_rows(monkeypatch, drawn, data, budget):
    monkeypatch.setattr(gathering, "MEMORY_BUDGET", budget)
    monkeypatch.setattr(gathering, "_SMALL_ROWS", min(budget, 5000))
    made = list(enumerate(drawn))
    with tempfile.TemporaryDirectory() as folder:
        lake = Lake(Folder(Path(folder, "lake")), Path(folder))
        runs = [[]]
        for age, (account, rank, accepted, by_day) in data.draw(st.permutations(made)):
            moment = datetime(2027, 1, 5, tzinfo=UTC) + timedelta(hours=age)
            rows = [
                {"date": day, "account": account, "cost": cost} for day, amounts in by_day.items() for cost in amounts
            ]
            scope = Scope(account, list(by_day), version(rank, moment))
            manifest = Manifest(scopes=[scope], fetched_at=moment, empties_days=accepted)
            runs[-1].append(answer(TABLE, manifest, pa.Table.from_pylist(rows)))
            runs += [[]] * data.draw(st.booleans())
        for answers_of_a_run in runs:
            load(lake, *answers_of_a_run)

        files = Path(folder, "lake/tables/test/costs")
        stored = ds.dataset(files, partitioning="hive").to_table().to_pylist() if files.exists() else []
        held = {
            (day, account) for day, ledger in lake.ledgers(TABLE).items() for account, e in ledger.items() if e.emptied
        }
        assert (sorted((r["date"], r["account"], r["cost"]) for r in stored), held) == expected(made)


deliveries = st.dictionaries(
    st.tuples(st.integers(0, 3), st.sampled_from([1, 2, 10])),
    st.sets(st.integers(0, 8), max_size=3),
    min_size=1,
    max_size=4,
)


@settings(max_examples=20)
@given(deliveries, st.data())
def test_deliveries_in_any_order_give_each_day_from_the_newest_that_has_it(site, made, data):
    for folder in ("bucket", "lake"):
        shutil.rmtree(site.folder / folder, ignore_errors=True)
    site.configure(appsflyer={"source": "bucket"}, days=12)
    newest = {}
    for age, number in sorted(made, key=lambda key: (-key[0], key[1])):
        newest |= {str(ago(age + offset)): 1000 + 20 * age + number for offset in made[age, number]}
    for age, number in data.draw(st.permutations(sorted(made))):
        deliver(
            site.folder / "bucket",
            ago(age),
            number,
            [row(ago(age + offset), 1000 + 20 * age + number) for offset in made[age, number]],
        )
        site.fetch("appsflyer.cost_geo")

    assert sorted((r["date"], r["cost"]) for r in site.sql("FROM appsflyer.cost_geo")) == sorted(newest.items())
