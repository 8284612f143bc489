"""Freezes a month, for everybody or for one client, and reads it back."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.close.lines import query, query_text
from ad_assets.days import describe, now, today
from ad_assets.errors import Problem
from ad_assets.models import closes
from ad_assets.models.closes import CLOSES, Close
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
        before, selection = closes.read(lake, self.name), self._selection(settings.currency)
        kept = self._rows_to_keep(before, selection, again)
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
        if kept.num_rows < before.rows.num_rows:
            closes.keep_replaced(lake, self.name, before)
        closes.write(
            lake, self.name, Close(pa.concat_tables([kept, rows]), before.whole or not self.client, before.tag)
        )

    def closed(self) -> pa.Table:
        """The frozen rows. A client's are in the currency that it had at the close."""
        close = closes.read(self.project.lake, self.name)
        rows = (
            query(self.project.lake, "in_client_currency", self.client, closed=close.rows)
            if self.client
            else close.rows
        )
        if rows.num_rows and (self.client or close.whole):
            return rows
        clients = sorted(pc.drop_null(close.rows["client"]).unique().to_pylist())
        others = f" It has closes for these values of --client: {', '.join(clients)}." if clients else ""
        raise Problem(f"{self} has not been closed.{others} Leave out --diff and --reprint to close it.")

    def latest(self, currency: str) -> tuple[pa.Table, str]:
        """The rows that a close would freeze now, and what its incomplete days wait for."""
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
        days = [day for day in self.days if self.project.settings.start_date <= day <= today()]
        if not days:
            raise Problem(f"{self.name} is not between start_date, {self.project.settings.start_date}, and today.")
        return replace(Selection.of(self.project, days, self.client), currency=currency)

    def _rows_to_keep(self, before: Close, selection: Selection, again: bool) -> pa.Table:
        if selection.accounts is None:
            closed_already, others = before.whole, before.rows.slice(0, 0)
        else:
            others = closes.without(before.rows, selection.accounts, self.client)
            closed_already = others.num_rows < before.rows.num_rows
        if closed_already and not again:
            raise Problem(
                f"{self} is closed already. --diff shows what has changed since, --reprint writes its workbook, "
                "and --again replaces the close with the latest figures."
            )
        return others if again else before.rows

    def _rows(self, selection: Selection, currencies: Mapping[str, str], frozen: pa.Table) -> pa.Table:
        """Of the accounts that are not frozen yet. `currencies` are the clients' own."""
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
        accounts = set(zip(*frozen.select(["source", "account_id"]).to_pydict().values(), strict=True))
        return closes.without(rows.select(CLOSES.schema.names).cast(CLOSES.schema), accounts, None)

    def _require_rates(self, rows: pa.Table) -> None:
        for gap in query(self.project.lake, "missing_rates", closed=rows).to_pylist():
            raise Problem(
                f"{self} has no total: there is no rate from {gap['base'] or 'an unnamed currency'} to {gap['quote']} "
                f"on {describe(gap['days'])}. Add a CSV file with date,base,quote,rate to `fx_rates`."
            )
