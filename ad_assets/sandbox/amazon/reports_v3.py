"""Reporting v3: one profile and one report type at a time."""

import uuid
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Annotated, Literal

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon.auth import HOST, AmazonAuth
from ad_assets.sandbox.amazon.catalogue import CATALOGUE, ReportType, find_table
from ad_assets.sandbox.amazon.downloads import Downloads, gzip_json
from ad_assets.sandbox.amazon.performance import Performance
from ad_assets.sandbox.amazon.segments import DESCRIPTIONS, Segment
from ad_assets.sandbox.backend import Backend, Job, Slots, State
from ad_assets.sandbox.campaigns import SB, SD, SP, ST
from ad_assets.sandbox.figures import Row, days_between, to_rows
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, Strict, to_json
from ad_assets.sandbox.world import Login, Profile

_REQUEST_TYPE = "application/vnd.createasyncreportrequest.v3+json"
_REFUSALS = {
    SP: (403, "Advertiser is not authorized for Sponsored Products."),
    SB: (400, "Advertisers of this kind do not have access to Sponsored Brands functionality"),
    SD: (403, "Advertiser is not authorized for Sponsored Display."),
    ST: (400, "This ad product is not offered to the advertiser"),
}


class _Filter(Strict):
    field: str
    values: list[str]


class Configuration(Strict):
    """The type, columns and filters of a v3 report."""

    ad_product: str
    report_type_id: str
    group_by: list[str]
    columns: Annotated[list[str], msgspec.Meta(min_length=1)]
    time_unit: Literal["DAILY", "SUMMARY"]
    format: Literal["GZIP_JSON"]
    filters: list[_Filter] | None = None


class Order(Strict):
    """The body of a request for a v3 report."""

    start_date: date
    end_date: date
    configuration: Configuration
    name: str | None = None


@dataclass
class _Report:
    id: str
    profile_id: str
    order: Order
    job: Job[bytes]


