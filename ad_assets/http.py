"""HTTP for every client. Proxies come from HTTPS_PROXY and NO_PROXY, and a private CA from REQUESTS_CA_BUNDLE.

boto3 reads the same variables. Importing this module takes a tenth of a second.
"""

import re
from typing import Any

import requests
from requests.exceptions import SSLError
from urllib3.exceptions import HTTPError

FAILURES = (requests.RequestException, HTTPError)
"""All that a request, or reading its body, can raise."""


class Session(requests.Session):
    """A requests session that never sends a login from .netrc. Each thread needs its own."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = _login_of_the_url  # requests turns to .netrc only when it has no `auth`

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """After a redirect, where requests would turn to .netrc again."""
        if self.should_strip_auth(str(response.request.url), str(prepared_request.url)):
            prepared_request.headers.pop("Authorization", None)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            return super().send(request, **options)
        except requests.RequestException:
            raise
        except OSError as error:  # the file of CAs is missing
            raise SSLError(error) from None


def _login_of_the_url(request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.prepare_auth(None)
    return request


def read_body(response: requests.Response, largest: int) -> bytes | None:
    """Of a request made with `stream=True`. None if it unpacks to more than `largest` bytes."""
    body = response.raw.read(largest + 1, decode_content=True)
    return None if len(body) > largest else body + response.raw.read(1, decode_content=True)  # raises if cut short


def explain(error: BaseException) -> str:
    """The cause and the cure, to follow a host's name. The error's text is left out, since a URL can be a secret."""
    cure = network_cure(error) or "Check the network"
    return f"cannot be reached, or the connection broke ({type(error).__name__}). {cure}"


def network_cure(error: BaseException) -> str:
    """For a failure of requests or boto3 that lies with a proxy or a certificate. Empty for any other."""
    kind = type(error).__name__  # each library has classes of its own, and they are named alike
    if "Proxy" in kind:
        return "Check HTTPS_PROXY, its login, and NO_PROXY"
    if kind == "SSLError" and re.search("certificate|no such file", str(error), re.IGNORECASE):
        return "The certificate is not trusted: with a private CA, set REQUESTS_CA_BUNDLE to a PEM file that holds it"
    return ""
