"""A lake and a Postgres that hold yesterday's figures, vendors that have restated them, and the one check."""

import itertools
import os
import re
from collections import Counter, defaultdict
from datetime import date

import psycopg
import pyarrow.parquet as pq
from psycopg.rows import dict_row

from ad_assets.days import DAY, between, today
from ad_assets_tests.models.books import converted, same_cents
from ad_assets_tests.site import SOURCES, ago, scratch_files

DAYS = 3
SUMMED = ("impressions", "clicks", "cost", "revenue")
AMAZON = {"reports": ["sp_campaigns"], "snapshots": ["campaigns"]}
FEEDS = {
    "ads.revenue": ("ad_revenue", ["adx.revenue"]),
    "ads.spend": ("spend", ["appsflyer.cost_channel", "amazon.sp_campaigns"]),
}


class Scene:
    def __init__(self, site, clock):
        self.site, self.sandbox, self.clock = site, site.sandbox, clock

    def begin(self, *sources, **changes):
        """Stores the old figures, without Dagster, and moves on to the next day."""
        sources = sources or SOURCES
        self.site.configure(*sources, days=DAYS, postgres={"url": "env:DATABASE_URL"})
        self.site.change(**{"amazon": AMAZON} if "amazon" in sources else {}).change(**changes)
        self._sources = sources
        self._deliver()
        self.site.fetch()
        return self.next_day()

    def next_day(self):
        self._old = self._in_lake()
        self.clock.shift(DAY)
        self.site.change(start_date=ago(DAYS))
        self._deliver()
        return self

    def assert_whole(self):
        """Each account's day is the old one or the new one, in the lake and in Postgres."""
        truth = self._truth()
        for place, stored in (("lake", self._in_lake()), ("Postgres", self._in_postgres())):
            for key in stored.keys() | truth.keys():
                assert stored.get(key) in (self._old.get(key), truth.get(key)), (place, key)

    def assert_recovers(self, sync=None):
        """Once the fault is gone, one more sync reaches the truth. Without `sync`, it leaves Dagster out."""
        self.assert_whole()
        self.sandbox.faults.clear()
        (sync or self.site.fetch)()
        self.assert_true()
        if sync:
            self._assert_models_follow()
            self.assert_no_scratch()

    def assert_true(self):
        assert self._in_lake() == self._in_postgres() == self._truth()

    def assert_no_scratch(self):
        assert scratch_files(self.site.project.settings.home_folder) == []

    def sync(self, *arguments, status=0):
        said = self.site.cli("sync", *arguments, status=status).stderr
        assert "Unexpected error" not in said, said
        return said

    def rows(self, name):
        """Of the days since `start_date`, as any reader of the folder finds them."""
        storage, rows = self.site.project.lake.storage, []
        for listed in storage.list(f"tables/{name.replace('.', '/')}/"):
            found = re.fullmatch(r"tables/\w+/\w+/(?:date=([\d-]+)/)?data\.parquet", listed.key)
            assert found, f"{listed.key} would confuse a reader"
            day = date.fromisoformat(found[1]) if found[1] else None
            if day is None or day in self._days:
                file = pq.ParquetFile(storage.open(listed.key).file)
                rows += [row | {"date": day} for row in file.read(use_threads=False).to_pylist()]
        return rows

    def postgres_rows(self, name):
        with psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row) as connection:
            rows = [{"date": None} | row for row in connection.execute(f"SELECT * FROM {name}")]
        return [row for row in rows if row["date"] is None or row["date"] in self._days]

    @property
    def _days(self):
        return between(self.site.settings["start_date"], today())

    @property
    def _tables(self):
        vendors = self.site.project.sources
        return [table for source in vendors for table in source.tables if table.name != "amazon.profiles"]

    def _deliver(self):
        if "appsflyer" in self._sources:
            self.sandbox.deliver(today())

    def _in_lake(self):
        return self._figures(self.rows)

    def _in_postgres(self):
        return self._figures(self.postgres_rows)

    def _figures(self, read):
        """By table, day and account: the unit that is replaced together."""
        figures = defaultdict(Counter)
        for table in self._tables:
            for row in read(table.name):
                sums = {column: row.get(column) or 0 for column in SUMMED}
                figures[table.name, row["date"], row.get(table.account)].update(sums, rows=1)
        return dict(figures)

    def _truth(self):
        figures = defaultdict(Counter)
        for table in self._tables:
            is_snapshot = table.name.endswith("_snapshot")
            for day in [None] if not table.partitioned else [today()] if is_snapshot else self._days:
                for account, totals in self.sandbox.truth(table.name, day).items():
                    sums = {column: totals.sums.get(column, 0) if column in table.by_name else 0 for column in SUMMED}
                    if totals.rows:
                        figures[table.name, day, table.account and account].update(sums, rows=totals.rows)
        past_snapshots = {
            key: old for key, old in self._old.items() if key[0].endswith("_snapshot") and key[1] in self._days
        }
        return past_snapshots | figures

    def _assert_models_follow(self):
        """In each vendor's own currency, and in the totals."""
        totals = defaultdict(Counter)
        for model, (column, feeds) in FEEDS.items():
            expected = Counter()
            for name, day in itertools.product({table.name for table in self._tables} & set(feeds), self._days):
                for each in self.sandbox.truth(name, day).values():
                    money = "revenue" if "revenue" in each.sums else "cost"
                    expected[day, "impressions"] += each.sums["impressions"]
                    expected[day, each.currency] += each.sums[money]
                    totals[day][column] += converted(self.site, each, money, day)
            for read in (self.rows, self.postgres_rows):
                found = Counter()
                for row in read(model):
                    found[row["date"], "impressions"] += row["impressions"]
                    found[row["date"], row["original_currency"]] += row[f"original_{model.removeprefix('ads.')}"]
                assert found == expected, model
        for read in (self.rows, self.postgres_rows):
            by_day = {row["date"]: row for row in read("ads.daily")}
            for day, sums in totals.items():
                assert all(same_cents(by_day[day][column], amount) for column, amount in sums.items()), day
