"""Reporting API v1: reports for advertiser accounts, each of which may span several marketplaces."""

import csv
import io
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Annotated, Literal

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon import query_v1
from ad_assets.sandbox.amazon.auth import HOST, AmazonAuth
from ad_assets.sandbox.amazon.downloads import Downloads, gzip_json
from ad_assets.sandbox.amazon.query_v1 import ONE, Invalid, Order
from ad_assets.sandbox.backend import Backend, Job, RateLimit, Slots, State
from ad_assets.sandbox.faults import Effect
from ad_assets.sandbox.figures import Row
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, Strict, without_nulls
from ad_assets.sandbox.world import Login, Profile

MAX_ACCOUNTS = 5


class _AccountQuery(Strict):
    is_global_account_filter: dict[Literal["include"], Annotated[list[bool], ONE]] | None = None
    advertiser_account_id_filter: dict[Literal["include"], list[str]] | None = None
    max_results: Annotated[int, msgspec.Meta(ge=10, le=100)] = 100
    next_token: str = ""


class _AccountReference(Strict):
    advertiser_account_id: str


class _Creation(Strict):
    access_requested_accounts: Annotated[list[_AccountReference], msgspec.Meta(min_length=1)]
    reports: Annotated[list[Order], ONE]


class _Lookup(Strict):
    report_ids: Annotated[list[str], ONE]


@dataclass
class _Report:
    id: str
    login: Login
    order: Order
    job: Job[list[bytes]]
    effect: Effect | None
    is_too_large: bool


