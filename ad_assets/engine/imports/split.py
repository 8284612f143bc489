"""Decodes a user's file once, into a Parquet file in the scratch folder for each account."""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.days import describe, today
from ad_assets.engine.imports.file import ImportFile, Reader
from ad_assets.errors import Problem
from ad_assets.lake.conform import Rejected, conform, convert
from ad_assets.lake.scratch import writing_in
from ad_assets.lake.table import Check, Table

_MONEY_WORD = re.compile(r"(?i)spend|cost|sales|revenue|earning|amount|fee|[$€£¥]")
_NOT_A_SUM = re.compile(r"(?i)last.?year|rate|ratio|(?<![a-z])per(?![a-z])|acos|roas|cp[acm]\b|type|budget|bid|%")
_AMOUNT = r"^\D{0,4}\p{Sc}\D{0,2}\d|\d\s?\p{Sc}$|^[\d., ]*\d[.,]\d\d$"


@dataclass(eq=False)
class AccountRows:
    """One account's rows of one file."""

    file: ImportFile
    account: str
    path: Path
    days: set[date] = field(default_factory=set)
    time_zone: str = "UTC"


def split_by_account(read: Reader, table: Table, file: ImportFile, scratch: Path) -> list[AccountRows]:
    found: dict[str, AccountRows] = {}
    writers: dict[str, pq.ParquetWriter] = {}
    with writing_in(scratch), ExitStack() as opened:
        for account, rows in _by_account(table, _conformed(read, table, file)):
            if account not in found:
                found[account] = AccountRows(file, account, scratch / uuid.uuid4().hex)
                writer = pq.ParquetWriter(found[account].path, table.schema, compression="zstd")
                writers[account] = opened.enter_context(writer)
            writers[account].write_table(rows)
            found[account].days.update(rows["date"].unique().to_pylist())
            found[account].time_zone = rows["time_zone"][0].as_py() if "time_zone" in table.by_name else "UTC"
    file.warnings += _left_out(file)
    if not found:
        raise Problem(" ".join(file.warnings) or "it has no rows")
    if future := {day for each in found.values() for day in each.days if (day - today()).days > 1}:
        raise Problem(f"it holds days in the future ({describe(future)}). Check its dates and --date-order")
    return list(found.values())


def _left_out(file: ImportFile) -> Iterator[str]:
    if gone := ", ".join(sorted(file.accounts.intersection(file.forgotten))):
        yield f"Its rows of {gone} are left out, as forgotten. `forget --account ID --allow-again` lets them in."
    others = ", ".join(sorted(file.accounts.difference([file.options.account], file.forgotten)))
    if others and file.options.account:
        yield f"Its rows of {others} are left out. Without --account, each row goes to its own account."


def _conformed(read: Reader, table: Table, file: ImportFile) -> Iterator[pa.Table]:
    """Yields the rows with every column in its plain type. An encoded one would carry other accounts' text along."""
    seen, is_money = 0, dict[str, bool]()
    try:
        for rows in read(table, file):
            if not rows.num_rows:
                continue
            days, typed = _dates(table, rows), conform(table, rows.drop_columns("date"))
            columns = {"date": days} | dict(zip(typed.column_names, typed.columns, strict=True))
            every_column = {name: columns.get(name, pa.nulls(len(days))) for name in table.schema.names}
            yield pa.table(every_column).cast(table.schema)
            seen += rows.num_rows
            for name in set(rows.column_names) - table.by_name.keys():
                is_money[name] = is_money.get(name) or _looks_like_money(name, rows[name])
    except Rejected as rejection:
        place = f"row {seen + rejection.row + 1}: " if rejection.check is Check.HEADER else ""
        raise Problem(f"{place}{rejection}. Correct it, or check the table's name") from None
    if money := sorted(name for name in is_money if is_money[name]):
        file.warnings.append(
            f"These columns look like money and are not counted: {', '.join(map(repr, money))}. "
            "If one should be, name it with --column THEIRS=OURS."
        )
    if is_money:
        file.warnings.append(f"Unknown columns are kept as JSON in `extra`: {', '.join(sorted(is_money))}.")


def _dates(table: Table, rows: pa.Table) -> pa.Array:
    if "date" not in rows.column_names:
        raise Rejected(Check.HEADER, "the required column date is missing")
    days = convert(table.by_name["date"], rows["date"])
    if days.null_count:
        raise Rejected(Check.HEADER, "it has no date", pc.index(days.is_null(), True).as_py())
    return days


def _by_account(table: Table, batches: Iterator[pa.Table]) -> Iterator[tuple[str, pa.Table]]:
    for rows in batches:
        accounts = rows[table.account].unique().to_pylist() if table.account else [""]
        for account in accounts:
            yield account, rows if len(accounts) == 1 else rows.filter(pc.field(table.account) == account)


def _looks_like_money(header: str, values: pa.ChunkedArray) -> bool:
    if _NOT_A_SUM.search(header):
        return False
    cells = values.drop_null()[:100].cast(pa.string())
    return bool(_MONEY_WORD.search(header) or pc.all(pc.match_substring_regex(cells, _AMOUNT)).as_py())
