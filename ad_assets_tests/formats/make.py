"""`python -m ad_assets_tests.formats.make` keeps small lakes of a new storage format, as the product writes them."""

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
        site.change(appsflyer={"source": "appsflyer"}).project.claim_lake()
        (site.folder / "truth.json").write_text(json.dumps(truth, default=str))
    _keep(site, f"format-{FORMAT}", "truth.json", "appsflyer")


def make_troubled(folder):
    """AdX days that are held, accepted and doubtful, with the states and the money that the product gave them."""

    def serve(day, factor, *flags):
        def edit(rows):
            own = [row for row in rows if row["DATE"] == int(f"{day:%Y%m%d}")]
            scaled = [row | {"AD_EXCHANGE_REVENUE": row["AD_EXCHANGE_REVENUE"] * factor} for row in own if factor]
            return [row for row in rows if row not in own] + scaled

        sandbox.inject("adx.*", edit=edit)
        site.cli("sync", "adx", "--from", day, "--to", day, *flags)

    world = World(networks=1, profiles=0, sites=1, ad_units=1)
    with time_machine.travel(MADE_AT - 2 * DAY) as clock, Sandbox(folder / "vendors", world) as sandbox:
        os.environ.update(sandbox.environment)
        site = Site(folder / "site", sandbox).configure("adx", days=8)
        site.cli("sync")
        serve(today() - 7 * DAY, 0)
        serve(today() - 6 * DAY, 0, "--accept-empty")
        if FORMAT > 1:
            serve(today() - 5 * DAY, 0.3)
            serve(today() - 4 * DAY, 0.3)
            serve(today() - 4 * DAY, 1, "--accept-figures")
            clock.shift(2 * DAY)
            serve(today() - DAY, 100)
        days = site.sql("SELECT date, sum(revenue) AS revenue FROM adx.revenue GROUP BY date")
        states = {str(day): state for (day, _), state in site.states("adx.revenue").items()}
        (site.folder / "found.json").write_text(json.dumps({"days": days, "states": states}, default=str))
    _keep(site, f"format-{FORMAT}-troubled", "found.json")


def _keep(site, name, *more):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "x:xz") as archive:
        for path in ("ad_assets.toml", "lake/tables", "lake/raw", "lake/state", *more):
            archive.add(site.folder / path, path, filter=_ownerless)


def _ownerless(member):
    if member.name == "lake/state/keeper.json":  # It names this machine.
        return None
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _totals(by_account, money):
    return [sum(each.rows for each in by_account.values()), sum(each.sums[money] for each in by_account.values())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch, "plain"))
        make_troubled(Path(scratch, "troubled"))
