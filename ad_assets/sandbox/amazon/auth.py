"""Login with Amazon, and the gateway that stands before every Ads call."""

from urllib.parse import urlencode

from ad_assets.sandbox.backend import Backend, RateLimit, Tokens
from ad_assets.sandbox.messages import Refusal, Request, Response, Route
from ad_assets.sandbox.world import Login, Profile

HOST = "/amazon/(?P<region>NA|EU|FE)"
TOKEN_PATH = "/amazon/auth/o2/token"
CONSENT_PATH = "/amazon/ap/oa"
_CODE_SECONDS = 300
_CONSENT_SECONDS = 365 * 86_400


class AmazonAuth:
    """Amazon's consent and token service, and the check of each call's token and profile."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # Each code has its login, and the redirect that it was sent to.
        self._codes: Tokens[tuple[Login, str]] = Tokens()
        self._refresh_tokens: Tokens[Login] = Tokens("Atzr|")
        self._access_tokens: Tokens[str] = Tokens("Atza|")  # Each stands for its refresh token.
        self._rate = RateLimit()
        self.routes = [
            Route("amazon.token", "POST", TOKEN_PATH, self._token),
            Route("amazon.consent", "GET", CONSENT_PATH, self._consent),
        ]

    def login(self, request: Request, client_header: str = "Amazon-Advertising-API-ClientId") -> Login:
        login = self._owner(self._access_tokens.get(request.bearer_token) or "")
        if login is None:
            raise _unauthorized("Invalid token")
        if request.headers[client_header] != login.client_id:
            raise _unauthorized("clientId does not match token")
        if not self._rate.allows((login, request.path["region"]), self._backend.behaviour.requests_per_second):
            # Report creation is known to leave out the header that the documentation promises.
            headers = {} if request.route == "amazon.v3.create" else {"Retry-After": "1"}
            raise Refusal(429, {"code": "429", "message": "Too Many Requests"}, "application/json", **headers)
        return login

    def scope(self, request: Request, reporting: bool = True) -> tuple[Login, Profile]:
        login = self.login(request)
        scope = request.headers["Amazon-Advertising-API-Scope"]
        for profile in self._backend.world.profiles:
            if profile.id == scope and profile.region == request.path["region"] and login in profile.logins:
                if profile.reports_only and not reporting:
                    raise Refusal(401, {"code": "UNAUTHORIZED", "details": f"Not authorized to access scope {scope}"})
                return login, profile
        raise _unauthorized("The user does not have access to profile")

    def _client(self, client_id: str | None) -> Login | None:
        return next((login for login in self._backend.world.logins if login.client_id == client_id), None)

    def _owner(self, refresh_token: str) -> Login | None:
        for login in self._backend.world.logins:
            if login.refresh_token == refresh_token:
                return None if login.client_id in self._backend.behaviour.dead_logins else login
        return self._refresh_tokens.get(refresh_token)

    def _consent(self, request: Request) -> Response:
        """The user agrees at once."""
        query = request.query
        login, redirect = self._client(query.get("client_id")), query.get("redirect_uri", "")
        if not login or not redirect.isprintable() or not redirect or query.get("response_type") != "code":
            raise _oauth_error(400, "invalid_request", "Check client_id, redirect_uri and response_type")
        if "advertising::campaign_management" not in query.get("scope", "").split():
            raise _oauth_error(400, "invalid_scope", "An unknown scope was requested")
        answer = {"code": self._codes.issue((login, redirect), _CODE_SECONDS)}
        answer |= {name: query[name] for name in ("scope", "state") if name in query}
        location = redirect + ("&" if "?" in redirect else "?") + urlencode(answer)
        return Response(b"", 302, "text/html", {"Location": location})

    def _token(self, request: Request) -> Response:
        form = request.form
        login = self._client(form.get("client_id"))
        if not login or form.get("client_secret") != login.client_secret:
            raise _oauth_error(401, "invalid_client", "Client authentication failed")
        if form.get("grant_type") == "authorization_code":
            if self._codes.redeem(form.get("code", "")) != (login, form.get("redirect_uri")):
                raise _oauth_error(400, "invalid_grant", "The request has an invalid grant parameter : code")
            refresh_token = self._refresh_tokens.issue(login, _CONSENT_SECONDS)
        elif form.get("grant_type") == "refresh_token":
            refresh_token = form.get("refresh_token", "")
            if self._owner(refresh_token) != login:
                raise _oauth_error(400, "invalid_grant", "The refresh_token is expired or revoked")
        else:
            raise _oauth_error(400, "unsupported_grant_type", "The grant type is not supported")
        seconds = self._backend.behaviour.token_seconds
        return Response(
            {
                "access_token": self._access_tokens.issue(refresh_token, seconds),
                "refresh_token": refresh_token,
                "token_type": "bearer",
                "expires_in": seconds,
            }
        )


def unknown_path(request: Request) -> Response:
    """Returns the gateway's answer to a wrong path, which misleadingly blames the credentials."""
    return Response({"message": "Invalid key=value pair (missing equal-sign) in Authorization header"}, 403)


def _unauthorized(reason: str) -> Refusal:
    return Refusal(401, {"message": f"Unauthorized exception while handling 3P Request: {reason}"})


def _oauth_error(status: int, error: str, description: str) -> Refusal:
    return Refusal(status, {"error": error, "error_description": description})
