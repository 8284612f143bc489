"""The simulated vendors, put together."""

import json
import secrets
from collections.abc import Collection, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from ad_assets.sandbox import clock, ecb
from ad_assets.sandbox.adx.api import AdManager
from ad_assets.sandbox.adx.auth import GoogleAuth, key_pair
from ad_assets.sandbox.adx.traffic import REVENUE_DIMENSIONS, Traffic, zone_of
from ad_assets.sandbox.amazon.auth import CONSENT_PATH, HOST, TOKEN_PATH, AmazonAuth, unknown_path
from ad_assets.sandbox.amazon.brands import Brands
from ad_assets.sandbox.amazon.downloads import Downloads
from ad_assets.sandbox.amazon.exports import Exports
from ad_assets.sandbox.amazon.profiles import Profiles
from ad_assets.sandbox.amazon.reports_v1 import ReportsV1
from ad_assets.sandbox.amazon.reports_v3 import ReportsV3
from ad_assets.sandbox.amazon.truth import console
from ad_assets.sandbox.amazon.truth import truth as amazon_truth
from ad_assets.sandbox.appsflyer import CostEtl
from ad_assets.sandbox.backend import Backend
from ad_assets.sandbox.behaviour import Behaviour
from ad_assets.sandbox.faults import Fault, Faults
from ad_assets.sandbox.figures import Totals, days_between
from ad_assets.sandbox.messages import Request, Response, Route
from ad_assets.sandbox.server import Call, Server
from ad_assets.sandbox.world import SECRET_MARKER, World

ADX_VARIABLE = "SANDBOX_ADX_KEY"
WEBHOOK_VARIABLE = "SANDBOX_WEBHOOK_URL"
HEARTBEAT_VARIABLE = "SANDBOX_HEARTBEAT_URL"
_HEARTBEAT_PATH = f"/ping/{SECRET_MARKER}"
_ECB_PATH = "/stats/eurofxref/eurofxref-hist.zip"
_POLL_SECONDS = 0.02


