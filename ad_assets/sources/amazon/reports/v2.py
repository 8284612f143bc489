"""Legacy Sponsored Brands campaigns. v3 leaves them out, so they come a day at a time from what is left of v2."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import partial, reduce
from pathlib import Path
from urllib.parse import quote

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import DAY
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.reports.calls import JobFailed, paged
from ad_assets.engine.reports.job import Job, Lane, Ticket
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import Rejected, convert, stamp
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.lake.table import Check, Table
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.json_array import Records
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.api.records import FIGURE, TEXT, flat_rows
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.reports.refusals import Refusals
from ad_assets.sources.amazon.reports.rows import Facts, table_rows

LEGACY = report_types()["sb_legacy_campaigns"]
_BRANDS = report_types()["sb_campaigns"].table
_CAMPAIGNS_TYPE = "application/vnd.sbcampaignresource.v4+json"
_IN_FLIGHT = 20
_DAYS_COMPARED = 3
_ATTRIBUTION_WINDOW = 14 * DAY
_V3_NAMES = {"attributedSales14d": "sales", "attributedConversions14d": "purchases"}
_TYPES = dict.fromkeys(("campaignId", "campaignName"), TEXT) | dict.fromkeys(
    ("impressions", "clicks", "cost", *_V3_NAMES), FIGURE
)


class _Dates(msgspec.Struct, rename="camel"):
    last_update_date: float | None = None


class _Campaign(msgspec.Struct, rename="camel"):
    campaign_id: str
    state: str = "ENABLED"
    is_multi_ad_groups_enabled: bool = False
    extended_data: _Dates | None = None

    @property
    def last_day(self) -> date:
        """It can have figures until this day. It stopped by its last update, but sales are dated to the purchase."""
        updated = self.extended_data and self.extended_data.last_update_date
        if self.state == "ENABLED" or not updated:
            return date.max
        return datetime.fromtimestamp(updated / 1000, UTC).date() + DAY + _ATTRIBUTION_WINDOW


class _Campaigns(msgspec.Struct, rename="camel"):
    campaigns: list[_Campaign]
    next_token: str | None = None


class _Status(msgspec.Struct, rename="camel"):
    report_id: str
    status: str
    status_details: str | None = None
    location: str | None = None


def list_legacy_campaigns(login: Login, profile: Profile) -> dict[str, date]:
    """Returns each legacy campaign's id, with the last day on which it can have figures."""

    def fetch(token: str | None) -> tuple[list[_Campaign], str | None]:
        body = {"stateFilter": {"include": ["ENABLED", "PAUSED", "ARCHIVED"]}, "includeExtendedDataFields": True}
        body |= {"nextToken": token} if token else {}
        arguments = (
            profile.region,
            "/sb/v4/campaigns/list",
            body,
            profile.profile_id,
            _CAMPAIGNS_TYPE,
            _CAMPAIGNS_TYPE,
        )
        page = login.transport.settings.patiently(partial(login.call, _Campaigns, "POST", *arguments))
        return page.campaigns, page.next_token

    pages = paged(f"profile {profile.profile_id}'s Sponsored Brands campaigns", fetch)
    return {each.campaign_id: each.last_day for page in pages for each in page if not each.is_multi_ad_groups_enabled}


def nothing_ran(item: WorkItem, profile: Profile, moment: datetime) -> Answer:
    """Returns an empty answer, for days on which the list of campaigns shows that there is nothing to ask for."""
    open_from = moment.astimezone(profile.zone).date()
    scope = Scope(item.account, item.days, version(Rank.VENDOR, moment), item.policy.input_hash, open_from)
    return Answer(item.table, Manifest(scopes=[scope], fetched_at=moment))


