"""Tells a profile that lacks an ad product from a failure. Amazon's wording is unknown, so the evidence decides."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property

from ad_assets.days import DAY, now, today
from ad_assets.engine.events import Entitled, WorkItem
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.client import Refused
from ad_assets.sources.amazon.catalogue import ReportType, report_of, report_types
from ad_assets.sources.amazon.entities.tables import SNAPSHOTS

CAMPAIGNS_SNAPSHOT = SNAPSHOTS["campaigns"].table
_MONEY = [report for report in report_types().values() if report.is_money]
_ABOUT_THE_REQUEST = re.compile(r"column|metric|groupBy|filter|(start|end|report)Date|timeUnit", re.IGNORECASE)
_RECENTLY = 3 * DAY


class Refusals:
    """One run's refused reports. They are judged when the rest of the run is in the lake."""

    def __init__(self, lake: Lake, with_rows: Callable[[Table], set[str]]) -> None:
        self.answered: set[str] = set()
        """These are the profiles for which this run has got a report."""
        self._lake, self._with_rows = lake, with_rows
        self._refused: dict[tuple[Table, str], tuple[Refused, set[date]]] = {}

    def note(self, item: WorkItem, refusal: Refused) -> bool:
        """Keeps the refusal to be judged later.

        It returns False for a plain failure, which cannot be about a product.
        """
        is_unexplained = refusal.status in (400, 422) and not _ABOUT_THE_REQUEST.search(refusal.detail)
        if may_be_product := is_unexplained or refusal.status in (401, 403):
            self._refused.setdefault((item.table, item.account), (refusal, set()))[1].update(item.days)
        return may_be_product

    def repeat(self, item: WorkItem) -> None:
        """Raises what Amazon has said to the same report for other days, to spare it the request."""
        if earlier := self._refused.get((item.table, item.account)):
            raise earlier[0]

    def findings(self) -> Iterator[Finding]:
        for (table, account), (refusal, days) in self._refused.items():
            if doubt := self._why_a_failure(report_of(table), account, refusal):
                yield Finding.of(Severity.FAILED, f"{refusal} {doubt}", table, account, days)
            elif account in self._with_rows(table):
                yield Finding.of(Severity.UNAVAILABLE, refusal, table, account, days)
            else:  # Nothing is wrong, so there is no cure, and one line serves all such profiles.
                said = f"Not every profile has this. Amazon answers {refusal.status}: {refusal.detail[:300]}"
                yield Finding.of(Severity.UNAVAILABLE, said, table, account, days)

    def disproved(self) -> Iterator[Entitled]:
        """Names the profiles that have no rows of a product, although a new snapshot shows campaigns of it."""
        for report in _MONEY:
            accounts = {account for account, product in self._in_snapshot if product == report.product}
            if accounts and (accounts := accounts - self._with_rows(report.table)):
                yield Entitled(report.table, accounts)

    def _why_a_failure(self, report: ReportType, account: str, refusal: Refused) -> str:
        """Returns why the refusal is a failure.

        If it is none, the day is `lost` or `unavailable`, and this is empty.
        """
        is_about_rights = refusal.status == 403 or refusal.names_product
        if not self._can_fetch_others(account, refusal):
            return "No other report of the profile works either."
        if account in self._with_rows(report.table):
            return "" if is_about_rights else "The profile has had this report before."
        has_product = (account, report.product) in self._in_snapshot or any(
            account in self._with_rows(other.table) for other in _MONEY if other.product == report.product
        )
        if has_product and (report.is_money or not (is_about_rights or refusal.status == 401)):
            return "The profile has campaigns of this ad product."
        return ""

    def _can_fetch_others(self, account: str, refusal: Refused) -> bool:
        if account in self.answered:
            return True
        days = [today() - age * DAY for age in range(_RECENTLY.days)]
        working = (report.table for report in _MONEY if (report.table, account) not in self._refused)
        ledgers = (ledger for table in working for ledger in self._lake.ledgers(table, days, damaged={}).values())
        if any(account in ledger and now() - ledger[account].fetched_at < _RECENTLY for ledger in ledgers):
            return True
        # Nothing else was tried. Nearly every profile has Sponsored Products, and a 401 may be about all of it.
        return refusal.status != 401 and (report_types()["sp_campaigns"].table, account) not in self._refused

    @cached_property
    def _in_snapshot(self) -> set[tuple[str, str]]:
        """These are the profiles and ad products of the last two snapshots' campaigns."""

        def products(file: DayFile) -> set[tuple[str, str]]:
            rows = (row for batch in file.batches(columns=["ad_product"]) for row in batch.to_pylist())
            return {(row["profile_id"], row.get("ad_product", "")) for row in rows}

        days = sorted(self._lake.files(CAMPAIGNS_SNAPSHOT))[-2:]
        return set().union(*self._lake.of_files(CAMPAIGNS_SNAPSHOT, days, products, damaged={}).values())
