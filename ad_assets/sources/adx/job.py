"""One Ad Manager report for one network and range."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ad_assets.days import between, describe
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.reports.calls import JobFailed
from ad_assets.engine.reports.job import Job, Lane, Ticket
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import Rejected
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.scratch import no_room
from ad_assets.lake.table import Check
from ad_assets.sources.adx.client import AdManager, date_range
from ad_assets.sources.adx.rows import CsvWriter, parse_date
from ad_assets.sources.adx.tables import Report

_IMPLAUSIBLE_CPM = 50_000
_TINY_UNITS = ("IDR", "VND")


class AdxJob(Job[str]):
    """Sets the stored report's dates, runs it, and writes its pages as CSV."""

    attempts = 5  # Another run may change the stored report's dates between our patch and our run.

    def __init__(
        self,
        api: AdManager,
        report: Report,
        item: WorkItem,
        series: str,
        span: tuple[date, date],
        request: dict[str, Any],
    ) -> None:
        super().__init__([item], series, span)
        self.lane = Lane(series, in_flight=1)  # They share one stored report.
        self.request = request
        self._api, self._report, self._code, self._input_hash = api, report, item.account, item.policy.input_hash

    def submit(self) -> str:
        return self._api.run(self._code, self.request["definition"], *self.span)

    def poll(self, report_id: str) -> str | None:
        return self._api.result(self._code, report_id)

    def cancel(self, report_id: str) -> None:
        self._api.cancel(self._code, report_id)

    def collect(self, result: str, ticket: Ticket, scratch: Path) -> Answer:
        pages = self._api.pages(self._code, result)
        first = next(pages)
        if first.date_ranges != [date_range(*self.span)] and (first.date_ranges or first.rows):
            raise JobFailed(
                f"Google's report for network {self._code} covers other days than were asked for. Try again.",
                Check.ROW_COUNT,
            )
        path = scratch / uuid.uuid4().hex
        try:
            with closing(CsvWriter(self._report, path)) as csv, ThreadPoolExecutor(1) as converter:
                converting = converter.submit(csv.write, first.rows)
                for page in pages:  # It was fetched while the one before was converted.
                    converting.result()
                    converting = converter.submit(csv.write, page.rows)
                converting.result()
        except Rejected as rejection:
            raise Rejected(rejection.check, f"Network {self._code}: {rejection}. Try again later.") from None
        except OSError as error:
            raise no_room(scratch, error) from None

        days, generated_at = between(*self.span), first.run_time or ticket.submitted_at
        if not first.total_row_count and not first.rows and not first.next_page_token:
            message = (
                f"Network {self._code} has no rows at all for {describe(days)}. "
                "If it had traffic, give the service account a role and teams that may see it."
            )
            self.warnings.append(message)
        flaw = ""
        if csv.typical_cpm > _IMPLAUSIBLE_CPM and self.request["currency"] not in _TINY_UNITS:
            flaw = f"A thousand impressions earn {csv.typical_cpm:,.0f} {self.request['currency']}, as if in micros."
        open_from = generated_at.astimezone(ZoneInfo(self.request["time_zone"])).date()
        malformed: dict[date, str] = {}
        for text, why in csv.malformed.items():
            day = parse_date(text)
            malformed |= dict.fromkeys([day] if day in days else days, why)
        manifest = Manifest(
            scopes=[
                Scope(
                    self._code,
                    days,
                    version(Rank.VENDOR, generated_at, ticket.submitted_at),
                    self._input_hash,
                    open_from,
                )
            ],
            fetched_at=min(ticket.submitted_at, generated_at),  # Our clock may be fast.
            format="csv",
            facts=self.request,
            asked=self.span,
            rows=first.total_row_count - csv.left_out,
            malformed=malformed,
            flaw=flaw,
        )
        return Answer(self.table, manifest, [path], ".csv.gz")
