"""What a user of Dagster would build: daily partitions, reports kept on disk, dlt's merge, and two dbt models.

All runs in one process, as one run for the whole range of days.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import dagster as dg
from amazon_api import TASK
from amazon_dlt import merge

OUT, DATABASE = Path("out").absolute(), urlsplit(os.environ["DATABASE_URL"])
FIRST, LAST = min(first for first, _ in TASK["ranges"]), max(last for _, last in TASK["ranges"])
DAILY = {"partitions_def": dg.DailyPartitionsDefinition(FIRST), "backfill_policy": dg.BackfillPolicy.single_run()}
SPEND_TABLE = "sp_campaigns" if "sp_campaigns" in TASK["reports"] else min(TASK["reports"])


@dg.multi_asset(specs=[dg.AssetSpec(name) for name in TASK["reports"]], **DAILY)
def reports() -> Iterator[dg.MaterializeResult]:
    merge(kept_in=OUT / "raw")
    yield from (dg.MaterializeResult(asset_key=name) for name in TASK["reports"])


@dg.multi_asset(specs=[dg.AssetSpec("spend", deps=[SPEND_TABLE]), dg.AssetSpec("daily", deps=["spend"])], **DAILY)
def models() -> Iterator[dg.MaterializeResult]:
    os.environ.update(
        PGHOST=str(DATABASE.hostname),
        PGPORT=str(DATABASE.port),
        PGUSER=str(DATABASE.username),
        PGPASSWORD=DATABASE.password or "",
        PGDATABASE=DATABASE.path[1:],
        SPEND_TABLE=SPEND_TABLE,
        DO_NOT_TRACK="1",
    )
    from dbt.cli.main import dbtRunner

    project = Path(__file__).with_name("dbt")
    folders = {"project-dir": project, "profiles-dir": project, "target-path": OUT / "dbt", "log-path": OUT / "logs"}
    result = dbtRunner().invoke(["run", *(f"--{name}={path}" for name, path in folders.items())])
    if not result.success:
        raise RuntimeError("dbt has failed.") from result.exception
    yield from (dg.MaterializeResult(asset_key=name) for name in ("spend", "daily"))


for folder in ("raw", "home"):
    (OUT / folder).mkdir(parents=True, exist_ok=True)
(OUT / "home/dagster.yaml").write_text("telemetry: {enabled: false}\n")
dg.materialize(
    [reports, models],
    instance=dg.DagsterInstance.from_config(str(OUT / "home")),
    tags={"dagster/asset_partition_range_start": FIRST, "dagster/asset_partition_range_end": LAST},
)
