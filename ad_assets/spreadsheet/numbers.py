"""Read numbers exactly, whichever marks, signs and units they were written with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.spreadsheet.currencies import CURRENCY
from ad_assets.spreadsheet.sheet import NO_VALUE, Mask, NumberFormat, SheetColumn, as_flag, matches

MONEY = pa.decimal128(18, 6)

_UNITS = {"money": CURRENCY, "micros": CURRENCY, "percent": "%"}
_WHOLE = ("count", "micros")
_FLOATING = ("percent", "float")
_SHORTENED = r"^-?\d([.,]\d+)?[eE]\+?\d+$"
_LOST_DIGITS = "was shortened by a spreadsheet, and its last digits are lost. Use the file as it was exported."
_RESPELLINGS = [
    (r"[\p{Zs}'\x{2019}]", " "),  # what else groups thousands
    (r"\x{2212}", "-"),
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),  # accountants' negatives
    (r"^\+", ""),
]


def _grammar(mark: str, group: str) -> str:
    fraction = rf"[{mark}]\d{{1,24}}"
    plain = rf"\d{{1,18}}({fraction})?|{fraction}|\d({fraction})?[eE][-+]?[01]?\d"
    thousands = rf"[1-9]\d{{0,2}}(([{group}]\d{{3}}){{1,5}}|( \d{{3}}){{1,5}})"
    lakhs = rf"[1-9]\d?([{group}]\d\d){{1,6}}[{group}]\d{{3}}"
    return rf"^-?({plain}|({thousands}|{lakhs})({fraction})?)$"


@dataclass(frozen=True)
class Numbers:
    """A column's values."""

    values: pa.Array  # int64 for counts, MONEY in whole units for money and micros, else float64
    signs: pa.Array  # the unit that stood in each cell, or null
    places: pa.Array  # how many decimals each value was written with

    @property
    def currencies(self) -> list[str]:
        return [sign for sign in self.signs.drop_null().unique().to_pylist() if sign != "%"]


def read_numbers(
    columns: Mapping[str, tuple[SheetColumn, NumberFormat]],
    decimal_mark: str | None,
    cure: str = "",
    elsewhere: Callable[[], set[str]] = set,
    spell: Callable[[str, str], str] = as_flag,
) -> dict[str, Numbers]:
    """Read all of a file's numeric columns together, since one column can settle `1,234` in another.

    `elsewhere` gives the decimal marks that the rest of the file shows.
    """
    numerals = {name: _Numerals(column, kind) for name, (column, kind) in columns.items()}
    shown = {mark for each in numerals.values() for mark in each.marks_shown()}
    if any(each.ambiguous.any() for each in numerals.values()):
        shown |= elsewhere()
    marks = shown | {decimal_mark} if decimal_mark else shown
    if len(marks) != 1:
        point, comma = (spell("decimal_mark", mark) for mark in ".,")
        cure = cure or f"Say which mark starts the decimals, with {point} or {comma}"
        if len(shown) > 1:
            cure = "The file uses both decimal marks: write all its numbers in one way."
        elif shown:
            cure = f"The file's other numbers contradict {spell('decimal_mark', str(decimal_mark))} so leave that out."
        for each in numerals.values():
            each.column.refuse(each.ambiguous, f"can be read as thousands or as decimals. {cure}")
    return {name: each.read(comma_is_decimal=marks == {","}) for name, each in numerals.items()}


def marks_shown(columns: Mapping[str, tuple[SheetColumn, NumberFormat]]) -> set[str]:
    return {mark for column, kind in columns.values() for mark in _Numerals(column, kind).marks_shown()}


def read_ids(column: SheetColumn) -> pa.Array:
    """Ids as text, without the `.0` or the grouping that a number format adds."""
    texts, index = column.distinct()
    column.refuse(matches(texts, _SHORTENED)[index], _LOST_DIGITS)
    texts = pc.replace_substring_regex(texts, r"^(-?\d+|\d{1,3}([.,\p{Zs}]\d{3})+)[.,]00?$", r"\1")
    grouped = matches(texts, r"^\d{1,3}([.,\p{Zs}]\d{3})+$")
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, r"\D", ""), texts)
    return replace(column, cells=texts.take(index)).text()


