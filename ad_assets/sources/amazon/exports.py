"""Snapshots through the Exports API, and the listing of portfolios."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from isal import igzip

from ad_assets.days import CURRENT, now
from ad_assets.engine.calls import JobFailed, NotEnabled, paged
from ad_assets.engine.events import Answer
from ad_assets.engine.jobs import Job, Ticket, VendorQueue
from ad_assets.engine.source import WorkItem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.sources.amazon.catalogue import PRODUCTS
from ad_assets.sources.amazon.client import Login
from ad_assets.sources.amazon.entities import Entity
from ad_assets.sources.amazon.profiles import Profile

_EXPORTS_IN_FLIGHT = 5  # for each endpoint and developer
_PORTFOLIO_TYPE = "application/vnd.spPortfolio.v3+json"


class _Export(msgspec.Struct, rename="camel"):
    export_id: str
    status: str
    url: str | None = None
    generated_at: datetime | None = None
    error: dict[str, Any] | None = None


class _Portfolios(msgspec.Struct, rename="camel"):
    portfolios: list[msgspec.Raw] = []
    total_results: int | None = None
    next_token: str | None = None


class ExportJob(Job[_Export]):
    def __init__(self, login: Login, profile: Profile, entity: Entity, item: WorkItem) -> None:
        super().__init__([item], fingerprint(entity.name, item.account), (item.days[0], item.days[0]))
        self.lane = VendorQueue(f"{entity.name} {login.client_id}", _EXPORTS_IN_FLIGHT)
        # Archived entities come only when they are asked for.
        self.request = {
            "adProductFilter": list(PRODUCTS.values()),
            "stateFilter": ["ENABLED", "PAUSED", "ARCHIVED"],
        }
        self._login, self._profile, self._entity = login, profile, entity

    def submit(self) -> str:
        while True:
            try:
                return self._call("POST", f"/{self._entity.export_path}/export", self.request).export_id
            except NotEnabled as refusal:
                asked = self.request["adProductFilter"]
                allowed = [product for product in asked if product.replace("_", " ") not in str(refusal).upper()]
                if allowed in ([], asked):
                    raise
                self.request["adProductFilter"] = allowed

    def poll(self, report_id: str) -> _Export | None:
        export = self._call("GET", f"/exports/{quote(report_id, safe='')}")
        if export.status == "FAILED":
            cause = " ".join(map(str, (export.error or {}).values())).rstrip(".") or "no reason given"
            raise JobFailed(
                f"Amazon could not make the export for profile {self._profile.profile_id}: {cause}. Try again later."
            )
        return export if export.status == "COMPLETED" and export.url else None

    def collect(self, result: _Export, ticket: Ticket, scratch: Path) -> Answer:
        path = self._login.transport.download(str(result.url), scratch)
        taken_at = (result.generated_at or ticket.submitted_at).astimezone(UTC)
        manifest = Manifest(
            # Under the day on which it was really taken, even if midnight passed after it was ordered.
            scopes=[
                Scope(
                    self._profile.profile_id,
                    [taken_at.date()],
                    version(Rank.VENDOR, taken_at, ticket.submitted_at),
                )
            ],
            fetched_at=ticket.submitted_at,
            format="entities",
            facts={
                "request": self.request,
                "stamp": {"date": str(taken_at.date()), "taken_at": taken_at.isoformat()},
            },
        )
        return Answer(self.table, manifest, [path], ".json.gz")

    def _call(self, method: str, path: str, body: object = None) -> _Export:
        profile, media_type = self._profile, self._entity.media_type
        return self._login.call(_Export, method, profile.region, path, body, profile.profile_id, media_type, media_type)


class PortfoliosJob(Job[bool]):
    """There is nothing to wait for, but the loop spreads the profiles over threads and tries again."""

    def __init__(self, login: Login, profile: Profile, item: WorkItem) -> None:
        super().__init__([item], fingerprint(item.table.name, item.account), (CURRENT, CURRENT))
        self.lane = VendorQueue(f"portfolios {login.reference} {profile.region}", in_flight=4)
        self._login, self._profile = login, profile

    def submit(self) -> str:
        return self._profile.profile_id

    def poll(self, report_id: str) -> bool:
        return True

    def collect(self, result: bool, ticket: Ticket, scratch: Path) -> Answer:
        profile_id, region = self._profile.profile_id, self._profile.region

        def fetch(token: str | None) -> tuple[_Portfolios, str | None]:
            body = {"includeExtendedDataFields": True} | ({"nextToken": token} if token else {})
            arguments = (region, "/portfolios/list", body, profile_id, _PORTFOLIO_TYPE, _PORTFOLIO_TYPE)
            page = self._login.transport.settings.patiently(lambda: self._login.call(_Portfolios, "POST", *arguments))
            return page, page.next_token

        pages = list(paged(f"profile {profile_id}'s portfolios", fetch))
        records = msgspec.json.encode([record for page in pages for record in page.portfolios])
        manifest = Manifest(
            scopes=[Scope(profile_id, [CURRENT], version(Rank.VENDOR, now()))],
            fetched_at=now(),
            format="entities",
            facts={"stamp": {}},
            rows=pages[0].total_results,
        )
        return Answer(self.table, manifest, [igzip.compress(records)], ".json.gz")
