"""Report records, under v3's names, become the rows of one table."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.lake.conform import convert, stamp
from ad_assets.lake.table import Column
from ad_assets.sources.amazon.api.json_array import Records
from ad_assets.sources.amazon.api.records import flat_rows
from ad_assets.sources.amazon.catalogue import ReportType, column_kinds, snake_case

Facts = Mapping[str, Any]


def v3_rows(report: ReportType, records: Records, profile_id: str, facts: Facts) -> Iterator[pa.Table]:
    asked = facts.get("columns", report.columns + report.unproven)
    for rows in flat_rows(records, {name: _json_type(name) for name in asked}, report.required):
        columns = {name: rows[name] for name in rows.column_names}
        if "date" not in columns and rows.num_rows and _is_one_day(columns):
            columns["date"] = columns.pop("startDate")
            del columns["endDate"]
        yield table_rows(report, columns, profile_id, facts)


def _is_one_day(columns: dict[str, pa.ChunkedArray]) -> bool:
    """A summary report of a single day is as good as a daily one."""
    if not {"startDate", "endDate"} <= columns.keys():
        return False
    start, end = (columns[name].combine_chunks().storage for name in ("startDate", "endDate"))
    columns["startDate"] = pa.chunked_array([pc.utf8_trim(start, '"')])
    return start.equals(end)


def table_rows(report: ReportType, by_v3_name: dict[str, pa.ChunkedArray], profile_id: str, facts: Facts) -> pa.Table:
    declared, window = {*report.columns, *report.unproven}, report.window(facts["type"])
    columns = {}
    for name, values in by_v3_name.items():
        if name in declared:
            column = report.table.by_name[snake_case(name)]
            plain = values.combine_chunks().storage if values.type == pa.json_() else values
            columns[column.name] = _ids(column, plain) if column_kinds().get(name) == "id" else plain
        else:
            columns[f"{name} " if name in report.table.by_name else name] = values
    for figure, name in report.console_columns(window).items():
        if name in by_v3_name:
            columns[figure] = columns[snake_case(name)]
    added = {"profile_id": profile_id, "attribution_days": window} | {
        key: facts[key] for key in ("currency", "time_zone", "api", "run_date")
    }
    return stamp(pa.table(columns), {name: value for name, value in added.items() if value is not None})


def _ids(column: Column, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Gives ids that went through a data frame, as 222.0, their own spelling back."""
    encoded = convert(column, pa.chunked_array(values))
    floats = pc.match_substring_regex(encoded.dictionary, r"^\d+(\.\d+|(\.\d+)?[eE]\+?\d{1,3})$")
    if not floats.true_count:
        return encoded
    whole = convert(column, pa.chunked_array([encoded.dictionary.filter(floats).cast(pa.float64())]))
    return pc.replace_with_mask(encoded.dictionary, floats, whole.dictionary_decode()).take(encoded.indices)


def _json_type(v3_name: str) -> str:
    """Ids come as numbers or as text, and counts may be `3.0`."""
    return "VARCHAR" if column_kinds().get(v3_name) in ("date", "id", "text") else "DOUBLE"
