"""Cuts an answer's rows into days, checks `header` and `row_count`, and sums the days up for the ledger."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import accumulate, groupby, pairwise, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import CURRENT, describe
from ad_assets.engine.checks.figures import keys_of_sums, money_by_slice, slice_name, summed
from ad_assets.engine.checks.rules import CONFIRMED_AFTER
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import Rejected, conform, convert
from ad_assets.lake.digest import RECORD_HASH, ROW_SUM, row_hashes, row_sums
from ad_assets.lake.formats import as_first_stored
from ad_assets.lake.ledger import Entry, Totals, add_amounts, made_at
from ad_assets.lake.table import Check, Table

_SAMPLE = 64
_REPEATED = "Every row comes more than once."


class Piece(NamedTuple):
    """One day's rows within a batch. It is cut out only when it is written: a slice per column is costly."""

    day: date
    batch: pa.Table
    start: int
    length: int


@dataclass
class _Tally:
    """The running sums of one account's day."""

    rows: int = 0
    hashes: int = 0
    totals: Totals = field(default_factory=dict)
    slices: dict[str, Decimal] = field(default_factory=dict)
    traffic: dict[str, int] = field(default_factory=dict)
    orders: int | None = None
    sample: list[int] = field(default_factory=list)
    """These are the smallest hashes of the rows that have money. Equal rows are in it together, or not at all."""

    @property
    def repeated_rows(self) -> int:
        """Counts the sample's different rows, if each comes more than once. Otherwise it is zero."""
        counts = Counter(self.sample)
        if len(self.sample) == _SAMPLE:
            del counts[self.sample[-1]]  # Its twins may lie beyond.
        return len(counts) if min(counts.values(), default=0) > 1 else 0


