"""Finds each date's newest delivery from the date column alone, then streams its rows in one query."""

import json
from pathlib import Path

import polars as pl

rows = pl.scan_parquet(json.loads(Path("task.json").read_text())["files"], hive_partitioning=True)
newest = rows.select("date", "dt", "v").unique().sort("dt", "v").group_by("date").last().collect(engine="streaming")
# Filters, unlike a join, reach the scan, so that rows which lose are not decoded.
won = newest.group_by("dt", "v").agg("date").iter_rows()
pl.concat(rows.filter(pl.col("date").is_in(days), dt=dt, v=v) for dt, v, days in won).drop("t", "dt", "v").sink_parquet(
    pl.PartitionBy("out", key="date", include_key=False),
    compression="snappy",
    statistics=False,
    mkdir=True,
    maintain_order=False,
)
