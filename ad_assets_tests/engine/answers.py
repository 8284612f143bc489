"""Answers made by hand, sent through the real stages."""

from ad_assets.engine.events import Answer
from ad_assets.engine.group import Context, TableGroup
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.run import Run
from ad_assets.engine.stages import run_stages


class Tables(TableGroup):
    name = "test"

    def __init__(self, lake, tables, start_date=None, accounts=()):
        super().__init__(Context(start_date, lake, None, None))
        self.tables, self._accounts = tables, accounts

    def policies(self, table):
        return [FetchPolicy(account) for account in self._accounts]


def answer(table, manifest, rows):
    return Answer(table, manifest, rows=[[rows]])


def load(lake, *answers):
    """Returns the run."""
    lake.scratch.mkdir(parents=True, exist_ok=True)
    run = Run(Tables(lake, [each.table for each in answers]), lake.scratch)
    run_stages(run, [], answers)
    return run
