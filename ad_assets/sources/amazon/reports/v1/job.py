"""One Reporting API v1 report. It covers advertiser accounts rather than profiles, and fills several tables."""

import filecmp
import re
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ad_assets.engine.events import Answer
from ad_assets.engine.reports.calls import JobFailed, Throttled
from ad_assets.engine.reports.job import Job, Lane, Ticket
from ad_assets.errors import Problem, Transient
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.lake.table import Check, Table
from ad_assets.sources.amazon.api.advertisers import Marketplace
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import report_of
from ad_assets.sources.amazon.reports.v1.budget import Batch
from ad_assets.sources.amazon.reports.v1.fields import query_fields
from ad_assets.sources.amazon.reports.v1.planner import V1Planner
from ad_assets.sources.amazon.reports.v1.quota import Quota

T = TypeVar("T")
IN_FLIGHT = 2
_EMPTY_PART_BYTES = 64
_TOO_LARGE = "002"
_ABOUT_AN_ACCOUNT = re.compile("account authorization denied|400026", re.IGNORECASE)


class _Report(msgspec.Struct, rename="camel"):
    report_id: str
    status: str
    creation_date_time: datetime | None = None
    completed_date_time: datetime | None = None
    completed_report_parts: list[dict[str, Any]] | None = None
    failure_code: str | None = None
    failure_reason: str | None = None
    warnings: list[dict[str, Any]] | None = None

    @property
    def links(self) -> list[str]:
        """Each part has one link, even if it is listed twice."""
        urls = (str(part.get("url", "")) for part in self.completed_report_parts or ())
        return list({url.partition("?")[0]: url for url in urls}.values())


class _Success(msgspec.Struct):
    report: _Report


class _Failure(msgspec.Struct):
    errors: list[dict[str, Any]]


class _MultiStatus(msgspec.Struct):
    success: list[_Success] | None = None
    error: list[_Failure] | None = None


@dataclass
class V1Access:
    """The login, quota and accounts that its v1 reports share."""

    login: Login
    quota: Quota
    profiles: Mapping[str, Profile]
    marketplaces: Mapping[str, Marketplace]

    def call(self, of_type: type[T], region: str, verb: str, body: object) -> T:
        self.quota.wait_turn()
        return self.login.call(of_type, "POST", region, f"/adsApi/v1/{verb}/reports", body)


