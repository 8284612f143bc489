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


def assert_console_totals(site, days):
    """`ads.spend` has, for each account, what Amazon's console shows."""
    site.fetch("ads")
    rows = site.sql("SELECT date, account_id, sum(original_spend) AS spend FROM ads.spend GROUP BY ALL")
    stored = {(row["date"], row["account_id"]): row["spend"] for row in rows if row["date"] in map(str, days)}
    console = {
        (str(day), key): totals.sums["cost"] for day in days for key, totals in site.sandbox.console(day).items()
    }
    assert stored == console
