"""The Exports API: a profile's entities as they stand."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Literal

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon.auth import HOST, AmazonAuth
from ad_assets.sandbox.amazon.downloads import Downloads, gzip_json
from ad_assets.sandbox.amazon.export_records import KINDS, records
from ad_assets.sandbox.backend import Backend, Job, Slots
from ad_assets.sandbox.figures import Row
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, Strict
from ad_assets.sandbox.world import Profile

_KEPT_FOR = timedelta(hours=24)
_SOME = msgspec.Meta(min_length=1)
Product = Literal["SPONSORED_PRODUCTS", "SPONSORED_BRANDS", "SPONSORED_DISPLAY"]


class _Filters(Strict):
    ad_product_filter: Annotated[tuple[Product, ...], _SOME] = ()
    state_filter: Annotated[tuple[Literal["ENABLED", "PAUSED", "ARCHIVED"], ...], _SOME] = (
        "ENABLED",
        "PAUSED",
    )

    def passes(self, record: Row) -> bool:
        return all(not wanted or value in wanted for wanted, value in self.tests(record))

    def tests(self, record: Row) -> list[tuple[tuple, object]]:
        return [(self.ad_product_filter, record["adProduct"]), (self.state_filter, record["state"])]


class _TargetFilters(_Filters):
    negative_filter: Annotated[tuple[bool, ...], _SOME] = ()
    target_level_filter: Annotated[tuple[Literal["AD_GROUP", "CAMPAIGN"], ...], _SOME] = ()
    target_type_filter: Annotated[tuple[str, ...], _SOME] = ()

    def tests(self, record: Row) -> list[tuple[tuple, object]]:
        return [
            *super().tests(record),
            (self.negative_filter, record["negative"]),
            (self.target_level_filter, "AD_GROUP" if "adGroupId" in record else "CAMPAIGN"),
            (self.target_type_filter, record["targetType"]),
        ]


@dataclass
class _Export:
    profile_id: str
    media_type: str
    job: Job[bytes]
    too_large: bool


class Exports:
    """The simulated Exports API."""

    def __init__(self, backend: Backend, auth: AmazonAuth, downloads: Downloads) -> None:
        self._backend, self._auth, self._downloads = backend, auth, downloads
        self._exports: dict[str, _Export] = {}
        self._slots = Slots()
        self.routes = [Route("amazon.exports.status", "GET", f"{HOST}/exports/(?P<id>[^/]+)", self._status)]
        for kind in KINDS:
            path = f"{HOST}/{kind.replace('_g', 'G')}/export"
            self.routes.append(Route("amazon.exports.create", "POST", path, partial(self._create, kind)))

    def _create(self, kind: str, request: Request) -> Response:
        login, profile = self._auth.scope(request, reporting=False)
        media_type = f"application/vnd.{kind.replace('_', '')}export.v1+json"
        if not request.headers.get_content_type() == request.headers["Accept"] == media_type:
            raise _refuse(406, f"Content-Type and Accept must be {media_type}")
        filters = request.parse(_TargetFilters if kind == "targets" else _Filters, _refuse)
        if self._slots.full((login, kind), self._backend.behaviour.exports_in_flight):
            raise _refuse(429, "Too many exports are in progress")
        job = self._backend.job(request, [profile.id], partial(self._file, kind, profile, filters))
        self._slots.take((login, kind), job)
        export_id = secrets.token_urlsafe(38)
        limit = self._backend.behaviour.largest_export
        too_large = limit is not None and sum(map(filters.passes, records(kind, profile))) > limit
        self._exports[export_id] = _Export(profile.id, media_type, job, too_large)
        # The examples say IN_PROGRESS and the specification PROCESSING, so a client meets both.
        return Response({"exportId": export_id, "status": "IN_PROGRESS"}, 202, media_type)

    def _status(self, request: Request) -> Response:
        _, profile = self._auth.scope(request)
        export_id = request.path["id"]
        export = self._exports.get(export_id)
        if not export or export.profile_id != profile.id or clock.now() > export.job.finished + _KEPT_FOR:
            raise _refuse(404, "Export not found")
        if request.headers["Accept"] != export.media_type:
            raise _refuse(406, f"Accept must be {export.media_type}")
        job, state = export.job, export.job.state
        record: Row = {
            "exportId": export_id,
            "status": "PROCESSING" if state == "PENDING" else state,
            "createdAt": clock.timestamp(job.created),
        }
        if state == "FAILED":
            record["error"] = {"errorCode": "INTERNAL_ERROR", "message": "The export could not be generated"}
        elif state == "COMPLETED" and export.too_large:
            record |= {"status": "FAILED", "error": {"errorCode": "TIMED_OUT", "message": "The export timed out"}}
        elif state == "COMPLETED":
            url, expiry = self._downloads.sign("exports", profile.id, export_id, job.result)
            record |= {"url": url, "urlExpiresAt": expiry, "fileSize": len(job.result)}
            record["generatedAt"] = clock.timestamp(job.finished)
        return Response(record, content_type=export.media_type)

    def _file(self, kind: str, profile: Profile, filters: _Filters, moment: datetime) -> bytes:
        rows = [record for record in records(kind, profile) if filters.passes(record)]
        return gzip_json(self._backend.faults.edit(f"amazon.{kind}_snapshot", profile.id, rows))


def _refuse(status: int, message: str) -> Refusal:
    return Refusal(status, {"message": message})
