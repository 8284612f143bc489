"""One Reporting API v1 report. It covers advertiser accounts rather than profiles."""

import re
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ad_assets.engine.calls import JobFailed, Postponed, Throttled, Transient
from ad_assets.engine.events import Answer
from ad_assets.engine.jobs import Job, Ticket, VendorQueue
from ad_assets.engine.source import WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, version
from ad_assets.sources.amazon.catalogue import ReportType
from ad_assets.sources.amazon.client import Refused
from ad_assets.sources.amazon.profiles import Profile
from ad_assets.sources.amazon.v1_api import V1, Marketplace
from ad_assets.sources.amazon.v1_fields import query_fields

LONGEST_REPORT_DAYS = 120
ACCOUNTS_IN_A_REPORT = 5


class _Report(msgspec.Struct, rename="camel"):
    report_id: str
    status: str
    completed_date_time: datetime | None = None
    completed_report_parts: list[dict[str, Any]] | None = None
    failure_reason: str | None = None
    warnings: list[dict[str, Any]] | None = None


class _Success(msgspec.Struct):
    report: _Report


class _Failure(msgspec.Struct):
    errors: list[dict[str, Any]]


class _MultiStatus(msgspec.Struct):
    success: list[_Success] | None = None
    error: list[_Failure] | None = None


class V1Job(Job[_Report]):
    def __init__(
        self,
        api: V1,
        members: list[tuple[WorkItem, Profile, Marketplace]],
        report: ReportType,
        series: str,
        span: tuple[date, date],
        columns: list[str],
    ) -> None:
        super().__init__([item for item, _, _ in members], series, span)
        self.lane = VendorQueue(f"v1 {api.login.client_id}", in_flight=1)
        self._api, self._report = api, report
        self._members = [member for member in members if member[0].account in self.days]
        self._essential = set(query_fields(report, report.requested([])))
        self._parts: list[Path] = []
        self._region = self._members[0][1].region
        self.request = {
            "fields": query_fields(report, columns),
            "accounts": sorted({m.account for _, _, m in self._members}),
        }

    def submit(self) -> str:
        if self._api.quota.is_spent():
            history = all(
                item.policy.rank(day) < Rank.VENDOR for item, _, _ in self._members for day in self.days[item.account]
            )
            raise (Postponed if history else Problem)(
                "Reporting v1's quota for the day is spent. A later sync carries on; see `v1_reports_per_day`."
            )
        self._parts = []
        while True:
            try:
                outcome = self._api.call(_MultiStatus, self._region, "create/reports", self._body())
            except Refused as refusal:
                if self._drop_refused_fields(refusal.detail):
                    continue
                raise
            if outcome.success or not self._drop_refused_fields(_errors(outcome)):
                report_id = self._only_report(outcome).report_id
                self._api.quota.count_report()
                return report_id

    def poll(self, report_id: str) -> _Report | None:
        report = self._only_report(
            self._api.call(_MultiStatus, self._region, "retrieve/reports", {"reportIds": [report_id]})
        )
        if report.status == "FAILED":
            cause = (report.failure_reason or "no reason given").rstrip(".")
            raise JobFailed(
                f"Amazon could not make the v1 report for profile {', '.join(self.days)}: {cause}. Try again later."
            )
        return report if report.status == "COMPLETED" else None

    def cancel(self, report_id: str) -> None:
        self._api.call(dict, self._region, "delete/reports", {"reportIds": [report_id]})

    def collect(self, result: _Report, ticket: Ticket, scratch: Path) -> Answer:
        for warning in result.warnings or ():
            said = f"Reporting v1 warns of {warning.get('field')}: {', '.join(warning.get('warningCodes', ()))}."
            if warning.get("field") in self._essential and re.search("NO_PERMISSION|DATE_LIMITED", said):
                raise Problem(
                    f"{said} The figures of profile {', '.join(self.days)} would be incomplete. "
                    "Check the login's rights."
                )
            self.warnings.append(said)
        parts = result.completed_report_parts or []
        while len(self._parts) < len(parts):
            if self._parts:  # a link may live for only two minutes
                again = self._api.login.transport.settings.patiently(partial(self.poll, ticket.id))
                parts = (again or result).completed_report_parts or parts
            self._parts.append(self._api.login.transport.download(parts[len(self._parts)].get("url", ""), scratch))
        generated_at = result.completed_date_time or ticket.submitted_at
        # A resumed report may have been ordered for fewer accounts than are wanted now.
        members = [member for member in self._members if member[2].account in self.request["accounts"]]
        scopes = [
            Scope(
                item.account,
                days,
                version(rank, generated_at, ticket.submitted_at),
                item.policy.input_hash,
                ticket.submitted_at.astimezone(ZoneInfo(profile.time_zone)).date(),
            )
            for item, profile, _ in members
            for rank in Rank
            if (days := [day for day in self.days[item.account] if item.policy.rank(day) is rank])
        ]
        if not scopes:
            raise JobFailed("An earlier run's v1 report is for other accounts.")
        profiles = {profile.profile_id: profile.facts | marketplace._asdict() for _, profile, marketplace in members}
        facts = {
            "api": "v1",
            "run_date": str(generated_at.astimezone(UTC).date()),
            "report_id": ticket.id,
            "profiles": profiles,
            "entities": sorted(self._api.entities),
        }
        manifest = Manifest(
            scopes=scopes,
            fetched_at=ticket.submitted_at,
            format="v1",
            facts=facts | self.request,
            asked=self.span,
        )
        return Answer(self.table, manifest, self._parts, ".json.gz")

    def _body(self) -> dict[str, Any]:
        product = {
            "field": "adProduct.value",
            "comparisonOperator": "EQUALS",
            "not": False,
            "values": [self._report.product],
        }
        report = {
            "format": "PARTITIONED_GZIP_JSON",
            "periods": [{"datePeriod": {"startDate": self.span[0], "endDate": self.span[1]}}],
            "query": {"fields": self.request["fields"], "filter": {"on": product}},
        }
        accounts = [{"advertiserAccountId": account} for account in self.request["accounts"]]
        return {"accessRequestedAccounts": accounts, "reports": [report]}

    def _drop_refused_fields(self, errors: str) -> bool:
        """Fields have been renamed before, and one unknown field fails the request."""
        refused = set(re.findall(r"\w+\.\w+", errors)).intersection(self.request["fields"]) - self._essential
        if refused:
            self.request["fields"] = [field for field in self.request["fields"] if field not in refused]
            self.warnings.append(f"Reporting v1 refuses the field {', '.join(sorted(refused))}, which is left null.")
        return bool(refused)

    def _only_report(self, outcome: _MultiStatus) -> _Report:
        """A 207 can carry a failure."""
        if outcome.success and not outcome.error:
            return outcome.success[0].report
        errors = _errors(outcome)
        said = f"Reporting v1 fails for profile {', '.join(self.days)}: {errors[:300].rstrip('.') or 'no report came'}."
        if re.search(r"TOO_MANY_REQUESTS|\b429", errors):
            raise Throttled(said)
        if not errors or re.search(r"INTERNAL_ERROR|\b500\d{3}\b", errors):
            raise Transient(f"{said} Try again later.")
        if re.search(r"NOT_FOUND|\b404\d{3}\b", errors):
            raise JobFailed(f"{said} Try again.")
        raise Problem(f"{said} Check the login's rights in Amazon's console.")


def _errors(outcome: _MultiStatus) -> str:
    errors = [error for failure in outcome.error or () for error in failure.errors]
    return "; ".join(f"{error.get('code')} {error.get('message')}" for error in errors)