class _Numerals:
    """A column's distinct cells without their units, and the decimal marks that each can be read with."""

    def __init__(self, column: SheetColumn, kind: NumberFormat) -> None:
        self.column, self.kind = column, kind
        self.texts, self.index = column.distinct()
        self.units = pa.nulls(len(self.texts), pa.string())
        self.empty = matches(self.texts, NO_VALUE)
        if not matches(self.texts, r"^-?[\d.,]*$").all():
            self._respell()
        point, comma = (matches(self.texts, _grammar(*marks)) for marks in (".,", ",."))
        wrong = ~(point | comma | self.empty)
        column.refuse(wrong[self.index], "is not a number. Correct the cell, or delete the row.")
        if kind not in _FLOATING:
            column.refuse(self._shortened()[self.index], _LOST_DIGITS)
        self.point_only = (point & ~comma)[self.index] & ~column.typed
        self.comma_only = (comma & ~point)[self.index]
        self.ambiguous = (point & comma & matches(self.texts, "[.,]"))[self.index] & ~column.typed

    def _respell(self) -> None:
        respellings = _RESPELLINGS
        self.texts = pc.replace_substring_regex(self.texts, r"\p{Cf}", "")  # marks of the writing's direction
        if unit := _UNITS.get(self.kind):
            self.units = pc.struct_field(pc.extract_regex(self.texts, f"(?P<unit>{unit})"), "unit")
            before, after = rf"^([-(\x{{2212}}]?){unit}\p{{Zs}}*(.+)$", rf"^(.+?)\p{{Zs}}*{unit}(\)?)$"
            respellings = [(f"{before}|{after}", r"\1\2\3\4"), *respellings]
        for pattern, replacement in respellings:
            self.texts = pc.replace_substring_regex(self.texts, pattern, replacement)

    def _shortened(self) -> Mask:
        """Cells such as 1.23E+11, whose digits stop before the units or, in money, before the cents."""
        found = matches(self.texts, _SHORTENED)
        written = [Decimal(text.replace(",", ".")) for text in self.texts.filter(found).to_pylist()]
        last_place = -2 if self.kind == "money" else 0
        found[found.copy()] = [int(number.as_tuple().exponent) > last_place for number in written]
        return found

    def marks_shown(self) -> set[str]:
        shown = {".": self.point_only.any(), ",": self.comma_only.any()}
        # Nobody has 1,234 clicks or yen in the sense of one and a bit: that mark groups thousands.
        if self.kind in _WHOLE:
            sure = ~matches(self.texts, "000$")
        else:
            sure = matches(self.units.fill_null(""), "[¥￥円]") & matches(self.texts, ",")
        for mark, group in (".,", ",."):
            shown[mark] |= (self.ambiguous & (sure & matches(self.texts, f"[{group}]"))[self.index]).any()
        return {mark for mark, is_shown in shown.items() if is_shown}

    def read(self, *, comma_is_decimal: bool) -> Numbers:
        if self.kind in _WHOLE:
            # 7.000 is seven only where the whole column is written with decimals.
            with_decimals = matches(self.texts, "," if comma_is_decimal else r"\.")
            if not (with_decimals | self.empty)[self.index].all():
                stray = self.ambiguous & (with_decimals & matches(self.texts, "000$"))[self.index]
                self.column.refuse(stray, "can be read as thousands or as decimals. Write it without the mark.")
        texts = pc.if_else(self.empty, None, pc.replace_substring(self.texts, " ", ""))
        digits = pc.replace_substring(texts, ",", "").take(self.index)
        if (by_comma := self.comma_only | (self.ambiguous & comma_is_decimal)).any():
            swapped = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
            digits = pc.if_else(by_comma, swapped.take(self.index), digits)
        point = pc.find_substring(digits, ".")
        places = pc.if_else(pc.less(point, 0), 0, pc.subtract(pc.binary_length(digits), pc.add(point, 1)))
        if self.kind == "micros":
            places = pc.add(places, 6)
        return Numbers(self._convert(digits), self.units.take(self.index), places)

    def _convert(self, digits: pa.Array) -> pa.Array:
        if self.kind in _FLOATING:
            values = digits.cast(pa.float64())
            return pc.if_else(self.units.is_valid().take(self.index), pc.divide(values, 100), values)
        # Unsafe only in that it drops decimals after the 18th; the grammar bounds everything else.
        values = digits.cast(pa.decimal128(38, 18), safe=False)
        rounded = pc.round(values, 0 if self.kind in _WHOLE else 6)
        limit = Decimal(10**18 if self.kind in _WHOLE else 10**12)
        self._refuse(pc.greater_equal(pc.abs(rounded), limit), "is too large. Correct the cell.")
        if self.kind == "money":
            return rounded.cast(MONEY)
        unit = " of micros (millionths), which this header stands for" if self.kind == "micros" else ""
        self._refuse(pc.not_equal(rounded, values), f"is not a whole number{unit}. Correct the cell.")
        whole = rounded.cast(pa.decimal128(18))
        return whole.view(MONEY) if self.kind == "micros" else whole.cast(pa.int64())

    def _refuse(self, wrong: pa.Array, cause_and_cure: str) -> None:
        self.column.refuse(wrong.fill_null(False).to_numpy(zero_copy_only=False), cause_and_cure)
