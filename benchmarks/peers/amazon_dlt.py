"""dlt on its fastest path: Arrow in, Parquet files, and ADBC into Postgres, merged by profile and day.

Without a DATABASE_URL, it loads into a DuckDB file.
"""

import os
from pathlib import Path

import adbc_driver_postgresql  # noqa: F401 (dlt would do without it, slowly)
from amazon_api import TASK, reports

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DLT_DATA_DIR": str(Path("out").absolute()),
    "DATA_WRITER__FILE_MAX_ITEMS": "200000",  # several files load side by side
}
import dlt


def merge(kept_in: Path | None = None) -> None:
    resources = [
        dlt.resource(reports(name, kept_in), name=name, write_disposition="merge", merge_key=("profile_id", "date"))
        for name in TASK["reports"]
    ]
    url = os.environ.get("DATABASE_URL")
    destination = dlt.destinations.postgres(url) if url else dlt.destinations.duckdb("out/warehouse.duckdb")
    pipeline = dlt.pipeline("amazon_ads", destination=destination, dataset_name="amazon")
    print(pipeline.run(resources, loader_file_format="parquet"))


if __name__ == "__main__":
    merge()
