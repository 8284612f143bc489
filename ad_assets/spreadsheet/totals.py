"""Tells a tab's totals from its other rows, and holds them against those."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ad_assets.spreadsheet.numbers import Numbers
from ad_assets.spreadsheet.sheet import NO_VALUE, Field, Mask, SheetColumn, matches

_WORDS = "total|totals|totale|totalt|totaal|summe|gesamt|gesamtsumme|合计|合計"
_LABEL = rf"(?i)^(grand |report |sub-?)?({_WORDS}|sum)(:.*| (for|of) .*| ?\(.*\)|\W*)$"
_AVERAGE = r"^(daily |monthly )?(average|avg)\W*$"  # It adds up to nothing, so as a total it is refused.
_NAME_OF_A_TOTAL = rf"{_LABEL}| (sub-?)?({_WORDS})\W*$|{_AVERAGE}"
_MENTION = rf"(?i)(^|[ -]|sub)({_WORDS}|sum)($|\PL)|^all($| )|{_AVERAGE}"
_NO_WORDS = rf"^(\PL*|[A-Z]{{3}})$|{_LABEL}"
_UNSURE = (
    "may be the total of the rows beside it. If it is, write Total in place of its words. "
    "If not, fill in what the other rows have, and leave that word out."
)

Sums = NDArray[np.float64]
"""This is a number of rows, and then each figure's sum."""


class Role(IntEnum):
    """What a row is, as far as its words show."""

    DATA = 0
    SUSPECT = 1
    """It has a date, but no name or an odd one. It is data, unless its figures are a total's."""
    UNLABELLED = 2
    """It has neither a date nor a name, so it must be the sum of two rows or more."""
    TOTAL = 3
    PART = 4
    """It says `Total: Search`, or the like. Of those for a day, one must be the sum of the day's rows."""


class _Wording:
    """What the text of each row says about it, before any figure is looked at."""

    def __init__(self, known: Mapping[Field, SheetColumn], others: Sequence[SheetColumn]) -> None:
        self.others = others
        self.read = [column for field, column in known.items() if not field.is_number]
        self.days = [column for field, column in known.items() if field.is_date]
        self.scopes = [column for field, column in known.items() if field.is_scope]
        self.names = [column for f, column in known.items() if not (f.is_number or f.is_date or f.is_scope)]
        self.everywhere = np.ones(len(next(iter(known.values())).rows), bool)
        self.mentions_a_total = self.any_of([*self.read, *others], _MENTION)
        self.is_named = self.any_of(self.names, f"{NO_VALUE}|{_NAME_OF_A_TOTAL}", invert=True)

    def any_of(
        self, columns: Sequence[SheetColumn], pattern: str, among: Mask | None = None, invert: bool = False
    ) -> Mask:
        """Returns the rows in which any of these columns matches, or with `invert` fails to match."""
        among, found = self.everywhere if among is None else among, ~self.everywhere
        for column in columns if among.any() else ():
            cells, index = column.where(among).distinct()
            found[among] |= (matches(cells, pattern) ^ invert)[index]
        return found

    def labelled(self, dated: Mask | None) -> Mask:
        """Returns the rows that call themselves totals."""
        mentions = self.mentions_a_total
        found = self.any_of(self.read, _NAME_OF_A_TOTAL, mentions) | self.any_of(self.others, _LABEL, mentions)
        found &= ~self.is_named
        if dated is None:
            return found
        # A campaign can be named Total. Its row then has words in other columns too, where a total's has none.
        found &= ~(self.any_of(self.names, _MENTION, found) & self.any_of(self.others, _NO_WORDS, found, invert=True))
        return found | self.any_of(self.days, _MENTION, mentions & ~dated)

    def bare(self, ordinary: Mask) -> Mask:
        """Returns the nameless rows that alone lack a text which all ordinary rows have, or that have no text."""
        texts = [*self.names, *self.scopes, *self.others]
        if self.is_named.all() or not texts:
            return ~self.everywhere
        blanks = [matches(column.cells, "^(--)?$") for column in texts]
        found = np.logical_or.reduce([each & ((each & ordinary).sum() == ordinary) for each in blanks])
        if not ordinary.all():
            found |= np.logical_and.reduce(blanks)
        has_ordinary_others = ordinary.sum() > ordinary
        return found & ~self.is_named & has_ordinary_others

    def oddly_named(self) -> Mask:
        """Returns the rows that mention a total or `All`, and have no plain name beside that."""
        mentions = self.mentions_a_total
        return mentions & ~self.any_of(self.names, f"{NO_VALUE}|{_MENTION}", mentions, invert=True)

    def begins_with_a_summary(self) -> bool:
        """An export that has a first and a last day for each row puts its summary first, as Meta's does."""
        days = self.days[0].cells
        ends = [column.cells[0] for column in self.others if column.cells[1:] == days[1:]]
        return bool(ends and (self.names or ends[0] != days[0]))


