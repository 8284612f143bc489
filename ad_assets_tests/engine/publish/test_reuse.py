"""Records that come again are not parsed again, and the result is what a full parse gives."""

import json
import tempfile
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ad_assets.engine.events import Answer
from ad_assets.engine.publish import reuse
from ad_assets.lake import dayfile
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.storage import Folder
from ad_assets.postgres.replica import Postgres
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.reports import rows as report_rows
from ad_assets.sources.amazon.reports.rows import V3Rows
from ad_assets_tests.engine.answers import load
from ad_assets_tests.engine.removal.traces import traces
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.site import NOON, ONE_REPORT, RESTATED_AT_WILL, ago

REPORT = report_types()["sp_campaigns"]
TABLE, DAYS = REPORT.table, [date(2027, 1, 11), date(2027, 1, 12)]
SHOWN = ["date", "profile_id", "campaign_id", "campaign_name", "cost", "sales", "currency", "run_date"]


@pytest.fixture(autouse=True)
def small_days_keep_hashes(monkeypatch):
    for module in (dayfile, reuse):
        monkeypatch.setattr(module, "FEWEST_HASHED_ROWS", 1)


@pytest.fixture
def parsed(monkeypatch):
    """How many records the strict parser has been given, chunk by chunk."""
    counts, parse = [], report_rows.typed_rows
    monkeypatch.setattr(
        report_rows, "typed_rows", lambda parts, *rest: counts.append(len(parts)) or parse(parts, *rest)
    )
    return counts


def record(day=0, campaign=1, name="a", cents=10):
    figures = {"cost": cents / 100, "clicks": 1, "impressions": 9, "sales7d": 1.5, "sales14d": 2.5}
    return {"date": str(DAYS[day]), "campaignId": campaign, "campaignName": name, **figures}


def report(profile, records, number, kind="seller", currency="USD", gap=",", chunk=4, **options):
    """The days are not over yet, so that no rule holds an answer."""
    moment = NOON + timedelta(seconds=number)
    scope = Scope(profile, DAYS, version(Rank.VENDOR, moment), open_from=DAYS[0])
    facts = {"type": kind, "currency": currency, "time_zone": "UTC", "api": "v3", "run_date": str(run_date(number))}
    parts = [records[start : start + chunk] for start in range(0, len(records), chunk)]
    chunks = [f"[{gap.join(map(json.dumps, part))}]".encode() for part in parts]
    streams = [V3Rows(REPORT, each, profile, facts) for each in chunks]
    return Answer(TABLE, Manifest(scopes=[scope], fetched_at=moment, rows=len(records)), rows=streams, **options)


def run_date(number):
    return DAYS[-1] + timedelta(number)


def expected_rows(profile, records, number, kind="seller", currency="USD", **_):
    sales = Decimal("1.5" if kind == "seller" else "2.5")
    same = sales, currency, run_date(number)
    return [
        (
            date.fromisoformat(r["date"]),
            profile,
            str(r["campaignId"]),
            r["campaignName"],
            Decimal(str(r["cost"])),
            *same,
        )
        for r in records
    ]


def stored(lake, names=tuple(TABLE.by_name)):
    rows = pq.read_table(lake.storage.root / "tables/amazon/sp_campaigns", schema=TABLE.schema)
    return Counter(tuple(row.values()) for row in rows.select(list(names)).to_pylist())


def new_lake(folder):
    return Lake(Folder(Path(folder, "lake")), Path(folder, "home"))


def figures(lake):
    ledgers = lake.ledgers(TABLE).items()
    return {(day, a): (e.rows, e.digest, e.totals, e.traffic, e.flaw) for day, of in ledgers for a, e in of.items()}


names = st.sampled_from(["a", "b", 'quoted "},{" gap', "},{", "é\n", None])
records = st.builds(record, st.integers(0, 1), st.integers(1, 3), names, st.sampled_from([10, 11]))
spellings = st.fixed_dictionaries(
    {},
    optional={
        "kind": st.just("vendor"),
        "currency": st.just("EUR"),
        "gap": st.sampled_from([", ", "\n,\n  "]),
        "chunk": st.sampled_from([1, 100]),
    },
)


@st.composite
def changed(draw, before, number):
    """Rows go, come, come twice and change places. Keys change places too, and a campaign may be renamed."""
    single = [record(day, 100 + number) for day in (0, 1)]  # An answer with every row twice would be held.
    rows = [each for each in before for _ in range(draw(st.sampled_from([1, 1, 1, 0, 2])))]
    rows = draw(st.permutations([*rows, *draw(st.lists(records, max_size=3)), *single]))
    renamed, reordered = draw(st.integers(1, 9)), draw(st.integers(1, 9))
    rows = [each | {"campaignName": "renamed"} if each["campaignId"] == renamed else each for each in rows]
    return [dict(reversed(each.items())) if each["campaignId"] == reordered else each for each in rows]


