"""What our own Dagster home lets go of. Each day's last materialization and checks always stay.

Dagster can only delete a whole run, and with it the days that it recorded. So this works on its tables.
"""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.orchestration.storage import BUSY_SECONDS, EVENTS, RUNS, TICKS
from ad_assets.sources.registry import installed

KEPT_FOR = timedelta(days=30)
KEPT_EVENTS = 50_000
"""A busy home reaches this number first. It is about 150 MB."""
_EVENTS_AT_ONCE = 20_000  # A run under way then never waits long for the lock.

_STANDING_EVENTS = """
    SELECT max(id) FROM event_logs
    WHERE dagster_event_type IN ('ASSET_MATERIALIZATION', 'ASSET_MATERIALIZATION_PLANNED', 'FRESHNESS_STATE_CHANGE')
    GROUP BY asset_key, dagster_event_type, partition
"""
_STANDING_CHECKS = "SELECT max(id) FROM asset_check_executions GROUP BY asset_key, check_name, partition"
_HAS_ROWS = """LIKE '%"label": "origin"%'"""  # Version 0.1 kept a preview and file names in each materialization.


def is_shared(home: Path) -> bool:
    """Tells whether anything but ad_assets has run in the home or reported to it, which makes it a host project's."""
    if not (home / RUNS).exists() or not (home / EVENTS).exists():
        return False
    with _open(home) as databases:
        names = databases.execute("SELECT DISTINCT step_key FROM event_logs UNION SELECT pipeline_name FROM runs")
        if any(name and not name.startswith(("ad_assets_", "__ASSET_JOB")) and name != "record" for (name,) in names):
            return True
        # A sensor for external assets reports events without any run.
        keys = databases.execute(
            "SELECT DISTINCT asset_key FROM event_logs WHERE run_id = '' AND asset_key IS NOT NULL"
        )
        return any(json.loads(key)[0] not in ("ads", *installed()) for (key,) in keys)


def prune(home: Path) -> None:
    """Removes the logs, the superseded events and the ticks that are older than the limits."""
    since = f"{now() - KEPT_FOR:%Y-%m-%d %H:%M:%S}"
    with _open(home) as databases:
        newest = _value(databases, "SELECT max(id) FROM event_logs")
        query = "SELECT id FROM event_logs WHERE id > ? AND timestamp >= ? ORDER BY id LIMIT 1"
        _remove_before(databases, _value(databases, query, newest - KEPT_EVENTS, since) or newest)
        databases.execute("DELETE FROM job_ticks WHERE timestamp < ?", [since])
        _remove_idle_runs(home, databases)
        # Free pages are used again, so only a file that has shrunk for good is worth rewriting.
        if _value(databases, "PRAGMA freelist_count") > _value(databases, "PRAGMA page_count") / 2:
            databases.execute("VACUUM")


def erase(home: Path) -> None:
    """Leaves nothing that a vendor or a user wrote: only materializations and passed checks, which hold numbers.

    The newest event stays too, since SQLite would otherwise give its id to another.
    """
    with _open(home) as databases:
        _remove_before(databases, _value(databases, "SELECT max(id) FROM event_logs"))
        databases.executescript(f"""
            DELETE FROM event_logs WHERE event {_HAS_ROWS};
            DELETE FROM asset_event_tags WHERE event_id NOT IN (SELECT id FROM event_logs);
            DELETE FROM asset_check_executions WHERE execution_status = 'FAILED';
            UPDATE asset_keys SET last_materialization = NULL, cached_status_data = NULL
                WHERE last_materialization {_HAS_ROWS};
            DELETE FROM job_ticks;
            DELETE FROM daemon_heartbeats;
        """)
        _remove_idle_runs(home, databases)
        # This holds what runs printed, if dagster.yaml has it kept.
        shutil.rmtree(home / "storage", ignore_errors=True)
        for schema in ("main", "runs", "ticks"):
            databases.execute(f"VACUUM {schema}")
            if _value(databases, f"PRAGMA {schema}.wal_checkpoint(TRUNCATE)"):
                raise Problem(f"Dagster is busy with its files in {home}. Stop it, and run the command again.")


def _remove_before(databases: sqlite3.Connection, first_kept: int) -> None:
    """An event that has been superseded stays so, and so the work can be cut into short transactions."""
    events = f"SELECT id FROM event_logs WHERE id < ? AND id NOT IN ({_STANDING_EVENTS})"
    checks = f"""
        SELECT id FROM asset_check_executions
        WHERE id NOT IN ({_STANDING_CHECKS}) AND coalesce(evaluation_event_storage_id, 0) < ?
    """
    for table, query in (("event_logs", events), ("asset_check_executions", checks)):
        ids = [number for (number,) in databases.execute(query, [first_kept])]
        for start in range(0, len(ids), _EVENTS_AT_ONCE):
            some = str(ids[start : start + _EVENTS_AT_ONCE])
            databases.execute(f"DELETE FROM {table} WHERE id IN (SELECT value FROM json_each(?))", [some])
    databases.execute("DELETE FROM asset_event_tags WHERE event_id NOT IN (SELECT id FROM event_logs)")


def _remove_idle_runs(home: Path, databases: sqlite3.Connection) -> None:
    """Removes the runs that have ended and that no event or check points at, with all that belongs to them."""
    databases.executescript("""
        DELETE FROM runs WHERE status IN ('SUCCESS', 'FAILURE', 'CANCELED')
            AND run_id NOT IN (SELECT run_id FROM event_logs UNION SELECT run_id FROM asset_check_executions);
        DELETE FROM run_tags WHERE run_id NOT IN (SELECT run_id FROM runs);
        WITH used AS MATERIALIZED (
            SELECT id FROM snapshots WHERE snapshot_id IN (
                SELECT snapshot_id FROM runs
                UNION SELECT json_extract(run_body, '$.execution_plan_snapshot_id') FROM runs
            )
        )
        DELETE FROM snapshots WHERE id NOT IN used AND id < (SELECT max(id) FROM used);
    """)
    # Dagster's stock storage keeps a second copy of each run's events in a file of its own.
    events = home / EVENTS
    for path in events.parent.iterdir():
        if not path.name.startswith(events.name):
            path.unlink(missing_ok=True)


@contextmanager
def _open(home: Path) -> Iterator[sqlite3.Connection]:
    """Opens all three databases. Each statement is a transaction."""
    with closing(sqlite3.connect(home / EVENTS, timeout=BUSY_SECONDS, isolation_level=None)) as databases:
        for name, path in (("runs", RUNS), ("ticks", TICKS)):
            databases.execute(f"ATTACH ? AS {name}", [str(home / path)])
        yield databases


def _value(databases: sqlite3.Connection, query: str, *parameters: object) -> int:
    row = databases.execute(query, parameters).fetchone()
    return (row and row[0]) or 0
