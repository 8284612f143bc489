"""AppsFlyer's Cost ETL: deliveries of Parquet files in a folder."""

import itertools
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ad_assets.sandbox import clock, ecb
from ad_assets.sandbox.events import Events
from ad_assets.sandbox.faults import Faults
from ad_assets.sandbox.figures import MICROS, Array, Grid, Rollup, Totals, stable_hash
from ad_assets.sandbox.size import nth
from ad_assets.sandbox.world import World

Layout = Literal["data_locker", "legacy"]

AMAZON = "amazondsp_int"
META = "Facebook Ads"
WINDOW = (0, 1, 2, 3, 4, 5, 6, 14, 29, 88)
# Each report has a folder in the Data Locker layout, and one in the legacy layout.
FOLDERS = {
    "cost_channel": ("cost_etl_channel", "channel"),
    "cost_geo": ("cost_etl_geo", "geo"),
    "cost_summary": ("cost_etl_summary", "summary-file"),
    "all_cost_geo": ("cost_etl_all_cost_geo", "all-cost/geo"),
}
_CHANNELS = {
    "googleadwords_int": ("Search", "YouTube"),
    META: ("Facebook", "Instagram"),
    "tiktokglobal_int": ("",),
    "applovin_int": ("",),
    AMAZON: ("",),
}
_IN_ALL_COST = ("googleadwords_int", META, "tiktokglobal_int")
_THROUGH_AGENCY = "applovin_int"
_SCHEDULE = (time(2), time(8), time(14), time(20))  # The times are in UTC, in the order of the deliveries' numbers.
_MONEY = ("cost", "original_cost", "fees", "cost_without_fees")
_COUNTS = ("impressions", "clicks", "installs", "re_attributions", "re_engagements")
_REPORTED = ("reported_impressions", "reported_clicks", "reported_conversions")
_SUMMARY = ("app_id", "media_source", "geo", "currency")


class Line(NamedTuple):
    """The finest thing that is bought. Its fields are the reports' columns."""

    app_id: str
    media_source: str
    currency: str
    geo: str
    os: str
    timezone: str
    original_currency: str
    channel: str
    agency: str | None
    ad_account: str
    campaign: str
    campaign_id: str
    adset: str
    adset_id: str
    ad: str
    ad_id: str
    site_id: str


@dataclass(frozen=True)
class Delivery:
    """One delivery, with the world as it stood when it was written."""

    dt: date
    number: int
    revision: int
    without: frozenset[str]
    made: datetime | None  # None is the middle of `dt` in every time zone.
    lines: list[Line]
    events: Events

    @property
    def days(self) -> list[date]:
        return [self.dt - timedelta(days=offset) for offset in WINDOW]

    def elapsed(self, days: list[date]) -> Array | None:
        """Returns the share of each line's days that had passed."""
        if self.made is None:
            return None
        made = self.made
        shares = {
            zone: [(made - datetime.combine(day, time(), ZoneInfo(zone))) / timedelta(days=1) for day in days]
            for zone in {line.timezone for line in self.lines}
        }
        return np.clip(np.array([shares[line.timezone] for line in self.lines]), 0, 1)

    def factors(self, days: list[date]) -> Array:
        """Returns what the events multiply each line's traffic by, and then its money."""
        factors = {
            (app, source): self.events.factors((app, source, f"{app}/{source}"), days, self.dt)
            for app, source in {line[:2] for line in self.lines}
        }
        return np.stack([factors[line[:2]] for line in self.lines], axis=1)