def roles_of(
    known: Mapping[Field, SheetColumn], others: Sequence[SheetColumn], dated: Mask | None, is_first: bool
) -> NDArray:
    """Returns each row's `Role`. `dated` is None for a table without dates."""
    wording = _Wording(known, others)
    labelled = wording.labelled(dated)
    bare, oddly_named = wording.bare(~labelled if dated is None else dated & ~labelled), wording.oddly_named()
    alone_without_name = ~wording.is_named & wording.is_named.any()
    says_all = wording.any_of([*wording.scopes, *others], f"{_LABEL}|^all$", wording.mentions_a_total)
    roles = np.where(bare | oddly_named | alone_without_name | says_all, Role.SUSPECT, Role.DATA)
    roles[bare if dated is None else (bare | oddly_named) & ~dated] = Role.UNLABELLED
    if is_first and wording.days and bare[:1].any():
        labelled[0] |= wording.begins_with_a_summary()
    roles[labelled] = Role.TOTAL
    roles[wording.any_of([*wording.read, *others], rf"(?i)^({_WORDS}): *\S", labelled)] = Role.PART
    return roles


class _Candidate(NamedTuple):
    role: Role
    row: int
    scope: tuple
    figures: Sums
    before: Sums
    """These are the sums of the data rows above it."""


