"""What a workbook's XML says beyond its values: how far its cells reach, their currencies, and missing results."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

from xlsxwriter.utility import xl_cell_to_rowcol

from ad_assets.errors import Problem
from ad_assets.spreadsheet.currencies import sign_in

_BOOK = "xl/workbook.xml"
_CELL = rb'<(?:\w+:)?c %b[^>]*?\br="([A-Z]+)(\d+)"[^>/]*>'
_NO_RESULT = rb"\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</[^>]*>)(?!\s*<(?:\w+:)?v>(?!0?<))"
_SMALL_AREA, _SPARSEST = 2_000_000, 20  # The reader takes 32 bytes for each cell of the area, filled or not.
# A format names its dollar by a locale.
_DOLLARS = {
    locale: code
    for code, locales in {
        "CAD": "1009 C0C EN-CA FR-CA",
        "AUD": "C09 EN-AU",
        "NZD": "1409 EN-NZ",
        "MXN": "80A ES-MX",
        "SGD": "4809 1004 EN-SG",
        "HKD": "3C09 C04 EN-HK",
    }.items()
    for locale in locales.split()
}

ByCell = dict[int, dict[int, str]]
"""The keys are the column's place from 0, and then the row's number."""


class Markup:
    """A workbook's XML. One that is no XLSX, such as an ODS, has none."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._names = archive, set(archive.namelist())
        targets = {each.get("Id"): each.get("Target", "") for each in self._all("xl/_rels/workbook.xml.rels", "*")}
        self._paths = {
            sheet.get("name"): f"xl/{targets.get(value, '').removeprefix('/xl/')}"
            for sheet in self._all(_BOOK, "sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        # A program that writes formulas leaves their results to the next spreadsheet that opens the file.
        self._is_uncalculated = any(each.get("fullCalcOnLoad") in ("1", "true") for each in self._all(_BOOK, "calcPr"))
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in self._all("xl/styles.xml", "numFmts/*")}
        self._styles: dict[str, list[str]] = defaultdict(list)
        for number, style in enumerate(self._all("xl/styles.xml", "cellXfs/*")):
            if sign := _sign_of_format(codes.get(style.get("numFmtId"), "")):
                self._styles[sign].append(str(number))

    def of_tab(self, title: str, name: str) -> tuple[ByCell, list[tuple[int, int]]]:
        """Returns the currencies of the cells' formats, and the column and row of each formula without a result."""
        xml = self._archive.read(self._paths[title]) if self._paths.get(title) in self._names else b""
        _check_reach(xml, name)
        signs: ByCell = defaultdict(dict)
        for sign, styles in self._styles.items():
            for column, row in _cells(_CELL % (b'(?=[^>]*\\bs="(?:%b)")' % "|".join(styles).encode()), xml):
                signs[column][row] = sign
        has_formulas = self._is_uncalculated and re.search(rb"[<:]f[ >]", xml)
        return signs, list(_cells(_CELL % b"" + _NO_RESULT, xml)) if has_formulas else []

    def _all(self, member: str, path: str) -> list[Element]:
        return fromstring(self._archive.read(member)).findall(f"{{*}}{path}") if member in self._names else []


def _cells(pattern: bytes, xml: bytes) -> Iterator[tuple[int, int]]:
    places = dict[bytes, int]()
    for letters, row in re.findall(pattern, xml):
        if letters not in places:
            places[letters] = _place(letters)
        yield places[letters], int(row)


def _place(letters: bytes) -> int:
    return xl_cell_to_rowcol(f"{letters.decode()}1")[1]


def _check_reach(xml: bytes, name: str) -> None:
    if not (columns := re.findall(rb' r="([A-Z]{1,3})\d+"[^>/]*>', xml)):
        return
    widest = max(set(columns), key=_place)
    last_row = int(re.findall(rb'(?s)\A.* r="[A-Z]+(\d+)"[^>/]*>', xml)[0])
    if (_place(widest) + 1) * last_row > _SMALL_AREA + _SPARSEST * len(columns):
        raise Problem(
            f"{name} has only {len(columns):,} cells, but they reach to column {widest.decode()} and row {last_row}. "
            "Delete the stray ones, which Ctrl+End finds."
        )


def _sign_of_format(code: str) -> str | None:
    """In `[$€-407]` the dollar is mere syntax, and so is the character after `_` or `*`."""
    code = re.sub(r"\[\$\$-([^\]]*)\]", lambda found: f"({_DOLLARS.get(found[1].upper(), '$')})", code)
    return sign_in(re.sub(r'\[\$([^-\]]*)[^\]]*\]|" ?([^"]*?) ?"', r"(\1\2)", re.sub(r"[_*].|\\", "", code)))