@settings(max_examples=15, phases=[Phase.generate])
@given(st.data())
def test_reuse_gives_what_a_full_parse_gives(database, data):
    query(database, "DROP SCHEMA IF EXISTS ad_assets, amazon CASCADE")
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        lake, in_full = new_lake(one), new_lake(other)
        served, expected = {profile: data.draw(st.lists(records, max_size=8)) for profile in "12"}, {}
        for number in range(4):
            answers = []
            for profile in data.draw(st.sampled_from(["12", "12", "1", "2"])):
                served[profile], spelling = data.draw(changed(served[profile], number)), data.draw(spellings)
                expected[profile] = expected_rows(profile, served[profile], number, **spelling)
                answers.append(((profile, served[profile], number), spelling))
            assert not load(lake, *(report(*each, **how) for each, how in answers)).findings
            load(in_full, *(report(*each, **how, is_replayed=True) for each, how in answers))
            assert not Postgres(lambda: database, lake).replicate([TABLE], ())

            assert figures(lake) == figures(in_full)
            assert stored(lake) == stored(in_full)
            # An answer that changes nothing in a day leaves Postgres's `run_date` as it was.
            rows = Counter(row for own in expected.values() for row in own)
            assert stored(lake, SHOWN) == rows
            copied = query(database, f"SELECT {', '.join(SHOWN[:-1])} FROM {TABLE.name}")
            assert Counter(copied) == Counter(row[:-1] for row in rows.elements())


def test_only_the_changed_record_is_parsed_also_after_another_account_was_published(tmp_path, parsed):
    lake, rows = new_lake(tmp_path), [record(day, campaign) for day in (0, 1) for campaign in range(10)]
    load(lake, report("1", rows, 0), report("2", rows, 0))
    load(lake, report("2", rows[1:], 1))
    parsed.clear()
    load(lake, report("1", [*rows[1:], record(campaign=0, cents=11)], 2))
    assert sum(parsed) == 1

    load(lake, report("1", rows, 3, is_replayed=True))
    assert sum(parsed) == 21


def test_postgres_is_sent_only_the_changed_row_and_agrees_with_rows_that_it_hashed_itself(tmp_path, database):
    lake, rows = new_lake(tmp_path), [record(0, campaign) for campaign in range(10)]
    for number, served in enumerate((rows, [*rows[1:], record(campaign=0, cents=11)])):
        answer = report("1", served, number)
        answer.manifest.scopes[0].days = DAYS[:1]
        load(lake, answer)
        Postgres(lambda: database, lake).replicate([TABLE], ())
    assert query(database, f"SELECT count(*) FROM {TABLE.name} GROUP BY run_date ORDER BY run_date") == [(9,), (1,)]


def test_a_lost_race_keeps_the_reused_rows_and_the_other_runs(tmp_path, monkeypatch):
    def put_after_another_run(storage, key, *arguments, **options):
        if key.startswith("tables/"):
            monkeypatch.setattr(Folder, "put", put)
            load(lake, report("1", [record(0, 8), record(1, 8)], 1), report("2", theirs, 1))
        return put(storage, key, *arguments, **options)

    lake, put = new_lake(tmp_path), Folder.put
    ours, theirs = [record(0), record(1), record(1, 2)], [record(0, 7), record(1, 7)]
    load(lake, report("1", ours, 0), report("2", ours, 0))
    monkeypatch.setattr(Folder, "put", put_after_another_run)
    monkeypatch.setattr(lake, "requests_at_once", 1)
    assert not load(lake, report("1", [*ours, record(0, 3)], 2)).findings

    assert stored(lake, SHOWN) == Counter(expected_rows("1", [*ours, record(0, 3)], 2) + expected_rows("2", theirs, 1))


def test_a_bad_new_record_fails_its_own_day_and_leaves_the_stored_rows(tmp_path):
    lake, rows = new_lake(tmp_path), [record(0), record(1)]
    load(lake, report("1", rows, 0))
    run = load(lake, report("1", [*rows, record(0, 2) | {"clicks": 0.5}, record(1, 2)], 1))

    assert [finding.days for finding in run.findings] == [[DAYS[0]]]
    assert stored(lake, SHOWN) == Counter(
        expected_rows("1", rows[:1], 0) + expected_rows("1", [rows[1], record(1, 2)], 1)
    )


def test_other_readers_see_only_the_declared_columns_and_no_text_of_a_row_that_is_gone(tmp_path):
    lake, rows = new_lake(tmp_path), [record(day, campaign) for day in (0, 1) for campaign in range(3)]
    load(lake, report("1", [*rows, record(name="withdrawn")], 0))
    load(lake, report("1", [*rows, record(name="new")], 1))
    path = lake.storage.root / lake.key(TABLE, DAYS[0])

    assert lake.open(TABLE, DAYS[0]).hashes()["record"].all()
    for frame in (pd.read_parquet(path), duckdb.read_parquet(str(path), hive_partitioning=False).df()):
        assert (list(frame.columns), sorted(frame["campaign_name"])) == (TABLE.file_schema.names, [*"aaa", "new"])
    texts = pq.read_table(path, read_dictionary=["campaign_name"], partitioning=None)["campaign_name"]
    assert {text for chunk in texts.chunks for text in chunk.dictionary.to_pylist()} == {"a", "new"}


@pytest.mark.soak
def test_a_second_sync_parses_nothing_and_forget_leaves_no_text(site, any_lake, database, clock, parsed):
    site.configure(amazon=ONE_REPORT, checks=RESTATED_AT_WILL, postgres={"url": "env:DATABASE_URL"}, **any_lake)
    days = [ago(4), ago(3)]
    site.fetch("amazon", days=days)
    assert sum(parsed)
    parsed.clear()
    clock.shift(60)
    site.fetch("amazon", days=days)
    assert parsed
    assert not sum(parsed)
    site.assert_true(TABLE.name, days)
    assert_level(database, site.project.lake, [TABLE])

    gone = site.value(f"SELECT min(profile_id) FROM {TABLE.name}")
    ids = [row["id"] for row in site.sql(f"SELECT campaign_id AS id FROM {TABLE.name} WHERE profile_id = '{gone}'")]
    assert traces(site, ids)
    site.cli("forget", "--account", gone, "--yes")
    assert traces(site, ids) == []
