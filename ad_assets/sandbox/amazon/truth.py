"""What each Amazon table should add up to, and what the console shows."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon import export_records
from ad_assets.sandbox.amazon.catalogue import CATALOGUE, ReportType
from ad_assets.sandbox.amazon.performance import Performance, is_money
from ad_assets.sandbox.campaigns import DSP, SB
from ad_assets.sandbox.figures import Totals
from ad_assets.sandbox.world import Profile, World

_MAIN = ("impressions", "clicks", "cost", "sales", "purchases")
_CAMPAIGN_TABLES = [f"{kind}_campaigns" for kind in ("sp", "sb", "sb_legacy", "sd", "st", "dsp")]


def truth(world: World, table: str, day: date) -> dict[str, Totals]:
    """Leaves out profiles that never had the product, or where the day has not begun."""
    if table == "dsp_campaigns":
        return _by_profile(world, DSP, day, ["campaignId"], _MAIN)
    if table == "sb_legacy_campaigns":
        return _by_profile(world, SB, day, ["campaignId"], _MAIN, legacy=True)
    if kind := CATALOGUE.get(table):
        return _by_profile(world, kind.product, day, kind.grain, _summed(kind))
    return {profile.id: Totals(_count(table, profile), {}, profile.currency) for profile in world.profiles}


def console(world: World, day: date) -> dict[str, Totals]:
    found: dict[str, list[Totals]] = {}
    for table in _CAMPAIGN_TABLES:
        for account, totals in truth(world, table, day).items():
            found.setdefault(account, []).append(totals)
    return {
        account: Totals(
            sum(part.rows for part in parts),
            {name: sum((part.sums[name] for part in parts), Decimal()) for name in _MAIN},
            parts[0].currency,
        )
        for account, parts in found.items()
    }


def _count(table: str, profile: Profile) -> int:
    if table.endswith("_snapshot"):
        return len(export_records.records(table.removesuffix("_snapshot"), profile))
    return {"profiles": 1, "portfolios": len(profile.portfolios)}[table]


def _by_profile(
    world: World, product: str, day: date, grain: Sequence[str], names: Sequence[str], legacy: bool = False
) -> dict[str, Totals]:
    def totals(profile: Profile) -> Totals:
        performance = Performance(world, profile, product, [day], clock.now(), legacy)
        rollup = performance.rollup(grain)
        sums = {_snake_case(name): rollup.total(performance.figures(name), money=is_money(name)) for name in names}
        return Totals(len(rollup), sums, profile.currency)

    return {
        profile.id: totals(profile)
        for profile in (*world.profiles, *world.advertisers)
        if product in {*profile.products, *profile.revoked} and day <= clock.local_date(profile.time_zone)
    }


def _snake_case(name: str) -> str:
    return re.sub(r"[A-Z]|\d+", r"_\g<0>", name).lower()


def _summed(kind: ReportType) -> list[str]:
    """Returns the report's main columns, and the console's figure for each kind of conversion that it has."""
    main = [name for name in kind.columns if re.fullmatch(r"impressions|clicks|cost|(sales|purchases)\d+d", name)]
    starts = {"sales": "sales", "purchases": "purchases|orders|conversions", "unitsSold": "unitsSold"}
    return main + [name for name, start in starts.items() if any(re.match(start, c) for c in kind.columns)]
