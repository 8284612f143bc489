"""Google's token endpoint, and who may call Ad Manager."""

import json
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from ad_assets.sandbox.backend import Backend, Tokens
from ad_assets.sandbox.messages import Refusal, Request, Response, Route

EMAIL = "reports@pixel-harbor.iam.gserviceaccount.com"
_AUDIENCE = "https://oauth2.googleapis.com/token"  # This is the audience, whatever the key's token_uri says.
_FULL_SCOPE = "https://www.googleapis.com/auth/admanager"
_STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    429: "RESOURCE_EXHAUSTED",
}


def refuse(status: int, message: str, reason: str | None = None) -> Refusal:
    details: list[dict] = [{"@type": "type.googleapis.com/google.rpc.RequestInfo", "requestId": "1234567890"}]
    if reason and status == 400:
        violation = {"description": message, "reason": reason}
        details.insert(0, {"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": [violation]})
    elif reason:
        details.insert(0, {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason})
    name = _STATUS_NAMES.get(status, HTTPStatus(status).name)
    return Refusal(status, {"error": {"code": status, "status": name, "message": message, "details": details}})


@cache
def key_pair() -> tuple[str, bytes]:
    """Returns the private and public key as PEM. Making them is slow, so a process does it once."""
    key, pem = rsa.generate_private_key(public_exponent=65537, key_size=2048), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public


class GoogleAuth:
    """Google's token service, and the check of each call's token."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tokens: Tokens[list[str]] = Tokens("ya29.")
        self.routes = [Route("adx.token", "POST", "/google/token", self._exchange)]

    def service_account(self) -> str:
        return json.dumps(
            {
                "type": "service_account",
                "project_id": "pixel-harbor",
                "private_key": key_pair()[0],
                "client_email": EMAIL,
                "token_uri": f"{self._backend.url}/google/token",
            }
        )

    def check(self, request: Request, *, writes: bool) -> None:
        scopes = self._tokens.get(request.bearer_token) or _self_signed_scopes(request.bearer_token)
        if not scopes:
            raise refuse(401, "The request has no valid access token.")
        if self._backend.behaviour.api_disabled:
            raise refuse(403, "The Ad Manager API is disabled in project pixel-harbor.", "SERVICE_DISABLED")
        if _FULL_SCOPE not in scopes and (writes or f"{_FULL_SCOPE}.readonly" not in scopes):
            raise refuse(403, "The token's scopes do not allow this call.", "ACCESS_TOKEN_SCOPE_INSUFFICIENT")

    def _exchange(self, request: Request) -> Response:
        if request.form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            raise _oauth_error("unsupported_grant_type", "Invalid grant_type")
        claims = _verified(request.form.get("assertion", ""), _AUDIENCE)
        if not claims:
            raise _oauth_error("invalid_grant", "Invalid JWT: check its signature, account, audience and times")
        if not claims.get("scope"):
            raise _oauth_error("invalid_scope", "No scope was given")
        seconds = self._backend.behaviour.token_seconds
        token = self._tokens.issue(claims["scope"].split(), seconds)
        return Response({"access_token": token, "expires_in": seconds, "token_type": "Bearer"})


def _verified(token: str, audience: str | None) -> Mapping[str, Any]:
    """Returns the claims of a JWT that the service account signed for this audience, or none."""
    try:
        claims = jwt.decode(token, key_pair()[1], clock_skew_in_seconds=300)
    except ValueError:
        return {}
    return claims if (claims.get("iss"), claims.get("aud")) == (EMAIL, audience) else {}


def _self_signed_scopes(token: str) -> list[str]:
    """Google's own client skips the exchange, and signs a JWT that names either the API or its scopes."""
    if _verified(token, "https://admanager.googleapis.com/"):
        return [_FULL_SCOPE]
    return _verified(token, None).get("scope", "").split()


def _oauth_error(error: str, description: str) -> Refusal:
    return Refusal(400, {"error": error, "error_description": description})