class Tally:
    """One tab's sums, and its rows that may be totals."""

    def __init__(self, name: str, known: Mapping[Field, SheetColumn]) -> None:
        self._name, self._headers = name, {field: column.header for field, column in known.items() if field.adds_up}
        self._scopes = [field.name for field in known if field.is_date or field.is_scope]
        self._whole: Sums = np.zeros(len(self._headers) + 1)
        self._places = np.zeros(len(self._headers))
        self._by_scope: dict[tuple, Sums] = defaultdict(lambda: np.zeros(len(self._whole)))
        self._by_pattern: dict[tuple[bool, ...], dict[tuple, Sums]] = {}
        self._candidates: list[_Candidate] = []

    def add(
        self, roles: NDArray, rows: NDArray, values: Mapping[str, pa.Array], numbers: Mapping[str, Numbers]
    ) -> None:
        is_data = roles <= Role.SUSPECT
        columns = [values[field.name].cast(pa.float64(), safe=False).to_numpy(False) for field in self._headers]
        figures = np.column_stack([np.ones(len(rows)), *columns])
        counted = np.nan_to_num(figures) * is_data[:, None]
        before = self._whole + np.cumsum(counted, axis=0) - counted
        self._whole = self._whole + counted.sum(axis=0)
        places = [pc.max(numbers[field.name].places.filter(is_data)).as_py() or 0 for field in self._headers]
        self._places = np.maximum(self._places, np.minimum(places, 6))
        scopes = {"": pa.nulls(len(rows), pa.int8())} | {name: values[name] for name in self._scopes}
        summed = pa.table(scopes | {str(i): column for i, column in enumerate(counted.T)})
        groups = summed.group_by(list(scopes)).aggregate([(str(i), "sum") for i in range(len(self._whole))])
        for group in zip(*groups.to_pydict().values(), strict=True):
            self._by_scope[group[1 : len(scopes)]] += group[len(scopes) :]
        special = np.flatnonzero(roles)
        keys = zip(*(column.take(special).to_pylist() for column in scopes.values()), strict=True)
        self._candidates += [
            _Candidate(Role(roles[at]), int(rows[at]), key[1:], figures[at], before[at])
            for at, key in zip(special, keys, strict=True)
        ]

    def faults(self, is_whole: bool, is_lenient: bool) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields a message for each row whose figures belie its role, with the row's day and other scopes.

        A row that says that it is a total is not held against rows of which some could not be read.
        """
        marks = np.array([0 * self._whole, self._whole, *(c.before for c in self._candidates if c.role > Role.SUSPECT)])
        parts = {c.scope for c in self._candidates if c.role is Role.PART and self._is_among(c, self._within(c.scope))}
        after_last = 0 * self._whole
        befores = [*(each.before for each in self._candidates), self._whole]
        for each, up_to_next in zip(self._candidates, befores[1:], strict=True):
            own, cause = np.nan_to_num(each.figures), ""
            if each.role is Role.SUSPECT and own[1]:
                spans = np.array([self._whole - own, each.before - after_last, up_to_next - each.before - own])
                sums = np.vstack([self._within(each.scope) - own, spans[spans[:, 0] > 1]])
                cause = _UNSURE if self._is_among(each, sums[sums[:, 0] > 0]) else ""
            elif each.role is Role.UNLABELLED or (each.role >= Role.TOTAL and is_whole and each.scope not in parts):
                fewest = 2 if each.role is Role.UNLABELLED and not is_lenient else 0
                cause = self._why_no_total(each, marks, after_last, fewest)
            if cause:
                yield f"{self._name}, row {each.row}: it {cause}", dict(zip(self._scopes, each.scope, strict=True))
            after_last = each.before + own * (each.role is Role.SUSPECT)

    def _why_no_total(self, each: _Candidate, marks: Sums, after_last: Sums, fewest: int) -> str:
        """A total covers its day or other scope, or the rows up to another total, above it or below."""
        if fewest and np.isnan(each.figures[1:]).all():
            return "seems to have a whole row in one cell. Give each value a cell of its own."
        if self._within(each.scope)[0] >= fewest and self._is_among(each, self._within(each.scope)):
            return ""
        spans = np.vstack([self._within(each.scope), marks - each.before, each.before - marks])
        if self._is_among(each, spans[spans[:, 0] >= max(fewest, 1)]):
            return ""
        if self._is_among(each, spans[spans[:, 0] == 1]):
            return "has no date, or else is the total of one row. Give it a date, or write Total in its first cell."
        sums = each.before - after_last if (each.before - after_last)[0] else self._within(each.scope)
        at = int(self._gaps(each, sums).argmax()) + 1
        stated, found = (f"{amounts[at]:,.6f}".rstrip("0").rstrip(".") for amounts in (each.figures, sums))
        cure = (
            "If it is no total, give it a date and a name. Otherwise rows were lost or changed: correct or delete it."
        )
        header = list(self._headers.values())[at - 1]
        return f"stands as the total, with {stated} in {header!r}, but the rows add up to {found}. {cure}"

    def _is_among(self, each: _Candidate, sums: Sums) -> bool:
        return bool((~self._gaps(each, np.atleast_2d(sums)).any(axis=1)).any())

    def _gaps(self, each: _Candidate, sums: Sums) -> Mask:
        """Each row was rounded on its own, and the total perhaps to cents. An empty cell of a total says nothing."""
        places = self._places if each.role >= Role.TOTAL else np.maximum(self._places, 2)
        rounding = (sums[..., :1] * 10.0**-places + 10.0 ** -np.minimum(places, 2)) / 2
        is_money = np.array([field.is_money for field in self._headers], bool)
        # A row that only may be a total is told by its money, since an export's counts need not add up.
        return abs(sums[..., 1:] - each.figures[1:]) > np.where(
            is_money, rounding, 0.5 if each.role > Role.SUSPECT else np.inf
        )

    def _within(self, scope: tuple) -> Sums:
        """Returns the sums of the data rows that have all the values that this scope has."""
        if (pattern := tuple(value is not None for value in scope)) not in self._by_pattern:
            sums = self._by_pattern[pattern] = defaultdict(lambda: 0 * self._whole)
            for key, of_key in self._by_scope.items():
                sums[tuple(value if is_given else None for value, is_given in zip(key, pattern, strict=True))] += of_key
        return self._by_pattern[pattern][scope]


def labels_emptied(known: Mapping[Field, SheetColumn], is_total: Mask, dated: Mask | None) -> dict[Field, SheetColumn]:
    """A total's label and its dashes are no values, and neither is its sum if that was never calculated."""

    def emptied(field: Field, column: SheetColumn) -> SheetColumn:
        if field.is_date and dated is not None:
            return column.emptied(is_total & ~dated)
        if field.is_number and not field.adds_up:
            return column.emptied(is_total)
        return column.emptied(is_total & matches(column.cells, f"{NO_VALUE}|{_NAME_OF_A_TOTAL}|^(sub)?({_WORDS})|^="))

    return {field: emptied(field, column) if is_total.any() else column for field, column in known.items()}
