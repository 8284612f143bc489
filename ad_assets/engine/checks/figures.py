"""An account's day as the rules see it. A slice's name is its currency, after its app and network if it has any."""

from collections.abc import Collection, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from ad_assets.days import DAY
from ad_assets.lake.ledger import Entry, made_at
from ad_assets.lake.table import Table

SEPARATOR = " / "
_MATURE_AFTER = 3 * DAY


class Figures(msgspec.Struct, gc=False):
    """A ledger's entry with its day, and its money by slice."""

    day: date
    entry: Entry
    money: dict[str, float]

    @classmethod
    def of(cls, table: Table, day: date, entry: Entry) -> "Figures":
        return cls(day, entry, as_floats(entry.amounts(table.money)))

    @property
    def most(self) -> dict[str, float]:
        """This is the most that the finished day has had, in each slice and in all."""
        return with_totals(self.money) | self.entry.most

    @property
    def baseline(self) -> dict[str, float]:
        """This is what each slice had when it was first read at the age of three days or more.

        A younger day has none.
        """
        entry, hold = self.entry, self.entry.hold
        # A day must not stay young for as long as it is held. An answer that only a witness disputes may be right.
        read_at = made_at(hold.version) if hold and not hold.is_plausible else entry.made_at
        return self.money | entry.baseline if max(read_at, entry.made_at).date() - self.day >= _MATURE_AFTER else {}

    def has_lost(self, name: str) -> bool:
        """Tells whether a newer answer, which is held, lacks this slice."""
        return self.entry.emptied or (self.entry.hold is not None and name not in self.entry.hold.amounts)

    def corrected_by(self, newer: "Figures", slices: Collection[str]) -> "Figures":
        """Returns what the newer answer is measured against: this day, with the slices that it corrects put right."""
        if not slices:
            return self
        money = self.money | {name: newer.money.get(name, 0) for name in slices}
        entry = msgspec.structs.replace(self.entry, most={}, baseline={})
        return Figures(self.day, entry, {name: amount for name, amount in money.items() if amount})

    def succeeding(self, stored: "Figures", corrected: Collection[str] = ()) -> Entry:
        """Returns the entry with the measures that it was judged by, so that small steps add up.

        A total that mixes the stored day with its correction is no amount that the day has had, and is not kept.
        """
        measure, totals = stored.corrected_by(self, corrected), with_totals(self.money)
        mixed = {currency_of(name) for name in corrected if self.money.get(name) != stored.money.get(name)}
        had = sorted((name, amount) for name, amount in measure.most.items() if name not in mixed)
        most = {name: amount for name, amount in had if amount > totals.get(name, 0)}
        baseline = {name: amount for name, amount in measure.baseline.items() if amount != self.money.get(name)}
        return msgspec.structs.replace(self.entry, most=most, baseline=baseline)


def as_floats(amounts: Mapping[str, Decimal]) -> dict[str, float]:
    return {name: float(amount) for name, amount in amounts.items()}


def with_totals(money: Mapping[str, float]) -> dict[str, float]:
    """Adds the day's total under the name of each currency."""
    totals: dict[str, float] = {}
    for name, amount in money.items():
        totals[currency_of(name)] = totals.get(currency_of(name), 0) + amount
    return {**money, **totals}


def currency_of(name: str) -> str:
    return name.rpartition(SEPARATOR)[2]


def network_of(name: str) -> str:
    return name.rpartition(SEPARATOR)[0].partition(SEPARATOR)[2]


def describe(table: Table, name: str, amount: float) -> str:
    """Begins a sentence, as in `The cost of id1 / net is 12.00 USD`."""
    part, _, currency = name.rpartition(SEPARATOR)
    return f"The {table.money}{f' of {part}' if part else ''} is {amount:,.2f} {currency}".rstrip()


def in_words(money: Mapping[str, float]) -> str:
    """Returns the total in each currency."""
    totals = sorted((name, amount) for name, amount in with_totals(money).items() if name == currency_of(name))
    return ", ".join(f"{amount:,.2f} {currency}" for currency, amount in totals) or "nothing"


def money_by_slice(table: Table, rows: pa.Table) -> dict[tuple[str, str], Decimal]:
    """Returns the money by account and slice, without zeros."""
    groups = (group for group in summed(table, rows).to_pylist() if group[table.money])
    return {(group.get(table.account, ""), slice_name(table, group)): group[table.money] for group in groups}


def keys_of_sums(table: Table) -> list[str]:
    return [name for name in (table.account, *table.sliced_by, table.currency) if name]


def summed(table: Table, rows: pa.Table, *more_keys: str) -> pa.Table:
    """Returns totals, traffic and orders by account, slice and currency, in a form that can be summed again."""
    present = set(rows.column_names)
    keys = [name for name in keys_of_sums(table) if name in present]
    figures = [name for name in (*table.totals, table.traffic, table.orders) if name in present]
    groups = rows.select([*more_keys, *keys, *figures]).group_by([*more_keys, *keys], use_threads=False)
    sums = groups.aggregate([(name, "sum") for name in figures])
    columns = {name: sums[name] for name in more_keys} | {name: sums[name].cast(pa.string()) for name in keys}
    return pa.table(columns | {name: sums[f"{name}_sum"] for name in figures})


def slice_name(table: Table, group: dict[str, Any]) -> str:
    return SEPARATOR.join(group.get(name) or "" for name in (*table.sliced_by, table.currency))
