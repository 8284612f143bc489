"""Requests, responses and routes, as the vendors' handlers see them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec

from ad_assets.sandbox.faults import Effect

Body = TypeVar("Body")

# Decimals go out as bare numbers, so that an edit can plant exact digits.
to_json = msgspec.json.Encoder(decimal_format="number").encode


class Strict(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """The base of request bodies, in which a misspelt key is an error."""


@dataclass
class Response:
    """An HTTP answer."""

    body: Any  # It is bytes, or a value to send as JSON.
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Raised by a handler to answer with an error."""

    def __init__(self, status: int, body: Any, content_type: str = "application/json", **headers: str):
        self.response = Response(body, status, content_type, headers)


# It words an error in the way of one API, given a status and a message.
Refuse = Callable[[int, str], Refusal]


@dataclass
class Request:
    """An HTTP request, with what the router has found out about it."""

    headers: Message
    query: dict[str, str]
    raw: bytes
    route: str = ""
    path: dict[str, str] = field(default_factory=dict)  # These are the named groups of the route's pattern.
    effect: Effect | None = None

    @cached_property
    def form(self) -> dict[str, str]:
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        return dict(parse_qsl(self.raw.decode(errors="replace"))) if is_form else {}

    @cached_property
    def body(self) -> Any:
        """This is the JSON or the form that was sent, if any."""
        try:
            return msgspec.json.decode(self.raw)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return self.form or None

    @property
    def account(self) -> str | None:
        """This is the network or profile that the call is about, or else the client id that makes it."""
        return (
            self.path.get("account")
            or self.headers["Amazon-Advertising-API-Scope"]
            or self.headers["Amazon-Advertising-API-ClientId"]
            or self.headers["Amazon-Ads-ClientId"]
            or self.form.get("client_id")
        )

    @property
    def bearer_token(self) -> str:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else ""

    def parse(self, body_type: type[Body], refuse: Refuse) -> Body:
        try:
            return msgspec.json.decode(self.raw or b"{}", type=body_type)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise refuse(400, str(error)) from None


class Route(NamedTuple):
    """A named method and path pattern, and its handler."""

    name: str
    method: str
    pattern: str
    handler: Callable[[Request], Response]


def without_nulls(record: dict[str, Any]) -> dict[str, Any]:
    """Drops the unset fields, as some APIs do."""
    return {name: value for name, value in record.items() if value is not None}
