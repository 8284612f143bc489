"""Hand-made AppsFlyer deliveries, for the cases that the sandbox's writer does not play."""

import os
import time

import pyarrow as pa
import pyarrow.parquet as pq


def row(day, cost, **more):
    return {"date": str(day), "app_id": "id1", "media_source": "net", "currency": "USD", "cost": cost} | more


def deliver(root, dt, number, *parts, report="geo", complete=True):
    """Each part is a list of rows, an Arrow table or raw bytes."""
    folder = root / f"t=cost_etl_{report}/dt={dt}/v={number}"
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for position, part in enumerate(parts):
        path = folder / f"part-{position:05d}"
        if isinstance(part, bytes):
            path.write_bytes(part)
        else:
            pq.write_table(pa.Table.from_pylist(part) if isinstance(part, list) else part, path)
    if complete:
        (folder / "_SUCCESS").touch()
    for path in sorted(folder.iterdir(), reverse=True):  # by the test's clock, and the marker last
        os.utime(path, ns=(time.time_ns(),) * 2)
    return folder
