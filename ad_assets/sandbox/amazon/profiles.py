"""The profiles that a login sees in a region, and their portfolios."""

from typing import Literal

from ad_assets.sandbox.amazon.auth import HOST, AmazonAuth
from ad_assets.sandbox.amazon.segments import price
from ad_assets.sandbox.backend import Backend
from ad_assets.sandbox.campaigns import CREATED, Portfolio
from ad_assets.sandbox.figures import Row, stable_hash
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, Strict, without_nulls
from ad_assets.sandbox.world import MARKETPLACES, Profile

_PORTFOLIOS_TYPE = "application/vnd.spPortfolio.v3+json"


class _PortfolioQuery(Strict):
    include_extended_data_fields: bool = False
    next_token: str = ""
    portfolio_id_filter: dict[Literal["include"], list[str]] | None = None
    state_filter: dict[Literal["include"], list[Literal["ENABLED"]]] | None = None


class Profiles:
    """The simulated lists of profiles and portfolios."""

    def __init__(self, backend: Backend, auth: AmazonAuth) -> None:
        self._backend, self._auth = backend, auth
        self.routes = [
            Route("amazon.profiles", "GET", f"{HOST}/v2/profiles", self._list),
            Route("amazon.profile", "GET", rf"{HOST}/v2/profiles/(?P<account>\d+)", self._get),
            Route("amazon.portfolios", "POST", f"{HOST}/portfolios/list", self._portfolios),
        ]

    def _visible(self, request: Request) -> list[Profile]:
        profiles = self._backend.world.profiles_of(self._auth.login(request))
        return [profile for profile in profiles if profile.region == request.path["region"]]

    def _list(self, request: Request) -> Response:
        profiles, level = self._visible(request), request.query.get("accessLevel", "edit")
        if level not in ("edit", "view"):
            raise Refusal(400, {"code": "400", "details": "accessLevel must be edit or view"})
        types = request.query.get("profileTypeFilter", "seller,vendor").split(",")
        records = [
            _profile_record(profile)
            for profile in profiles
            if profile.type in types and (level == "view" or not profile.view_only)
            if not profile.reports_only or (level, request.query.get("apiProgram")) == ("view", "report")
        ]
        return Response(self._backend.faults.edit("amazon.profiles", request.account, records))

    def _get(self, request: Request) -> Response:
        for profile in self._visible(request):
            if profile.id == request.account:
                return Response(_profile_record(profile))
        raise Refusal(404, {"code": "NOT_FOUND", "details": "The profile was not found"})

    def _portfolios(self, request: Request) -> Response:
        _, profile = self._auth.scope(request, reporting=False)
        if not request.headers["Content-Type"] == request.headers["Accept"] == _PORTFOLIOS_TYPE:
            raise _refuse(415, f"Content-Type and Accept must be {_PORTFOLIOS_TYPE}")
        query = request.parse(_PortfolioQuery, _refuse)
        ids = (query.portfolio_id_filter or {}).get("include")
        records = [
            _portfolio_record(profile, portfolio, query.include_extended_data_fields)
            for portfolio in profile.portfolios
            if not ids or str(portfolio.id) in ids
        ]
        records = self._backend.faults.edit("amazon.portfolios", profile.id, records)
        page, token = self._backend.page(request, records, 1000, query.next_token, profile.id, _refuse)
        body = without_nulls({"portfolios": page, "totalResults": len(records), "nextToken": token})
        return Response(body, content_type=_PORTFOLIOS_TYPE)


def _refuse(status: int, message: str) -> Refusal:
    code = "UNSUPPORTED_MEDIA_TYPE" if status == 415 else "INVALID_ARGUMENT"
    return Refusal(status, {"code": code, "message": message})


def _profile_record(profile: Profile) -> Row:
    seller = profile.type == "seller"
    account = {
        "marketplaceStringId": MARKETPLACES[profile.country].id,
        "id": f"A{stable_hash(profile.account_id):016X}"[:14] if seller else profile.entity_id,
        "type": profile.type,
        "subType": profile.sub_type,
        "name": profile.name,
        "validPaymentMethod": None if seller else True,
    }
    return without_nulls(
        {
            "profileId": int(profile.id),
            "countryCode": profile.country,
            "currencyCode": profile.currency,
            "dailyBudget": 999_999_999.0 if seller else None,
            "timezone": profile.time_zone,
            "accountInfo": without_nulls(account),
        }
    )


def _portfolio_record(profile: Profile, portfolio: Portfolio, extended: bool) -> Row:
    record = {
        "portfolioId": str(portfolio.id),
        "name": portfolio.name,
        "state": "ENABLED",
        "inBudget": True,
        "budget": {
            "amount": price(profile, portfolio.dollars),
            "currencyCode": profile.currency,
            "policy": "MONTHLY_RECURRING" if portfolio.dollars else "NO_CAP",
            "startDate": CREATED if portfolio.dollars else None,
            "endDate": None,
        },
        "budgetControls": {"campaignUnspentBudgetSharing": {"featureState": "DISABLED"}},
    }
    if extended:
        record["extendedData"] = {
            "creationDateTime": f"{CREATED}T09:30:00.000Z",
            "lastUpdateDateTime": f"{CREATED}T11:05:12.345Z",
            "servingStatus": "PORTFOLIO_STATUS_ENABLED",
            "statusReasons": ["PORTFOLIO_STATUS_ENABLED_DETAIL"],
        }
    return record
