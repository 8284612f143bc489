"""`sql`."""

import csv
import re
import sys
from collections.abc import Iterator

import msgspec
import pyarrow as pa

from ad_assets.cli.output import print_table, say
from ad_assets.lake.query import View, sql
from ad_assets.project import Project

_ROWS_IN_A_TABLE = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def run_query(query: str, output: str, project: Project | None = None) -> None:
    project = project or Project.open()
    result = sql(project.lake, query, {name: View(table) for name, table in project.tables.items()})
    {"table": _table, "csv": _csv, "json": _json}[output](result)


def _rows(result: pa.Table) -> Iterator[tuple]:
    for batch in result.to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _table(result: pa.Table) -> None:
    shown = (["" if value is None else value for value in row] for row in _rows(result.slice(0, _ROWS_IN_A_TABLE)))
    numbers = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    print_table(result.column_names, shown, [f.name for f in result.schema if any(test(f.type) for test in numbers)])
    if result.num_rows > _ROWS_IN_A_TABLE:
        say(f"These are the first {_ROWS_IN_A_TABLE:,} of {result.num_rows:,} rows. --format csv gives all.")


def _csv(result: pa.Table) -> None:
    def harmless(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(harmless, result.column_names))
    writer.writerows(map(harmless, row) for row in _rows(result))


def _json(result: pa.Table) -> None:
    names: list[str] = []
    for name in result.column_names:  # a join can give two columns one name
        names.append(name if name not in names else f"{name}_{len(names) + 1}")
    sys.stdout.write("[")
    for position, row in enumerate(_rows(result)):
        sys.stdout.write((",\n" if position else "") + _encode(dict(zip(names, row, strict=True))).decode())
    sys.stdout.write("]\n")
