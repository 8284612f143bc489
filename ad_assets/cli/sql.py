"""The command `sql` runs a query over the lake, and prints a table, CSV or JSON."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec
import pyarrow as pa

from ad_assets.cli.output import print_table, say
from ad_assets.errors import BadUsage
from ad_assets.lake.query import View, stream
from ad_assets.project import Project

_ROWS_IN_A_TABLE = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def read_query(argument: str | None, file: Path | None) -> str:
    if (argument is None) == (file is None):
        raise BadUsage("Give either a query, or --file, or - to read standard input.")
    origin = str(file or ("Standard input" if argument == "-" else "The query"))
    try:
        if file:
            content = file.read_bytes()
        elif argument == "-":
            content = sys.stdin.buffer.read()
        else:  # In an ASCII locale, Python has kept the bytes of "Crème" as surrogates.
            content = str(argument).encode(errors="surrogateescape")
        query = content.decode(json.detect_encoding(content))  # Windows's editors and PowerShell write UTF-16.
    except OSError as error:
        raise BadUsage(f"{origin} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadUsage(f"{origin} is not in UTF-8 or UTF-16. Save it as UTF-8.") from None
    if not query.strip():
        raise BadUsage(f"{origin} is empty. Write a query, such as: FROM ads.daily")
    return query


def run_query(query: str, output: str, project: Project | None = None) -> None:
    project = project or Project.open()
    if output != "table" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # This is data, which no locale may garble.
    views = {name: View(table) for name, table in project.tables.items()}
    with stream(project.lake, query, views) as (schema, batches):
        rows = (row for batch in batches for row in zip(*(each.to_pylist() for each in batch.columns), strict=True))
        {"table": _table, "csv": _csv, "json": _json}[output](schema, rows)


def _table(schema: pa.Schema, rows: Iterator[tuple]) -> None:
    shown = (["" if value is None else value for value in row] for row in islice(rows, _ROWS_IN_A_TABLE))
    numbers = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    print_table(schema.names, shown, [field.name for field in schema if any(test(field.type) for test in numbers)])
    if next(rows, None):
        say(f"These are the first {_ROWS_IN_A_TABLE:,} rows. --format csv gives all.")


def _csv(schema: pa.Schema, rows: Iterator[tuple]) -> None:
    def harmless(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(harmless, schema.names))
    writer.writerows(map(harmless, row) for row in rows)


def _json(schema: pa.Schema, rows: Iterator[tuple]) -> None:
    names: list[str] = []
    for name in schema.names:  # A join can give two columns one name.
        names.append(name if name not in names else f"{name}_{len(names) + 1}")
    sys.stdout.write("[")
    for position, row in enumerate(rows):
        sys.stdout.write((",\n" if position else "") + _encode(dict(zip(names, row, strict=True))).decode())
    sys.stdout.write("]\n")
