"""The cases by name. Each yields contests: commands to time, what they should show, and a check."""

from functools import partial

from benchmarks.bench import Case
from benchmarks.cases import adx, amazon, appsflyer, daily, interfaces, scaling, start_up

DEFAULT: dict[str, Case] = {
    "start-up": start_up.idle_sync,
    "wide": daily.wide,
    "deep": daily.deep,
    "warehouse": daily.into_duckdb,
    "amazon": amazon.into_postgres,
    "re-read": amazon.unchanged_reread,
    "throttled": amazon.throttled_backfill,
    "appsflyer": appsflyer.one_delivery,
    "appsflyer-backfill": appsflyer.backfill,
    "adx": adx.million_rows,
    "tiny-folder": partial(interfaces.every_command, large=False, on_s3=False),
    "tiny-s3": partial(interfaces.every_command, large=False, on_s3=True),
}
CASES: dict[str, Case] = DEFAULT | {
    "large-folder": partial(interfaces.every_command, large=True, on_s3=False),
    "large-s3": partial(interfaces.every_command, large=True, on_s3=True),
    "large-day": appsflyer.one_large_day,
    "scaling": scaling.tenfold,
}
