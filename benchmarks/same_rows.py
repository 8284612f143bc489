"""Proves that two sides produced the same rows."""

import tempfile
from pathlib import Path

import duckdb
import psycopg

from benchmarks.cache import CACHE
from benchmarks.timing import Command, Failed

Rows = Path | tuple[Command, str]
"""A folder of Parquet files, or a table in the Postgres database or else the DuckDB file of a command."""
_BOOKKEEPING = {"loadedat", "rowhash", "dltid", "dltloadid"}


def same_rows(ours: Path, *others: Rows) -> int:
    """Compares, by day, the count, each money sum and a checksum over all of the other side's columns."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, duckdb.connect() as database:
        lake = _open(database, ours, Path(scratch))
        types = {_plain(name): str(kind) for name, kind in zip(lake.columns, lake.types, strict=True)}
        summaries: dict[frozenset[str], set[tuple]] = {}
        for other in others:
            rows = _open(database, other, Path(scratch))
            where = other if isinstance(other, Path) else f"{other[1]} in its database"
            names = frozenset(map(_plain, rows.columns)) - _BOOKKEEPING
            if lacking := names - types.keys():
                raise Failed(f"{ours} lacks columns that {where} has: {', '.join(sorted(lacking))}")
            shared = {name: types[name] for name in sorted(names)}
            if names not in summaries:
                summaries[names] = _by_day(lake, shared)
            if not summaries[names]:
                raise Failed(f"{ours} has no rows.")
            if differing := sorted(summaries[names] ^ _by_day(rows, shared), key=str):
                raise Failed(f"{ours} and {where} differ, first in (day, rows, checksum, sums) {differing[:2]}")
        return sum(count for _, count, *_ in summaries[names])


def agreed(rows: int) -> str:
    return f"All sides hold the same {rows:,} rows."


def _plain(name: str) -> str:
    """The sides spell `sales7d` in different ways."""
    return name.replace("_", "").lower()


def _open(database: duckdb.DuckDBPyConnection, rows: Rows, scratch: Path) -> duckdb.DuckDBPyRelation:
    if isinstance(rows, Path):
        if not any(rows.rglob("*.parquet")):
            raise Failed(f"{rows} holds no Parquet file.")
        return database.read_parquet(f"{rows}/**/*.parquet", hive_partitioning=True)
    command, table = rows
    if "DATABASE_URL" not in command.variables:
        name = f"copy_{command.folder.name}"
        database.execute(f"ATTACH '{command.folder}/out/warehouse.duckdb' AS {name} (READ_ONLY)")
        return database.sql(f"FROM {name}.{table}")
    dump = scratch / f"{command.folder.name}.csv"
    with (
        psycopg.connect(command.variables["DATABASE_URL"]) as connection,
        connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)") as copy,
        dump.open("wb") as file,
    ):
        file.writelines(copy)
    return database.read_csv(str(dump), header=True, all_varchar=True, allow_quoted_nulls=False, quotechar='"')


def _by_day(rows: duckdb.DuckDBPyRelation, types: dict[str, str]) -> set[tuple]:
    spelling = {_plain(name): name for name in rows.columns}
    typed = {name: f'"{spelling[name]}"::{kind}' for name, kind in types.items()}
    sums = [f"sum({typed[name]})" for name, kind in types.items() if kind.startswith("DECIMAL")]
    figures = [typed["date"], "count(*)", f"sum(hash({', '.join(typed.values())}))", *sums]
    return set(rows.aggregate(", ".join(figures), typed["date"]).fetchall())
