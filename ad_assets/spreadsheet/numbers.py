"""Reads numbers exactly, whichever marks, signs and units they were written with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.spreadsheet.currencies import CURRENCY
from ad_assets.spreadsheet.sheet import NO_VALUE, Hints, Mask, NumberFormat, SheetColumn, as_mask, matches

MONEY = pa.decimal128(18, 6)

_UNITS = {"money": CURRENCY, "micros": CURRENCY, "percent": "%"}
_WHOLE = ("count", "micros")
_FLOATING = ("percent", "float")
_FRACTIONS_OF_CENTS = "0.001"
_SHORTENED = r"^-?\d([.,]\d+)?[eE]\+?\d+$"
_LOST_DIGITS = "was shortened by a spreadsheet, and its last digits are lost. Use the file as it was exported."
_RESPELLINGS = [
    (r"[\p{Zs}'\x{2019}]", " "),  # These also group thousands.
    (r"\x{2212}", "-"),
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),  # Accountants write negatives so.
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

    values: pa.Array  # Counts are int64, money and micros are MONEY in whole units, and all else is float64.
    signs: pa.Array  # This is the unit that stood in each cell, or null.
    places: pa.Array  # Each value was written with so many decimals.


def read_numbers(
    columns: Mapping[str, tuple[SheetColumn, NumberFormat]], hints: Hints, elsewhere: Callable[[], set[str]] = set
) -> dict[str, Numbers]:
    """Reads all of a file's numeric columns together, since one column can settle `1,234` in another.

    `elsewhere` gives the spellings that the rest of the file shows.
    """
    numerals = {name: _Numerals(column, kind) for name, (column, kind) in columns.items()}
    for each in numerals.values():
        each.check()
    is_needed = any(each.ambiguous.any() for each in numerals.values())
    spellings = {found for each in numerals.values() for found in each.shown()} | elsewhere() if is_needed else set()
    shown, said = spellings - {_FRACTIONS_OF_CENTS}, hints.decimal_mark
    marks = shown | {said} if said else shown
    cure = hints.cure("decimal_mark", ".,", "Write it with six decimals and no grouping, as 1.234000 or 1234.000000")
    if len(shown) > 1:
        cure = "The file uses both decimal marks: write all its numbers in one way."
    elif shown and len(marks) > 1 and hints.spell:
        cure = f"The file's other numbers contradict {hints.spell('decimal_mark', str(said))} so leave that out."
    for each in numerals.values():
        unsettled = each.ambiguous
        if len(marks) == 1:
            # One mistyped 35,5 must not make 1.20 of 1,200. A rate often has three decimals, but seldom a last zero.
            is_sure = said or hints.is_lenient or _FRACTIONS_OF_CENTS in spellings
            suspect = {"money": f"[{min(marks)}]", "float": r",\d\d0$" if marks == {","} else "^$"}.get(each.kind, "^$")
            unsettled = unsettled & (not is_sure) & matches(each.texts, suspect)[each.index]
        each.column.refuse(unsettled, f"can be read as thousands or as decimals. {cure}")
    return {name: each.read(comma_is_decimal=marks == {","}) for name, each in numerals.items()}


def spellings_shown(columns: Mapping[str, tuple[SheetColumn, NumberFormat]]) -> set[str]:
    """Returns the decimal marks that these columns show, and whether any amount surely has over two decimals."""
    return {found for column, kind in columns.values() for found in _Numerals(column, kind).shown()}


def read_ids(column: SheetColumn) -> pa.Array:
    """Returns ids as text, without the `.0` or the grouping that a number format adds."""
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
        self._wrong = ~(point | comma | self.empty)
        self.point_only = (point & ~comma)[self.index] & ~column.typed
        self.comma_only = (comma & ~point)[self.index]
        self.ambiguous = (point & comma & matches(self.texts, "[.,]"))[self.index] & ~column.typed

    def check(self) -> None:
        self.column.refuse(self._wrong[self.index], "is not a number. Correct the cell, or delete the row.")
        if self.kind not in _FLOATING:
            self.column.refuse(self._shortened()[self.index], _LOST_DIGITS)

    def _respell(self) -> None:
        respellings = _RESPELLINGS
        self.texts = pc.replace_substring_regex(self.texts, r"\p{Cf}", "")  # These mark the direction of the writing.
        is_full_width = pc.match_substring_regex(self.texts, r"[\x{ff10}-\x{ff19}]")
        self.texts = pc.if_else(is_full_width, pc.utf8_normalize(self.texts, "NFKC"), self.texts)
        if unit := _UNITS.get(self.kind):
            self.units = pc.struct_field(pc.extract_regex(self.texts, f"(?P<unit>{unit})"), "unit")
            before, after = rf"^([-(\x{{2212}}]?){unit}\p{{Zs}}*(.+)$", rf"^(.+?)\p{{Zs}}*{unit}(\)?)$"
            zero = rf"^{unit}\p{{Zs}}*-$|^-\p{{Zs}}*{unit}$"  # Accounting formats show zero so.
            respellings = [(zero, "0"), (f"{before}|{after}", r"\1\2\3\4"), *respellings]
        for pattern, replacement in respellings:
            self.texts = pc.replace_substring_regex(self.texts, pattern, replacement)

    def _shortened(self) -> Mask:
        """Marks cells such as 1.23E+11, whose digits stop before the units. 1.23E+02 shows as much as 123 does."""
        found = matches(self.texts, _SHORTENED)
        written = [Decimal(text.replace(",", ".")) for text in self.texts.filter(found).to_pylist()]
        found[found.copy()] = [int(number.as_tuple().exponent) > 0 for number in written]
        return found

    def shown(self) -> set[str]:
        shown = {".": self.point_only.any(), ",": self.comma_only.any()}
        # Nobody has 1,234 clicks or yen in the sense of one and a bit: that mark groups thousands.
        if self.kind in _WHOLE:
            sure = ~matches(self.texts, "000$")
        else:
            sure = matches(self.units.fill_null(""), "[¥￥円]") & matches(self.texts, ",")
        for mark, group in (".,", ",."):
            shown[mark] |= (self.ambiguous & (sure & matches(self.texts, f"[{group}]"))[self.index]).any()
        fine = matches(self.texts, r"[.,]\d{3,}$")[self.index] & (self.kind in ("money", "float"))
        has_one_mark = ~matches(self.texts, "[.,].*[.,]")[self.index]
        shown[_FRACTIONS_OF_CENTS] = (fine & has_one_mark & (self.point_only | self.comma_only)).any()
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
        # The cast is unsafe only in that it drops decimals after the 18th. The grammar bounds everything else.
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
        self.column.refuse(as_mask(wrong), cause_and_cure)
