"""What a command costs before it has done anything."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache

from benchmarks.bench import PROGRAMS, Bench, Contest, Site, past_days
from benchmarks.targets import OURS, Target, Timings, Verdict, within
from benchmarks.timing import Failed, race
from benchmarks.vendors import world_of

_IMPORT = "import dagster"


def idle_sync(bench: Bench) -> Iterator[Contest]:
    site = _up_to_date(bench, "adx", "appsflyer", "amazon")
    light = {"--help": ["--help"], "sql": ["sql", "FROM ads.daily"]}

    def without_dagster(name: str) -> Target:
        def judge(_: Timings) -> Verdict:
            traced = site.command(sys.executable, "-X", "importtime", PROGRAMS / "ad-assets", *light[name])
            traced.run()
            imports = bool(re.search(r"\| +dagster$", traced.output, re.MULTILINE))
            return Verdict(name, "imports Dagster" if imports else "no Dagster", "no Dagster", not imports)

        return judge

    yield Contest(
        "Start-up: `sync` with nothing to load",
        {OURS: site.cli("sync"), _IMPORT: site.command(sys.executable, "-c", _IMPORT)}
        | {name: site.cli(*arguments) for name, arguments in light.items()},
        [within(4, _IMPORT), *map(without_dagster, light)],
        lambda: confirm_idle(site),
        "All three sources are on, with their default tables, for one profile and one network.",
    )


def start_up_of(bench: Bench, source: str) -> Callable[[], float]:
    """An idle `sync` of a tiny account with this source alone, so that no other's cost is taken off."""
    return cache(lambda: race({"start-up": _up_to_date(bench, source).cli("sync")}, 3)["start-up"].wall)


def confirm_idle(site: Site) -> str:
    (sync := site.cli("sync")).run()
    if "Nothing is due" not in sync.output:
        raise Failed(f"A sync that should be idle still finds work:\n{sync.output[-3000:]}")
    return "Nothing was due."


def _up_to_date(bench: Bench, *sources: str) -> Site:
    vendors, (day,) = bench.vendors(world_of(1)), past_days(1)
    vendors.deliver(day)
    sections: dict = {source: {} for source in sources}
    site = bench.site(vendors, day, **sections)
    site.cli("sync").run()
    return site
