"""Whose figures a page or a close is about. Its queries see no other account's rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from importlib.resources import files
from typing import Any, Self

import pyarrow as pa

from ad_assets.engine.feeds import Feed
from ad_assets.errors import BadUsage
from ad_assets.lake.query import View, sql
from ad_assets.lake.table import Table
from ad_assets.models.accounts import may_hold
from ad_assets.models.inputs import MONEY, AccountKey
from ad_assets.models.queries import macros
from ad_assets.models.settings import ClientSettings
from ad_assets.models.tables import DAILY, FX_RATES
from ad_assets.project import Project

Row = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    """Some days of some accounts, or of all, in one currency. It changes nothing in `ads.*`."""

    project: Project
    days: Sequence[date]
    accounts: Collection[AccountKey] | None
    currency: str

    @classmethod
    def of(cls, project: Project, days: Sequence[date], client: str | None) -> Self:
        """Selects a client's accounts in its currency, or all in the reporting currency."""
        if client is None:
            return cls(project, days, None, project.settings.currency)
        found = _client(project, client)
        return cls(project, days, found.ids, found.currency or project.settings.currency)

    @cached_property
    def rates(self) -> pa.Table:
        return self.compute(FX_RATES)

    @cached_property
    def daily(self) -> list[Row]:
        """These rows are like those of `ads.daily`."""
        return self.compute(DAILY).sort_by("date").to_pylist()

    @cached_property
    def feeds(self) -> list[Feed]:
        """These feeds add money to the selection."""
        models = self.project.models
        return [feed for feed in models.feeds if feed.kind in MONEY and may_hold(models.inputs, feed, self.accounts)]

    def unknown_accounts(self) -> str:
        """Names the selected ids that no source knows.

        A mistyped one would otherwise pass for an account without money.
        """
        query = "SELECT source || ' ' || account_id AS id FROM wanted ANTI JOIN ads.accounts USING (source, account_id)"
        ids = sorted(self.query(query)["id"].drop_null().to_pylist())
        return f"No account is known as {', '.join(ids)}, so its figures may be missing." if ids else ""

    def compute(self, table: Table) -> pa.Table:
        """Returns the model's rows for these accounts alone, with this as the reporting currency."""
        return self.project.models.compute(table, self.days, self.accounts, self.currency)

    def query(self, text: str, parameters: Mapping[str, object] | None = None, **frames: pa.Table) -> pa.Table:
        """The text may use the macros of selection.sql."""
        pairs = [(None, None)] if self.accounts is None else self.accounts
        columns = pa.schema({"source": pa.string(), "account_id": pa.string()})
        wanted = pa.Table.from_pylist([dict(zip(columns.names, pair, strict=True)) for pair in pairs], columns)
        return sql(
            self.project.lake,
            macros() + files(__package__).joinpath("selection.sql").read_text("utf-8") + text,
            {
                name: View(table, self.days if table.partitioned else None)
                for name, table in self.project.tables.items()
            },
            {"currency": self.currency, "feeds": [feed.table.name for feed in self.feeds], **(parameters or {})},
            {"wanted": wanted, "rates": self.rates} | frames,
        )


def query_text(name: str) -> str:
    return files(__package__).joinpath("queries", f"{name}.sql").read_text("utf-8")


def client_title(project: Project, name: str) -> str:
    client = project.settings.clients.get(name)
    return (client and client.name) or name


def _client(project: Project, name: str) -> ClientSettings:
    clients = project.settings.clients
    if name not in clients:
        cure = f"Try {', '.join(clients)}." if clients else "Add a [clients.NAME] section with its accounts."
        raise BadUsage(f"{name} is not a client in the settings. {cure}")
    if not clients[name].ids:
        raise BadUsage(f'[clients.{name}] lists no account. Add its ids, as in amazon = ["1234567890"].')
    return clients[name]
