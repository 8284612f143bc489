"""Which profiles the logins reach, and `amazon.profiles`, which remembers them."""

from collections.abc import Iterable
from datetime import date
from functools import partial

import msgspec
import pyarrow as pa

from ad_assets.days import CURRENT, check_zone, today
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets.sources.amazon.catalogue import PROFILE_ID
from ad_assets.sources.amazon.client import Login

PROFILES = Table(
    "amazon.profiles",
    "Every profile that a login has reached. One that disappears stays, with `last_seen`.",
    (
        PROFILE_ID,
        Column("account_name", ColumnType.TEXT, "The advertiser's name."),
        Column("account_id", ColumnType.TEXT, "The seller or entity id. Profiles can share one."),
        Column("account_type", ColumnType.TEXT, "`seller`, `vendor`, or `agency`, which has no sponsored ads."),
        Column("account_sub_type", ColumnType.TEXT, "Such as `KDP_AUTHOR`."),
        Column("country_code", ColumnType.TEXT, "The marketplace's country. Britain is `UK`."),
        Column("marketplace_id", ColumnType.TEXT, "Amazon's id for the marketplace."),
        Column("currency", ColumnType.TEXT, "Of all the profile's money."),
        Column("time_zone", ColumnType.TEXT, "The zone of the profile's days."),
        Column("daily_budget", ColumnType.MONEY, "The account's cap. Sellers only."),
        Column("valid_payment_method", ColumnType.FLAG, "Vendors only."),
        Column("region", ColumnType.TEXT, "`NA`, `EU` or `FE`."),
        Column("access_level", ColumnType.TEXT, "`edit` or `view`."),
        Column("login", ColumnType.TEXT, "The reference of the login through which it is fetched."),
        Column("active", ColumnType.FLAG, "False once no login lists it."),
        Column("last_seen", ColumnType.DATE, "The last UTC day on which a login listed it."),
    ),
)


class Profile(msgspec.Struct, kw_only=True, frozen=True):
    """A row of the table."""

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
    def facts(self) -> dict[str, str]:
        """What a decoder needs to know of it."""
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
    currency_code: str
    timezone: str
    country_code: str | None = None
    daily_budget: float | None = None
    account_info: _AccountInfo = msgspec.field(default_factory=_AccountInfo)


def list_profiles(login: Login, region: str) -> list[Profile]:
    """Amazon hides view-only profiles unless it is asked for them."""
    found: dict[int, Profile] = {}
    for access in ("edit", "view"):
        ask = partial(login.call, list[_Listed], "GET", region, f"/v2/profiles?accessLevel={access}")
        for listed in login.transport.settings.patiently(ask):
            found.setdefault(listed.profile_id, _profile(listed, login.reference, region, access))
    return list(found.values())


def _profile(listed: _Listed, login: str, region: str, access: str) -> Profile:
    info = listed.account_info
    check_zone(listed.timezone, f"Profile {listed.profile_id}")
    return Profile(
        profile_id=str(listed.profile_id),
        account_name=info.name,
        account_id=info.id,
        account_type=info.type,
        account_sub_type=info.sub_type,
        country_code=listed.country_code,
        marketplace_id=info.marketplace_string_id,
        currency=listed.currency_code,
        time_zone=listed.timezone,
        daily_budget=listed.daily_budget,
        valid_payment_method=info.valid_payment_method,
        region=region,
        access_level=access,
        login=login,
        last_seen=today(),
    )


def merged(stored: Iterable[Profile], listed: list[Profile], silent: set[tuple[str, str]]) -> list[Profile]:
    """Each profile once. One whose login and region gave no answer (`silent`) is not taken for gone."""
    known = {
        old.profile_id: old if (old.login, old.region) in silent else msgspec.structs.replace(old, active=False)
        for old in stored
    }
    best_last = sorted(listed, key=lambda profile: profile.access_level)[::-1]  # edit before view, then the first login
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
