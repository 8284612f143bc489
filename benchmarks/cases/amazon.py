import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

import dagster as dg
import psycopg

from ad_assets.orchestration.names import named
from ad_assets.sources.amazon.catalogue import column_kinds, report_types
from ad_assets.sources.amazon.timetable import RARE_REPORTS
from benchmarks.bench import PEERS_PYTHON, Bench, Contest, Site, from_to, past_days
from benchmarks.same_rows import agreed, same_rows
from benchmarks.targets import OURS, Timings, Verdict, faster, under_a_gigabyte
from benchmarks.timing import Command, Failed
from benchmarks.vendors import Vendors, ranges, world_of

SEARCH_TERMS = "sp_search_terms"
DEFAULT_REPORTS = [name for name, report in report_types().items() if report.default and name not in RARE_REPORTS]
_SQL_TYPES = {"date": "DATE", "id": "VARCHAR", "text": "VARCHAR", "money": "DOUBLE", "ratio": "DOUBLE"}
_CAMPAIGN = {"ad_groups": 4, "targets": 5, "search_terms": 5}
_ROWS_OF_A_CAMPAIGN = 80  # on a day: not every target has traffic


def search_term_vendors(bench: Bench, profiles: int, rows_a_day: int) -> Vendors:
    """With about so many search terms for each profile."""
    campaigns = max(1, round(rows_a_day / _ROWS_OF_A_CAMPAIGN))
    return bench.vendors(world_of(profiles, campaigns=campaigns, **_CAMPAIGN))


def site_for(bench: Bench, vendors: Vendors, reports: Sequence[str], days: list[date], postgres: bool = False) -> Site:
    vendors.prepare_reports(reports, days)
    return bench.site(vendors, days[0], postgres, amazon={"reports": reports, "snapshots": []})


def dlt_for(bench: Bench, vendors: Vendors, site: Site, days: list[date], script: str = "amazon_dlt") -> Command:
    """It loads into Postgres if the site does."""
    if not PEERS_PYTHON.exists():
        raise Failed(f"dlt needs a venv of its own, with {PEERS_PYTHON}. `make bench` sets it up.")
    return bench.peer(script, _task(site, days), vendors.environment, "postgres" in site.settings, PEERS_PYTHON)


def into_postgres(bench: Bench) -> Iterator[Contest]:
    days, table = past_days(30), f"amazon.{SEARCH_TERMS}"
    vendors = twenty_profiles(bench)
    site = site_for(bench, vendors, [SEARCH_TERMS], days, postgres=True)
    ours = site.first_sync(*from_to(days))
    peer = dlt_for(bench, vendors, site, days)
    yield Contest(
        f"Amazon: {len(vendors.world.profiles)} profiles, 30 days of 58 columns, into the lake and Postgres",
        {OURS: ours, "dlt": peer},
        [under_a_gigabyte, faster(1.5, "dlt")],
        lambda: agreed(same_rows(site.table(table), (ours, table), (peer, table))),
        "dlt merges into Postgres alone, by Arrow and ADBC. Reports are ready at once, and both sides poll "
        "at the sandbox's pace. Postgres has its default settings, with fsync on.",
    )


def unchanged_reread(bench: Bench) -> Iterator[Contest]:
    days = past_days(30)
    vendors = twenty_profiles(bench)
    site = site_for(bench, vendors, [SEARCH_TERMS, "sp_campaigns"], days, postgres=True)
    again = site.cli("sync", *from_to(days))

    def nothing_downstream(_: Timings) -> Verdict:
        rows, runs = _row_versions(site), _model_runs(site)
        if not rows or not runs:
            raise Failed("The first load wrote no table or ran no model, so a re-read proves nothing.")
        again.run()
        changed = [table for table, versions in _row_versions(site).items() if versions != rows.get(table)]
        runs = _model_runs(site) - runs
        found = f"rows written to {', '.join(changed) or 'no table'}; {runs} model runs"
        return Verdict("re-read", found, "no row written, no model run", not changed and not runs)

    yield Contest(
        "A re-read in which nothing changed",
        {"first load": site.first_sync(*from_to(days)), "re-read": again},
        [nothing_downstream],
        method="Amazon's search terms and campaigns, into the lake and Postgres. The campaigns feed `ads.*`.",
    )


