"""The calls to Ad Manager's REST API."""

import json
import threading
from collections.abc import Callable, Iterator
from datetime import date, datetime
from http.client import HTTPException
from importlib.resources import files
from itertools import chain
from typing import Any, TypeVar
from zlib import error as ZlibError

import httplib2
import msgspec
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.oauth2.service_account import Credentials as ServiceAccount
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient.discovery import build_from_document
from googleapiclient.errors import HttpError

from ad_assets.credentials import Credentials, conceal, scrub
from ad_assets.days import check_zone
from ad_assets.engine.calls import (
    LARGEST_ANSWER,
    JobFailed,
    LoginDead,
    Throttled,
    Transient,
    paged,
    parsed,
    too_large,
)
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.adx.network import Network
from ad_assets.sources.adx.settings import AdxSettings

T = TypeVar("T")
_SCOPE = "https://www.googleapis.com/auth/admanager"
_PAGE_SIZE = 10_000


class Page(msgspec.Struct, rename="camel"):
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


class AdManager:
    def __init__(self, settings: AdxSettings, credentials: Credentials) -> None:
        self._settings = settings
        key = credentials.fields(settings.credentials, "private_key", "client_email", "token_uri")
        try:
            self._account = ServiceAccount.from_service_account_info(key, scopes=[_SCOPE])
        except (ValueError, GoogleAuthError):
            raise LoginDead(
                f"The private_key in {settings.credentials} is not a PEM key. Use the JSON file as Google issued it."
            ) from None
        self._local = threading.local()  # httplib2 is not thread-safe

    def network(self, code: str) -> Network:
        network = self._call(code, Network, lambda api: api.get(name=f"networks/{code}"))
        check_zone(network.time_zone, f"Network {code}")
        return network

    def networks(self) -> list[Network]:
        def fetch(token: str | None) -> tuple[list[Network], str]:
            page = self._call("", _Listing, lambda api: api.list(pageToken=token))
            return page.networks, page.next_page_token

        return list(chain.from_iterable(paged("the networks", fetch)))

    def run(self, code: str, definition: dict[str, Any], first: date, last: date) -> str:
        """Reports cannot be deleted, so one is kept for each definition and its dates are changed."""
        title = f"ad_assets {fingerprint(definition)}"
        dated = {"reportDefinition": definition | {"dateRange": {"fixed": date_range(first, last)}}}

        def prepare() -> str:  # retried as a whole, so that a create whose answer was lost is found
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
        request = build(self._api())
        request.postproc = lambda _, content: content  # msgspec reads it several times faster
        try:
            return parsed(request.execute(), of_type, "Google")
        except HttpError as error:
            raise self._explain(code, error) from None
        except httplib2.decode.DecodeLimitError:
            raise too_large("Google") from None
        except RefreshError as error:
            if error.retryable or ("invalid_" not in str(error) and "unauthorized_" not in str(error)):
                raise Transient(f"Google gave no token: {scrub(error)[:200]}. Try again later.") from None
            raise LoginDead(
                f"Google refuses the key in {self._settings.credentials}: {scrub(error.args[0])}. "
                "Check this machine's clock, or create a new key for the service account."
            ) from None
        except (
            OSError,
            EOFError,
            HTTPException,
            ZlibError,
            httplib2.HttpLib2Error,
            GoogleAuthError,
        ) as error:
            del self._local.api  # the connection may hold half an answer
            raise Transient(f"Google cannot be reached: {scrub(error)}. Check the network.") from None
        except (TypeError, ValueError, AttributeError):  # google-auth trusts any 200 from the token service
            raise Transient(
                "Google's token service answers with something other than a token. Try again later."
            ) from None
        finally:
            conceal(self._account.token or "")

    def _api(self) -> Any:
        if not hasattr(self._local, "api"):
            self._local.api = build_from_document(
                json.loads(files(__package__).joinpath("discovery.json").read_bytes()),
                http=AuthorizedHttp(
                    self._account,
                    httplib2.Http(
                        timeout=self._settings.request_timeout_seconds,
                        decode_limit_hard=LARGEST_ANSWER,
                        decode_limit_safe=LARGEST_ANSWER,
                    ),
                ),
                client_options={"api_endpoint": self._settings.endpoint.rstrip("/") + "/"},
            ).networks()
        return self._local.api

    def _explain(self, code: str, error: HttpError) -> Problem:
        status, body = error.status_code, error.content.decode(errors="replace")
        said = f"Google answers {status} for network {code or 'list'}: {scrub(error.reason)[:300].rstrip('.')}."
        if status == 429:
            return Throttled(f"{said} Try again later.", error.resp.get("retry-after", ""))
        if status >= 500 or status == 408:
            return Transient(f"{said} Try again later.")
        if "SERVICE_DISABLED" in body:
            return LoginDead(f"{said} The API is disabled: enable admanager.googleapis.com in the key's Cloud project.")
        if status in (401, 403) or (status == 404 and error.uri.partition("?")[0].endswith(f"networks/{code}")):
            return Problem(
                f"{said} The network does not know the service account, or the code is wrong. Add "
                f"{self._account.service_account_email} as a user under Admin > Global settings, with API access on."
            )
        if "CONSTRAINTS_INCOMPATIBILITY" in body:
            return Problem(
                f"{said} The report's fields and time_zone do not go together. "
                "Remove some, use PUBLISHER, or set expanded_compatibility."
            )
        if status == 404:
            return JobFailed(f"{said} The report has expired. Try again.")
        return Problem(f"{said} Check the [adx] settings.")
