"""Snapshots through the Exports API, and the listing of portfolios."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from isal import igzip

from ad_assets.days import CURRENT
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.reports.calls import JobFailed, NotEnabled, paged
from ad_assets.engine.reports.job import Job, Lane, Ticket
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import PRODUCTS
from ad_assets.sources.amazon.entities.tables import SNAPSHOTS, Entity

_EXPORTS_IN_FLIGHT = 5  # The limit holds for each endpoint and developer.
_PORTFOLIO_TYPE = "application/vnd.spPortfolio.v3+json"
_TARGET_FILTERS: dict[str, list[Any]] = {"negativeFilter": [True, False], "targetLevelFilter": ["AD_GROUP", "CAMPAIGN"]}
_Filters = dict[str, list[Any]]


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


class ExportJob(Job[bool]):
    """The job that takes one profile's snapshot of one kind of entity, in several exports if one is too large."""

    def __init__(self, login: Login, profile: Profile, entity: Entity, item: WorkItem) -> None:
        super().__init__([item], fingerprint(entity.name, item.account), (item.days[0], item.days[0]))
        self.lane = Lane(f"{entity.name} {login.client_id}", _EXPORTS_IN_FLIGHT)
        # Archived entities come only when they are asked for.
        self.request = {
            "adProductFilter": list(PRODUCTS.values()),
            "stateFilter": ["ENABLED", "PAUSED", "ARCHIVED"],
        }
        self._login, self._profile, self._entity = login, profile, entity
        self._parts: list[tuple[_Filters, str]] = []
        """Each part has its export's id, once it has one. One that times out is split."""
        self._finished = 0

    def submit(self) -> str:
        self._parts, self._finished = [], 0
        while True:
            try:
                return self._order(self.request)
            except Refused as refusal:
                if not refusal.names_product:
                    raise
                asked = self.request["adProductFilter"]
                allowed = [product for product in asked if product.replace("_", " ") not in refusal.detail.upper()]
                if allowed in ([], asked):
                    raise NotEnabled(str(refusal)) from None
                self.request["adProductFilter"] = allowed

    def poll(self, report_id: str) -> bool | None:
        """The parts are made one after another, so that the job holds only one of Amazon's places."""
        self._parts = self._parts or [(self.request, report_id)]
        while (index := self._finished) < len(self._parts):
            filters, export_id = self._parts[index]
            export_id = export_id or self._order(filters)
            self._parts[index] = filters, export_id
            export = self._status(export_id)
            error = export.error or {}
            if export.status == "COMPLETED" and export.url:
                self._finished += 1
            elif export.status != "FAILED":
                return None
            elif error.get("errorCode") == "TIMED_OUT" and (smaller := self._split(filters)):
                self._parts[index : index + 1] = [(each, "") for each in smaller]
            else:
                cause = " ".join(map(str, error.values())).rstrip(".") or "no reason given"
                raise JobFailed(
                    f"Amazon could not make the export for profile {self._profile.profile_id}: {cause}. "
                    "Try again later."
                )
        return True

    def collect(self, result: bool, ticket: Ticket, scratch: Path) -> Answer:
        transport, paths = self._login.transport, []
        for _, export_id in self._parts:  # An early part's link may have expired.
            export = transport.settings.patiently(partial(self._status, export_id))
            paths.append(transport.download(str(export.url), scratch))
        taken_at = (export.generated_at or self._login.now()).astimezone(UTC)
        manifest = Manifest(
            # It goes under the day on which it was really taken, even if midnight passed after it was ordered.
            scopes=[
                Scope(
                    self._profile.profile_id,
                    [taken_at.date()],
                    version(Rank.VENDOR, taken_at, ticket.submitted_at),
                )
            ],
            fetched_at=taken_at,
            format="entities",
            facts={
                "request": self.request,
                "stamp": {"date": str(taken_at.date()), "taken_at": taken_at.isoformat()},
            },
        )
        return Answer(self.table, manifest, paths, ".json.gz")

    def _order(self, filters: _Filters) -> str:
        return self._call("POST", f"/{self._entity.export_path}/export", filters).export_id

    def _status(self, export_id: str) -> _Export:
        return self._call("GET", f"/exports/{quote(export_id, safe='')}")

    def _split(self, filters: _Filters) -> list[_Filters]:
        """Splits by the first filter that still has several values. Together the parts hold each entity once."""
        choices = (_TARGET_FILTERS if self._entity is SNAPSHOTS["targets"] else {}) | filters
        name = next((name for name in (*filters, *choices) if len(choices[name]) > 1), None)
        return [filters | {name: [value]} for value in choices[name]] if name else []

    def _call(self, method: str, path: str, body: object = None) -> _Export:
        profile, media_type = self._profile, self._entity.media_type
        return self._login.call(_Export, method, profile.region, path, body, profile.profile_id, media_type, media_type)


class PortfoliosJob(Job[bool]):
    """The job that lists one profile's portfolios. It waits for nothing, but the loop gives it threads and retries."""

    def __init__(self, login: Login, profile: Profile, item: WorkItem) -> None:
        super().__init__([item], fingerprint(item.table.name, item.account), (CURRENT, CURRENT))
        self.lane = Lane(f"portfolios {login.reference} {profile.region}", in_flight=4)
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
        moment = self._login.now()
        manifest = Manifest(
            scopes=[Scope(profile_id, [CURRENT], version(Rank.VENDOR, moment))],
            fetched_at=moment,
            format="entities",
            facts={"stamp": {}},
            rows=pages[0].total_results,
        )
        return Answer(self.table, manifest, [igzip.compress(records)], ".json.gz")
