"""Reporting API v1's advertiser accounts: how it knows each profile, and the advertisers of Amazon DSP."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import msgspec

from ad_assets.engine.reports.calls import paged
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.profiles import DSP, Profile

# An advertiser that names no zone gets this one, so that no day is taken to end early.
_LATEST_ZONE = "America/Los_Angeles"


class _AlternateId(msgspec.Struct, rename="camel"):
    profile_id: str | None = None
    entity_id: str | None = None
    dsp_advertiser_id: str | None = None
    region: str | None = None


class _Account(msgspec.Struct, rename="camel"):
    advertiser_account_id: str
    display_name: str | None = None
    currency_code: str | None = None
    time_zone_iana: str | None = None
    alternate_ids: list[_AlternateId] | None = None


class _Accounts(msgspec.Struct, rename="camel"):
    advertiser_accounts: list[_Account] | None = None
    next_token: str | None = None


class Marketplace(NamedTuple):
    """A profile's ids in v1: its advertiser account, and its entity within that."""

    account: str
    entity: str
    siblings: tuple[str, ...] = ()
    """These are the entities of all the account's marketplaces, whose rows come in the same report."""


def list_marketplaces(login: Login, region: str) -> dict[str, Marketplace]:
    """Returns them by profile. One that both kinds of account list belongs to the global one, and is asked for once."""
    found: dict[str, Marketplace] = {}
    for account in _list_accounts(login, region):
        listed = [(ids.profile_id or "", ids.entity_id) for ids in account.alternate_ids or () if ids.entity_id]
        siblings = tuple(entity for _, entity in listed)
        for profile_id, entity in listed:
            found.setdefault(profile_id, Marketplace(account.advertiser_account_id, entity, siblings))
    return found


def list_advertisers(login: Login, regions: Sequence[str]) -> list[Profile]:
    """Lists the advertisers of Amazon DSP. A login that may not use v1 has none."""
    try:
        accounts = _list_accounts(login, regions[0])
    except Refused:
        return []
    return [
        Profile(
            profile_id=ids.dsp_advertiser_id,
            account_name=account.display_name,
            account_id=account.advertiser_account_id,
            account_type=DSP,
            currency=account.currency_code or "",
            time_zone=account.time_zone_iana or _LATEST_ZONE,
            region=region,
            access_level="report",
            login=login.reference,
            last_seen=login.now().date(),
        )
        for account in accounts
        for ids in account.alternate_ids or ()
        if ids.dsp_advertiser_id and (region := ids.region or regions[0]) in regions
    ]


def _list_accounts(login: Login, region: str) -> list[_Account]:
    """Lists the advertiser accounts, the global ones first."""

    def fetch(kind: dict, token: str | None) -> tuple[list[_Account], str | None]:
        body = {"maxResults": 100, **kind} | ({"nextToken": token} if token else {})
        ask = partial(login.call, _Accounts, "POST", region, "/adsApi/v1/query/advertiserAccounts", body)
        page = login.transport.settings.patiently(ask)
        return page.advertiser_accounts or [], page.next_token

    kinds: list[dict] = [{}, {"isGlobalAccountFilter": {"include": [False]}}]
    pages = (page for kind in kinds for page in paged("the advertiser accounts", partial(fetch, kind)))
    return list(chain.from_iterable(pages))
