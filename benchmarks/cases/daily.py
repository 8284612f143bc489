"""The daily run: 30 stored days are read again, and one row in twenty has changed."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.bench import Bench, Contest, from_to, past_days
from benchmarks.cases.amazon import DEFAULT_REPORTS, SEARCH_TERMS, dlt_for, site_for, twenty_profiles
from benchmarks.cases.start_up import start_up_of
from benchmarks.same_rows import agreed, same_rows
from benchmarks.targets import OURS, Target, faster, under_a_gigabyte, within
from benchmarks.timing import Command
from benchmarks.vendors import Vendors, world_of

_STACK = "Dagster, dlt and dbt"
# A night lies between two daily runs, so Postgres has tidied up, and logs each page whole at its first change.
_NIGHT = """
import os, pathlib, sys, psycopg
if url := os.environ.get("DATABASE_URL"):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in "VACUUM ANALYZE", "CHECKPOINT":
            connection.execute(statement)
had_restated, restated = pathlib.Path("had_restated"), pathlib.Path(sys.argv[1])
is_next = not had_restated.exists()
for mark in had_restated, restated:
    mark.touch() if is_next else mark.unlink(missing_ok=True)
"""


def wide(bench: Bench) -> Iterator[Contest]:
    vendors = bench.vendors(world_of(bench.scaled(40, 2), campaigns=5, ad_groups=2, targets=2, search_terms=2))
    reports = [name for name in DEFAULT_REPORTS if name.startswith("sp_")]
    yield _contest(
        bench, vendors, reports, [faster(2, _STACK), faster(1, "dlt", start_up=start_up_of(bench, "amazon"))]
    )


def deep(bench: Bench) -> Iterator[Contest]:
    targets = [under_a_gigabyte, faster(2, _STACK), faster(3, "dlt"), within(0.2, "dlt", measure="wal")]
    yield _contest(bench, twenty_profiles(bench), [SEARCH_TERMS], targets)


def into_duckdb(bench: Bench) -> Iterator[Contest]:
    days, vendors, table = past_days(30), twenty_profiles(bench), f"amazon.{SEARCH_TERMS}"
    site = site_for(bench, vendors, [SEARCH_TERMS], days)
    site.configure(warehouse={"kind": "duckdb", "database": "out/warehouse.duckdb"})
    first = {OURS: site.cli("sync", *from_to(days), before=site.removal("lake", "home", "out"))}
    first["dlt"] = dlt_for(bench, vendors, site, days)

    def check() -> str:
        return agreed(same_rows(site.table(table), *((command, table) for command in first.values())))

    method = "Ours also fills the lake and builds `ads.*`. dlt merges into its DuckDB destination alone."
    yield Contest("Amazon's first load into a DuckDB file", first, [under_a_gigabyte, faster(1, "dlt")], check, method)
    vendors.prepare_restatements()
    night = [[sys.executable, "-c", _NIGHT, vendors.restated]]
    daily = {name: replace(command, before=night) for name, command in first.items()}
    yield Contest("Amazon's daily run into a DuckDB file", daily, [under_a_gigabyte, faster(1, "dlt")], check, method)


def _contest(bench: Bench, vendors: Vendors, reports: Sequence[str], targets: Sequence[Target]) -> Contest:
    days = past_days(30)
    site = site_for(bench, vendors, reports, days, postgres=True)
    vendors.prepare_restatements()

    def again(first_load: Command) -> Command:
        """Each run gets the figures that its side does not have."""
        first_load.run()
        return replace(first_load, before=[[sys.executable, "-c", _NIGHT, vendors.restated]])

    ours = again(site.first_sync(*from_to(days)))
    dlt, stack = (again(dlt_for(bench, vendors, site, days, script)) for script in ("amazon_dlt", "amazon_stack"))
    tables = [f"amazon.{name}" for name in reports]
    return Contest(
        f"Amazon's daily run: {len(vendors.world.profiles)} profiles, {len(reports)} tables, 30 days",
        {OURS: ours, _STACK: stack, "dlt": dlt},
        targets,
        lambda: agreed(sum(same_rows(site.table(t), (ours, t), (dlt, t), (stack, t)) for t in tables)),
        "One row in twenty has changed. Ours updates the lake, `ads.*` and Postgres. The stack keeps the reports, "
        "merges them into Postgres and builds two models there. Bare dlt only merges.",
    )
