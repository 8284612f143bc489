"""Every command, a ranged run, each sensor's tick and `read`, on an account that is up to date."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ad_assets.orchestration.names import named
from benchmarks.bench import PROGRAMS, Bench, Contest, Site, past_days
from benchmarks.cases.amazon import DEFAULT_REPORTS, SEARCH_TERMS
from benchmarks.cases.start_up import confirm_idle
from benchmarks.inputs.adx import export
from benchmarks.inputs.stored import stored_account
from benchmarks.s3 import LATENCY_SECONDS, S3
from benchmarks.timing import OWN_TIMING, Command

_SENSORS = {"adx": "gaps", "amazon": "gaps", "appsflyer": "changes", "ads": "changes"}


def every_command(bench: Bench, large: bool, on_s3: bool) -> Iterator[Contest]:
    profiles, days = (bench.scaled(60, 2), bench.scaled(730, 4)) if large else (1, bench.scaled(8, 2))
    site, vendors, stored = stored_account(bench, profiles, days)
    _move_in(bench, site, stored, on_s3)
    week = past_days(min(7, days - 1))
    vendors.prepare_reports(DEFAULT_REPORTS, week)
    place = f"on S3, {LATENCY_SECONDS * 1000:g} ms a request" if on_s3 else "in a folder"
    account = f"{profiles} profile{'s' * (profiles > 1)} with {days} days stored, {place}"

    def probe(*arguments: object) -> Command:
        return site.command(sys.executable, "-P", Path(__file__).parents[1] / "probes.py", OWN_TIMING, *arguments)

    table = f"amazon.{SEARCH_TERMS}"
    yield Contest(
        f"Reading: {account}",
        {
            "--help": site.cli("--help"),
            "sql, one week": site.cli("sql", f"SELECT sum(cost) FROM {table} WHERE date >= '{week[0]}'"),
            "sql, all days": site.cli("sql", f"SELECT profile_id, sum(cost) FROM {table} GROUP BY ALL"),
            "sql, ads.search_terms": site.cli("sql", "SELECT search_term, sum(spend) FROM ads.search_terms GROUP BY 1"),
            "status": site.cli("status"),
            "doctor": site.cli("doctor"),
            "report": site.cli("report"),
            "idle sync": site.cli("sync"),
            **{f"tick, {name}": probe("tick", named(name, kind)) for name, kind in _SENSORS.items()},
            "read, one week": probe("read", table, week[0], week[-1]),
            "read, all days": probe("read", table),
        },
        check=lambda: confirm_idle(site),
        method="The times of ticks and of `read` leave out the imports, as their processes stay up.",
    )

    rows = bench.scaled(1_000_000, 100)
    details = ["--account", "1", "--closed-account", "--currency", "USD", "--time-zone", "UTC", "--replace"]
    details += ["--accept-figures"]
    small, big = (
        [PROGRAMS / "ad-assets", "import", "adx.revenue", export(week, count), *details] for count in (len(week), rows)
    )
    month = f"{week[0]:%Y-%m}"
    backfill = ["--select", ",".join(f"amazon/{name}" for name in DEFAULT_REPORTS)]
    backfill += ["--partition-range", f"{week[0]}...{week[-1]}", "-m", "ad_assets.definitions"]
    yield Contest(
        f"Writing: {account}",
        {
            "rebuild": site.cli("rebuild"),
            "close": site.cli("close", month, "--allow-incomplete", "--again"),
            "close --diff": site.cli("close", month, "--diff"),
            "prune": site.cli("prune", "--unsettled", "--yes"),
            "ranged run": site.command(PROGRAMS / "dagster", "asset", "materialize", *backfill),
        },
        method=f"The ranged run is as a backfill from the UI, for {len(week)} days of Amazon's reports. "
        "Amazon's older days are copies with no archive, so `rebuild` replays only its recent ones.",
    )
    yield Contest(
        f"Importing: {account}",
        {f"import, {rows:,} rows": site.command(*big, before=[small])},
        method="An AdX export replaces a small one of the same days.",
    )
    forget = site.cli("forget", "--account", vendors.world.profiles[0].id, "--yes")
    yield Contest(f"Forgetting: {account}", {"forget": forget}, method="Only its first run has rows to remove.")


def _move_in(bench: Bench, site: Site, stored: Path, on_s3: bool) -> None:
    shutil.copytree(stored / "home", site.folder / "home")
    site.variables["DAGSTER_HOME"] = str(site.folder / "home")
    if on_s3:
        site.s3 = bench.enter_context(S3())
        for bucket in ("lake", "appsflyer"):
            site.s3.mount(stored / bucket, bucket)
        site.configure(lake="s3://lake", s3={"endpoint_url": site.s3.url}, appsflyer={"source": "s3://appsflyer"})
    else:
        shutil.copytree(stored / "lake", site.folder / "lake")
    site.cli("sync").run()  # what has fallen due since, and the footers that a home remembers