class DayChecker:
    """Checks one answer, day by day. Batches may come from several threads."""

    def __init__(self, table: Table, manifest: Manifest, forgotten: Collection[str] = ()) -> None:
        self.table, self.manifest, self._forgotten = table, manifest, forgotten
        self.scopes = {(day, scope.account): scope for scope in manifest.scopes for day in scope.days}
        self.rejected = {day: Rejected(Check.HEADER, why) for day, why in manifest.malformed.items()}
        self.unknown_columns: set[str] = set()
        self.spoilt = False
        self.sums: list[pa.Table] = []
        """Each batch that has passed adds its sums here."""
        self._received = 0
        self._tallies: dict[tuple[date, str], _Tally] = defaultdict(_Tally)
        self._with_money: dict[str, set[str]] = defaultdict(set)
        """By account, these are the slices that have money on any day of the answer, in its scopes or not."""
        self._lock = threading.Lock()

    def select(self, rows: pa.Table) -> "SortedBatch":
        """Tells which rows belong to which of the answer's days. `check` then takes them."""
        self.note_received(rows.num_rows)
        with self._lock:
            self.unknown_columns.update(set(rows.column_names) - self.table.by_name.keys() - {RECORD_HASH})
        if twice := [name for name, count in Counter(rows.column_names).items() if count > 1]:
            raise Rejected(Check.HEADER, f"it has two columns named {twice[0]}")
        rows = without_accounts(self.table, rows, self._forgotten)
        if not rows.num_rows:
            return SortedBatch(rows, [])
        day_codes, days = self._days(rows)
        account_codes, accounts = self._accounts(rows)
        owners, codes = list(product(days, accounts)), day_codes * len(accounts) + account_codes
        order = np.argsort(codes.astype(np.min_scalar_type(len(owners))), kind="stable")
        bounds = pairwise([0, *np.bincount(codes).cumsum().tolist()])
        found = [
            Cut(self, *owner, order[start:end])
            for owner, (start, end) in zip(owners, bounds, strict=False)
            if end > start
        ]
        if len(cuts := [cut for cut in found if (cut.day, cut.account) in self.scopes]) < len(found):
            self._note_money(rows)
        return SortedBatch(rows.drop_columns("date") if self.table.partitioned else rows, cuts)

    def note_received(self, rows: int) -> None:
        with self._lock:
            self._received += rows

    def tally(self, cut: "Cut", hashes: np.ndarray, has_money: np.ndarray) -> None:
        sample = hashes[has_money]
        sample = np.partition(sample, _SAMPLE)[:_SAMPLE] if len(sample) > _SAMPLE else sample
        with self._lock:
            tally = self._tallies[cut.day, cut.account]
            tally.rows += len(hashes)
            tally.hashes += int(hashes.sum())
            tally.sample = sorted(tally.sample + sample.tolist())[:_SAMPLE]

    def spoil(self, problem: Problem) -> None:
        """Fails all of the answer's days, for the first such cause."""
        with self._lock:
            if not self.spoilt:
                rejection = problem if isinstance(problem, Rejected) else Rejected(Check.ROW_COUNT, str(problem))
                self.spoilt, self.rejected = True, {day: rejection for day, _ in self.scopes}

    def entries(self) -> list[tuple[date, str, Entry]]:
        """Returns what the answer offers for each day that passed. Call it once every batch is in."""
        if self.manifest.rows not in (None, self._received):
            self.spoil(Problem(f"{self.manifest.rows} rows were announced and {self._received} came"))
        self._add_up()
        # One duplicated row can be genuine. If there are several and every row is duplicated, the rows came twice.
        repeated = Counter[str]()
        for (_, account), tally in self._tallies.items():
            repeated[account] += tally.repeated_rows
        return [
            (day, account, self._entry(day, scope, repeats=repeated[account] > 1))
            for (day, account), scope in self.scopes.items()
            if day not in self.rejected
        ]

    def _entry(self, day: date, scope: Scope, repeats: bool) -> Entry:
        manifest, tally = self.manifest, self._tallies.get((day, scope.account), _Tally())
        empty = "" if tally.rows else scope.version
        made_on = scope.open_from if scope.open_from < date.max else made_at(scope.version).date()
        can_confirm = made_on - day >= CONFIRMED_AFTER and not self.table.confirms_alone
        confirmed = sorted(self._with_money[scope.account] - tally.slices.keys()) if can_confirm else []
        flaw = _REPEATED if repeats and tally.repeated_rows else manifest.flaw
        entry = Entry(
            version=scope.version,
            origin=manifest.origin,
            input_hash=scope.input_hash,
            fetched_at=manifest.fetched_at,
            api=manifest.format,
            rows=tally.rows,
            digest=f"{tally.rows}:{tally.hashes % 2**64:016x}" if tally.rows else "",
            totals=tally.totals,
            partial=day >= scope.open_from,
            newest_empty=empty,
            accepted_empty=empty if manifest.empties_days else "",
            format=manifest.storage_format,
            slices=tally.slices if self.table.sliced_by else {},
            traffic=tally.traffic,
            orders=tally.orders,
            confirmed=confirmed,
            confirmed_by=manifest.origin if confirmed else "",
            flaw=flaw if tally.rows else "",
        )
        return as_first_stored(entry)

    def _days(self, rows: pa.Table) -> tuple[np.ndarray, list[date]]:
        if not self.table.partitioned:
            return np.zeros(rows.num_rows, np.int32), [CURRENT]
        codes, days = dates_of(self.table, rows)
        asked = self.manifest.asked
        if asked and (strays := [day for day in days if not asked[0] <= day <= asked[1]]):
            raise Rejected(Check.ROW_COUNT, f"it holds days that were not asked for: {describe(strays)}")
        return codes, days

    def _accounts(self, rows: pa.Table) -> tuple[np.ndarray, list[str]]:
        if self.table.account is None:
            return np.zeros(rows.num_rows, np.int32), [""]
        accounts = convert(self.table.by_name[self.table.account], rows[self.table.account])
        names = accounts.dictionary.to_pylist()
        known = {scope.account for scope in self.manifest.scopes}
        if strangers := [name for name in accounts.unique().to_pylist() if name not in known]:
            raise Rejected(Check.HEADER, f"it has rows of account {strangers[0]}, which was not asked for")
        return accounts.indices.to_numpy(), names

    def _add_up(self) -> None:
        table, sums, self.sums = self.table, self.sums, []
        if len(sums) > 1:
            sums = [summed(table, pa.concat_tables(sums, promote_options="default"), "_day")]
        for group in sums[0].to_pylist() if sums else ():
            account = group.get(table.account, "")
            tally = self._tallies[date.fromordinal(group["_day"]), account]
            totals = tally.totals.setdefault(group.get(table.currency) or "", {})
            add_amounts(totals, {name: group.get(name) for name in table.totals})
            if (orders := group.get(table.orders)) is not None:
                tally.orders = (tally.orders or 0) + orders
            if amount := group.get(table.money):
                tally.slices[name := slice_name(table, group)] = amount
                self._with_money[account].add(name)
                if units := group.get(table.traffic):
                    tally.traffic[name] = units

    def _note_money(self, rows: pa.Table) -> None:
        """Notes which slices have money in rows outside the answer's scopes. Those rows need not be sound."""
        table = self.table
        with suppress(Rejected):
            if table.money in rows.column_names and not table.confirms_alone:
                names = [name for name in (*keys_of_sums(table), table.money) if name in rows.column_names]
                found = money_by_slice(table, pa.table({n: convert(table.by_name[n], rows[n]) for n in names}))
                with self._lock:
                    for account, name in found:
                        self._with_money[account].add(name)


class Cut(NamedTuple):
    """The places in a batch of the rows of one account's day."""

    checker: DayChecker
    day: date
    account: str
    places: np.ndarray


class SortedBatch(NamedTuple):
    """A batch of one answer, and which of its rows count for which day and account."""

    rows: pa.Table
    cuts: list[Cut]


def check(table: Table, batches: Sequence[SortedBatch]) -> list[Piece]:
    """Checks batches and cuts them into days. Small ones are checked together, which is faster."""
    if len(batches) > 1:
        with suppress(Rejected, pa.ArrowException):  # If one is bad, each is checked alone, so that it spoils no other.
            return _together(table, batches)
    return [piece for rows, cuts in batches if cuts for piece in _sound_pieces(table, rows, cuts)]


