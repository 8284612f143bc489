"""One login's calls to Amazon: its token, headers, and what each refusal means."""

import re
import threading
import time
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from ad_assets.credentials import Credentials
from ad_assets.days import now
from ad_assets.engine.reports.calls import JobFailed, LoginDead, parsed
from ad_assets.errors import Problem, Transient
from ad_assets.http import Reply
from ad_assets.sources.amazon.api.transport import Transport, detail_of

T = TypeVar("T")
_HOSTS = {
    region: f"https://advertising-api{suffix}.amazon.com"
    for region, suffix in (("NA", ""), ("EU", "-eu"), ("FE", "-fe"))
}
_RENEW_SECONDS_EARLY, _SURELY_ALIVE_SECONDS = 60, 600
_CLOCKS_AGREE_WITHIN = timedelta(minutes=1)


class Refused(Problem):
    """The error for a request that Amazon will not take. The caller may know how to mend it from the detail."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status, self.detail = status, detail

    @property
    def names_product(self) -> bool:
        """Tells whether it names an ad product in one of the known wordings. Other refusals may mean the same."""
        return bool(re.search(r"not (authorized for|have access to) Sponsored", self.detail, re.IGNORECASE))


class Login:
    """One Amazon user's consent, and the calls that are made with it."""

    def __init__(self, reference: str, credentials: Credentials, transport: Transport) -> None:
        self.reference, self.transport = reference, transport
        secret = credentials.fields(reference, "client_id", "client_secret", "refresh_token")
        self.client_id = secret["client_id"]
        self.skew = timedelta()
        """This is how far Amazon's clock is ahead of ours."""
        self._form = {key: secret[key] for key in ("client_id", "client_secret", "refresh_token")}
        self._token, self._issued_at, self._renew_at = "", 0.0, 0.0
        self._dead: LoginDead | None = None
        self._lock = threading.Lock()

    def now(self) -> datetime:
        """Returns the time by Amazon's clock."""
        return now() + self.skew

    def call(
        self,
        of_type: type[T],
        method: str,
        region: str,
        path: str,
        body: object = None,
        profile_id: str = "",
        content_type: str = "application/json",
        accept: str = "*/*",
    ) -> T:
        headers = {"Accept": accept} | ({} if body is None else {"Content-Type": content_type})
        data = None if body is None else msgspec.json.encode(body)
        reply = self._send(method, self._host(region) + path, profile_id, headers, data)
        return parsed(reply.data, of_type, "Amazon")

    def download(self, region: str, url: str, profile_id: str, scratch: Path) -> Path:
        """A link on the API's own host needs the login's headers. No other host gets them."""
        if url.startswith(f"{self._host(region)}/"):
            reply = self._send("GET", url, profile_id, {}, None)
            if reply.status < 300:
                (path := scratch / uuid.uuid4().hex).write_bytes(reply.data)
                return path
            url = reply.headers.get("Location", "")
        return self.transport.download(url, scratch)

    def _host(self, region: str) -> str:
        endpoint = self.transport.settings.endpoint
        return endpoint.replace("{region}", region).rstrip("/") if endpoint else _HOSTS[region]

    def _send(self, method: str, url: str, profile_id: str, headers: dict[str, str], data: bytes | None) -> Reply:
        headers = headers | {"Amazon-Advertising-API-ClientId": self.client_id, "Amazon-Ads-ClientId": self.client_id}
        headers |= {"Amazon-Advertising-API-Scope": profile_id} if profile_id else {}
        rejected = ""
        for _ in range(2):  # Some 401s are temporary, and a token can die before its time.
            token = self._access_token(rejected)
            headers["Authorization"] = f"Bearer {token}"
            reply = self.transport.send(method, url, data=data, headers=headers, allow_redirects=False)
            if reply.status != 401:
                break
            if _blames_token(reply) or time.time() - self._issued_at > _SURELY_ALIVE_SECONDS:
                rejected = token
        self._set_clock(reply)
        if reply.status < 400:
            return reply
        is_reading = method == "GET" or "/retrieve/" in url
        raise _explain(reply, is_reading, f"profile {profile_id}" if profile_id else f"the login {self.reference}")

    def _set_clock(self, reply: Reply) -> None:
        with suppress(ValueError, TypeError):
            skew = parsedate_to_datetime(reply.headers.get("Date", "")) - now()
            self.skew = skew if abs(skew) > _CLOCKS_AGREE_WITHIN else timedelta()

    def _access_token(self, rejected: str) -> str:
        with self._lock:
            if self._dead:
                raise self._dead
            if self._token == rejected or time.time() >= self._renew_at:
                try:
                    token = self.transport.token(self.reference, grant_type="refresh_token", **self._form)
                except LoginDead as dead:
                    self._dead = dead
                    raise
                self._token, self._issued_at = token.access_token, time.time()
                self._renew_at = time.time() + max(token.expires_in - _RENEW_SECONDS_EARLY, token.expires_in / 2)
            return self._token


def _blames_token(reply: Reply) -> bool:
    """Most 401s are about rights, which no new token brings."""
    return "token" in detail_of(reply).lower()


def _explain(reply: Reply, is_reading: bool, who: str) -> Problem:
    status, detail = reply.status, detail_of(reply)
    said = f"Amazon answers {status} for {who}: {detail[:300].rstrip('.')}."
    if status == 401 and _blames_token(reply):
        return Transient(f"{said} If it lasts, give consent again with `ad-assets init`.")
    if status == 401 and is_reading:  # These come and go while polling.
        return Transient(f"{said} If it lasts, check the login's rights in Amazon's console.")
    if status == 404 and is_reading:
        return JobFailed(f"{said} Try again.")
    if status == 404 or "Invalid key=value pair" in detail:  # These are the gateway's words for an unknown path.
        cure = "Amazon does not know this call. Check `endpoint`, and once v3 has shut down, `api`."
        return Refused(f"{said} {cure}", 404, detail)
    cure = "Check the login's rights in Amazon's console." if status in (401, 403) else "Check the [amazon] settings."
    return Refused(f"{said} {cure}", status, detail)
