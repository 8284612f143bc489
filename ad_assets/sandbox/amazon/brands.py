"""Sponsored Brands' own list of campaigns, and what is left of Reporting v2, which alone has the legacy ones."""

import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Literal

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon.auth import HOST, AmazonAuth
from ad_assets.sandbox.amazon.downloads import Downloads, gzip_json
from ad_assets.sandbox.amazon.performance import Performance
from ad_assets.sandbox.backend import Backend, Job
from ad_assets.sandbox.campaigns import CREATED, SB, Campaign
from ad_assets.sandbox.figures import Row, to_rows
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, Strict, without_nulls
from ad_assets.sandbox.world import Profile

_CAMPAIGNS_TYPE = "application/vnd.sbcampaignresource.v4+json"
_RETENTION = timedelta(days=60)
_V3_NAMES = {name: name for name in ("campaignId", "campaignName", "impressions", "clicks", "cost")} | {
    "attributedSales14d": "sales",
    "attributedConversions14d": "purchases",
}


class _CampaignQuery(Strict):
    state_filter: dict[Literal["include"], list[Literal["ENABLED", "PAUSED", "ARCHIVED"]]] | None = None
    include_extended_data_fields: bool = False
    max_results: int = 100
    next_token: str = ""


class _Order(Strict):
    report_date: str
    metrics: str
    creative_type: Literal["all"]


@dataclass
class _Report:
    profile_id: str
    job: Job[bytes]


class Brands:
    """The simulated list of Sponsored Brands campaigns, and Reporting v2."""

    def __init__(self, backend: Backend, auth: AmazonAuth, downloads: Downloads) -> None:
        self._backend, self._auth, self._downloads = backend, auth, downloads
        self._reports: dict[str, _Report] = {}
        self.routes = [
            Route("amazon.sb.campaigns", "POST", f"{HOST}/sb/v4/campaigns/list", self._list),
            Route("amazon.v2.create", "POST", f"{HOST}/v2/hsa/campaigns/report", self._create),
            Route("amazon.v2.status", "GET", f"{HOST}/v2/reports/(?P<id>[^/]+)", self._status),
            Route("amazon.v2.location", "GET", f"{HOST}/v1/reports/(?P<id>[^/]+)/download", self._locate),
        ]

    def _list(self, request: Request) -> Response:
        _, profile = self._auth.scope(request, reporting=False)
        _check_product(profile)
        if not request.headers["Content-Type"] == request.headers["Accept"] == _CAMPAIGNS_TYPE:
            raise _refuse(415, f"Content-Type and Accept must be {_CAMPAIGNS_TYPE}")
        query = request.parse(_CampaignQuery, _refuse)
        states = (query.state_filter or {}).get("include", ["ENABLED", "PAUSED"])
        records = [
            _campaign_record(campaign, query.include_extended_data_fields)
            for campaign in profile.campaigns
            if campaign.product == SB and campaign.state in states
        ]
        size = min(query.max_results, 100)
        page, token = self._backend.page(request, records, size, query.next_token, profile.id, _refuse)
        body = without_nulls({"campaigns": page, "totalCount": len(records), "nextToken": token})
        return Response(body, content_type=_CAMPAIGNS_TYPE)

    def _scope(self, request: Request) -> Profile:
        if clock.now().date() > self._backend.behaviour.v3_last_day:
            raise _refuse(404, "Reporting v2 has been shut off")
        return self._auth.scope(request)[1]

    def _create(self, request: Request) -> Response:
        profile, order = self._scope(request), request.parse(_Order, _refuse)
        _check_product(profile)
        day, today = date.fromisoformat(order.report_date), clock.local_date(profile.time_zone)
        if not order.report_date.isdecimal() or not today - _RETENTION <= day <= today:
            raise _refuse(400, "reportDate must be YYYYMMDD, and within the last 60 days")
        if unknown := set(metrics := order.metrics.split(",")) - _V3_NAMES.keys():
            raise _refuse(400, f"Unknown metrics, or not simulated: {sorted(unknown)}")
        report_id = f"amzn1.clicksAPI.v1.{uuid.uuid4()}"
        job = self._backend.job(request, [profile.id], partial(self._file, profile, day, metrics))
        self._reports[report_id] = _Report(profile.id, job)
        return Response({"reportId": report_id, "recordType": "campaign", "status": "IN_PROGRESS"}, 202)

    def _find(self, request: Request) -> _Report:
        profile, report = self._scope(request), self._reports.get(request.path["id"])
        if not report or report.profile_id != profile.id:
            raise _refuse(404, "Report not found")
        return report

    def _status(self, request: Request) -> Response:
        state, report_id = self._find(request).job.state, request.path["id"]
        record = {
            "reportId": report_id,
            "status": {"COMPLETED": "SUCCESS", "FAILED": "FAILURE"}.get(state, "IN_PROGRESS"),
        }
        location = f"{self._backend.url}/amazon/{request.path['region']}/v1/reports/{report_id}/download"
        return Response(record | ({"location": location} if state == "COMPLETED" else {}))

    def _locate(self, request: Request) -> Response:
        report = self._find(request)
        url, _ = self._downloads.sign("v2", report.profile_id, request.path["id"], report.job.result)
        return Response(b"", 307, headers={"Location": url})

    def _file(self, profile: Profile, day: date, metrics: list[str], moment: datetime) -> bytes:
        """Every campaign has a row, the newer ones and the idle ones too."""
        active: list[Row] = []
        for legacy in (False, True):
            performance = Performance(self._backend.world, profile, SB, [day], moment, legacy)
            rollup = performance.rollup(["campaignId"])
            active += to_rows({name: performance.column(rollup, v3_name) for name, v3_name in _V3_NAMES.items()})
        rows = {
            campaign.id: dict.fromkeys(_V3_NAMES, 0) | {"campaignId": campaign.id, "campaignName": campaign.name}
            for campaign in profile.campaigns
            if campaign.product == SB
        } | {row["campaignId"]: row for row in active}
        asked = [{name: row[name] for name in metrics} for row in rows.values()]
        return gzip_json(self._backend.faults.edit("amazon.sb_legacy_campaigns", profile.id, asked))


def _check_product(profile: Profile) -> None:
    if SB not in profile.products:
        raise _refuse(401, "Not authorized to access this advertiser")


def _campaign_record(campaign: Campaign, extended: bool) -> Row:
    updated = datetime.fromisoformat(CREATED).replace(tzinfo=UTC)
    return without_nulls(
        {
            "campaignId": str(campaign.id),
            "name": campaign.name,
            "state": campaign.state,
            "isMultiAdGroupsEnabled": not campaign.legacy,
            "extendedData": {"lastUpdateDate": updated.timestamp() * 1000} if extended else None,
        }
    )


def _refuse(status: int, details: str) -> Refusal:
    return Refusal(status, {"code": str(status), "details": details})
