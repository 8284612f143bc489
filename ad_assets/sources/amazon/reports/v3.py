"""One Reporting v3 report for one profile and range."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from ad_assets.days import between
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.reports.calls import JobFailed, Throttled
from ad_assets.engine.reports.job import Job, Lane, Ticket
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, version
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import report_of
from ad_assets.sources.amazon.reports.refusals import Refusals

LONGEST_REPORT_DAYS = 31
_IN_FLIGHT = 200  # Amazon publishes no limit. Its 429s set the real one.
_PATH = "/reporting/reports"
_CREATE = "application/vnd.createasyncreportrequest.v3+json"


class Status(msgspec.Struct, rename="camel"):
    """Amazon's record of a report."""

    report_id: str
    status: str
    url: str | None = None
    generated_at: datetime | None = None
    created_at: datetime | None = None
    failure_reason: str | None = None
    start_date: date | None = None
    end_date: date | None = None
    configuration: dict[str, Any] = {}


class V3Job(Job[Status]):
    """The job for one v3 report. `too_old` is told the oldest day that v3 serves, if the report begins before it."""

    def __init__(
        self,
        login: Login,
        profile: Profile,
        item: WorkItem,
        series: str,
        span: tuple[date, date],
        refusals: Refusals,
        too_old: Callable[[WorkItem, date], None],
    ) -> None:
        super().__init__([item], series, span)
        self._login, self._profile, self._report = login, profile, report_of(item.table)
        self._item, self._refusals, self._too_old = item.within(*span), refusals, too_old
        self.lane = Lane(f"v3 {login.reference} {profile.region}", _IN_FLIGHT)
        self.request = {"start": str(span[0]), "columns": login.transport.settings.columns_of(self._report)}

    def submit(self) -> str | None:
        while (start := self.request["start"]) <= str(self.span[1]):
            body = {
                "name": self.table.name,
                "startDate": start,
                "endDate": self.span[1],
                "configuration": self._configuration(),
            }
            try:
                return self._call(Status, "POST", _PATH, body).report_id
            except Refused as refusal:
                if refusal.status == 425:
                    return self._twin(refusal.detail)
                if self._adapt(refusal.detail):
                    continue
                explained = self._with_cure(refusal)
                if self._refusals.note(self._item, explained):
                    return None
                raise explained from None
        return None

    def poll(self, report_id: str) -> Status | None:
        status = self._status(report_id)
        if status.status == "FAILED":
            cause = (status.failure_reason or "no reason given").rstrip(".")
            raise JobFailed(
                f"Amazon could not make the report for profile {self._profile.profile_id}: {cause}. Try again later."
            )
        return status if status.status == "COMPLETED" and status.url else None

    def cancel(self, report_id: str) -> None:
        self._call(dict, "DELETE", f"{_PATH}/{quote(report_id, safe='')}")

    def collect(self, result: Status, ticket: Ticket, scratch: Path) -> Answer:
        path = self._login.transport.download(str(result.url), scratch)
        span = date.fromisoformat(self.request["start"]), self.span[1]
        generated_at = result.generated_at or ticket.submitted_at
        # A report holds only what was known when it was ordered. Our clock may be wrong about when that was.
        ordered_at = result.created_at or min(generated_at, ticket.submitted_at)
        open_from = ordered_at.astimezone(self._profile.zone).date()
        newness = version(Rank.VENDOR, generated_at, ticket.submitted_at)
        manifest = Manifest(
            scopes=[Scope(self._profile.profile_id, between(*span), newness, self._item.policy.input_hash, open_from)],
            fetched_at=ordered_at,
            format="v3",
            facts=self._profile.facts
            | self._configuration()
            | {"api": "v3", "run_date": str(generated_at.astimezone(UTC).date()), "report_id": ticket.id},
            asked=span,
        )
        return Answer(self.table, manifest, [path], ".json.gz")

    def _with_cure(self, refusal: Refused) -> Refused:
        """Amazon may refuse a report type for every account, as is said of `sb_placements`."""
        if self._report.is_money or refusal.status not in (400, 422):
            return refusal
        return Refused(
            f"{refusal} If it lasts, take {self._report.name} out of `reports`.", refusal.status, refusal.detail
        )

    def _configuration(self) -> dict[str, Any]:
        return {
            "adProduct": self._report.product,
            "reportTypeId": self._report.type,
            "groupBy": self._report.group_by,
            "columns": self.request["columns"],
            "timeUnit": "DAILY",
            "format": "GZIP_JSON",
        }

    def _twin(self, detail: str) -> str:
        """Returns the id of the report that Amazon takes for the same.

        It is checked, since Amazon can be wrong about that.
        """
        if match := re.search(r"duplicate of\s*:?\s*([\w-]+)", detail):
            twin = self._status(match[1])
            same_days = (str(twin.start_date), twin.end_date) == (self.request["start"], self.span[1])
            if same_days and all(
                sorted(twin.configuration.get(key, ())) == sorted(own) for key, own in self._configuration().items()
            ):
                return twin.report_id
        raise Throttled("Amazon takes the request for a duplicate of another that is still under way (425)")

    def _adapt(self, detail: str) -> bool:
        """Amazon's refusals name the true retention and the true columns."""
        oldest = re.search(r"retention start date \((\d{4}-\d\d-\d\d)\)", detail)
        if oldest and oldest[1] > self.request["start"]:
            self.request["start"] = oldest[1]
            self._too_old(self._item, date.fromisoformat(oldest[1]))
            self.warnings.append(f"Reporting v3 keeps this report only from {oldest[1]}.")
            return True
        invalid = re.search(r"invalid values: \(([^)]*)\)", detail)
        refused = set(re.findall(r"\w+", invalid[1] if invalid else "")) & set(self.request["columns"])
        if not refused or refused & set(self._report.requested([])):
            return False
        self.request["columns"] = [name for name in self.request["columns"] if name not in refused]
        self.warnings.append(f"Amazon refuses the column {', '.join(sorted(refused))}, which is left null.")
        return True

    def _status(self, report_id: str) -> Status:
        return self._call(Status, "GET", f"{_PATH}/{quote(report_id, safe='')}")

    def _call(self, of_type: type[Any], method: str, path: str, body: object = None) -> Any:
        return self._login.call(of_type, method, self._profile.region, path, body, self._profile.profile_id, _CREATE)
