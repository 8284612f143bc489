"""How a profile's ads performed. Both reporting APIs and the truth read their metrics from here."""

import re
from collections.abc import Callable, Hashable, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np

from ad_assets.sandbox import clock, ecb
from ad_assets.sandbox.amazon.segments import DESCRIPTIONS, Segment, decimal_places, segments_of
from ad_assets.sandbox.campaigns import SB, SD, SP
from ad_assets.sandbox.figures import MICROS, Array, Grid, Rollup, ratio
from ad_assets.sandbox.world import Profile, World

COST_SETTLES_AFTER_DAYS = 3
CONVERSIONS_SETTLE_AFTER_DAYS = 28
# So much of what a day's ads will sell is sold within so many days. Most shoppers buy at once.
_SHARE_WITHIN_DAYS = {0: 0.35, 1: 0.72, 3: 0.81, 7: 0.86, 14: 0.93, 30: 1.0}
_CORRECTED_LATER = 0.01

_CONVERSION = re.compile(
    r"(?P<new>newToBrand)?(?:attributed)?(?P<kind>purchases|orders|conversions|unitsSold|sales)"
    r"(?P<scope>(?:SameSku|Promoted|OtherSku|BrandHalo|Halo|Clicks|Views|From)*)(?:(?P<days>\d+)d)?",
    re.IGNORECASE,
)
_MONEY = re.compile(r"^(cost|spend)$|sales(?!Percentage)|royalt", re.IGNORECASE)
# Lesser counts are a fixed share of a main one. The first pattern that is found in the name applies.
_SHARES = [
    (re.compile("kindle|borrows|^lead|linkOuts", re.IGNORECASE), "clicks", 0),
    (re.compile("^grossImpressions$"), "impressions", 1.05),
    (re.compile("^grossClickThroughs$"), "clicks", 1.1),
    (re.compile("^invalidImpressions$"), "impressions", 0.05),
    (re.compile("^invalidClickThroughs$"), "clicks", 0.1),
    (re.compile("^video|^viewableImpressions|^impressionsViews|Reach$"), "impressions", 0.6),
    (re.compile("^addTo|^brand|detailPageView", re.IGNORECASE), "clicks", 0.3),
]
# Likewise, each ratio has a top, a bottom and a scale.
_RATIOS = [
    (re.compile("^acos"), "cost", "sales", 100),
    (re.compile("roas", re.IGNORECASE), "sales", "cost", 1),
    (re.compile("^costPerClick$|eCP", re.IGNORECASE), "cost", "clicks", 1 / MICROS),
    (re.compile("^purchaseClickRate"), "purchases", "clicks", 100),
    (re.compile("^newToBrand.*(Percentage|Rate)"), "newToBrandPurchases", "purchases", 100),
    (re.compile("Average$"), "impressions", "cumulativeReach", 1),
    (re.compile("(Rate|Share)$"), "clicks", "impressions", 100),
]


def is_money(name: str) -> bool:
    return bool(_MONEY.search(name))