class ReportsV1:
    """The simulated Reporting API v1."""

    def __init__(self, backend: Backend, auth: AmazonAuth, downloads: Downloads) -> None:
        self._backend, self._auth, self._downloads = backend, auth, downloads
        self._reports: dict[str, _Report] = {}
        self._slots, self._per_second, self._per_day = Slots(), RateLimit(), RateLimit(86_400)
        base = f"{HOST}/adsApi/v1"
        self.routes = [Route("amazon.v1.accounts", "POST", f"{base}/query/advertiserAccounts", self._list)] + [
            Route(f"amazon.v1.{verb}", "POST", f"{base}/{verb}/reports", partial(self._multi_status, handler))
            for verb, handler in [
                ("create", self._create),
                ("retrieve", self._retrieve),
                ("delete", self._delete),
            ]
        ]

    def _login(self, request: Request) -> Login:
        login = self._auth.login(request, "Amazon-Ads-ClientId")
        if request.headers.get_content_type() != "application/json":
            raise _refuse(400, "Content-Type must be application/json")
        return login

    def _accounts(self, login: Login) -> dict[str, list[Profile]]:
        accounts = defaultdict(list)
        for profile in self._backend.world.profiles_of(login):
            accounts[profile.account_id].append(profile)
        return accounts | {each.id: [each] for each in self._backend.world.advertisers if login in each.logins}

    def _list(self, request: Request) -> Response:
        login, query = self._login(request), request.parse(_AccountQuery, _refuse)
        [is_global] = (query.is_global_account_filter or {}).get("include", [True])
        ids = (query.advertiser_account_id_filter or {}).get("include")
        records = [
            record
            for record in map(_account_record, self._accounts(login).values())
            if record["isGlobalAccount"] == is_global and (not ids or record["advertiserAccountId"] in ids)
        ]
        if not is_global and not query.next_token:
            request.effect = request.effect or "empty_page"  # Amazon calls an empty page normal here.
        listing = f"{login.client_id} {is_global}"
        page, token = self._backend.page(request, records, query.max_results, query.next_token, listing, _refuse)
        return Response(without_nulls({"advertiserAccounts": page, "nextToken": token}))

    def _multi_status(self, handler: Callable[[Request, Login], Row], request: Request) -> Response:
        login = self._login(request)
        if not self._per_second.allows(login, self._backend.behaviour.v1_quota.per_second):
            raise _refuse(429, "Too many requests")
        try:
            return Response({"success": [{"index": 0, "report": handler(request, login)}], "error": None}, 207)
        except Invalid as invalid:
            if invalid.code == "BAD_REQUEST":
                raise Refusal(400, {"code": str(invalid.number), "message": invalid.message}) from None
            error = {"code": invalid.code, "message": f"{invalid.number}: {invalid.message}"}
            return Response({"success": [], "error": [{"index": 0, "errors": [error]}]}, 207)

    def _create(self, request: Request, login: Login) -> Row:
        creation, accounts = request.parse(_Creation, _refuse), self._accounts(login)
        ids = dict.fromkeys(account.advertiser_account_id for account in creation.access_requested_accounts)
        if len(ids) > MAX_ACCOUNTS:
            raise Invalid(400019, f"A report covers at most {MAX_ACCOUNTS} accounts")
        if ids.keys() - (accounts.keys() - self._backend.behaviour.v1_refused_accounts):
            cause = "Bulk account authorization denied: DENY"
            raise _refuse(401, f"Unauthorized exception while handling 3P Multi-Accounts Request: {cause}")
        profiles = [profile for account_id in ids for profile in accounts[account_id]]
        [order], quota = creation.reports, self._backend.behaviour.v1_quota
        query_v1.check(order, profiles, self._backend.behaviour.refused_columns)
        if self._slots.full(login, quota.in_progress):
            raise _refuse(429, "Too many reports are in progress")
        if not self._per_day.allows(login, quota.per_day):
            raise _refuse(429, "The daily quota of reports is used up")
        parts = partial(self._parts, order, profiles)
        job = self._backend.job(request, [profile.id for profile in profiles], parts)
        self._slots.take(login, job)
        period, largest = order.periods[0].date_period, self._backend.behaviour.v1_most_account_days
        is_too_large = len(ids) * ((period.end_date - period.start_date).days + 1) > largest
        report = _Report(str(uuid.uuid4()), login, order, job, request.effect, is_too_large)
        self._reports[report.id] = report
        return self._record(report, "PENDING")

    def _retrieve(self, request: Request, login: Login) -> Row:
        report = self._find(request, login)
        return self._record(report, report.job.state)

    def _delete(self, request: Request, login: Login) -> Row:
        report = self._find(request, login)
        report.job.cancelled = True
        return self._record(report, report.job.state)

    def _find(self, request: Request, login: Login) -> _Report:
        report = self._reports.get(request.parse(_Lookup, _refuse).report_ids[0])
        if not report or report.login != login:
            raise Invalid(404001, "Report not found", "NOT_FOUND")
        return report

    def _parts(self, order: Order, profiles: list[Profile], moment: datetime) -> list[bytes]:
        rows: list[Row] = []
        for profile in profiles:
            found = query_v1.rows(self._backend.world, order, profile, moment, self._backend.behaviour.v1_has_legacy)
            rows += self._backend.faults.edit("amazon.v1", profile.id, found)
        size = self._backend.behaviour.v1_part_rows if "PARTITIONED" in order.format else len(rows) + 1
        encode = _csv if "CSV" in order.format else gzip_json
        return [encode(rows[start : start + size]) for start in range(0, len(rows), size)]

    def _record(self, report: _Report, state: State) -> Row:
        job = report.job
        record = msgspec.to_builtins(report.order) | {
            "reportId": report.id,
            "status": state,
            "creationDateTime": clock.timestamp(job.created),
            "lastUpdatedDateTime": clock.timestamp(job.finished if state == "COMPLETED" else job.created),
        }
        if job.cancelled or (state == "COMPLETED" and report.effect == "delete"):
            record["status"] = "DELETED"
        elif state == "COMPLETED" and report.is_too_large:
            record |= {"status": "FAILED", "failureCode": "002", "failureReason": "The report is too large"}
        elif state == "FAILED":
            record |= {"failureCode": "001", "failureReason": "Internal error"}
        elif state == "COMPLETED":
            record |= {"completedDateTime": clock.timestamp(job.finished), "completedReportParts": []}
            for index, part in enumerate(job.result):
                url, expiry = self._downloads.sign("v1", report.login.client_id, f"{report.id}-{index}", part)
                link = {"url": url, "sizeInBytes": len(part), "urlExpirationDateTime": expiry}
                record["completedReportParts"].append(link)
            if report.effect == "twice":
                record["completedReportParts"] += record["completedReportParts"][:1]
        return record


def _refuse(status: int, message: str) -> Refusal:
    return Refusal(status, {"code": HTTPStatus(status).name, "message": message})


def _account_record(profiles: list[Profile]) -> Row:
    first = profiles[0]
    record: Row = {
        "advertiserAccountId": first.account_id,
        "displayName": first.name,
        "isGlobalAccount": first.account_id.startswith("amzn1.ads-account.g."),
        "businessDetails": [{"name": "Pixel Harbor Games"}],
        "status": {"statusCode": "APPROVED", "statusMessage": "The account is active"},
        "alternateIds": [
            {"countryCode": profile.iso_country, "entityId": profile.entity_id, "profileId": profile.id}
            for profile in profiles
        ],
    }
    if first.type == "dsp":
        record["alternateIds"] = [{"dspAdvertiserId": first.id, "region": first.region}]
        record |= {"currencyCode": first.currency, "timeZoneIana": first.time_zone}
    return record


def _csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
