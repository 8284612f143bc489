"""What several of Amazon's test files need of the sandbox."""

from datetime import UTC, datetime

BEFORE_SHUTDOWN, AFTER_SHUTDOWN = datetime(2027, 6, 23, 12, tzinfo=UTC), datetime(2027, 7, 7, 12, tzinfo=UTC)
MONEY = [f"{kind}_campaigns" for kind in ("sp", "sb", "sb_legacy", "sd", "st", "dsp")]
ONLY_MONEY = {"reports": MONEY, "snapshots": []}


def add_rare_money(world):
    """Legacy Sponsored Brands and Sponsored TV for the first profile, and a DSP advertiser."""
    world.add_legacy_campaigns(world.profiles[0])
    world.grant(world.profiles[0], "SPONSORED_TELEVISION")
    return world.add_advertiser("US")
