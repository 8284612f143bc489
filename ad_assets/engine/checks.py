"""Sorts an answer's rows into days, checks them and sums them up."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ad_assets.days import CURRENT, describe
from ad_assets.lake.archive import Manifest
from ad_assets.lake.conform import Rejected, conform, convert
from ad_assets.lake.digest import row_hashes
from ad_assets.lake.ledger import Entry, Totals, add_amounts
from ad_assets.lake.table import Check, Table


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


class DayChecker:
    """For one answer. Batches may come from several threads."""

    def __init__(self, table: Table, answer: Manifest) -> None:
        self.table, self.answer = table, answer
        self.scopes = {(day, scope.account): scope for scope in answer.scopes for day in scope.days}
        self.rejected = {day: Rejected(Check.HEADER, why) for day, why in answer.misshapen.items()}
        self.unknown_columns: set[str] = set()
        self._received = 0
        self._tallies: dict[tuple[date, str], _Tally] = defaultdict(_Tally)
        self._lock = threading.Lock()

    def sort(self, rows: pa.Table) -> list[Piece]:
        with self._lock:
            self._received += rows.num_rows
            self.unknown_columns.update(set(rows.column_names) - self.table.by_name.keys())
        if not rows.num_rows:
            return []
        day_codes, days = self._days(rows)
        account_codes, accounts = self._accounts(rows)
        claimed = np.array([[(day, account) in self.scopes for account in accounts] for day in days])
        order = np.argsort(day_codes.astype(np.min_scalar_type(len(days))), kind="stable")
        if not claimed.all():
            order = order[claimed[day_codes, account_codes][order]]
        if self.table.partitioned:
            rows = rows.drop_columns("date")
        if len(order) < rows.num_rows or (day_codes[1:] < day_codes[:-1]).any():
            rows, day_codes = rows.take(order), day_codes[order]
        return list(self._checked(rows, day_codes, days)) if len(order) else []

    def entries(self) -> Iterator[tuple[date, str, Entry]]:
        """Once every batch is in: what the answer offers for each day that passed."""
        answer = self.answer
        if answer.rows not in (None, self._received):
            raise Rejected(Check.ROW_COUNT, f"{answer.rows} rows were announced and {self._received} came")
        for (day, account), scope in self.scopes.items():
            if day in self.rejected:
                continue
            tally = self._tallies.get((day, account), _Tally())
            empty = "" if tally.rows else scope.version
            entry = Entry(
                version=scope.version,
                origin=answer.origin,
                settings_hash=scope.settings_hash,
                fetched_at=answer.fetched_at,
                rows=tally.rows,
                digest=f"{tally.rows}:{tally.hashes % 2**64:016x}" if tally.rows else "",
                totals=tally.totals,
                partial=day >= scope.open_from,
                newest_empty=empty,
                accepted_empty=empty if answer.accepted else "",
            )
            yield day, account, entry

    def _days(self, rows: pa.Table) -> tuple[np.ndarray, list[date]]:
        if not self.table.partitioned:
            return np.zeros(rows.num_rows, np.int32), [CURRENT]
        codes, days = dates_of(self.table, rows)
        asked = self.answer.asked
        if asked and (strays := [day for day in days if not asked[0] <= day <= asked[1]]):
            raise Rejected(Check.ROW_COUNT, f"it holds days that were not asked for: {describe(strays)}")
        return codes, days

    def _accounts(self, rows: pa.Table) -> tuple[np.ndarray, list[str]]:
        if self.table.account is None:
            return np.zeros(rows.num_rows, np.int32), [""]
        accounts = convert(self.table.by_name[self.table.account], rows[self.table.account])
        return accounts.indices.to_numpy(), accounts.dictionary.to_pylist()

    def _checked(self, rows: pa.Table, day_codes: np.ndarray, days: list[date]) -> Iterator[Piece]:
        codes, starts, lengths = np.unique(day_codes, return_index=True, return_counts=True)
        cuts = list(zip(codes.tolist(), starts.tolist(), lengths.tolist(), strict=True))
        try:
            batch = conform(self.table, rows)
        except Rejected as rejection:
            if len(cuts) == 1:
                self.rejected.setdefault(days[codes[0]], rejection)
                return
            for _, start, length in cuts:  # so that a bad value spoils only its own day
                yield from self._checked(rows.slice(start, length), day_codes[start : start + length], days)
            return
        self._tally(batch, day_codes, days)
        yield from (Piece(days[code], batch, start, length) for code, start, length in cuts)

    def _tally(self, batch: pa.Table, day_codes: np.ndarray, days: list[date]) -> None:
        table, present = self.table, batch.column_names
        keys = [name for name in (table.account, table.currency) if name in present]
        money = [name for name in table.totals if name in present]
        figures = batch.select([*keys, *money])
        figures = figures.append_column("_day", [day_codes]).append_column("_hash", [row_hashes(table, batch)])
        groups = figures.group_by(["_day", *keys], use_threads=False).aggregate(
            [([], "count_all"), *((name, "sum") for name in ("_hash", *money))]
        )
        with self._lock:
            for group in groups.to_pylist():
                tally = self._tallies[days[group["_day"]], group.get(table.account, "")]
                tally.rows += group["count_all"]
                tally.hashes += group["_hash_sum"]
                if table.totals:
                    sums = tally.totals.setdefault(group.get(table.currency) or "", {})
                    add_amounts(sums, {name: group.get(f"{name}_sum") for name in table.totals})


def dates_of(table: Table, rows: pa.Table) -> tuple[np.ndarray, list[date]]:
    """The distinct days, and each row's place among them."""
    if "date" not in rows.column_names:
        raise Rejected(Check.HEADER, "the required column date is missing")
    dates = convert(table.by_name["date"], rows["date"]).dictionary_encode()
    if dates.null_count:
        raise Rejected(Check.HEADER, "a row has no date")
    return dates.indices.to_numpy(), dates.dictionary.to_pylist()
