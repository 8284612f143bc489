"""Table by table, with ten reports in flight, into one Parquet file for each table."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from amazon_api import TASK, reports

for name in TASK["reports"]:
    (folder := Path("out", name)).mkdir(parents=True)
    pq.write_table(pa.concat_tables(reports(name)), folder / "data.parquet")
