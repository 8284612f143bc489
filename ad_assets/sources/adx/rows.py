"""Google's pages of positional values become the archived CSV, and that becomes rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
from isal import igzip

from ad_assets.lake.conform import Rejected, stamp
from ad_assets.lake.table import ENCODED_TEXT, Check, ColumnType
from ad_assets.sources.adx.tables import Report

_SCALARS = {"intValue": pa.string(), "doubleValue": pa.float64(), "stringValue": pa.string()}
_VALUES = pa.list_(pa.struct(_SCALARS))
_ROW = pa.schema({"dimensionValues": _VALUES, "metricValueGroups": pa.list_(pa.struct({"primaryValues": _VALUES}))})
_RARE_VALUES = {"boolValue", "bytesValue", "intListValue", "stringListValue", "doubleListValue"}


class CsvWriter:
    """Writes pages of rows to a gzipped CSV file, and leaves out those of the wrong length."""

    def __init__(self, report: Report, path: Path) -> None:
        self.malformed: dict[str, str] = {}
        """The key is the date as Google wrote it."""
        self.left_out, self.typical_cpm = 0, 0.0
        self._dimensions, self._metrics = report.names("dimension"), report.names("metric")
        self._schema = pa.schema((name, pa.string()) for name in self._dimensions + self._metrics)
        self._file = igzip.open(path, "wb", compresslevel=1)
        self._writer = pyarrow.csv.CSVWriter(
            self._file, self._schema, write_options=pyarrow.csv.WriteOptions(batch_size=10_000)
        )

    def write(self, raw_rows: list[msgspec.Raw]) -> None:
        if not raw_rows:
            return
        rows = _parse(raw_rows)
        dimensions, groups = rows["dimensionValues"].chunk(0), rows["metricValueGroups"].chunk(0)
        group_counts = _lengths(groups)
        metrics = groups.values.field("primaryValues").take(
            pa.array(groups.offsets.to_numpy()[:-1], mask=group_counts == 0)
        )
        fits = (
            (_lengths(dimensions) == len(self._dimensions))
            & (_lengths(metrics) == len(self._metrics))
            & (group_counts == 1)
        )
        if not fits.all():
            self._leave_out(dimensions.filter(~fits), metrics.filter(~fits))
            dimensions, metrics = dimensions.filter(fits), metrics.filter(fits)
        columns = [*_columns(dimensions, len(self._dimensions)), *_columns(metrics, len(self._metrics))]
        page = pa.Table.from_arrays(columns, schema=self._schema)
        self._writer.write_table(page)
        self.typical_cpm = self.typical_cpm or _typical_cpm(page)

    def close(self) -> None:
        self._writer.close()
        self._file.close()

    def _leave_out(self, dimensions: pa.Array, metrics: pa.Array) -> None:
        self.left_out += len(dimensions)
        for values, figures in zip(dimensions.to_pylist(), metrics.to_pylist(), strict=True):
            day = values and (values[0].get("intValue") or values[0].get("stringValue"))
            self.malformed[day or ""] = (
                f"a row has {len(values or ())} dimensions and {len(figures or ())} metrics, "
                f"where {len(self._dimensions)} and {len(self._metrics)} were asked for"
            )


def _parse(raw_rows: list[msgspec.Raw]) -> pa.Table:
    def read(text: bytes) -> pa.Table:
        return pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(explicit_schema=_ROW, newlines_in_values=True),
        )

    text = b"\n".join(raw_rows)
    with suppress(pa.ArrowInvalid):
        return read(text)
    try:  # Google writes NaN and infinity as text.
        return read(re.sub(rb'"doubleValue"(\s*:\s*")', rb'"stringValue"\1', text))
    except pa.ArrowInvalid as error:
        raise Rejected(Check.HEADER, f"Google's rows are not in the documented form ({error})") from None


def _typical_cpm(page: pa.Table) -> float:
    with suppress(KeyError, pa.ArrowInvalid):
        revenue, impressions = (page[f"AD_EXCHANGE_{name}"].cast(pa.float64()) for name in ("REVENUE", "IMPRESSIONS"))
        each = pc.divide(revenue, impressions).filter(pc.greater(impressions, 0))
        return 1000 * (pc.approximate_median(each).as_py() or 0)
    return 0


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _columns(lists: pa.Array, width: int) -> Iterator[pa.Array]:
    values = lists.flatten()
    kinds = [field.name for field in values.type]
    texts = [values.field(name).cast(pa.string()) for name in _SCALARS]
    texts += [_as_json(values.field(name)) for name in kinds if name in _RARE_VALUES]
    text = pc.coalesce(*texts)
    for name in set(kinds) - _SCALARS.keys() - _RARE_VALUES:
        if pc.any(pc.and_(text.is_null(), values.field(name).is_valid())).as_py():
            raise Rejected(Check.HEADER, f"Google sent a value as {name}, which it does not document")
    return (text.take(np.arange(position, len(text), width)) for position in range(width))


def _as_json(values: pa.Array) -> pa.Array:
    if not pa.types.is_struct(values.type):
        return values.cast(pa.string())
    lists = (None if value is None else value.get("values") or [] for value in values.to_pylist())
    return pa.array([None if items is None else msgspec.json.encode(items) for items in lists], pa.string())


def parse_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def read_csv(report: Report, file: IO[bytes]) -> Iterator[pa.Table]:
    """Reads the archived CSV under the table's column names."""
    columns = {field.name: column for column, field in report.fields.items()}
    encoded = (ColumnType.TEXT, ColumnType.DATE)
    types = {
        name: ENCODED_TEXT if report.table.by_name[column].kind in encoded else pa.string()
        for name, column in columns.items()
    }
    try:
        for batch in pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=8 << 20),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        ):
            rows = pa.Table.from_batches([batch]).rename_columns(
                [columns.get(name, name) for name in batch.schema.names]
            )
            days = rows["date"].chunk(0)
            dashed = pc.replace_substring_regex(days.dictionary, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
            yield rows.drop_columns("date").append_column("date", pa.DictionaryArray.from_arrays(days.indices, dashed))
    except pa.ArrowInvalid as error:
        raise Rejected(Check.ROW_COUNT, f"the file is not sound CSV ({error})") from None


def stamped(rows: pa.Table, network_code: str, currency: str, time_zone: str) -> pa.Table:
    return stamp(rows, {"network_code": network_code, "currency": currency, "time_zone": time_zone})
