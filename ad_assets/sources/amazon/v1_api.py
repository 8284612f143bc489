"""Reporting API v1's advertiser accounts, and its small quota."""

import threading
import time
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import msgspec

from ad_assets.days import DAY, now
from ad_assets.engine.calls import paged
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.amazon.client import Login

T = TypeVar("T")


class _AlternateId(msgspec.Struct, rename="camel"):
    profile_id: str | None = None
    entity_id: str | None = None


class _Account(msgspec.Struct, rename="camel"):
    advertiser_account_id: str
    alternate_ids: list[_AlternateId] | None = None


class _Accounts(msgspec.Struct, rename="camel"):
    advertiser_accounts: list[_Account] | None = None
    next_token: str | None = None


class Marketplace(NamedTuple):
    """How v1 knows a profile."""

    account: str
    entity: str


class Quota:
    """One client id's allowance: a call a second, and so many reports a day, counted across runs."""

    def __init__(self, lake: Lake, client_id: str, reports_per_day: int, poll_seconds: float) -> None:
        self._lake, self._client, self._limit = lake, fingerprint(client_id), reports_per_day
        self._spacing, self._last_call = min(1.0, poll_seconds / 5), 0.0
        self._lock = threading.Lock()

    def wait_turn(self) -> None:
        with self._lock:
            time.sleep(max(0, self._last_call + self._spacing - time.monotonic()))
            self._last_call = time.monotonic()

    def is_spent(self) -> bool:
        return len(self._recent(self._lake.state("amazon/v1_quota", list[datetime]))) >= self._limit

    def count_report(self) -> None:
        self._lake.update_state(
            "amazon/v1_quota",
            list[datetime],
            lambda used: used | {self._client: [*self._recent(used), now()]},
        )

    def _recent(self, used: dict[str, list[datetime]]) -> list[datetime]:
        return [moment for moment in used.get(self._client, []) if now() - moment < DAY]


class V1:
    def __init__(self, login: Login, quota: Quota) -> None:
        self.login, self.quota = login, quota
        self.entities: set[str] = set()
        """Of all marketplaces that have been listed, wanted or not."""

    def marketplaces(self, region: str) -> dict[str, Marketplace]:
        """By profile. One that both kinds of account list belongs to the global one, and is asked for once."""

        def fetch(kind: dict, token: str | None) -> tuple[list[_Account], str | None]:
            body = {"maxResults": 100, **kind} | ({"nextToken": token} if token else {})
            page = self.login.transport.settings.patiently(
                lambda: self.call(_Accounts, region, "query/advertiserAccounts", body)
            )
            return page.advertiser_accounts or [], page.next_token

        found: dict[str, Marketplace] = {}
        for kind in ({}, {"isGlobalAccountFilter": {"include": [False]}}):
            for account in chain.from_iterable(paged("the advertiser accounts", partial(fetch, kind))):
                for ids in (ids for ids in account.alternate_ids or () if ids.entity_id):
                    marketplace = Marketplace(account.advertiser_account_id, str(ids.entity_id))
                    self.entities.add(marketplace.entity)
                    found.setdefault(ids.profile_id or "", marketplace)
        return found

    def call(self, of_type: type[T], region: str, path: str, body: object) -> T:
        self.quota.wait_turn()
        return self.login.call(of_type, "POST", region, f"/adsApi/v1/{path}", body)
