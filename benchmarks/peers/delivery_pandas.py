"""Reads a delivery, groups it by date and writes gzip Parquet."""

import json
from pathlib import Path

import pandas as pd

files = Path(json.loads(Path("task.json").read_text())["files"])
frame = pd.read_parquet(files.parents[2], partitioning=None)
for day, rows in frame.groupby("date"):
    (folder := Path(f"out/date={day}")).mkdir(parents=True)
    rows.drop(columns="date").to_parquet(folder / "data.parquet", compression="gzip", index=False)
