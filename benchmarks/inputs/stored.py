"""An account with history: its lake, Dagster's record of it, and AppsFlyer's deliveries."""

import shutil
from pathlib import Path

from ad_assets.days import DAY, between, today
from benchmarks.bench import Bench, Site
from benchmarks.cache import cached
from benchmarks.vendors import Vendors, world_of

_FETCHED_DAYS = 2


def stored_account(bench: Bench, profiles: int, days: int) -> tuple[Site, Vendors, Path]:
    """The site has no lake or home yet. The cached folder has `lake`, `home` and `appsflyer`."""
    vendors, start = bench.vendors(world_of(profiles)), today() - days * DAY

    def make(folder: Path) -> None:
        vendors.deliver_history(start, today() - DAY)
        shutil.move(vendors.settings()["appsflyer"]["source"], folder / "appsflyer")
        # Years of Amazon's reports would take hours, so older days are copies of one that was fetched.
        site = bench.site(vendors, today() - _FETCHED_DAYS * DAY, amazon={})
        site.cli("sync").run()
        for table in site.table("amazon").iterdir():
            for model in sorted(table.glob("date=*"))[:1]:
                for day in between(start, today()):
                    if (copy := table / f"date={day}").name < model.name:
                        shutil.copytree(model, copy)
        site.configure(**site_of(folder).settings)
        site.cli("sync").run()
        for name in ("lake", "home"):
            shutil.move(site.folder / name, folder / name)

    def site_of(folder: Path) -> Site:
        return bench.site(vendors, start, adx={}, amazon={}, appsflyer={"source": str(folder / "appsflyer")})

    folder = cached(f"stored-{profiles}x{days}", make)
    return site_of(folder), vendors, folder