class Sandbox:
    """Serves on a free loopback port inside a `with` block. It writes only AppsFlyer's files to `folder`."""

    def __init__(self, folder: Path, world: World | None = None, behaviour: Behaviour | None = None) -> None:
        self.world = world or World()
        self.behaviour = behaviour or Behaviour()
        self.faults = Faults(self.world.seed)
        self.messages: list[Any] = []

        self._server = Server(self.behaviour, self.faults)
        self.url = self._server.url
        self.requests = self._server.calls
        self.consent_url = self.url + CONSENT_PATH
        self._webhook_path = f"/services/T0/B0/{SECRET_MARKER}{secrets.token_hex(8)}"
        self.mistyped_webhook_url = self.url + self._webhook_path[:-1]
        self.clock_behind = clock.behind

        self._cost_etl = CostEtl(self.world, self.faults, folder.absolute() / "appsflyer")
        self.deliver = self._cost_etl.deliver

        self._backend = backend = Backend(self.url, self.world, self.behaviour, self.faults)
        self._google, amazon, downloads = GoogleAuth(backend), AmazonAuth(backend), Downloads(backend)
        ad_manager = AdManager(backend, self._google)
        self.adx_reports = ad_manager.reports
        self._server.routes = [
            *self._google.routes,
            *ad_manager.routes,
            *amazon.routes,
            *downloads.routes,
            *Profiles(backend, amazon).routes,
            *ReportsV3(backend, amazon, downloads).routes,
            *ReportsV1(backend, amazon, downloads).routes,
            *Brands(backend, amazon, downloads).routes,
            *Exports(backend, amazon, downloads).routes,
            Route("amazon.unknown", "*", f"{HOST}/.*", unknown_path),
            Route("ecb", "GET", _ECB_PATH, lambda _: Response(ecb.history_zip(), 200, "application/zip")),
            Route("webhook", "POST", self._webhook_path, self._receive_message),
            # Slack sends a mistyped URL on to a web page, where a client that follows finds status 200.
            Route("webhook.mistyped", "POST", "/services/.*", lambda _: Response(b"", 302, headers={"Location": "/"})),
            Route("heartbeat", "GET", _HEARTBEAT_PATH, lambda _: Response(b"OK", 200, "text/plain")),
            Route("home", "*", "/", lambda _: Response(b"<html>Welcome</html>", 200, "text/html")),
        ]

    def __enter__(self) -> Self:
        self._cost_etl.folder.mkdir(parents=True, exist_ok=True)
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    @property
    def private_key(self) -> str:
        """This is the one secret that cannot carry the marker."""
        return key_pair()[0]

    @property
    def environment(self) -> dict[str, str]:
        """This is the secrets that `settings` refers to, and the URLs of the webhook and the heartbeat."""
        keys = ("client_id", "client_secret", "refresh_token")
        return {
            ADX_VARIABLE: self._google.service_account(),
            WEBHOOK_VARIABLE: self.url + self._webhook_path,
            HEARTBEAT_VARIABLE: self.url + _HEARTBEAT_PATH,
        } | {login.variable: json.dumps({key: getattr(login, key) for key in keys}) for login in self.world.logins}

    def settings(self) -> dict[str, Any]:
        return {
            "ecb_url": self.url + _ECB_PATH,
            "adx": {
                "credentials": f"env:{ADX_VARIABLE}",
                "network_codes": [network.code for network in self.world.networks],
                "endpoint": self.url,
                "poll_seconds": _POLL_SECONDS,
            },
            "amazon": {
                "logins": [f"env:{login.variable}" for login in self.world.logins],
                "regions": ["NA", "EU", "FE"],
                "endpoint": self.url + "/amazon/{region}",
                "token_url": self.url + TOKEN_PATH,
                "poll_seconds": _POLL_SECONDS,
            },
            "appsflyer": {"source": str(self._cost_etl.folder)},
        }

    def deliver_history(self, first: date, last: date, **options: Any) -> None:
        for day in days_between(first, last):
            self.deliver(day, **options)

    def inject(self, route: str, **details: Any) -> Fault:
        """Plant a fault. The keywords are the fields of `Fault`."""
        self.faults.append(fault := Fault(route, **details))
        return fault

    def finish_jobs(self) -> None:
        """End the wait for every report and export under way, stuck ones included."""
        for job in self._backend.jobs:
            job.finish()

    def calls(self, route: str, status: int | None = None) -> list[Call]:
        return [call for call in self.requests if call.route == route and status in (None, call.status)]

    def truth(
        self,
        table: str,
        day: date,
        *,
        time_zone: str = "PUBLISHER",
        dimensions: Sequence[str] = REVENUE_DIMENSIONS,
        without: Collection[str] = (),
    ) -> dict[str, Totals]:
        """Returns each account's totals as a healthy vendor would state them now, however old the day is.

        `time_zone` and `dimensions` are for AdX; `without` leaves out AppsFlyer's media sources.
        """
        source, _, name = table.partition(".")
        if source == "amazon":
            return amazon_truth(self.world, name, day)
        if source == "appsflyer":
            return self._cost_etl.truth(name, day, without)
        if source != "adx":
            raise KeyError(table)
        dimensions = () if name == "totals" else dimensions
        return {code: traffic.totals(dimensions) for code, traffic in self._traffic(day, time_zone).items()}

    def console(self, day: date) -> dict[str, Totals]:
        """Returns what Amazon's console shows for each profile and DSP advertiser, over all six kinds of campaign."""
        return console(self.world, day)

    def breakdown(self, table: str, day: date, by: Sequence[str]) -> dict[tuple[str, ...], Totals]:
        """Returns the truth by network and AdX's dimensions, or by currency and AppsFlyer's own columns."""
        source, _, name = table.partition(".")
        if source == "appsflyer":
            return self._cost_etl.breakdown(name, day, by)
        if source != "adx":
            raise KeyError(table)
        return {
            (code, *key): totals
            for code, traffic in self._traffic(day, "PUBLISHER").items()
            for key, totals in traffic.breakdown(by).items()
        }

    def rate(self, currency: str, day: date) -> Decimal | None:
        """Returns the price of one euro as the ECB has published it for that very day."""
        return ecb.rate(currency, day)

    def _traffic(self, day: date, time_zone: str) -> dict[str, Traffic]:
        return {
            network.code: Traffic(self.world, network, [day], zone, network.currency, clock.now())
            for network in self.world.networks
            if day <= clock.local_date(zone := zone_of(network, time_zone))
        }

    def _receive_message(self, request: Request) -> Response:
        if not isinstance(request.body, dict) or not request.body.keys() & {"text", "blocks", "content", "attachments"}:
            return Response(b"no_text", 400, "text/plain")
        self.messages.append(request.body)
        return Response(b"ok", 200, "text/plain")
