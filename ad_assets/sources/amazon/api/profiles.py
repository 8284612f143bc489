"""Which profiles the logins reach, and `amazon.profiles`, which remembers them."""

from collections.abc import Iterable
from datetime import date
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import pyarrow as pa

from ad_assets.days import CURRENT
from ad_assets.errors import Problem
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets.sources.amazon.api.client import Login
from ad_assets.sources.amazon.catalogue import PROFILE_ID

DSP = "dsp"
_ACCESS_LEVELS = {"edit": "edit", "view": "view", "report": "view&apiProgram=report"}  # The widest rights come first.

PROFILES = Table(
    "amazon.profiles",
    "Every profile and DSP advertiser that a login has reached. One that disappears stays, with `last_seen`.",
    (
        PROFILE_ID,
        Column("account_name", ColumnType.TEXT, "The advertiser's name."),
        Column("account_id", ColumnType.TEXT, "The seller or entity id. Profiles can share one."),
        Column("account_type", ColumnType.TEXT, "`seller`, `vendor`, `dsp`, or `agency`, which has no ads."),
        Column("account_sub_type", ColumnType.TEXT, "Such as `KDP_AUTHOR`."),
        Column("country_code", ColumnType.TEXT, "The marketplace's country. Britain is `UK`."),
        Column("marketplace_id", ColumnType.TEXT, "Amazon's id for the marketplace."),
        Column("currency", ColumnType.TEXT, "Of all the profile's money."),
        Column("time_zone", ColumnType.TEXT, "The zone of the profile's days."),
        Column("daily_budget", ColumnType.MONEY, "The account's cap. Sellers only."),
        Column("valid_payment_method", ColumnType.FLAG, "Vendors only."),
        Column("region", ColumnType.TEXT, "`NA`, `EU` or `FE`."),
        Column("access_level", ColumnType.TEXT, "`edit`, `view`, or `report` for report rights alone."),
        Column("login", ColumnType.TEXT, "The reference of the login through which it is fetched."),
        Column("active", ColumnType.FLAG, "False once no login lists it."),
        Column("last_seen", ColumnType.DATE, "The last UTC day on which a login listed it."),
    ),
    owner="profile_id",
)


class Profile(msgspec.Struct, kw_only=True, frozen=True):
    """One account in one marketplace, or an advertiser of Amazon DSP: a row of `amazon.profiles`."""

    profile_id: str
    account_name: str | None = None
    account_id: str | None = None
    account_type: str | None = None
    account_sub_type: str | None = None
    country_code: str | None = None
    marketplace_id: str | None = None
    currency: str
    time_zone: str
    daily_budget: float | None = None
    valid_payment_method: bool | None = None
    region: str = ""
    access_level: str = ""
    login: str = ""
    active: bool = True
    last_seen: date = date.max

    @property
    def has_ads(self) -> bool:
        return self.account_type != "agency" and self.account_sub_type != "AMAZON_ATTRIBUTION"

    @property
    def has_only_reports(self) -> bool:
        return self.access_level == "report"

    @property
    def place(self) -> tuple[str, str]:
        """This is the login, and which of its lists has the profile."""
        return self.login, DSP if self.account_type == DSP else self.region

    @property
    def zone(self) -> ZoneInfo:
        """UTC stands in for an unknown zone. Nothing is fetched for such a profile."""
        try:
            return ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo("UTC")

    def check(self) -> None:
        """Raises if its figures could not be dated or converted."""
        cure = f"under [amazon.profiles.{self.profile_id}] in the settings"
        if self.zone.key != self.time_zone:
            stated = f"the unknown time zone {self.time_zone!r}" if self.time_zone else "no time zone"
            raise Problem(f"Amazon gives profile {self.profile_id} {stated}. Set `time_zone` {cure}.")
        if not self.currency and self.account_type != DSP:
            raise Problem(f"Amazon gives profile {self.profile_id} no currency. Set `currency` {cure}.")

    @property
    def facts(self) -> dict[str, str]:
        """This is what a decoder needs to know of it."""
        return {"currency": self.currency, "time_zone": self.time_zone, "type": self.account_type or ""}


class _AccountInfo(msgspec.Struct, rename="camel"):
    id: str | None = None
    name: str | None = None
    type: str | None = None
    sub_type: str | None = None
    marketplace_string_id: str | None = None
    valid_payment_method: bool | None = None


class _Listed(msgspec.Struct, rename="camel"):
    profile_id: int
    currency_code: str | None = None
    timezone: str | None = None
    country_code: str | None = None
    daily_budget: float | None = None
    account_info: _AccountInfo = msgspec.field(default_factory=_AccountInfo)


def list_profiles(login: Login, region: str) -> list[Profile]:
    """Amazon hides the profiles that the user may not edit, unless it is asked for them."""
    found: dict[int, Profile] = {}
    for access, query in _ACCESS_LEVELS.items():
        ask = partial(login.call, list[_Listed], "GET", region, f"/v2/profiles?accessLevel={query}")
        for listed in login.transport.settings.patiently(ask):
            found.setdefault(listed.profile_id, _profile(listed, login, region, access))
    return list(found.values())


def _profile(listed: _Listed, login: Login, region: str, access: str) -> Profile:
    info = listed.account_info
    return Profile(
        profile_id=str(listed.profile_id),
        account_name=info.name,
        account_id=info.id,
        account_type=info.type,
        account_sub_type=info.sub_type,
        country_code=listed.country_code,
        marketplace_id=info.marketplace_string_id,
        currency=listed.currency_code or "",
        time_zone=listed.timezone or "",
        daily_budget=listed.daily_budget,
        valid_payment_method=info.valid_payment_method,
        region=region,
        access_level=access,
        login=login.reference,
        last_seen=login.now().date(),
    )


def merged(stored: Iterable[Profile], listed: list[Profile], silent: set[tuple[str, str]]) -> list[Profile]:
    """Returns each profile once. One whose list did not come, and so is in `silent`, is not taken for gone."""
    known = {
        old.profile_id: old if old.place in silent else msgspec.structs.replace(old, active=False) for old in stored
    }
    # The widest rights win, then the first login.
    best_last = sorted(listed, key=lambda profile: list(_ACCESS_LEVELS).index(profile.access_level))[::-1]
    known |= {profile.profile_id: profile for profile in best_last}
    return sorted(known.values(), key=lambda profile: profile.profile_id)


@retry_on_change
def stored_profiles(lake: Lake) -> list[Profile]:
    file = lake.open(PROFILES, CURRENT)
    rows = [row for batch in file.batches() for row in batch.to_pylist()] if file else []
    budgets = ({"daily_budget": None if row["daily_budget"] is None else float(row["daily_budget"])} for row in rows)
    return [Profile(**row | budget) for row, budget in zip(rows, budgets, strict=True)]


def profile_rows(payload: bytes) -> pa.Table:
    return pa.Table.from_pylist(msgspec.json.decode(payload))