def _together(table: Table, batches: Sequence[SortedBatch]) -> list[Piece]:
    offsets = accumulate((each.rows.num_rows for each in batches), initial=0)
    cuts = [
        cut._replace(places=cut.places + offset)
        for each, offset in zip(batches, offsets, strict=False)
        for cut in each.cuts
    ]
    rows = pa.concat_tables(each.rows for each in batches).combine_chunks()
    cuts.sort(key=lambda cut: cut.day)
    batch = _conformed(table, rows, cuts)
    pieces = [Piece(day, compacted(batch.slice(start, n)), 0, n) for day, _, start, n in _pieces(batch, cuts)]
    tally(table, batch, cuts)
    return pieces


def _sound_pieces(table: Table, rows: pa.Table, cuts: list[Cut]) -> list[Piece]:
    try:
        batch = _conformed(table, rows, cuts)
    except Rejected as rejection:
        if half := len(cuts) // 2:  # Halving finds the bad value, which then spoils only its own day.
            return _sound_pieces(table, rows, cuts[:half]) + _sound_pieces(table, rows, cuts[half:])
        cuts[0].checker.rejected.setdefault(cuts[0].day, rejection)
        return []
    tally(table, batch, cuts)
    return list(_pieces(batch, cuts))


def _conformed(table: Table, rows: pa.Table, cuts: list[Cut]) -> pa.Table:
    """Returns the rows of these cuts, in their order."""
    order = np.concatenate([cut.places for cut in cuts])
    is_in_order = len(order) == rows.num_rows and (order[1:] > order[:-1]).all()
    rows = rows if is_in_order else rows.take(order)
    if RECORD_HASH not in rows.column_names:
        return conform(table, rows)
    batch = conform(table, rows.drop_columns(RECORD_HASH)).append_column(RECORD_HASH, rows[RECORD_HASH])
    return batch.append_column(ROW_SUM, [row_sums(table, batch)])


def _pieces(batch: pa.Table, cuts: list[Cut]) -> Iterator[Piece]:
    start = 0
    for day, of_day in groupby(cuts, lambda cut: cut.day):
        yield Piece(day, batch, start, length := sum(len(cut.places) for cut in of_day))
        start += length


def tally(table: Table, batch: pa.Table, cuts: list[Cut]) -> None:
    """Adds the rows to their answers' sums. The cuts follow one another in the batch."""
    hashes, lengths = row_hashes(table, batch), [len(cut.places) for cut in cuts]
    has_money = pc.not_equal(batch[table.money], 0).to_numpy() if table.money else np.zeros(len(hashes), bool)
    for cut, (start, end) in zip(cuts, pairwise(accumulate(lengths, initial=0)), strict=True):
        cut.checker.tally(cut, hashes[start:end], has_money[start:end])
    if table.totals:
        numbers = {checker: number for number, checker in enumerate({cut.checker for cut in cuts})}
        days, answers = zip(*((cut.day.toordinal(), numbers[cut.checker]) for cut in cuts), strict=True)
        for name, values in (("_day", days), ("_answer", answers)):
            batch = batch.append_column(name, [np.repeat(np.array(values, np.int32), lengths)])
        sums = summed(table, batch, "_day", "_answer")
        for checker, number in numbers.items():
            checker.sums.append(sums.filter(sums["_answer"].to_numpy() == number))


def without_accounts(table: Table, rows: pa.Table, accounts: Collection[str]) -> pa.Table:
    column = table.account or table.owner
    if not accounts or column is None or column not in rows.column_names:
        return rows
    # As in `ads.*`, a row that names no account belongs to the one that has the table's name.
    owners = convert(table.by_name[column], rows[column]).cast(pa.string()).fill_null(table.short_name)
    return compacted(rows.filter(pc.invert(pc.is_in(owners, pa.array(list(accounts), pa.string())))))


def compacted(rows: pa.Table) -> pa.Table:
    """Drops other rows' text from the dictionaries. Parquet would write it, and `forget` would not look there."""
    columns = [_compact(c.combine_chunks()) if pa.types.is_dictionary(c.type) else c for c in rows.columns]
    return pa.table(columns, rows.column_names)


def _compact(texts: pa.DictionaryArray) -> pa.DictionaryArray:
    is_used = np.zeros(len(texts.dictionary), bool)
    is_used[texts.indices.drop_null().to_numpy()] = True
    if is_used.all():
        return texts
    new_codes = pa.array(is_used.cumsum() - 1, texts.indices.type)
    return pa.DictionaryArray.from_arrays(new_codes.take(texts.indices), texts.dictionary.filter(is_used), safe=False)


def dates_of(table: Table, rows: pa.Table) -> tuple[np.ndarray, list[date]]:
    """Returns the distinct days, and each row's place among them."""
    if "date" not in rows.column_names:
        raise Rejected(Check.HEADER, "the required column date is missing")
    dates = convert(table.by_name["date"], rows["date"]).dictionary_encode()
    if dates.null_count:
        raise Rejected(Check.HEADER, "a row has no date")
    return dates.indices.to_numpy(), dates.dictionary.to_pylist()