def throttled_backfill(bench: Bench) -> Iterator[Contest]:
    days, vendors = past_days(bench.scaled(30, 2)), bench.vendors(world_of(bench.scaled(30, 3)))
    seconds, in_flight, per_second = max(0.3, 3 * bench.scale), 10, 30
    limits = vendors.behaviour
    limits.report_seconds, limits.reports_in_flight, limits.requests_per_second = (
        seconds,
        in_flight,
        per_second,
    )
    site = site_for(bench, vendors, DEFAULT_REPORTS, days)
    # The default 5 s is to a report of a minute as this is to ours.
    site.configure(amazon=site.settings["amazon"] | {"poll_seconds": seconds / 12})
    peer = bench.peer("amazon_ten_in_flight", _task(site, days), vendors.environment)

    busiest = max(Counter(profile.region for profile in vendors.world.profiles).values())
    reports = busiest * len(DEFAULT_REPORTS) * len(ranges(days))
    least = max(math.ceil(reports / in_flight) * seconds, math.ceil(2 * reports / per_second) - 1)

    def near_the_least(timings: Timings) -> Verdict:
        ratio = timings[OURS].wall / least
        return Verdict(OURS, f"{ratio:.2f}x the least, {least:.1f} s", "within 1.2x", ratio <= 1.2)

    def check() -> str:
        out = peer.folder / "out"
        return agreed(sum(same_rows(site.table(f"amazon.{name}"), out / name) for name in DEFAULT_REPORTS))

    yield Contest(
        f"Amazon, throttled: {len(vendors.world.profiles)} profiles, {len(DEFAULT_REPORTS)} tables, {len(days)} days",
        {OURS: site.first_sync(*from_to(days)), "ten in flight": peer},
        [near_the_least, faster(2, "ten in flight")],
        check,
        f"A report takes {seconds:g} s. Each of three regions allows {in_flight} reports at once and "
        f"{per_second} calls a second, and the busiest has {reports} reports to make. The least time is the "
        f"greater of ceil({reports} / {in_flight}) x {seconds:g} s, and of one order and one poll for each "
        f"report, ceil(2 x {reports} / {per_second}) - 1 s. It allows nothing for start-up or loading.",
    )


def twenty_profiles(bench: Bench) -> Vendors:
    """At full size, 1.2M rows in 30 days."""
    profiles = bench.scaled(20, 2)
    return search_term_vendors(bench, profiles, bench.scaled(40_000) // profiles)


def _task(site: Site, days: list[date]) -> dict[str, object]:
    """What the author of a script would write at its top."""
    reports = {
        name: {
            "configuration": {"adProduct": r.product, "reportTypeId": r.type, "groupBy": r.group_by},
            "columns": {column: _SQL_TYPES.get(column_kinds().get(column, ""), "BIGINT") for column in r.columns},
        }
        for name, r in report_types().items()
        if name in site.settings["amazon"]["reports"]
    }
    return site.settings["amazon"] | {"reports": reports, "ranges": ranges(days)}


def _row_versions(site: Site) -> dict[str, object]:
    """By table: something that any insert, update or delete changes."""
    with psycopg.connect(site.variables["DATABASE_URL"]) as connection:
        tables = connection.execute(
            "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE schemaname <> 'ad_assets'"
        ).fetchall()
        return {
            table: connection.execute(f"SELECT count(*), sum(xmin::text::bigint) FROM {table}").fetchone()
            for (table,) in tables
        }


def _model_runs(site: Site) -> int:
    with dg.DagsterInstance.from_config(str(site.folder / "home")) as instance:
        return instance.get_runs_count(dg.RunsFilter(job_name=named("ads")))
