"""One login's calls to Amazon: tokens, headers, downloads, and what each refusal means."""

import re
import threading
import time
import uuid
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import requests
from urllib3.exceptions import HTTPError

from ad_assets.credentials import Credentials, conceal, scrub
from ad_assets.errors import Problem
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.faults import JobFailed, LoginDead, NotEnabled, Throttled, Transient, parsed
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


class Transport:
    def __init__(self, settings: AmazonSettings) -> None:
        self.settings = settings
        self._local = threading.local()  # a session is not thread-safe

    def send(self, method: str, url: str, **arguments: Any) -> requests.Response:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
        try:
            response = self._local.session.request(
                method, url, timeout=self.settings.request_timeout_seconds, **arguments
            )
        except requests.RequestException as error:
            raise _unreachable(error) from None
        if response.status_code == 429 or response.status_code >= 500:
            response.close()
            if response.status_code == 429:
                raise Throttled("Amazon keeps throttling (429)", response.headers.get("Retry-After"))
            raise Transient(f"Amazon answers {response.status_code}. Try again later.")
        return response

    def token(self, owner: str, **form: str) -> Token:
        response = self.send("POST", self.settings.token_url, data=form)
        if response.status_code == 200:
            token = parsed(response.content, Token, "Amazon")
            conceal(token.access_token, token.refresh_token)
            return token
        if "invalid_grant" in response.text:
            cause = "its refresh token has expired or was revoked (invalid_grant). `ad-assets init` gets a new one"
        else:
            cause = f"{_detail(response)} ({response.status_code}). Check its client_id and client_secret"
        raise LoginDead(f"Amazon refuses the login {owner}: {cause}.")

    def download(self, url: str, loader: Loader) -> Path:
        """The link is a credential by itself, and S3 refuses one that comes with API headers."""
        path, size = loader.scratch / uuid.uuid4().hex, 0
        with self.send("GET", url, stream=True) as response:
            if response.status_code != 200:  # most likely expired: the next poll brings a new link
                raise Transient(f"Amazon's download link answers {response.status_code}. Try again later.")
            try:
                with path.open("wb") as file:
                    for block in response.raw.stream(1 << 20, decode_content=False):
                        size += file.write(block)
                        if max(size, int(response.headers.get("Content-Length", 0))) > LARGEST_DOWNLOAD:
                            raise Problem(
                                "Amazon's file is over the limit of 5 GiB. Sync fewer days at a time."
                            )
            except HTTPError as error:
                raise _unreachable(error) from None
            except OSError as error:
                raise no_room(loader.scratch, error) from None
        return path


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
            response = self.transport.send(
                method, url, data=data, headers=headers | {"Authorization": f"Bearer {token}"}
            )
            if response.status_code != 401 or "access to" in response.text:
                break
        if response.status_code < 300:
            return parsed(response.content, shape, "Amazon")
        raise self._explain(
            response, f"profile {profile_id}" if profile_id else f"the login {self.reference}"
        )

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
                self._renew_at = time.time() + max(
                    token.expires_in - _RENEW_SECONDS_EARLY, token.expires_in / 2
                )
            return self._token

    def _explain(self, response: requests.Response, who: str) -> Problem:
        status, detail = response.status_code, _detail(response)
        said = f"Amazon answers {status} for {who}: {detail[:300].rstrip('.')}."
        if _NOT_ENABLED.search(detail):
            return NotEnabled(said)
        if status == 401 and "access to" not in detail:  # these come and go while polling
            return Transient(f"{said} If it lasts, give consent again with `ad-assets init`.")
        if status == 404 and response.request.method == "GET":
            return JobFailed(f"{said} Try again.")
        cure = (
            "Check the login's rights in Amazon's console."
            if status in (401, 403)
            else "Check the [amazon] settings."
        )
        return Refused(f"{said} {cure}", status, detail)


def _detail(response: requests.Response) -> str:
    """Each of Amazon's APIs has its own name for the text of an error."""
    try:
        body = dict(response.json())
    except (ValueError, TypeError, RecursionError):
        return response.reason
    keys = ("detail", "details", "message", "error_description", "error")
    return scrub(next((body[key] for key in keys if body.get(key)), response.reason))


def _unreachable(error: Exception) -> Transient:
    """The library's own text would show the link."""
    return Transient(
        f"Amazon cannot be reached, or the connection broke ({type(error).__name__}). Check the network."
    )
