"""One login's calls to Amazon: its token, headers, and what each refusal means."""

import re
import threading
import time
from typing import TypeVar

import msgspec

from ad_assets.credentials import Credentials
from ad_assets.engine.calls import (
    JobFailed,
    LoginDead,
    NotEnabled,
    Transient,
    parsed,
)
from ad_assets.errors import Problem
from ad_assets.sources.amazon.transport import Reply, Transport

T = TypeVar("T")
_HOSTS = {
    region: f"https://advertising-api{suffix}.amazon.com"
    for region, suffix in (("NA", ""), ("EU", "-eu"), ("FE", "-fe"))
}
_NOT_ENABLED = re.compile(r"not (authorized for|have access to) Sponsored", re.IGNORECASE)
_RENEW_SECONDS_EARLY = 60


class Refused(Problem):
    """Amazon will not take this request. The caller may know how to mend it from the detail."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status, self.detail = status, detail


class Login:
    def __init__(self, reference: str, credentials: Credentials, transport: Transport) -> None:
        self.reference, self.transport = reference, transport
        secret = credentials.fields(reference, "client_id", "client_secret", "refresh_token")
        self.client_id = secret["client_id"]
        self._form = {key: secret[key] for key in ("client_id", "client_secret", "refresh_token")}
        self._token, self._renew_at = "", 0.0
        self._dead: LoginDead | None = None
        self._lock = threading.Lock()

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
        endpoint = self.transport.settings.endpoint
        url = (endpoint.replace("{region}", region).rstrip("/") if endpoint else _HOSTS[region]) + path
        headers = {
            "Amazon-Advertising-API-ClientId": self.client_id,
            "Amazon-Ads-ClientId": self.client_id,
            "Accept": accept,
        }
        headers |= {"Amazon-Advertising-API-Scope": profile_id} if profile_id else {}
        headers |= {} if body is None else {"Content-Type": content_type}
        data, token = None if body is None else msgspec.json.encode(body), ""
        for _ in range(2):  # a token can die before its time
            token = self._access_token(rejected=token)
            reply = self.transport.send(method, url, data=data, headers=headers | {"Authorization": f"Bearer {token}"})
            if reply.status != 401 or "access to" in reply.detail:
                break
        if reply.status < 300:
            return parsed(reply.body, of_type, "Amazon")
        raise _explain(reply, method, f"profile {profile_id}" if profile_id else f"the login {self.reference}")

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
                self._token = token.access_token
                self._renew_at = time.time() + max(token.expires_in - _RENEW_SECONDS_EARLY, token.expires_in / 2)
            return self._token


def _explain(reply: Reply, method: str, who: str) -> Problem:
    status, detail = reply.status, reply.detail
    said = f"Amazon answers {status} for {who}: {detail[:300].rstrip('.')}."
    if _NOT_ENABLED.search(detail):
        return NotEnabled(said)
    if status == 401 and "access to" not in detail:  # these come and go while polling
        return Transient(f"{said} If it lasts, give consent again with `ad-assets init`.")
    if status == 404 and method == "GET":
        return JobFailed(f"{said} Try again.")
    if status == 404 or "Invalid key=value pair" in detail:  # the gateway's words for an unknown path
        cure = "Amazon does not know this call. Check `endpoint`, and once v3 has shut down, `api`."
    else:
        cure = (
            "Check the login's rights in Amazon's console." if status in (401, 403) else "Check the [amazon] settings."
        )
    return Refused(f"{said} {cure}", status, detail)
