"""The calls to Ad Manager's REST API."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from importlib.resources import files
from itertools import chain
from typing import Any, TypeVar

import msgspec
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.oauth2.service_account import Credentials as ServiceAccount
from googleapiclient.discovery import build_from_document
from googleapiclient.http import HttpRequest

from ad_assets.credentials import Credentials, conceal, conceal_tokens, scrub
from ad_assets.days import DAY, check_zone, today
from ad_assets.engine.reports.calls import JobFailed, LoginDead, paged, parsed
from ad_assets.errors import Problem, Transient
from ad_assets.http import Client, Reply
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.adx.network import Network
from ad_assets.sources.adx.replies import explain
from ad_assets.sources.adx.settings import AdxSettings

T = TypeVar("T")
_SCOPE = "https://www.googleapis.com/auth/admanager"
_PAGE_SIZE = 10_000
conceal_tokens(r"ya29\.")


class Page(msgspec.Struct, rename="camel"):
    """A page of a report's rows."""

    rows: list[msgspec.Raw] = []
    run_time: datetime | None = None
    date_ranges: list[dict[str, dict[str, int]]] = []
    total_row_count: int = 0
    next_page_token: str = ""


class _Named(msgspec.Struct):
    name: str


class _Listing(msgspec.Struct, rename="camel"):
    networks: list[Network] = []
    reports: list[_Named] = []
    next_page_token: str = ""


class _Operation(msgspec.Struct):
    name: str = ""
    done: bool = False
    error: dict[str, Any] = {}
    response: dict[str, Any] = {}


def date_range(first: date, last: date) -> dict[str, dict[str, int]]:
    ends = {"startDate": first, "endDate": last}
    return {end: {"year": day.year, "month": day.month, "day": day.day} for end, day in ends.items()}


class _PerThread(threading.local):
    """Google's request builder is not thread-safe."""

    def __init__(self, endpoint: str) -> None:
        self.api = build_from_document(
            json.loads(files(__package__).joinpath("discovery.json").read_bytes()),
            http=object(),  # It sends nothing, but without one it would look for credentials of its own.
            client_options={"api_endpoint": endpoint.rstrip("/") + "/"},
        ).networks()


