"""Tables as people save them: CSV, TSV, gzip or XLSX, with numbers and dates in any common spelling.

A value with one reading is read. One with two is settled by the rest of the file or by a hint, or refused.
"""

from ad_assets.spreadsheet.dates import read_dates, readings_of_date
from ad_assets.spreadsheet.files import open_zip, read_sheet
from ad_assets.spreadsheet.numbers import CURRENCY, NumberFormat, Numbers, read_ids, read_numbers
from ad_assets.spreadsheet.sheet import NO_VALUE, Hints, Mask, Sheet, SheetColumn, fold, matches

__all__ = [
    "CURRENCY",
    "NO_VALUE",
    "Hints",
    "Mask",
    "NumberFormat",
    "Numbers",
    "Sheet",
    "SheetColumn",
    "fold",
    "matches",
    "open_zip",
    "read_dates",
    "read_ids",
    "read_numbers",
    "read_sheet",
    "readings_of_date",
]
