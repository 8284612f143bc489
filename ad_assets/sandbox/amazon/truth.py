"""What each Amazon table should add up to."""

import re
from datetime import date

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon import export_records
from ad_assets.sandbox.amazon.catalogue import CATALOGUE, ReportType
from ad_assets.sandbox.amazon.performance import Performance, is_money
from ad_assets.sandbox.figures import Totals
from ad_assets.sandbox.world import Profile, World


def truth(world: World, table: str, day: date) -> dict[str, Totals]:
    """Leaves out profiles that may not use the product, or where the day has not begun."""
    if table not in CATALOGUE:
        return {profile.id: Totals(_count(table, profile), {}, profile.currency) for profile in world.profiles}
    kind = CATALOGUE[table]
    return {
        profile.id: _totals(world, kind, profile, day)
        for profile in world.profiles
        if kind.product in {*profile.products, *profile.revoked} and day <= clock.local_date(profile.time_zone)
    }


def _count(table: str, profile: Profile) -> int:
    if table.endswith("_snapshot"):
        return len(export_records.records(table.removesuffix("_snapshot"), profile))
    return {"profiles": 1, "portfolios": len(profile.portfolios)}[table]


def _totals(world: World, kind: ReportType, profile: Profile, day: date) -> Totals:
    performance = Performance(world, profile, kind.product, [day], clock.now())
    rollup = performance.rollup(kind.grain)
    sums = {
        re.sub(r"[A-Z]|\d+", r"_\g<0>", name).lower(): rollup.total(performance.figures(name), money=is_money(name))
        for name in _summed(kind)
    }
    return Totals(len(rollup), sums, profile.currency)


def _summed(kind: ReportType) -> list[str]:
    """The report's main columns, and the console's figure for each kind of conversion that it has."""
    main = [name for name in kind.columns if re.fullmatch(r"impressions|clicks|cost|(sales|purchases)\d+d", name)]
    console = {"sales": "sales", "purchases": "purchases|orders|conversions", "unitsSold": "unitsSold"}
    return main + [name for name, start in console.items() if any(re.match(start, c) for c in kind.columns)]
