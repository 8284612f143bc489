"""One login's calls to Amazon: tokens, headers, downloads, and what each refusal means."""

import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import requests
from urllib3.exceptions import HTTPError

from ad_assets.credentials import Credentials, conceal, scrub
from ad_assets.errors import Problem
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.faults import (
    LARGEST_ANSWER,
    JobFailed,
    LoginDead,
    NotEnabled,
    Throttled,
    Transient,
    parsed,
    too_large,
)
from ad_assets.store.loader import Loader
from ad_assets.store.scratch import no_room

T = TypeVar("T")
LARGEST_DOWNLOAD = 5 << 30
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


class Token(msgspec.Struct):
    access_token: str
    expires_in: int = 3600
    refresh_token: str = ""


class Reply(NamedTuple):
    status: int
    body: bytes

    @property
    def error(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.body, type=dict[str, Any])
        except (ValueError, msgspec.DecodeError, RecursionError):
            return {}

    @property
    def detail(self) -> str:
        """Each of Amazon's APIs has its own name for the text of an error."""
        texts = map(self.error.get, ("detail", "details", "message", "error_description", "error"))
        return scrub(next(filter(None, texts), "no reason given"))


class Transport:
    def __init__(self, settings: AmazonSettings) -> None:
        self.settings = settings
        self._local = threading.local()  # a session is not thread-safe

    def send(self, method: str, url: str, **arguments: Any) -> Reply:
        with self._open(method, url, **arguments) as response:
            body = response.raw.read(LARGEST_ANSWER + 1, decode_content=True)
            if len(body) > LARGEST_ANSWER:
                raise too_large("Amazon")
            return Reply(response.status_code, body + response.raw.read(1, decode_content=True))  # raises if cut short

    def token(self, owner: str, **form: str) -> Token:
        reply = self.send("POST", self.settings.token_url, data=form)
        if reply.status == 200:
            token = parsed(reply.body, Token, "Amazon")
            conceal(token.access_token, token.refresh_token)
            return token
        if "error" not in reply.error:  # a proxy's page, more likely than Amazon's word
            raise Transient(f"Amazon's token service answers {reply.status}. Check the network and `token_url`.")
        if reply.error["error"] == "invalid_grant":
            cause = "its refresh token has expired or was revoked (invalid_grant). `ad-assets init` gets a new one"
        else:
            cause = f"{reply.detail} ({reply.status}). Check its client_id and client_secret"
        raise LoginDead(f"Amazon refuses the login {owner}: {cause}.")

    def download(self, url: str, loader: Loader) -> Path:
        """The link is a credential by itself, and S3 refuses one that comes with API headers."""
        path, size = loader.scratch / uuid.uuid4().hex, 0
        with self._open("GET", url) as response:
            if response.status_code != 200:  # most likely expired: the next poll brings a new link
                raise Transient(f"Amazon's download link answers {response.status_code}. Try again later.")
            try:
                with path.open("wb") as file:
                    for block in response.raw.stream(1 << 20, decode_content=False):
                        size += file.write(block)
                        if size + (response.raw.length_remaining or 0) > LARGEST_DOWNLOAD:
                            raise Problem("Amazon's file is over the limit of 5 GiB. Sync fewer days at a time.")
            except OSError as error:
                raise no_room(loader.scratch, error) from None
        return path

    @contextmanager
    def _open(self, method: str, url: str, **arguments: Any) -> Iterator[requests.Response]:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
        timeout = self.settings.request_timeout_seconds
        try:
            with self._local.session.request(method, url, timeout=timeout, stream=True, **arguments) as response:
                if response.status_code == 429:
                    response.raw.drain_conn()
                    raise Throttled("Amazon keeps throttling (429)", response.headers.get("Retry-After", ""))
                if response.status_code >= 500 or response.status_code == 408:
                    raise Transient(f"Amazon answers {response.status_code}. Try again later.")
                yield response
        except (requests.RequestException, HTTPError) as error:
            cause = type(error).__name__  # its text would show the link
            raise Transient(
                f"Amazon cannot be reached, or the connection broke ({cause}). Check the network."
            ) from None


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
        shape: type[T],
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
            return parsed(reply.body, shape, "Amazon")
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