class Performance:
    """One ad product's days in one profile, as Amazon knows them at one moment. Names are v3's."""

    def __init__(
        self, world: World, profile: Profile, product: str, days: list[date], moment: datetime, legacy: bool = False
    ) -> None:
        self._profile, self._product = profile, product
        self._console_days = 7 if product == SP and profile.type == "seller" else 14
        segments = segments_of(profile, product, world.size.search_terms, legacy)
        today = clock.local_date(profile.time_zone, moment)
        self._grid = grid = Grid((world.seed, profile.id, "legacy" if legacy else product), segments, days, today)
        accounts = profile.id, f"{profile.id}/{product}"
        volume, kept = world.events.factors(accounts, days, today)
        impressions = grid.traffic(2000, 8000, COST_SETTLES_AFTER_DAYS, volume)
        clicked = grid.chance("clicked") > 0.1
        clicked[:1] = True
        clicks = np.floor(impressions * grid.chance("ctr", 0.006, 0.02)) * clicked
        cost = self._money(clicks * grid.chance("cpc", 0.3, 0.9) * kept)
        if played := world.events.played(accounts, days):
            places = decimal_places(profile)
            cost = grid.spread(played.amounts * 10**places, COST_SETTLES_AFTER_DAYS) * 10 ** (6 - places)
            clicks = grid.spread(played.clicks, COST_SETTLES_AFTER_DAYS)
            impressions, volume = 80 * clicks + (cost > 0), played.amounts > 0
        self._base = {"impressions": impressions, "clicks": clicks, "cost": cost, "spend": cost}
        # Orders do not follow the restated clicks, so they only ever grow and a row of them never vanishes.
        lasting = grid.present(settled=True) & clicked
        known = 1 - _CORRECTED_LATER * grid.unsettled(CONVERSIONS_SETTLE_AFTER_DAYS)
        self._orders = grid.chance("orders", 0.5, 14) * known * lasting * volume
        self._units_per_order = grid.chance("units", 1, 1.6)
        self._unit_price = self._money(grid.chance("price", 8, 25, daily=False))
        self._masks = {
            "SameSku|Promoted": grid.each(lambda segment: not segment.halo),
            "OtherSku|Halo": grid.each(lambda segment: segment.halo),
            "Clicks": grid.each(lambda segment: not segment.by_view),
            "Views": grid.each(lambda segment: segment.by_view),
        }

    def rollup(
        self, grain: Sequence[str], *, daily: bool = True, keep: Callable[[Segment], bool] = lambda segment: True
    ) -> Rollup[Segment]:
        """Sums the rows by the describing columns in `grain`. Which rows exist depends on what is described."""
        purchases = "purchasedAsin" in grain
        values = [DESCRIPTIONS[name] for name in grain]
        applies = not (
            ("searchTerm" in grain and self._product not in (SP, SB))
            or ("matchedTargetAsin" in grain and self._product != SD)
            or ("creativeExtensionId" in grain and self._profile.country != "US")
        )
        only_halo = purchases and self._product != SB

        def key(segment: Segment) -> Hashable:
            wanted = applies and (segment.halo or not only_halo) and keep(segment)
            return tuple(value(segment) for value in values) if wanted else None

        activity = "purchases14d" if purchases else "clicks" if "searchTerm" in grain else "impressions"
        return Rollup(self._grid, key, self.figures(activity), lambda day: day if daily else "all")

    def column(self, rollup: Rollup[Segment], name: str) -> list[Any]:
        if name in DESCRIPTIONS:
            return rollup.by_segment(DESCRIPTIONS[name])
        for pattern, top, bottom, scale in _RATIOS:
            if pattern.search(name):
                return ratio(rollup.sum(self.figures(top)) * scale, rollup.sum(self.figures(bottom)))
        sums = rollup.sum(self.figures(name))
        return (sums / MICROS if is_money(name) else sums).tolist()

    def figures(self, name: str) -> Array:
        """Returns an additive metric over the grid. With no window in its name, it is the console's figure."""
        if name in self._base:
            return self._base[name]
        if match := _CONVERSION.fullmatch({"longTermSales": "sales30d"}.get(name, name)):
            return self._conversions(match)
        return next(np.floor(self._base[base] * share) for pattern, base, share in _SHARES if pattern.search(name))

    def _conversions(self, name: re.Match[str]) -> Array:
        elapsed = np.minimum(self._grid.ages, int(name["days"] or self._console_days))
        share = np.interp(elapsed, list(_SHARE_WITHIN_DAYS), list(_SHARE_WITHIN_DAYS.values()))
        orders = np.floor(self._orders * share * (0.5 if name["new"] else 1))
        for words, mask in self._masks.items():
            if re.search(words, name["scope"]):
                orders = orders * mask
        units = np.floor(orders * self._units_per_order)
        return {"unitssold": units, "sales": units * self._unit_price}.get(name["kind"].lower(), orders)

    def _money(self, dollars: Array) -> Array:
        places = decimal_places(self._profile)
        return np.round(dollars * ecb.per_dollar(self._profile.currency) * 10**places) * 10 ** (6 - places)
