"""HTTP to Amazon: one request, a token, a download."""

import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import requests

from ad_assets import http
from ad_assets.credentials import conceal, conceal_tokens, scrub
from ad_assets.engine.calls import (
    LARGEST_ANSWER,
    LoginDead,
    Throttled,
    Transient,
    parsed,
    too_large,
)
from ad_assets.errors import Problem
from ad_assets.lake.scratch import no_room
from ad_assets.sources.amazon.settings import AmazonSettings

LARGEST_DOWNLOAD = 5 << 30
conceal_tokens(r"Atz[ar](\||%7C)")


class Token(msgspec.Struct):
    """The token service's answer."""

    access_token: str
    expires_in: int = 3600
    refresh_token: str = ""


class Reply(NamedTuple):
    """One answer over HTTP."""

    status: int
    body: bytes
    headers: Mapping[str, str]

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
    """Sends requests to Amazon, and tells the failures that are worth another try."""

    def __init__(self, settings: AmazonSettings) -> None:
        self.settings = settings
        self._local = threading.local()  # a session is not thread-safe

    def send(self, method: str, url: str, **arguments: Any) -> Reply:
        with self._open(method, url, **arguments) as response:
            if (body := http.read_body(response, LARGEST_ANSWER)) is None:
                raise too_large("Amazon")
            return Reply(response.status_code, body, response.headers)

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

    def download(self, url: str, scratch: Path) -> Path:
        """The link is a credential by itself, and S3 refuses one that comes with API headers."""
        path, size = scratch / uuid.uuid4().hex, 0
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
                raise no_room(scratch, error) from None
        return path

    @contextmanager
    def _open(self, method: str, url: str, **arguments: Any) -> Iterator[requests.Response]:
        if not hasattr(self._local, "session"):
            self._local.session = http.Session()
        timeout = self.settings.request_timeout_seconds
        try:
            with self._local.session.request(method, url, timeout=timeout, stream=True, **arguments) as response:
                if response.status_code == 429:
                    response.raw.drain_conn()
                    raise Throttled("Amazon keeps throttling (429)", response.headers.get("Retry-After", ""))
                if response.status_code >= 500 or response.status_code == 408:
                    raise Transient(f"Amazon answers {response.status_code}. Try again later.")
                yield response
        except http.FAILURES as error:
            raise Transient(f"Amazon {http.explain(error)}.") from None
