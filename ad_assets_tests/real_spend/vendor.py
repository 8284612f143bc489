"""A vendor without HTTP, whose thousands of accounts each play a stretch of a real series.

Its requests are cut as Amazon's are. It has no second report, so nothing here is caught by a tie-out.
"""

from collections import defaultdict
from datetime import date

import pyarrow as pa

from ad_assets import sdk
from ad_assets.days import DAY, between, now, today
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.reports.job import Tickets
from ad_assets.engine.run import Run
from ad_assets.engine.status.survey import Survey
from ad_assets.engine.sync import sync
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import FORMAT, Rank, version
from ad_assets.lake.storage import Folder

_KINDS = {
    "date": sdk.ColumnType.DATE,
    "account": sdk.ColumnType.TEXT,
    "cost": sdk.ColumnType.MONEY,
    "clicks": sdk.ColumnType.COUNT,
    "currency": sdk.ColumnType.TEXT,
}
_COLUMNS = tuple(sdk.Column(name, kind, "", required=True) for name, kind in _KINDS.items())
SPEND = sdk.Table("real.spend", "", _COLUMNS, account="account", totals=("cost",), traffic="clicks")


class Vendor(sdk.Source):
    name = label = "real"
    tables = (SPEND,)

    def __init__(self, folder, stretches):
        """The stretches are equally long, and end yesterday."""
        days = between(today() - len(stretches[0]) * DAY, today() - DAY)
        super().__init__(None, sdk.Context(days[0], Lake(Folder(folder / "lake"), folder), None, None))
        self.figures = {str(number): dict(zip(days, each, strict=True)) for number, each in enumerate(stretches)}

    def sync(self, days=None):
        sync(Run(self, self.lake.scratch), self, SyncRequest(self.tables, days))

    def statuses(self, days):
        return list(Survey(self, SPEND).statuses(days))

    def policies(self, table):
        return [sdk.RollingPolicy(account, restated_days=3) for account in self.figures]

    def fetch(self, work, scratch):
        scratch.mkdir(parents=True, exist_ok=True)
        tickets, requests = Tickets(self.lake, self.name), defaultdict(list)
        for item in work:
            for span in tickets.spans(item.account, [item], 31):
                requests[span].append(item.account)
        return (self._answer(between(*span), accounts) for span, accounts in requests.items())

    def decode(self, table, manifest, payloads):
        raise AssertionError("Its answers come decoded.")

    def _answer(self, days: list[date], accounts):
        rows = [(day, name, *self.figures[name].get(day, (0, 0)), "USD") for name in accounts for day in days]
        rows = pa.table(list(zip(*rows, strict=True)), names=list(_KINDS))
        scopes = [sdk.Scope(name, days, version(Rank.VENDOR, now()), open_from=today()) for name in accounts]
        manifest = sdk.Manifest(scopes=scopes, fetched_at=now(), origin=str(now()), storage_format=FORMAT)
        return sdk.Answer(SPEND, manifest, rows=[[rows.filter(rows["cost"].to_numpy() > 0)]])
