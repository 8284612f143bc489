"""HTTP to Amazon: one request, a token, a download."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ad_assets.credentials import conceal, conceal_tokens, scrub
from ad_assets.engine.reports.calls import LoginDead, Throttled, parsed
from ad_assets.errors import Problem, Transient
from ad_assets.http import Client, Reply
from ad_assets.lake.scratch import writing_in
from ad_assets.sources.amazon.settings import AmazonSettings

LARGEST_DOWNLOAD = 5 << 30
conceal_tokens(r"Atz[ar](\||%7C)")


class Token(msgspec.Struct):
    """The token service's answer."""

    access_token: str
    expires_in: int = 3600
    refresh_token: str = ""


def error_of(reply: Reply) -> dict[str, Any]:
    try:
        return msgspec.json.decode(reply.data, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {}


def detail_of(reply: Reply) -> str:
    """Each of Amazon's APIs has its own name for the text of an error."""
    texts = map(error_of(reply).get, ("detail", "details", "message", "error_description", "error"))
    return scrub(next(filter(None, texts), "no reason given"))


class Transport:
    """Sends requests to Amazon, and raises `Transient` for failures that are worth another try."""

    def __init__(self, settings: AmazonSettings) -> None:
        self.settings, self._http = settings, Client("Amazon", settings.request_timeout_seconds)

    def send(self, method: str, url: str, **arguments: Any) -> Reply:
        reply = self._http.send(method, url, **arguments)
        _raise_if_passing(reply.status, reply.headers)
        return reply

    def token(self, owner: str, **form: str) -> Token:
        reply = self.send("POST", self.settings.token_url, data=form)
        if reply.status == 200:
            token = parsed(reply.data, Token, "Amazon")
            conceal(token.access_token, token.refresh_token)
            return token
        if "error" not in error_of(reply):  # This is more likely a proxy's page than Amazon's word.
            raise Transient(f"Amazon's token service answers {reply.status}. Check the network and `token_url`.")
        if error_of(reply)["error"] == "invalid_grant":
            cause = "its refresh token has expired or was revoked (invalid_grant). `ad-assets init` gets a new one"
        else:
            cause = f"{detail_of(reply)} ({reply.status}). Check its client_id and client_secret"
        raise LoginDead(f"Amazon refuses the login {owner}: {cause}.")

    def download(self, url: str, scratch: Path) -> Path:
        """The link is a credential by itself, and S3 refuses one that comes with API headers."""
        path, size = scratch / uuid.uuid4().hex, 0
        with self._http.open("GET", url) as response:
            _raise_if_passing(response.status_code, response.headers)
            if response.status_code != 200:  # The link has most likely expired, and the next poll brings a new one.
                raise Transient(f"Amazon's download link answers {response.status_code}. Try again later.")
            with writing_in(scratch), path.open("wb") as file:
                for block in response.raw.stream(1 << 20, decode_content=False):
                    size += file.write(block)
                    if size + (response.raw.length_remaining or 0) > LARGEST_DOWNLOAD:
                        raise Problem("Amazon's file is over the limit of 5 GiB. Sync fewer days at a time.")
        return path


def _raise_if_passing(status: int, headers: Mapping[str, str]) -> None:
    if status == 429:
        raise Throttled("Amazon keeps throttling (429)", headers.get("Retry-After", ""))
    if status >= 500 or status == 408:
        raise Transient(f"Amazon answers {status}. Try again later.")
