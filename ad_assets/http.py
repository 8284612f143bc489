"""HTTP for every client. Proxies come from HTTPS_PROXY and NO_PROXY, and a private CA from REQUESTS_CA_BUNDLE.

boto3 reads the same variables. Importing this module takes a tenth of a second.
"""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from requests.exceptions import SSLError
from urllib3.exceptions import HTTPError

from ad_assets.errors import Problem, Transient

LARGEST_ANSWER = 64 << 20
"""This bounds one answer once it is unpacked. Ad Manager's fullest page is about a tenth of it."""


class Reply(NamedTuple):
    """One answer over HTTP, with the fields that google-auth expects."""

    status: int
    headers: Mapping[str, str]
    data: bytes


class Client(threading.local):
    """Sends requests to one party, which messages call `name`. Each thread gets a session of its own."""

    def __init__(self, name: str, timeout: float, setting: str = "endpoint") -> None:
        self._name, self._timeout, self._setting, self._session = name, timeout, setting, Session()

    def send(self, method: str, url: str, **options: Any) -> Reply:
        with self.open(method, url, **options) as response:
            data = response.raw.read(LARGEST_ANSWER + 1, decode_content=True)
            if len(data) > LARGEST_ANSWER:
                limit = f"over the limit of {LARGEST_ANSWER >> 20} MiB"
                raise Problem(f"{self._name} sends an answer that is {limit}. Check the `{self._setting}` setting.")
            response.raw.read(1, decode_content=True)  # This raises if the body was cut short.
            return Reply(response.status_code, response.headers, data)

    @contextmanager
    def open(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        """Leaves the body to the caller. A library's error is not quoted, since a URL can be a secret."""
        try:
            with self._session.request(method, url, timeout=self._timeout, stream=True, **options) as response:
                yield response
        except (requests.RequestException, HTTPError) as error:
            cause = f"cannot be reached, or the connection broke ({type(error).__name__})"
            raise Transient(f"{self._name} {cause}. {network_cure(error) or 'Check the network'}.") from None


class Session(requests.Session):
    """A requests session that never sends a login from .netrc. Each thread needs its own."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = _login_of_the_url  # The requests library turns to .netrc only when it has no `auth`.
        self._settings: dict[str, Any] = {}

    def merge_environment_settings(self, url: Any, *given: Any) -> Any:
        """Reads the environment once for each host. That takes as long as the rest of a request's preparation."""
        key = repr((urlsplit(url)[:2], given))
        if key not in self._settings:
            self._settings[key] = super().merge_environment_settings(url, *given)
        return self._settings[key]

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Keeps requests from turning to .netrc after a redirect."""
        if self.should_strip_auth(str(response.request.url), str(prepared_request.url)):
            prepared_request.headers.pop("Authorization", None)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            return super().send(request, **options)
        except requests.RequestException:
            raise
        except OSError as error:  # The file of CAs is missing.
            raise SSLError(error) from None


def _login_of_the_url(request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.prepare_auth(None)
    return request


def network_cure(error: BaseException) -> str:
    """Returns the cure for a failure that lies with a proxy or a certificate. It is empty for any other."""
    kind = type(error).__name__  # Each library has classes of its own, and they are named alike.
    if "Proxy" in kind:
        return "Check HTTPS_PROXY, its login, and NO_PROXY"
    if kind == "SSLError" and re.search("certificate|no such file", str(error), re.IGNORECASE):
        return "The certificate is not trusted: with a private CA, set REQUESTS_CA_BUNDLE to a PEM file that holds it"
    return ""
