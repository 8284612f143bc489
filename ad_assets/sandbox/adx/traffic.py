"""What a network earned, and the dimensions and metrics by which that can be reported."""

import itertools
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from ad_assets.sandbox import clock, ecb
from ad_assets.sandbox.figures import MICROS, Grid, Rollup, Row, Totals, ratio, stable_hash, to_rows
from ad_assets.sandbox.size import GAMES, nth
from ad_assets.sandbox.world import Network, World, nth_app

SETTLES_AFTER_DAYS = 7
_SHOWN_FOR_A_CLICK = 100
NOT_APPLICABLE = "(Not applicable)"
_COUNTRIES = {
    "US": "United States",
    "DE": "Germany",
    "NA": "Namibia",
    "JP": "Japan",
    "BR": "Brazil",
    "GB": "United Kingdom",
}
_DEVICES = {"Smartphone": 30001, "Tablet": 30002}
_SUMMED = {"impressions": 1, "clicks": 1, "revenue": MICROS}  # Each has the number of its units that make one.


class Slot(NamedTuple):
    """The finest thing that earns: one ad unit, on one kind of device, in one country."""

    site: str
    app_id: str
    game: str
    game_unit_id: int
    unit: str
    unit_id: int
    device: str
    country: str


SLOT_DIMENSIONS: dict[str, Callable[[Slot], Any]] = {
    "SITE": lambda slot: slot.site,
    "TOP_PRIVATE_DOMAIN": lambda slot: slot.site.removeprefix("play."),
    "MOBILE_APP_ID": lambda slot: slot.app_id,
    "MOBILE_APP_NAME": lambda slot: slot.game,
    "AD_UNIT_ID": lambda slot: slot.unit_id,
    "AD_UNIT_NAME": lambda slot: slot.unit,
    "AD_UNIT_CODE": lambda slot: slot.unit,
    "AD_UNIT_ID_TOP_LEVEL": lambda slot: slot.game_unit_id,
    "AD_UNIT_NAME_TOP_LEVEL": lambda slot: slot.game,
    "AD_UNIT_ID_ALL_LEVEL": lambda slot: (slot.game_unit_id, slot.unit_id),
    "AD_UNIT_NAME_ALL_LEVEL": lambda slot: (slot.game, slot.unit),
    "DEVICE_CATEGORY": lambda slot: _DEVICES[slot.device],
    "DEVICE_CATEGORY_NAME": lambda slot: slot.device,
    "COUNTRY_CODE": lambda slot: slot.country,
    "COUNTRY_ID": lambda slot: 2000 + stable_hash(slot.country) % 10**6,
    "COUNTRY_NAME": lambda slot: _COUNTRIES.get(slot.country, slot.country),
    "INVENTORY_FORMAT_NAME": lambda slot: slot.unit.split()[0].capitalize(),
    "CUSTOM_DIMENSION_0_VALUE": lambda slot: f"level-{slot.unit_id % 2}",
    "DEMAND_CHANNEL_NAME": lambda slot: "Ad Exchange",
}
DAY_DIMENSIONS: dict[str, Callable[[date], int]] = {
    "DATE": lambda day: int(f"{day:%Y%m%d}"),
    "DAY_OF_WEEK": date.isoweekday,
}
COUNTS = {
    "AD_EXCHANGE_IMPRESSIONS": "impressions",
    "AD_EXCHANGE_CLICKS": "clicks",
    "AD_EXCHANGE_TOTAL_REQUESTS": "requests",
    "AD_EXCHANGE_RESPONSES_SERVED": "responses",
    "AD_EXCHANGE_ACTIVE_VIEW_VIEWABLE_IMPRESSIONS": "viewable",
    "AD_EXCHANGE_ACTIVE_VIEW_MEASURABLE_IMPRESSIONS": "impressions",
    "IMPRESSIONS": "impressions",
    "CLICKS": "clicks",
}
MONEY = ("AD_EXCHANGE_REVENUE", "REVENUE")
RATIOS = {
    "AD_EXCHANGE_AVERAGE_ECPM": ("revenue", "impressions", 1000 / MICROS),
    "AD_EXCHANGE_TOTAL_REQUEST_ECPM": ("revenue", "requests", 1000 / MICROS),
    "AD_EXCHANGE_CPC": ("revenue", "clicks", 1 / MICROS),
    "AD_EXCHANGE_CTR": ("clicks", "impressions", 1),
    "AD_EXCHANGE_MATCH_RATE": ("responses", "requests", 1),
    "AD_EXCHANGE_ACTIVE_VIEW_VIEWABLE_IMPRESSIONS_RATE": ("viewable", "impressions", 1),
}
DIMENSIONS = {*SLOT_DIMENSIONS, *DAY_DIMENSIONS}
METRICS = {*COUNTS, *MONEY, *RATIOS}
REVENUE_DIMENSIONS = ("SITE", "DEVICE_CATEGORY_NAME", "AD_UNIT_ID", "AD_UNIT_NAME")


