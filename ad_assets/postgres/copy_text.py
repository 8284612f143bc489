"""Rows in the text format of COPY, which Postgres reads in two thirds of the time of CSV."""

import io

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ad_assets.lake.table import ENCODED_TEXT

NUL_SIGN = "\N{SYMBOL FOR NULL}"
# The backslash comes first. Arrow writes no bare quote, so that is escaped too.
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r", '"': r"\042", "\0": NUL_SIGN}
_FORMAT = pyarrow.csv.WriteOptions(
    include_header=False, batch_size=8192, delimiter="\t", null_string=r"\N", quoting_style="none"
)


def copy_text(rows: pa.Table) -> tuple[memoryview, bool]:
    """Returns the rows as COPY text, and whether any NUL byte had to be replaced."""
    columns, has_nul = [], False
    for column in rows.columns:
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if values.type == ENCODED_TEXT:
            found = _special_characters(values.dictionary)
            has_nul |= "\0" in found
            escaped = values.dictionary
            for character in found:
                escaped = pc.replace_substring(escaped, character, _ESCAPES[character])
            values = pa.DictionaryArray.from_arrays(values.indices, escaped, safe=False)
        columns.append(values)
    text = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, rows.column_names), text, _FORMAT)
    return text.getbuffer(), has_nul


def _special_characters(texts: pa.Array) -> list[str]:
    content = bytes(texts.buffers()[2] or b"")
    return [character for character in _ESCAPES if character.encode() in content]