class ReportsV3:
    """The simulated Reporting v3."""

    def __init__(self, backend: Backend, auth: AmazonAuth, downloads: Downloads) -> None:
        self._backend, self._auth, self._downloads = backend, auth, downloads
        self._reports: dict[str, _Report] = {}
        self._latest: dict[bytes, _Report] = {}  # The key is what makes two requests duplicates.
        self._slots = Slots()
        self.routes = [
            Route("amazon.v3.create", "POST", f"{HOST}/reporting/reports", self._create),
            Route("amazon.v3.status", "GET", f"{HOST}/reporting/reports/(?P<id>[^/]+)", self._status),
            Route("amazon.v3.delete", "DELETE", f"{HOST}/reporting/reports/(?P<id>[^/]+)", self._delete),
        ]

    def _scope(self, request: Request) -> tuple[Login, Profile]:
        if clock.now().date() > self._backend.behaviour.v3_last_day:
            raise _refuse(404, "Reporting v3 has been shut off")
        return self._auth.scope(request)

    def _create(self, request: Request) -> Response:
        login, profile = self._scope(request)
        if request.headers.get_content_type() not in (_REQUEST_TYPE, "application/json"):
            raise _refuse(400, f"Content-Type must be {_REQUEST_TYPE}")
        order = request.parse(Order, _refuse)
        table = self._check(order, profile)
        identity = to_json([profile.id, order.start_date, order.end_date, order.configuration])
        if (twin := self._latest.get(identity)) and twin.job.running:
            raise _refuse(425, f"The Request is a duplicate of : {twin.id}")
        queue = login, profile.region
        if self._slots.full(queue, self._backend.behaviour.reports_in_flight):
            raise _refuse(429, "Throttled")
        job = self._backend.job(request, [profile.id], partial(self._file, table, profile, order))
        self._slots.take(queue, job)
        report = _Report(str(uuid.uuid4()), profile.id, order, job)
        self._reports[report.id] = self._latest[identity] = report
        return Response(self._record(report, "PENDING"))

    def _status(self, request: Request) -> Response:
        report = self._find(request)
        return Response(self._record(report, report.job.state))

    def _delete(self, request: Request) -> Response:
        report = self._reports.pop(self._find(request).id)
        report.job.cancelled = True
        return Response({"code": "200", "detail": "Report deleted", "reportId": report.id})

    def _find(self, request: Request) -> _Report:
        _, profile = self._scope(request)
        report = self._reports.get(request.path["id"])
        if not report or report.profile_id != profile.id:
            raise _refuse(404, "Report not found")
        return report

    def _check(self, order: Order, profile: Profile) -> str:
        """Returns the table that the order is for, if Amazon would take it."""
        config = order.configuration
        table = find_table(config.ad_product, config.report_type_id, config.group_by)
        if table is None:
            raise _refuse(400, "configuration adProduct, reportTypeId and groupBy do not name a report type")
        if config.ad_product not in profile.products:
            raise _refuse(*self._backend.behaviour.product_refusal or _REFUSALS[config.ad_product])
        self._check_dates(order, CATALOGUE[table], profile)
        self._check_columns(config, CATALOGUE[table])
        return table

    def _check_dates(self, order: Order, kind: ReportType, profile: Profile) -> None:
        days = (order.end_date - order.start_date).days + 1
        if days < 1:
            raise _refuse(400, "startDate must not be after endDate")
        if days > kind.max_days:
            raise _refuse(
                400,
                f"startDate to endDate range ({days} days) must not exceed maximum range ({kind.max_days} days)",
            )
        retention = self._backend.behaviour.retention_days.get(kind.type_id, kind.retention_days)
        earliest = clock.local_date(profile.time_zone) - timedelta(days=retention)
        if order.start_date < earliest:
            raise _refuse(
                400,
                f"startDate ({order.start_date}) must be equal to or after "
                f"report type data retention start date ({earliest})",
            )

    def _check_columns(self, config: Configuration, kind: ReportType) -> None:
        allowed = [name for name in kind.columns if name not in self._backend.behaviour.refused_columns]
        if config.time_unit == "SUMMARY":
            allowed = ["startDate", "endDate", *(name for name in allowed if name != "date")]
        if invalid := [name for name in config.columns if name not in allowed]:
            raise _refuse(
                400,
                f"configuration columns includes invalid values: ({', '.join(invalid)}). "
                f"Allowed values: ({', '.join(allowed)})",
            )
        for wanted in config.filters or []:
            if not wanted.values or not set(wanted.values) <= set(kind.filters.get(wanted.field, [])):
                raise _refuse(400, f"configuration filters includes invalid fields or values: ({wanted.field})")

    def _file(self, table: str, profile: Profile, order: Order, moment: datetime) -> bytes:
        kind, config = CATALOGUE[table], order.configuration

        def keep(segment: Segment) -> bool:
            return all(DESCRIPTIONS[wanted.field](segment) in wanted.values for wanted in config.filters or [])

        days = days_between(order.start_date, order.end_date)
        performance = Performance(self._backend.world, profile, kind.product, days, moment)
        rollup = performance.rollup(kind.grain, daily=config.time_unit == "DAILY", keep=keep)
        dates = {"date": str, "startDate": lambda _: str(days[0]), "endDate": lambda _: str(days[-1])}
        columns = {
            name: rollup.by_day(dates[name]) if name in dates else performance.column(rollup, name)
            for name in config.columns
        }
        return gzip_json(self._backend.faults.edit(f"amazon.{table}", profile.id, to_rows(columns)))

    def _record(self, report: _Report, state: State) -> Row:
        job, done = report.job, state == "COMPLETED"
        url = expiry = None
        if done:
            url, expiry = self._downloads.sign("v3", report.profile_id, f"{report.id}.json.gz", job.result)
        return msgspec.to_builtins(report.order) | {
            "reportId": report.id,
            "status": state,
            "createdAt": clock.timestamp(job.created),
            "updatedAt": clock.timestamp(job.finished if done else job.created),
            "generatedAt": clock.timestamp(job.finished) if done else None,
            "fileSize": len(job.result) if done else None,
            "url": url,
            "urlExpiresAt": expiry,
            "failureReason": "Report generation failed: internal error" if state == "FAILED" else None,
        }


def _refuse(status: int, detail: str) -> Refusal:
    return Refusal(status, {"code": str(status), "detail": detail})
