"""Tables as people and other tools save them: CSV, XLSX, JSON or Parquet, with numbers and dates in any spelling.

A value with one reading is read. One with two is settled by the rest of the file or by a hint, or refused.
"""

from ad_assets.spreadsheet.currencies import CURRENCY, currencies_of
from ad_assets.spreadsheet.dates import is_date, readings_of_date
from ad_assets.spreadsheet.files import SheetFile, open_zip
from ad_assets.spreadsheet.rows import Fault, RowReader, Rows
from ad_assets.spreadsheet.sheet import (
    NO_VALUE,
    Field,
    Format,
    Hints,
    Identified,
    Layout,
    Mask,
    Sheet,
    SheetColumn,
    as_mask,
    fold,
    matches,
)

__all__ = [
    "CURRENCY",
    "NO_VALUE",
    "Fault",
    "Field",
    "Format",
    "Hints",
    "Identified",
    "Layout",
    "Mask",
    "RowReader",
    "Rows",
    "Sheet",
    "SheetColumn",
    "SheetFile",
    "as_mask",
    "currencies_of",
    "fold",
    "is_date",
    "matches",
    "open_zip",
    "readings_of_date",
]
