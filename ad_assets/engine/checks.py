"""Cuts an answer's rows into days, checks `header` and `row_count`, and sums the days up for the ledger."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import CURRENT, describe
from ad_assets.engine.neighbours import CONFIRMED_AFTER
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import Rejected, conform, convert
from ad_assets.lake.digest import row_hashes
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
    rows: int = 0
    hashes: int = 0
    totals: Totals = field(default_factory=dict)
    slices: dict[str, Decimal] = field(default_factory=dict)
    sample: list[int] = field(default_factory=list)
    """The smallest hashes of the rows that have money. Equal rows are in it together, or not at all."""

    @property
    def repeated_rows(self) -> int:
        """How many different rows the sample has, if each comes more than once."""
        counts = Counter(self.sample)
        if len(self.sample) == _SAMPLE:
            del counts[self.sample[-1]]  # its twins may lie beyond
        return len(counts) if min(counts.values(), default=0) > 1 else 0


class DayChecker:
    """Checks one answer, day by day. Batches may come from several threads."""

    def __init__(self, table: Table, manifest: Manifest, forgotten: Collection[str] = ()) -> None:
        self.table, self.manifest, self._forgotten = table, manifest, forgotten
        self.scopes = {(day, scope.account): scope for scope in manifest.scopes for day in scope.days}
        self.rejected = {day: Rejected(Check.HEADER, why) for day, why in manifest.misshapen.items()}
        self.unknown_columns: set[str] = set()
        self._received = 0
        self._tallies: dict[tuple[date, str], _Tally] = defaultdict(_Tally)
        self._sums: list[pa.Table] = []
        self._with_money: dict[str, set[str]] = defaultdict(set)
        """By account: the slices that have money on any day of the answer, in its scopes or not."""
        self._lock = threading.Lock()

    def check(self, rows: pa.Table) -> list[Piece]:
        with self._lock:
            self._received += rows.num_rows
            self.unknown_columns.update(set(rows.column_names) - self.table.by_name.keys())
        rows = without_accounts(self.table, rows, self._forgotten)
        if not rows.num_rows:
            return []
        day_codes, days = self._days(rows)
        account_codes, accounts = self._accounts(rows)
        in_scope = np.array([[(day, account) in self.scopes for account in accounts] for day in days])
        codes = day_codes * len(accounts) + account_codes
        order = np.argsort(codes.astype(np.min_scalar_type(in_scope.size)), kind="stable")
        if not in_scope.all():
            order = order[in_scope.ravel()[codes][order]]
            self._note_money(rows)
        if self.table.partitioned:
            rows = rows.drop_columns("date")
        if len(order) < rows.num_rows or (codes[1:] < codes[:-1]).any():
            rows, codes = rows.take(order), codes[order]
        return list(self._checked(rows, codes, list(product(days, accounts)))) if len(order) else []

    def entries(self) -> list[tuple[date, str, Entry]]:
        """Once every batch is in: what the answer offers for each day that passed."""
        if self.manifest.rows not in (None, self._received):
            raise Rejected(Check.ROW_COUNT, f"{self.manifest.rows} rows were announced and {self._received} came")
        self._add_up()
        # One twin row may be the vendor's way. Two, and nothing but twins, are the same rows twice over.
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
        can_confirm = min(scope.open_from, made_at(scope.version).date()) - day >= CONFIRMED_AFTER
        confirmed = sorted(self._with_money[scope.account] - tally.slices.keys()) if can_confirm else []
        return Entry(
            version=scope.version,
            origin=manifest.origin,
            input_hash=scope.input_hash,
            fetched_at=manifest.fetched_at,
            rows=tally.rows,
            digest=f"{tally.rows}:{tally.hashes % 2**64:016x}" if tally.rows else "",
            totals=tally.totals,
            partial=day >= scope.open_from,
            newest_empty=empty,
            accepted_empty=empty if manifest.accepted else "",
            checked=manifest.checked,
            slices=tally.slices if self.table.sliced_by else {},
            confirmed=confirmed,
            confirmed_by=manifest.origin if confirmed else "",
            flaw=_REPEATED
            if repeats and manifest.checked and tally.repeated_rows
            else manifest.flaw
            if tally.rows
            else "",
        )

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

    def _checked(self, rows: pa.Table, codes: np.ndarray, owners: list[tuple[date, str]]) -> Iterator[Piece]:
        """The rows are in the order of their codes, each of which is the place of a day and account in `owners`."""
        starts = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
        cuts = [(owners[codes[start]], start, end) for start, end in pairwise([*starts, len(codes)])]
        try:
            batch = conform(self.table, rows)
        except Rejected as rejection:
            if len(cuts) == 1:
                self.rejected.setdefault(cuts[0][0][0], rejection)
                return
            for _, start, end in cuts:  # so that a bad value spoils only its own day
                yield from self._checked(rows.slice(start, end - start), codes[start:end], owners)
            return
        self._tally(batch, cuts)
        yield from (Piece(day, batch, start, end - start) for (day, _), start, end in cuts)

    def _tally(self, batch: pa.Table, cuts: list[tuple[tuple[date, str], int, int]]) -> None:
        table, hashes = self.table, row_hashes(self.table, batch)
        has_money = pc.not_equal(batch[table.money], 0).to_numpy() if table.money else np.zeros(len(hashes), bool)
        if table.totals:
            days = np.repeat([day.toordinal() for (day, _), *_ in cuts], [end - start for _, start, end in cuts])
            self._sums.append(_sums(table, batch.append_column("_day", [days]), "_day"))
        for owner, start, end in cuts:
            sample = hashes[start:end][has_money[start:end]]
            sample = np.partition(sample, _SAMPLE)[:_SAMPLE] if len(sample) > _SAMPLE else sample
            with self._lock:
                tally = self._tallies[owner]
                tally.rows += end - start
                tally.hashes += int(hashes[start:end].sum())
                tally.sample = sorted(tally.sample + sample.tolist())[:_SAMPLE]

    def _add_up(self) -> None:
        table, sums, self._sums = self.table, self._sums, []
        for group in (
            _sums(table, pa.concat_tables(sums, promote_options="default"), "_day").to_pylist() if sums else ()
        ):
            account = group.get(table.account, "")
            tally = self._tallies[date.fromordinal(group["_day"]), account]
            totals = tally.totals.setdefault(group.get(table.currency) or "", {})
            add_amounts(totals, {name: group.get(name) for name in table.totals})
            if amount := group.get(table.money):
                tally.slices[name := _slice_name(table, group)] = amount
                self._with_money[account].add(name)

    def _note_money(self, rows: pa.Table) -> None:
        """Of rows that are passed over, and so may be as unsound as they like."""
        table = self.table
        with suppress(Rejected):
            if table.money and table.money in rows.column_names:
                names = [name for name in (*_keys(table), table.money) if name in rows.column_names]
                found = money_by_slice(table, pa.table({n: convert(table.by_name[n], rows[n]) for n in names}))
                with self._lock:
                    for account, name in found:
                        self._with_money[account].add(name)


def without_accounts(table: Table, rows: pa.Table, accounts: Collection[str]) -> pa.Table:
    """Also without their text in the dictionaries, which Parquet would write though no row uses it."""
    column = table.account or table.owner
    if not accounts or column is None or column not in rows.column_names:
        return rows
    owners = convert(table.by_name[column], rows[column])
    rows = rows.filter(pc.invert(pc.is_in(owners, pa.array(list(accounts), pa.string()))))
    columns = [
        c.cast(c.type.value_type).dictionary_encode() if pa.types.is_dictionary(c.type) else c for c in rows.columns
    ]
    return pa.table(columns, rows.column_names)


def money_by_slice(table: Table, rows: pa.Table) -> dict[tuple[str, str], Decimal]:
    """By account and slice, without zeros."""
    groups = (group for group in _sums(table, rows).to_pylist() if group[table.money])
    return {(group.get(table.account, ""), _slice_name(table, group)): group[table.money] for group in groups}


def _keys(table: Table) -> list[str]:
    return [name for name in (table.account, *table.sliced_by, table.currency) if name]


def _sums(table: Table, rows: pa.Table, *more_keys: str) -> pa.Table:
    """The totals by account, slice and currency, in a form that can be summed again."""
    keys, money = ([name for name in names if name in rows.column_names] for names in (_keys(table), table.totals))
    sums = rows.group_by([*more_keys, *keys], use_threads=False).aggregate([(name, "sum") for name in money])
    columns = {name: sums[name] for name in more_keys} | {name: sums[name].cast(pa.string()) for name in keys}
    return pa.table(columns | {name: sums[f"{name}_sum"] for name in money})


def _slice_name(table: Table, group: dict[str, Any]) -> str:
    return " / ".join(group.get(name) or "" for name in (*table.sliced_by, table.currency))


def dates_of(table: Table, rows: pa.Table) -> tuple[np.ndarray, list[date]]:
    """The distinct days, and each row's place among them."""
    if "date" not in rows.column_names:
        raise Rejected(Check.HEADER, "the required column date is missing")
    dates = convert(table.by_name["date"], rows["date"]).dictionary_encode()
    if dates.null_count:
        raise Rejected(Check.HEADER, "a row has no date")
    return dates.indices.to_numpy(), dates.dictionary.to_pylist()
