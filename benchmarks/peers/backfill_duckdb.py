"""One query that keeps, for each date, the rows of the newest delivery."""

import json
from pathlib import Path

import duckdb

duckdb.execute("SET preserve_insertion_order = false")
duckdb.execute(
    """
    COPY (
        WITH delivered AS NOT MATERIALIZED (FROM read_parquet($files, hive_partitioning = true)),
        newest AS (
            SELECT DISTINCT ON (date) * FROM (SELECT DISTINCT date, dt, v FROM delivered)
            ORDER BY date, dt DESC, v DESC
        )
        SELECT * EXCLUDE (t, dt, v) FROM delivered SEMI JOIN newest USING (date, dt, v)
    ) TO 'out' (FORMAT parquet, PARTITION_BY date, COMPRESSION snappy)
    """,
    json.loads(Path("task.json").read_text()),
)
