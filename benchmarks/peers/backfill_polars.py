"""One streaming query that keeps, for each date, the rows of the newest delivery."""

import json
from pathlib import Path

import polars as pl

rows = pl.scan_parquet(json.loads(Path("task.json").read_text())["files"], hive_partitioning=True)
newest = rows.select("date", "dt", "v").unique().sort("dt", "v").group_by("date").last()
rows.join(newest, on=["date", "dt", "v"], how="semi").drop("t", "dt", "v").sink_parquet(
    pl.PartitionBy("out", key="date", include_key=False),
    compression="snappy",
    statistics=False,
    mkdir=True,
    maintain_order=False,
)