def zone_of(network: Network, source: str) -> str:
    return {"PUBLISHER": network.time_zone, "AD_EXCHANGE": "America/Los_Angeles"}[source]


class Traffic:
    """A network's days in one time zone and currency, as Google knows them at one moment."""

    def __init__(
        self, world: World, network: Network, days: list[date], zone: str, currency: str, moment: datetime
    ) -> None:
        today = clock.local_date(zone, moment)
        self._currency = currency
        self._grid = grid = Grid((world.seed, network.code, zone), _slots(world, network), days, today)
        volume, kept = world.events.factors([network.code], days, today)
        impressions = grid.traffic(8_000, 90_000, SETTLES_AFTER_DAYS, volume)
        # Invalid traffic found at the close of a month is taken off from the 2nd of the next.
        closed = np.array([day < (today - timedelta(days=1)).replace(day=1) for day in days])
        dollars = impressions / 1000 * grid.chance("cpm", 2, 9, daily=False) * (1 - 0.004 * closed) * kept
        revenue = np.floor(dollars * ecb.per_dollar(currency) * MICROS)
        if played := world.events.played([network.code], days):
            revenue = grid.spread(played.amounts * MICROS, SETTLES_AFTER_DAYS)
            impressions = np.maximum(grid.spread(played.clicks * _SHOWN_FOR_A_CLICK, SETTLES_AFTER_DAYS), revenue > 0)
        self._figures = {
            "impressions": impressions,
            "clicks": np.floor(impressions * grid.chance("ctr", 0.004, 0.02)),
            "revenue": revenue,
            "requests": np.floor(impressions * grid.chance("requests", 1.4, 1.9)),
            "responses": np.floor(impressions * 1.15),
            "viewable": np.floor(impressions * grid.chance("viewable", 0.6, 0.9)),
        }

    def rows(self, dimensions: Sequence[str], metrics: Sequence[str]) -> list[Row]:
        rollup = self._rollup(dimensions)
        columns = {
            name: rollup.by_day(DAY_DIMENSIONS[name])
            if name in DAY_DIMENSIONS
            else rollup.by_segment(SLOT_DIMENSIONS[name])
            for name in dimensions
        }
        return to_rows(columns | {name: self._metric(rollup, name) for name in metrics})

    def totals(self, dimensions: Sequence[str]) -> Totals:
        rollup = self._rollup(dimensions)
        sums = {name: rollup.total(self._figures[name], money=name == "revenue") for name in _SUMMED}
        return Totals(len(rollup), sums, self._currency)

    def breakdown(self, dimensions: Sequence[str]) -> dict[tuple[str, ...], Totals]:
        rollup = self._rollup(dimensions)
        keys = rollup.by_segment(lambda slot: tuple(SLOT_DIMENSIONS[name](slot) for name in dimensions))
        sums = {name: rollup.sum(self._figures[name]).tolist() for name in _SUMMED}
        return {
            key: Totals(1, {name: Decimal(row[name]) / _SUMMED[name] for name in row}, self._currency)
            for key, row in zip(keys, to_rows(sums), strict=True)
        }

    def _rollup(self, dimensions: Sequence[str]) -> Rollup[Slot]:
        of_slot = [SLOT_DIMENSIONS[name] for name in dimensions if name not in DAY_DIMENSIONS]
        of_day = [DAY_DIMENSIONS[name] for name in dimensions if name in DAY_DIMENSIONS]
        return Rollup(
            self._grid,
            lambda slot: tuple(value(slot) for value in of_slot),
            self._figures["impressions"],
            lambda day: tuple(value(day) for value in of_day),
        )

    def _metric(self, rollup: Rollup[Slot], name: str) -> list[Any]:
        if name in COUNTS:
            return rollup.sum(self._figures[COUNTS[name]]).tolist()
        if name in MONEY:
            return (rollup.sum(self._figures["revenue"]) / MICROS).tolist()
        top, bottom, scale = RATIOS[name]
        return ratio(rollup.sum(self._figures[top]) * scale, rollup.sum(self._figures[bottom]))


def _slots(world: World, network: Network) -> list[Slot]:
    size, slots = world.size, []
    countries = [nth(tuple(_COUNTRIES), index) for index in range(size.countries)]
    for site, unit in itertools.product(range(size.sites), range(size.ad_units)):
        game, app_id = nth(GAMES, site), nth_app(site).id.removeprefix("id")
        host = f"play.{game.lower().replace(' ', '')}.example"
        parent_id = int(network.code) + (site + 1) * (size.ad_units + 1)
        # Every game has units of the same names, so only the id tells them apart.
        name = nth(("rewarded", "interstitial", "banner"), unit)
        for device, country in itertools.product(_DEVICES, countries):
            slots.append(Slot(host, app_id, game, parent_id, name, parent_id + unit + 1, device, country))
    return [*slots, slots[0]._replace(site=NOT_APPLICABLE, app_id=NOT_APPLICABLE)]
