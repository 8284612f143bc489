"""The bucket from which finished reports and exports are fetched through signed links."""

from datetime import timedelta

from isal import igzip

from ad_assets.sandbox import clock
from ad_assets.sandbox.backend import Backend, Tokens
from ad_assets.sandbox.figures import Row
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, to_json


def gzip_json(rows: list[Row]) -> bytes:
    return igzip.compress(to_json(rows), compresslevel=1, mtime=0)


class Downloads:
    """The simulated bucket, which signs links and serves their files."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._signatures: Tokens[bytes] = Tokens()
        self.routes = [
            Route(f"amazon.{api}.download", "GET", f"/bucket/{api}/(?P<account>[^/]+)/[^/]+", self._download)
            for api in ("v2", "v3", "v1", "exports")
        ]

    def sign(self, api: str, account: str, name: str, content: bytes) -> tuple[str, str]:
        """Returns a new link, and when it expires."""
        seconds = self._backend.behaviour.link_seconds
        query = f"X-Amz-Expires={seconds:.0f}&X-Amz-Signature={self._signatures.issue(content, seconds)}"
        expiry = clock.timestamp(clock.now() + timedelta(seconds=seconds), "microseconds")
        return f"{self._backend.url}/bucket/{api}/{account}/{name}?{query}", expiry

    def _download(self, request: Request) -> Response:
        if "Authorization" in request.headers:
            raise _s3_error(400, "InvalidArgument", "Only one auth mechanism allowed")
        content = self._signatures.get(request.query.get("X-Amz-Signature", ""))
        if content is None:
            raise _s3_error(403, "AccessDenied", "Request has expired")
        return Response(content, content_type="application/octet-stream")


def _s3_error(status: int, code: str, message: str) -> Refusal:
    body = f'<?xml version="1.0"?><Error><Code>{code}</Code><Message>{message}</Message></Error>'
    return Refusal(status, body.encode(), "application/xml")
