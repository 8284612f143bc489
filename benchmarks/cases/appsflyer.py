from collections.abc import Iterator

from ad_assets.days import DAY, today
from benchmarks.bench import Bench, Contest, Site
from benchmarks.cases.start_up import start_up_of
from benchmarks.inputs.appsflyer import REPORT, deliveries, first_day
from benchmarks.same_rows import agreed, same_rows
from benchmarks.targets import OURS, faster, under_a_gigabyte


def one_delivery(bench: Bench) -> Iterator[Contest]:
    peers = {"Polars": "delivery_polars", "pandas": "delivery_pandas"}
    yield _contest(bench, 1, bench.scaled(12_000_000, 100), peers, [(1, ["Polars"]), (15, ["pandas"])])


def backfill(bench: Bench) -> Iterator[Contest]:
    one_query = {"Polars": "backfill_polars", "DuckDB": "backfill_duckdb"}
    peers = one_query | {"Polars, two passes": "backfill_polars_two_passes"}
    # Both counts shrink alike, so that a small run still has deliveries that lose.
    share = bench.scale**0.5
    leads = [(1.5, [*one_query]), (1.5, ["Polars, two passes"])]
    yield _contest(bench, max(2, round(120 * share)), max(100, round(1_200_000 * share)), peers, leads)


def one_large_day(bench: Bench) -> Iterator[Contest]:
    rows = bench.scaled(5_000_000, 100)
    source = deliveries(1, rows, window=[1])
    site = bench.site(bench.vendors(), today() - 2 * DAY, postgres=True, appsflyer={"source": str(source)})
    ours, table = site.first_sync(), "appsflyer.cost_channel"
    yield Contest(
        f"AppsFlyer: one day of {rows:,} rows, into the lake and Postgres",
        {OURS: ours},
        [under_a_gigabyte],
        lambda: agreed(same_rows(site.table(table), (ours, table))),
    )


def site_with(bench: Bench, count: int, rows: int) -> Site:
    return bench.site(bench.vendors(), first_day(count), appsflyer={"source": str(deliveries(count, rows))})


def _contest(
    bench: Bench, count: int, rows: int, scripts: dict[str, str], leads: list[tuple[float, list[str]]]
) -> Contest:
    site, start_up = site_with(bench, count, rows), start_up_of(bench, "appsflyer")
    task: dict[str, object] = {"files": deliveries(count, rows) / REPORT / "*/*/*.parquet"}
    peers = {name: bench.peer(script, task) for name, script in scripts.items()}
    outputs = [peer.folder / "out" for peer in peers.values()]
    return Contest(
        f"AppsFlyer: {f'{count} deliveries' if count > 1 else 'a delivery'} of {rows:,} rows and 29 columns",
        {OURS: site.first_sync(), **peers},
        [under_a_gigabyte, *(faster(times, *names, start_up=start_up) for times, names in leads)],
        lambda: agreed(same_rows(site.table("appsflyer.cost_channel"), *outputs)),
        "Ours also checks the rows, records each day in Dagster and builds `ads.*`.",
    )