class Costs:
    """Some days as one delivery states them."""

    def __init__(self, world: World, delivery: Delivery, days: list[date]) -> None:
        self._without = delivery.without
        self._grid = grid = Grid((world.seed, "appsflyer"), delivery.lines, days, delivery.dt)
        volume, kept = delivery.factors(days)
        impressions = grid.traffic(2_000, 20_000, 6, volume, delivery.elapsed(days))
        clicks = np.floor(impressions * grid.chance("ctr", 0.01, 0.03))
        # Each delivery moves the cost a little, as new exchange rates and corrections do.
        drift = grid.chance((delivery.dt, delivery.number, delivery.revision), 0.998, 1.002)
        dollars = impressions / 1000 * grid.chance("cpm", 2, 6, daily=False) * drift * kept
        rate = grid.each(lambda line: ecb.per_dollar(line.currency))
        fee = grid.each(lambda line: 0.05 if line.agency else 0)
        net, fees = _five_places(dollars * rate), _five_places(dollars * rate * fee)
        for app, source in {line[:2] for line in delivery.lines}:
            if played := delivery.events.played((app, source, f"{app}/{source}"), days):
                own = np.array([[line[:2] == (app, source)] for line in delivery.lines])
                spread = partial(grid.spread, settles_after=6, elapsed=delivery.elapsed(days), among=own)
                net, fees = np.where(own, spread(played.amounts * 100) * (MICROS // 100), net), fees * ~own
                dollars = np.where(own, net / MICROS / rate / (1 + fee), dollars)
                clicks = np.where(own, spread(played.clicks), clicks)
                impressions = np.where(own, 50 * clicks + (net > 0), impressions)
        installs = np.floor(clicks * grid.chance("cvr", 0.05, 0.2))
        self.figures = {
            "cost": net + fees,
            "original_cost": _five_places(dollars * (1 + fee)),
            "fees": fees,
            "cost_without_fees": net,
            "impressions": impressions,
            "clicks": clicks,
            "installs": installs,
            "re_attributions": installs // 20,
            "re_engagements": installs // 10,
            "reported_impressions": np.floor(impressions * 1.02),
            "reported_clicks": np.floor(clicks * 1.04),
            "reported_conversions": np.floor(installs * 1.1),
        }

    def rollup(self, report: str, keep: Callable[[Line], bool] = lambda line: True) -> Rollup[Line]:
        def key(line: Line) -> Hashable:
            absent = report == "all_cost_geo" and line.media_source not in _IN_ALL_COST
            if absent or line.media_source in self._without or not keep(line):
                return None
            return line[: len(_SUMMARY)] if report == "cost_summary" else _as_reported(line, report)

        return Rollup(self._grid, key, self.figures["impressions"])

    def metrics(self, report: str) -> dict[str, Array]:
        if report == "cost_summary":
            return {name: self.figures[name] for name in ("cost", *_COUNTS, *_REPORTED)}
        if report == "all_cost_geo":  # This report has no attribution.
            return self.figures | {name: self.figures[name] * 0 for name in _COUNTS}
        return self.figures

    def table(self, report: str) -> pa.Table:
        rollup = self.rollup(report)
        lines = [_as_reported(line, report) for line in rollup.segments]
        columns: dict[str, Any] = {"date": pa.array(map(str, rollup.days), pa.string()).take(rollup.day_of_row)}
        for name in _SUMMARY if report == "cost_summary" else Line._fields:
            columns[name] = pa.array((getattr(line, name) for line in lines), pa.string()).take(rollup.segment_of_row)
        for name, figures in self.metrics(report).items():
            columns[name] = rollup.sum(figures) / MICROS if name in _MONEY else rollup.sum(figures)
        if report == "all_cost_geo":
            columns["platform"] = pa.repeat("mobile", len(rollup))
        return pa.table(columns)


class CostEtl:
    """The writer of AppsFlyer's deliveries, which remembers them for the truth."""

    def __init__(self, world: World, faults: Faults, folder: Path) -> None:
        self._world, self._faults, self.folder = world, faults, folder
        self._complete: dict[Path, tuple[str, Delivery]] = {}  # They are in the order in which they were written.

    def deliver(
        self,
        dt: date,
        number: int = 1,
        layout: Layout = "data_locker",
        *,
        reports: Collection[str] = tuple(FOLDERS),
        parts: int = 2,
        complete: bool = True,
        amazon: bool = False,
        without: Collection[str] = (),
        revision: int = 0,
        at: time | None = None,
    ) -> dict[str, Path]:
        """Write or rewrite one delivery, and return the folder of each report.

        `without` names media sources to leave out, and another `revision` gives other costs. `at` is the time of day in
        UTC at which the figures are cut off; an eventful world has one for each number.
        """
        world = self._world
        if at is None and world.eventful:
            at = _SCHEDULE[(number - 1) % len(_SCHEDULE)]
        made = None if at is None else min(datetime.combine(dt, at, UTC), clock.now())
        left_out = frozenset([*without, *([] if amazon else [AMAZON])])
        delivery = Delivery(dt, number, revision, left_out, made, _lines(world), Events(world.events))
        costs = Costs(world, delivery, delivery.days)
        folders = {report: self._folder(report, delivery, layout) for report in reports}
        for report, folder in folders.items():
            self._complete.pop(folder, None)
            written = made if made and not folder.exists() else clock.now()
            _write_parts(self._edited(report, costs.table(report)), folder, parts, layout, written)
            if complete:
                _stamp(folder / "_SUCCESS", written)
                self._complete[folder] = report, delivery
        return folders

    def truth(self, report: str, day: date, without: Collection[str] = ()) -> dict[str, Totals]:
        """Returns the totals by currency, from the newest complete delivery that has rows for the day."""
        return {currency: totals for (currency,), totals in self.breakdown(report, day, (), without).items()}

    def breakdown(
        self, report: str, day: date, columns: Sequence[str], without: Collection[str] = ()
    ) -> dict[tuple[str, ...], Totals]:
        """Returns the truth by currency and these columns."""

        def key(line: Line) -> tuple[str, ...]:
            return tuple(getattr(_as_reported(line, report), name) for name in ("currency", *columns))

        if report not in FOLDERS:
            raise KeyError(report)
        written = [delivery for name, delivery in self._complete.values() if name == report and day in delivery.days]
        # In a tie, the one that was written later wins.
        for delivery in sorted(written, key=attrgetter("dt", "number"))[::-1]:
            costs = Costs(self._world, delivery, [day])
            if keys := set(costs.rollup(report).by_segment(key)):
                return {wanted: _totals(costs, report, key, wanted, without) for wanted in sorted(keys)}
        return {}

    def _folder(self, report: str, delivery: Delivery, layout: Layout) -> Path:
        current, legacy = FOLDERS[report]
        paths = {
            "data_locker": f"t={current}/dt={delivery.dt}/v={delivery.number}",
            "legacy": f"cost_etl/v1/dt={delivery.dt}/b={delivery.number}/{legacy}",
        }
        return self.folder / paths[layout]

    def _edited(self, report: str, table: pa.Table) -> pa.Table:
        if not self._faults.may_edit(f"appsflyer.{report}"):
            return table
        return pa.Table.from_pylist(self._faults.edit(f"appsflyer.{report}", None, table.to_pylist()))


def _totals(
    costs: Costs, report: str, key: Callable[[Line], Hashable], wanted: tuple[str, ...], without: Collection[str]
) -> Totals:
    rollup = costs.rollup(report, lambda line: key(line) == wanted and line.media_source not in without)
    metrics = costs.metrics(report)
    names = ("cost", "impressions", "clicks", "installs")
    return Totals(len(rollup), {name: rollup.total(metrics[name], money=name in _MONEY) for name in names}, wanted[0])


def _five_places(amounts: Array) -> Array:
    return np.round(amounts * (MICROS // 10)) * 10


def _as_reported(line: Line, report: str) -> Line:
    """Meta cannot give country and channel together, so each detailed report has only one of them."""
    if line.media_source != META:
        return line
    return line._replace(geo="") if report == "cost_channel" else line._replace(channel="")


def _write_parts(table: pa.Table, folder: Path, parts: int, layout: Layout, written: datetime) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    size, batch = max(1, -(-len(table) // parts)), uuid.UUID(int=stable_hash(folder.parts[-4:]), version=4)
    for index, start in enumerate(range(0, len(table), size)):
        name, codec = (f"{batch}-c000.gz", "gzip") if layout == "legacy" else (f"{batch}.snappy", "snappy")
        path = folder / f"part-{index:05}-{name}.parquet"
        pq.write_table(table.slice(start, size), path, compression=codec)
        _stamp(path, written)


def _stamp(path: Path, written: datetime) -> None:
    """Date the file by our clock, since the file system's does not follow a test's."""
    path.touch()
    os.utime(path, (written.timestamp(),) * 2)


def _lines(world: World) -> list[Line]:
    size, lines = world.size, []
    geos = [nth(("US", "UK", "NA", "DE", "JP", "BR"), index) for index in range(size.geos)]
    for (position, app), source, index in itertools.product(
        enumerate(world.apps), _CHANNELS, range(size.app_campaigns)
    ):
        number = stable_hash(world.seed, position, source, index) % 10**17
        first = Line(
            app_id=app.id,
            media_source=source,
            currency=app.currency,
            geo="",
            os=app.os,
            timezone=app.time_zone,
            original_currency="USD",
            channel="",
            agency="brightwave" if source == _THROUGH_AGENCY else None,
            ad_account=str(stable_hash(source) % 10**10),
            campaign=f"{app.game} | {nth(('Installs', 'Payers', 'Win-back'), index)}",
            campaign_id=str(number),
            adset="Broad",
            adset_id=str(number + 1),
            ad="" if source == "googleadwords_int" else "Gameplay video",
            ad_id=str(number + 2),
            site_id="",
        )
        sites = [""] if source == META else [f"pub{site + 1}" for site in range(size.publishers)]
        for geo, channel, site in itertools.product(geos, _CHANNELS[source], sites):
            lines.append(first._replace(geo=geo, channel=channel, site_id=site))
    return lines
