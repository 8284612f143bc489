"""Tables as people and other tools save them: CSV, XLSX, JSON or Parquet, with numbers and dates in any spelling.

A value with one reading is read. One with two is settled by the rest of the file or by a hint, or refused.
"""

from ad_assets.spreadsheet.currencies import CURRENCY, currencies_of
from ad_assets.spreadsheet.dates import read_dates, readings_of_date
from ad_assets.spreadsheet.files import SheetFile, open_zip, read_sheet
from ad_assets.spreadsheet.numbers import Numbers, read_ids, read_numbers
from ad_assets.spreadsheet.rows import Rows, read_rows
from ad_assets.spreadsheet.sheet import (
    NO_VALUE,
    Field,
    Format,
    Hints,
    Mask,
    NumberFormat,
    Sheet,
    SheetColumn,
    fold,
    matches,
)

__all__ = [
    "CURRENCY",
    "NO_VALUE",
    "Field",
    "Format",
    "Hints",
    "Mask",
    "NumberFormat",
    "Numbers",
    "Rows",
    "Sheet",
    "SheetColumn",
    "SheetFile",
    "currencies_of",
    "fold",
    "matches",
    "open_zip",
    "read_dates",
    "read_ids",
    "read_numbers",
    "read_rows",
    "read_sheet",
    "readings_of_date",
]
