"""Report records, under v3's names, become the rows of one table."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from ad_assets.engine.publish.reuse import RecordStream
from ad_assets.lake.conform import convert, stamp
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Column
from ad_assets.sources.amazon.api.json_array import Records, split
from ad_assets.sources.amazon.api.records import FIGURE, NUMERIC_ID, TEXT, flat_rows, typed_rows
from ad_assets.sources.amazon.catalogue import ReportType, column_kinds, snake_case

Facts = Mapping[str, Any]
_JSON_TYPES = {"id": NUMERIC_ID, "date": TEXT, "text": TEXT}
"""All other kinds are figures. That includes counts, which may be spelt `3.0`."""


class V3Rows(RecordStream):
    """The rows of one chunk of a v3 report."""

    def __init__(self, report: ReportType, records: Records, profile_id: str, facts: Facts) -> None:
        self._report, self._records, self._profile_id, self._facts = report, records, profile_id, facts
        asked = facts.get("columns", report.columns + report.unproven)
        self._types = {name: _JSON_TYPES.get(column_kinds().get(name, ""), FIGURE) for name in asked}
        self.provenance = {"run_date": facts["run_date"]}

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self._table_rows, flat_rows(self._records, self._types, self._report.required))

    def hashes(self) -> np.ndarray:
        stamps = _stamps(self._report, self._profile_id, self._facts) | dict.fromkeys(self.provenance)
        kinds = [(column.name, column.kind.name) for column in self._report.table.columns]
        seed = np.uint64(int(fingerprint(stamps, kinds, sorted(self._types)), 16))
        return np.fromiter(map(xxh3_64_intdigest, self._parts), np.uint64, len(self._parts)) ^ seed

    def parse(self, chosen: np.ndarray) -> pa.Table | None:
        if not self._parts:
            return None
        rows = typed_rows(list(compress(self._parts, chosen.tolist())), self._types, self._report.required)
        return None if rows is None else self._table_rows(rows)

    @cached_property
    def _parts(self) -> list[bytes]:
        return split(self._records)

    def _table_rows(self, rows: pa.Table) -> pa.Table:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        if "date" not in columns and rows.num_rows and _is_one_day(columns):
            columns["date"] = columns.pop("startDate")
            del columns["endDate"]
        return table_rows(self._report, columns, self._profile_id, self._facts)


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
            is_id_in_text = column_kinds().get(name) == "id" and plain.type != NUMERIC_ID
            columns[column.name] = _ids(column, plain) if is_id_in_text else plain
        else:
            columns[f"{name} " if name in report.table.by_name else name] = values
    for figure, name in report.console_columns(window).items():
        if name in by_v3_name:
            columns[figure] = columns[snake_case(name)]
    stamps = _stamps(report, profile_id, facts)
    return stamp(pa.table(columns), {name: value for name, value in stamps.items() if value is not None})


def _stamps(report: ReportType, profile_id: str, facts: Facts) -> dict[str, object]:
    """These values are the same in all rows of a profile's report."""
    own = {"profile_id": profile_id, "attribution_days": report.window(facts["type"])}
    return own | {key: facts[key] for key in ("currency", "time_zone", "api", "run_date")}


def _ids(column: Column, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Gives ids that went through a data frame, as 222.0, their own spelling back."""
    encoded = convert(column, pa.chunked_array(values))
    floats = pc.match_substring_regex(encoded.dictionary, r"^\d+(\.\d+|(\.\d+)?[eE]\+?\d{1,3})$")
    if not floats.true_count:
        return encoded
    whole = convert(column, pa.chunked_array([encoded.dictionary.filter(floats).cast(pa.float64())]))
    return pc.replace_with_mask(encoded.dictionary, floats, whole.dictionary_decode()).take(encoded.indices)
