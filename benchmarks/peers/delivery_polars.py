"""A bare streaming split by date, with no checks."""

import json
from pathlib import Path

import polars as pl

files = json.loads(Path("task.json").read_text())["files"]
pl.scan_parquet(files, hive_partitioning=False).sink_parquet(
    pl.PartitionBy("out", key="date", include_key=False),
    compression="snappy",
    statistics=False,
    mkdir=True,
    maintain_order=False,
)