class AdManager:
    """The API, as one service account."""

    def __init__(self, settings: AdxSettings, credentials: Credentials) -> None:
        self._settings = settings
        key = credentials.fields(settings.credentials, "private_key", "client_email", "token_uri")
        try:
            self._account = ServiceAccount.from_service_account_info(key, scopes=[_SCOPE])
        except (ValueError, GoogleAuthError):
            raise LoginDead(
                f"The private_key in {settings.credentials} is not a PEM key. Use the JSON file as Google issued it."
            ) from None
        self._local, self._http = _PerThread(settings.endpoint), Client("Google", settings.request_timeout_seconds)

    def network(self, code: str) -> Network:
        network = self._call(code, Network, lambda api: api.get(name=f"networks/{code}"))
        check_zone(network.time_zone, f"Network {code}")
        return network

    def networks(self) -> list[Network]:
        def fetch(token: str | None) -> tuple[list[Network], str]:
            page = self._call("", _Listing, lambda api: api.list(pageToken=token))
            return page.networks, page.next_page_token

        return list(chain.from_iterable(paged("the networks", fetch)))

    def run(self, code: str, definition: dict[str, Any], first: date, last: date, title: str = "") -> str:
        """Reports cannot be deleted, so one is kept for each definition and its dates are changed."""
        title = f"ad_assets {title or fingerprint(definition)}"
        dated = {"reportDefinition": definition | {"dateRange": {"fixed": date_range(first, last)}}}

        def prepare() -> str:  # This is retried as a whole, so that a create whose answer was lost is found.
            if name := self._stored_report(code, title):
                self._once(
                    code,
                    _Named,
                    lambda api: api.reports().patch(name=name, updateMask="reportDefinition", body=dated),
                )
                return name
            body = dated | {"displayName": title, "visibility": "HIDDEN"}
            return self._once(code, _Named, lambda api: api.reports().create(parent=f"networks/{code}", body=body)).name

        name = self._settings.patiently(prepare)
        return self._call(code, _Named, lambda api: api.reports().run(name=name, body={})).name

    def try_report(self, code: str, definition: dict[str, Any]) -> None:
        """Starts it for one day, and cancels it. All trials share a stored report that no sync uses."""
        day = today() - 2 * DAY  # It has ended in every zone.
        operation = self.run(code, definition, day, day, title="doctor")
        with suppress(Problem):  # It may have ended already.
            self.cancel(code, operation)

    def result(self, code: str, operation: str) -> str | None:
        state = self._once(code, _Operation, lambda api: api.operations().reports().runs().get(name=operation))
        if state.done and "reportResult" not in state.response:
            cause = state.error.get("message", "no reason given")
            raise JobFailed(f"Google could not make the report for network {code}: {cause}. Try again later.")
        return state.response["reportResult"] if state.done else None

    def cancel(self, code: str, operation: str) -> None:
        self._once(code, dict, lambda api: api.operations().reports().runs().cancel(name=operation))

    def pages(self, code: str, result: str) -> Iterator[Page]:
        def fetch(token: str | None) -> tuple[Page, str]:
            query = {"name": result, "pageSize": _PAGE_SIZE, "pageToken": token, "prettyPrint": False}
            page = self._call(code, Page, lambda api: api.reports().results().fetchRows(**query))
            return page, page.next_page_token

        return paged(f"network {code}'s report", fetch)

    def _stored_report(self, code: str, title: str) -> str | None:
        def fetch(token: str | None) -> tuple[list[_Named], str]:
            query = {"parent": f"networks/{code}", "filter": f'displayName = "{title}"', "pageToken": token}
            page = self._once(code, _Listing, lambda api: api.reports().list(**query))
            return page.reports, page.next_page_token

        return min((report.name for page in paged(f"network {code}'s reports", fetch) for report in page), default=None)

    def _call(self, code: str, of_type: type[T], build: Callable[..., Any]) -> T:
        return self._settings.patiently(lambda: self._once(code, of_type, build))

    def _once(self, code: str, of_type: type[T], build: Callable[..., Any]) -> T:
        request = build(self._local.api)
        reply = self._signed(request)
        if reply.status == 401:  # The token may have been revoked.
            reply = self._signed(request, renew=True)
        if reply.status >= 300:
            about_reports = "/reports" in request.uri
            raise explain(reply, code, about_reports, self._account.service_account_email)
        return parsed(reply.data, of_type, "Google")

    def _signed(self, request: HttpRequest, renew: bool = False) -> Reply:
        if renew or not self._account.valid:
            self._renew_token()
        headers = request.headers | {"authorization": f"Bearer {self._account.token}"}
        return self._send(request.uri, request.method, request.body, headers)

    def _renew_token(self) -> None:
        try:
            self._account.refresh(self._send)
        except RefreshError as error:
            if error.retryable or ("invalid_" not in str(error) and "unauthorized_" not in str(error)):
                raise Transient(f"Google gave no token: {scrub(error)[:200]}. Try again later.") from None
            raise LoginDead(
                f"Google refuses the key in {self._settings.credentials}: {scrub(error.args[0])}. "
                "Check this machine's clock, or create a new key for the service account."
            ) from None
        except (TypeError, ValueError, AttributeError):
            # The google-auth library trusts any 200 from the token service.
            raise Transient(
                "Google's token service answers with something other than a token. Try again later."
            ) from None
        conceal(str(self._account.token))

    def _send(self, url: str, method: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        """Google's libraries build the requests. We send them, so that proxies and CAs work as for all clients."""
        return self._http.send(method, url, data=body, headers=headers)
