from collections.abc import Iterator
from importlib.resources import files

from benchmarks.bench import Bench, Contest, from_to, past_days
from benchmarks.cases.start_up import start_up_of
from benchmarks.inputs.adx import pages, totals
from benchmarks.same_rows import agreed, same_rows
from benchmarks.targets import OURS, faster
from benchmarks.vendors import world_of

_PEER = "google-api-python-client and pandas"


def million_rows(bench: Bench) -> Iterator[Contest]:
    rows, days, vendors = bench.scaled(1_000_000, 100), past_days(25), bench.vendors(world_of(0))
    vendors.serve_adx(pages(days, rows), totals(days, rows))
    site = bench.site(vendors, days[0], adx={})
    task = {
        "first": days[0],
        "last": days[-1],
        "discovery": files("ad_assets.sources.adx") / "discovery.json",
    }
    peer = bench.peer("adx_pandas", site.settings["adx"] | task, vendors.environment)
    yield Contest(
        f"AdX: {rows:,} rows in pages of 10,000",
        {OURS: site.first_sync(*from_to(days)), _PEER: peer},
        [faster(2, _PEER, start_up=start_up_of(bench, "adx"))],
        lambda: agreed(same_rows(site.table("adx.revenue"), peer.folder / "out")),
        "The report is ready at once, and both sides poll at the sandbox's pace.",
    )
