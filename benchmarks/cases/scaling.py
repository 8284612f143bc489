"""At ten times the rows, days or profiles, time grows no more than tenfold and memory stays flat."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Contest, from_to, past_days
from benchmarks.cases.amazon import SEARCH_TERMS, search_term_vendors, site_for
from benchmarks.cases.appsflyer import site_with
from benchmarks.targets import within
from benchmarks.timing import Command

_BASE = "1x"
_FLAT = 1.5


def tenfold(bench: Bench) -> Iterator[Contest]:
    def amazon(profiles: int, days: int, rows: int) -> Command:
        vendors, past = search_term_vendors(bench, profiles, rows), past_days(days)
        return site_for(bench, vendors, [SEARCH_TERMS], past).first_sync(*from_to(past))

    profiles, days, rows = 6, 6, bench.scaled(4000, 80)
    yield _contest(
        f"Scaling, Amazon: from {profiles} profiles, {days} days and about {rows:,} rows for each",
        {
            _BASE: amazon(profiles, days, rows),
            "10x rows": amazon(profiles, days, rows * 10),
            "10x days": amazon(profiles, days * 10, rows),
            "10x profiles": amazon(profiles * 10, days, rows),
        },
    )
    rows = bench.scaled(1_200_000, 100)
    yield _contest(
        f"Scaling, AppsFlyer: from one delivery of {rows:,} rows",
        {
            _BASE: site_with(bench, 1, rows).first_sync(),
            "10x rows": site_with(bench, 1, rows * 10).first_sync(),
        },
    )


def _contest(title: str, commands: dict[str, Command]) -> Contest:
    limits = {"wall": 10, "peak": _FLAT}
    larger = [name for name in commands if name != _BASE]
    targets = [within(limit, _BASE, name, measure) for name in larger for measure, limit in limits.items()]
    return Contest(title, commands, targets)