class LegacyJob(Job[_Status]):
    """The job for one profile's v2 report of one day. Of all the campaigns in it, only `campaigns` are kept."""

    def __init__(
        self, login: Login, profile: Profile, item: WorkItem, day: date, campaigns: list[str] | None, refusals: Refusals
    ) -> None:
        super().__init__([item], fingerprint("v2", item.account, item.policy.input_hash), (day, day))
        self.lane = Lane(f"v2 {login.reference} {profile.region}", _IN_FLIGHT)
        self._login, self._profile, self._campaigns, self._refusals = login, profile, campaigns, refusals

    def submit(self) -> str | None:
        self.request = {"ordered_at": self._login.now().isoformat()}  # The answers of v2 have no dates.
        body = {"reportDate": f"{self.span[0]:%Y%m%d}", "metrics": ",".join(_TYPES), "creativeType": "all"}
        try:
            self._refusals.repeat(self.work[0])
            return self._call("POST", "/v2/hsa/campaigns/report", body).report_id
        except Refused as refusal:
            if self._refusals.note(self.work[0], refusal):
                return None
            raise

    def poll(self, report_id: str) -> _Status | None:
        status = self._call("GET", f"/v2/reports/{quote(report_id, safe='')}")
        if status.status == "FAILURE":
            cause = (status.status_details or "no reason given").rstrip(".")
            raise JobFailed(
                f"Amazon could not make the v2 report for profile {self._profile.profile_id}: {cause}. Try again later."
            )
        return status if status.status == "SUCCESS" and status.location else None

    def collect(self, result: _Status, ticket: Ticket, scratch: Path) -> Answer:
        [item], profile = self.work, self._profile
        path = self._login.download(profile.region, str(result.location), profile.profile_id, scratch)
        ordered_at = datetime.fromisoformat(self.request["ordered_at"])
        open_from = ordered_at.astimezone(profile.zone).date()
        facts = {"api": "v2", "run_date": str(ordered_at.date()), "report_id": ticket.id, "date": str(self.span[0])}
        manifest = Manifest(
            scopes=[
                Scope(item.account, item.days, version(Rank.VENDOR, ordered_at), item.policy.input_hash, open_from)
            ],
            fetched_at=ordered_at,
            format="v2",
            facts=profile.facts | facts | {"campaigns": self._campaigns},
            asked=self.span,
        )
        return Answer(self.table, manifest, [path], ".json.gz")

    def _call(self, method: str, path: str, body: object = None) -> _Status:
        return self._login.call(_Status, method, self._profile.region, path, body, self._profile.profile_id)


def v2_rows(records: Records, profile_id: str, facts: Facts) -> Iterator[pa.Table]:
    """Decodes a v2 report, without the rows of zeros that it has for idle campaigns."""
    for rows in filter(len, flat_rows(records, _TYPES, [])):
        if "campaignId" not in rows.column_names or rows["campaignId"].null_count:
            raise Rejected(Check.HEADER, "a row lacks campaignId, which tells legacy campaigns from the others")
        if facts["campaigns"] is not None:
            rows = rows.filter(pc.is_in(rows["campaignId"], pa.array(facts["campaigns"], pa.string())))
        columns = {_V3_NAMES.get(name, name): rows[name] for name in rows.column_names}
        rows = stamp(table_rows(LEGACY, columns, profile_id, facts), {"date": facts["date"]})
        figures = [name for name in ("impressions", "clicks", "cost", "sales") if name in rows.column_names]
        active = (pc.not_equal(convert(LEGACY.table.by_name[name], rows[name]), 0).fill_null(True) for name in figures)
        yield rows.filter(reduce(pc.or_, active)) if "cost" in figures else rows


def short_before_v2(lake: Lake) -> set[str]:
    """Returns the profiles whose legacy campaigns ran on v2's first stored days, but not on the days before."""
    first_days = sorted(lake.files(LEGACY.table))[:_DAYS_COMPARED]
    legacy = _campaigns(lake, LEGACY.table, first_days)
    brands = _campaigns(lake, _BRANDS, [day - _DAYS_COMPARED * DAY for day in first_days]) if legacy else {}
    return {profile_id for profile_id, ids in legacy.items() if ids.isdisjoint(brands.get(profile_id, ()))}


def left_out_by_v1(lake: Lake) -> set[str]:
    """Returns the profiles whose legacy campaigns ran on v2's last days, but are not in v1's answer for them."""
    last_days = sorted(lake.files(LEGACY.table))[-_DAYS_COMPARED:]
    legacy = _campaigns(lake, LEGACY.table, last_days)
    by_v1, by_v3 = (_campaigns(lake, _BRANDS, last_days, api) if legacy else {} for api in ("v1", "v3"))
    return {each for each, ids in legacy.items() if each not in by_v3 and ids.isdisjoint(by_v1.get(each, ()))}


def _campaigns(lake: Lake, table: Table, days: list[date], api: str | None = None) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    stored = lake.of_files(table, days, lambda file: list(file.batches(columns=["campaign_id", "api"])), damaged={})
    for row in (row for batches in stored.values() for batch in batches for row in batch.to_pylist()):
        if api in (None, row["api"]):
            found.setdefault(row["profile_id"], set()).add(row["campaign_id"])
    return found
