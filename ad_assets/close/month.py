"""Freezes a month, for everybody or for one client, and reads it back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.close.lines import query, query_text
from ad_assets.days import describe, now, today
from ad_assets.errors import Problem
from ad_assets.models import accounts, closes, conversion
from ad_assets.models.closes import CLOSES, Close
from ad_assets.models.tables import FX_RATES
from ad_assets.project import Project
from ad_assets.report.selection import Selection


@dataclass(frozen=True)
class Month:
    """A calendar month of one client's accounts, or of all."""

    project: Project
    first: date
    client: str | None

    def __str__(self) -> str:
        return self.name + (f" for {self.client}" if self.client else "")

    @property
    def name(self) -> str:
        return closes.month_of(self.first)

    @property
    def days(self) -> list[date]:
        return closes.days_of(self.first)

    def close(self, allow_incomplete: bool, again: bool) -> None:
        """An account's month is frozen once. So a close for everybody leaves the closed clients as they are."""
        lake, settings = self.project.lake, self.project.settings
        before = closes.read(lake, self.name, may_be_gone=again and not self.client)
        selection, kept = self._selection(settings.currency), self._rows_to_keep(before, again)
        if others := set(kept["currency"].unique().to_pylist()) - {settings.currency}:
            raise Problem(
                f"Part of {self.name} was closed in {others.pop()}, and the settings now say {settings.currency}. "
                "Set the currency back, or close the whole month afresh with --again."
            )
        currencies = {name: client.currency for name, client in settings.clients.items() if client.currency}
        rows = self._rows(selection, {n: code for n, code in currencies.items() if self.client in (None, n)}, kept)
        if not (rows.num_rows or (kept.num_rows and not self.client)):
            raise Problem(
                f"Nothing is stored of {self}. Run `ad-assets sync`; `ad-assets status` shows what is missing."
            )
        if (waits := self._waits(selection)) and not allow_incomplete:
            raise Problem(f"{self} is incomplete:\n{waits}\nRun `ad-assets sync`, or add --allow-incomplete.")
        self._require_rates(rows)
        self._check_counted_once(kept, rows, before.may_repeat)
        if kept.num_rows < before.rows.num_rows:
            closes.keep_replaced(lake, self.name, before)
        whole, may_repeat = before.whole or not self.client, before.may_repeat and kept["account_id"].null_count > 0
        closes.write(lake, self.name, Close(pa.concat_tables([kept, rows]), whole, before.tag, may_repeat))

    def frozen(self) -> pa.Table:
        """Returns the rows that are frozen so far, if any. A client's are those of the accounts that it has today."""
        rows = closes.read(self.project.lake, self.name, may_be_gone=True).rows
        return self._in_client_currency(rows.filter(self._is_own(rows)), rows) if self.client else rows

    def closed(self) -> pa.Table:
        close = closes.read(self.project.lake, self.name)
        if self._is_closed(close) and (rows := self.frozen()).num_rows:
            return rows
        if self._is_closed(close):
            raise Problem(f"The close of {self.name} has none of the accounts that {self.client} has today.")
        clients = sorted(pc.drop_null(close.rows["client"]).unique().to_pylist())
        others = f" It has closes for these values of --client: {', '.join(clients)}." if clients else ""
        raise Problem(f"{self} has not been closed.{others} Leave out --diff and --reprint to close it.")

    def moved_accounts(self) -> list[str]:
        """Returns the accounts that have joined or left the client since the close."""
        if not self.client:
            return []
        rows = closes.read(self.project.lake, self.name).rows
        then = closes.accounts_in(rows.filter(pc.field("client").isin([self.client])))
        return sorted(map(" ".join, then ^ closes.accounts_in(rows.filter(self._is_own(rows)))))

    def latest(self, currency: str) -> tuple[pa.Table, str]:
        """Returns the rows that a close would freeze now, and what its incomplete days wait for."""
        selection = self._selection(currency)
        rows = self._rows(selection, {}, CLOSES.schema.empty_table())
        self._require_rates(rows)
        return rows, self._waits(selection)

    def _waits(self, selection: Selection) -> str:
        waiting, daily = defaultdict(list), {row["date"]: row for row in selection.daily}
        for day in self.days:
            if day not in daily:
                waiting["has not begun" if day > today() else "lies before start_date: move that back"].append(day)
            elif not daily[day]["complete"]:
                waiting[f"waits for {daily[day]['waiting_for']}"].append(day)
        lines = [f"{describe(days)} {reason}" for reason, days in waiting.items()] + [selection.unknown_accounts()]
        return "\n".join(f"  {line}" for line in lines if line)

    def _selection(self, currency: str) -> Selection:
        days = sorted(day for day in set(self.days).intersection(self.project.models.days()) if day <= today())
        if not days:
            raise Problem(f"{self.name} is not between start_date, {self.project.settings.start_date}, and today.")
        return replace(Selection.of(self.project, days, self.client), currency=currency)

    def _is_own(self, rows: pa.Table) -> pc.Expression:
        """A client's rows are those of today's accounts, and those of its close that no other client can claim."""
        was_own = pc.field("client").isin([self.client or ""])
        if (client := self.project.settings.clients.get(self.client or "")) is None:
            return was_own
        unclaimed = self._vanished(rows) - self.project.models.inputs.clients.keys()
        is_unclaimed = pc.field("account_id").is_null() | closes.of_accounts(unclaimed)
        return closes.of_accounts(client.ids) | (was_own & is_unclaimed)

    def _vanished(self, rows: pa.Table) -> set[tuple[str, str]]:
        """Returns the accounts with frozen money that have none in the lake any more, as when an id was respelled."""
        has_money = pc.field("spend").is_valid() | pc.field("revenue").is_valid()
        return closes.accounts_in(rows.filter(has_money)) - accounts.with_money(self.project.models.inputs)

    def _check_counted_once(self, kept: pa.Table, new: pa.Table, may_repeat: bool) -> None:
        """Frozen money whose account is gone may be back among the new rows, under another id or none."""
        orphans = kept.filter(
            closes.of_accounts(self._vanished(kept)) | (pc.field("account_id").is_null() & may_repeat)
        )
        if self.client:
            orphans = orphans.filter(pc.field("client").is_null())
        for row in orphans.filter(pc.field("source").isin(new["source"].unique())).slice(0, 1).to_pylist():
            account = row["account_id"]
            whose = f"{account}, which has none in the lake now" if account else "a forgotten account, and one is back"
            own = (
                f", or first close {row['client']} again with --client {row['client']} --again" if row["client"] else ""
            )
            raise Problem(
                f"Nothing was closed, since money could count twice: {self.name} has frozen money in {row['source']} "
                f"of {whose}. Close the whole month afresh with --again{own}."
            )

    def _is_closed(self, close: Close) -> bool:
        if close.whole or not self.client:
            return close.whole
        client = self.project.settings.clients.get(self.client)
        has_all = client is not None and bool(client.ids) and closes.accounts_in(close.rows).issuperset(client.ids)
        return has_all or self.client in close.rows["client"].unique().to_pylist()

    def _rows_to_keep(self, before: Close, again: bool) -> pa.Table:
        if again:
            return before.rows.filter(~self._is_own(before.rows)) if self.client else before.rows.slice(0, 0)
        if self._is_closed(before):
            raise Problem(
                f"{self} is closed already. --diff shows what has changed since, --reprint writes its workbook, "
                "and --again replaces the close with the latest figures."
            )
        return before.rows

    def _in_client_currency(self, own: pa.Table, rows: pa.Table) -> pa.Table:
        """Converts the rows to the currency that the client had at its last close, or else to today's."""
        if not own.num_rows:
            return own
        project, named = self.project, rows.filter(pc.field("client").isin([self.client]))
        if named.num_rows:
            # The line of a forgotten account may have been frozen for another client.
            named = named.filter(pc.field("account_id").is_valid()) or named
            currency = named.sort_by("closed_at")["client_currency"][-1].as_py()
        else:
            currency = project.settings.clients[str(self.client)].currency or own["currency"][0].as_py()
        unrated = own.filter((pc.field("client_currency") != currency) & (pc.field("currency") != currency))
        wanted = {(row["date"], row["original_currency"]) for row in unrated.to_pylist() if row["original_currency"]}
        inputs = replace(project.models.inputs, currency=currency)
        rates = conversion.route(inputs, sorted(wanted)) if wanted else FX_RATES.schema.empty_table()
        self._refuse_gaps((row["base"], currency, [row["date"]]) for row in rates.to_pylist() if row["rate"] is None)
        parameters = {"client": self.client, "currency": currency}
        return query(project.lake, "in_client_currency", parameters, closed=own, rates=rates)

    def _rows(self, selection: Selection, currencies: Mapping[str, str], frozen: pa.Table) -> pa.Table:
        """Computes the rows of the accounts that are not frozen yet. `currencies` are the clients' own."""
        others = set(currencies.values()) - {selection.currency}
        names = pa.schema({"client": pa.string(), "currency": pa.string()})
        rows = selection.query(
            query_text("rows"),
            {"days": self.days, "complete_days": [r["date"] for r in selection.daily if r["complete"]], "now": now()},
            client_currencies=pa.table([list(currencies), list(currencies.values())], schema=names),
            client_rates=pa.concat_tables(
                [selection.rates, *(replace(selection, currency=code).rates for code in others)]
            ),
        )
        return (
            rows.select(CLOSES.schema.names).cast(CLOSES.schema).filter(~closes.of_accounts(closes.accounts_in(frozen)))
        )

    def _require_rates(self, rows: pa.Table) -> None:
        gaps = query(self.project.lake, "missing_rates", closed=rows).to_pylist()
        self._refuse_gaps((gap["base"], gap["quote"], gap["days"]) for gap in gaps)

    def _refuse_gaps(self, gaps: Iterable[tuple[str | None, str, list[date]]]) -> None:
        for base, quote, days in gaps:
            raise Problem(
                f"{self} has no total: there is no rate from {base or 'an unnamed currency'} to {quote} "
                f"on {describe(days)}. Add a CSV file with date,base,quote,rate to `fx_rates`."
            )
