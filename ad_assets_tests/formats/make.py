"""`python -m ad_assets_tests.formats.make` keeps a small lake of a new storage format, as the product writes it."""

import json
import os
import shutil
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from ad_assets.days import DAY, today
from ad_assets.lake.dayfile import FORMAT
from ad_assets.sandbox import Sandbox, World
from ad_assets_tests.site import Site

MADE_AT = datetime(2027, 1, 12, 12, tzinfo=UTC)
MONEY = {"adx.revenue": "revenue", "appsflyer.cost_channel": "cost", "amazon.sp_campaigns": "cost"}


def make(folder):
    world = World(networks=1, profiles=2, logins=1, apps=1, geos=1)
    with time_machine.travel(MADE_AT - DAY) as clock, Sandbox(folder / "vendors", world) as sandbox:
        os.environ.update(sandbox.environment)
        amazon = {"reports": ["sp_campaigns"], "snapshots": ["campaigns"]}
        site = Site(folder / "site", sandbox).configure("adx", "appsflyer", days=1, amazon=amazon)
        for _ in range(2):  # the second day restates the first
            sandbox.deliver(today(), reports=["cost_channel"])
            site.cli("sync")
            truth = {
                name: {str(day): _totals(sandbox.truth(name, day), money) for day in site.project.context.days()}
                for name, money in MONEY.items()
            }
            clock.shift(DAY)
        shutil.move(site.settings["appsflyer"]["source"], site.folder / "appsflyer")
        site.change(appsflyer={"source": "appsflyer"})
        (site.folder / "truth.json").write_text(json.dumps(truth, default=str))
    with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "x:xz") as archive:
        for name in ("ad_assets.toml", "truth.json", "appsflyer", "lake/tables", "lake/raw", "lake/state"):
            archive.add(site.folder / name, name, filter=_ownerless)


def _ownerless(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _totals(by_account, money):
    return [sum(each.rows for each in by_account.values()), sum(each.sums[money] for each in by_account.values())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