class V1Job(Job[_Report]):
    """The job for one batch's v1 report."""

    def __init__(self, api: V1Access, batch: Batch, planner: V1Planner) -> None:
        reports = sorted({report_of(item.table) for item in batch.work}, key=lambda report: report.name)
        columns_of = api.login.transport.settings.columns_of
        request = {
            "fields": list(dict.fromkeys(field for r in reports for field in query_fields(r, columns_of(r)))),
            "products": sorted({report.product for report in reports}),
            "accounts": batch.accounts,
        }
        super().__init__(batch.work, fingerprint("v1", api.login.reference, request), batch.span)
        self.request, self.lane = request, Lane(f"v1 {api.login.client_id}", IN_FLIGHT, in_order=True)
        self._api, self.batch, self._planner = api, batch, planner
        self._essential = {field for report in reports for field in query_fields(report, report.requested([]))}
        self._region = api.profiles[batch.work[0].account].region
        self._parts: list[Path] = []
        # A refusal names no account and costs no quota, so ever fewer are tried. The first that pass are all that may.
        accounts = batch.accounts
        self._fewer = (list(some) for n in range(len(accounts) - 1, 0, -1) for some in combinations(accounts, n))
        self._refusal = Problem("Reporting v1 refuses its account. Check the login's rights in Amazon's console.")

    def submit(self) -> str | None:
        if not self.work or self._planner.gives_way(self.batch):
            return None
        self._parts = []
        while self.request["accounts"]:
            try:
                with self._api.quota.one_report(self.batch.priority):
                    return self._only_report("create", self._body()).report_id
            except Refused as refusal:
                if _ABOUT_AN_ACCOUNT.search(refusal.detail):
                    self.request["accounts"], self._refusal = next(self._fewer, []), refusal
                elif not self._drop_refused_fields(refusal):
                    raise
        self._give_up()
        return None

    def poll(self, report_id: str) -> _Report | None:
        report = self._only_report("retrieve", {"reportIds": [report_id]})
        if report.status == "FAILED" and report.failure_code == _TOO_LARGE:
            said = f"One day of {self._who} is too large for a v1 report. Take some tables out of its `reports`."
            self._give_up()
            self.work = [] if self._planner.splits(replace(self.batch, work=self.work)) else self.work
            raise Problem(said)
        if report.status in ("FAILED", "DELETED"):
            cause = (report.failure_reason or f"it ended as {report.status}").rstrip(".")
            raise JobFailed(f"Amazon could not make the v1 report for {self._who}: {cause}. Try again later.")
        return report if report.status == "COMPLETED" else None

    def cancel(self, report_id: str) -> None:
        self._api.call(dict, self._region, "delete", {"reportIds": [report_id]})

    def collect(self, result: _Report, ticket: Ticket, scratch: Path) -> list[Answer]:
        for warning in result.warnings or ():
            said = f"Reporting v1 warns of {warning.get('field')}: {', '.join(warning.get('warningCodes', ()))}."
            if warning.get("field") in self._essential and re.search("NO_PERMISSION|DATE_LIMITED", said):
                raise Problem(f"{said} The figures of {self._who} would be incomplete. Check the login's rights.")
            self.warnings.append(said)
        self._download(result, scratch)
        self._give_up()
        # Each table's archive is whole by itself.
        return [
            Answer(
                table,
                self._manifest(table, result, ticket),
                [shutil.copyfile(part, scratch / uuid.uuid4().hex) for part in self._parts],
                ".json.gz",
            )
            for table in dict.fromkeys(item.table for item in self.work)
        ]

    @property
    def _who(self) -> str:
        return f"profile {', '.join(self.accounts)}"

    def _download(self, result: _Report, scratch: Path) -> None:
        transport, links = self._api.login.transport, result.links
        while len(self._parts) < len(links):
            if self._parts:  # A link may live for only two minutes.
                links = (transport.settings.patiently(partial(self.poll, result.report_id)) or result).links or links
            part = transport.download(links[len(self._parts)], scratch)
            if part.stat().st_size > _EMPTY_PART_BYTES and any(filecmp.cmp(part, p, False) for p in self._parts):
                raise JobFailed(  # The copy may stand in place of another part.
                    f"The v1 report for {self._who} has the same part twice. Try again later.", Check.ROW_COUNT
                )
            self._parts.append(part)

    def _manifest(self, table: Table, result: _Report, ticket: Ticket) -> Manifest:
        made_at = result.completed_date_time or self._api.login.now()
        ordered_at = result.creation_date_time or min(made_at, ticket.submitted_at)
        profiles, marketplaces = self._api.profiles, self._api.marketplaces
        work = [item for item in self.work if item.table is table]
        scopes = [
            Scope(
                item.account,
                days,
                version(rank, made_at, ticket.submitted_at),
                item.policy.input_hash,
                ordered_at.astimezone(profiles[item.account].zone).date(),
            )
            for item in work
            for rank in Rank
            if (days := [day for day in item.days if item.policy.rank(day) is rank])
        ]
        facts = {
            "api": "v1",
            "run_date": str(made_at.astimezone(UTC).date()),
            "report_id": ticket.id,
            "profiles": {
                i.account: profiles[i.account].facts | {"entity": marketplaces[i.account].entity} for i in work
            },
            "entities": sorted({entity for item in self.work for entity in marketplaces[item.account].siblings}),
        }
        return Manifest(scopes=scopes, fetched_at=ordered_at, format="v1", facts=facts | self.request, asked=self.span)

    def _body(self) -> dict[str, Any]:
        products = self.request["products"]
        only = {"field": "adProduct.value", "comparisonOperator": "IN", "not": False, "values": products}
        report = {
            "format": "PARTITIONED_GZIP_JSON",
            "periods": [{"datePeriod": {"startDate": self.span[0], "endDate": self.span[1]}}],
            "query": {"fields": self.request["fields"], "filter": {"on": only}},
        }
        accounts = [{"advertiserAccountId": account} for account in self.request["accounts"]]
        return {"accessRequestedAccounts": accounts, "reports": [report]}

    def _drop_refused_fields(self, refusal: Refused) -> bool:
        """Fields have been renamed before, and one unknown field fails the request."""
        refused = set(re.findall(r"\w+\.\w+", refusal.detail)).intersection(self.request["fields"]) - self._essential
        if refused:
            self.request["fields"] = [field for field in self.request["fields"] if field not in refused]
            self.warnings.append(f"Reporting v1 refuses the field {', '.join(sorted(refused))}, which is left null.")
        return bool(refused)

    def _give_up(self) -> None:
        """Ends the work of the accounts that the request has left out, in this run or in the one that ordered it."""
        left_out = [i for i in self.work if self._api.marketplaces[i.account].account not in self.request["accounts"]]
        self.findings += [self._planner.refused(item, self._refusal) for item in left_out]
        self.work = [item for item in self.work if item not in left_out]

    def _only_report(self, verb: str, body: object) -> _Report:
        """A 207 can carry a failure."""
        outcome = self._api.call(_MultiStatus, self._region, verb, body)
        if outcome.success and not outcome.error:
            return outcome.success[0].report
        listed = [error for failure in outcome.error or () for error in failure.errors]
        errors = "; ".join(f"{error.get('code')} {error.get('message')}" for error in listed)
        said = f"Reporting v1 fails for {self._who}: {errors[:300].rstrip('.') or 'no report came'}."
        if re.search(r"TOO_MANY_REQUESTS|\b429(\d{3})?\b", errors):
            raise Throttled(said)
        if not errors or re.search(r"INTERNAL_ERROR|\b500\d{3}\b", errors):
            raise Transient(f"{said} Try again later.")
        if re.search(r"NOT_FOUND|\b404\d{3}\b", errors):
            raise JobFailed(f"{said} Try again.")
        raise Refused(f"{said} Check the login's rights, or switch the profile off in the settings.", 207, errors)
