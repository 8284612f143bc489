"""The sandbox, with its large answers made beforehand: it shares the cores with what is timed."""

import gzip
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from random import Random
from typing import Self

import msgspec

from ad_assets.days import now, spans
from ad_assets.lake.ledger import fingerprint
from ad_assets.sandbox import Sandbox, World
from ad_assets.sandbox.amazon.reports_v3 import Configuration, Order, ReportsV3
from ad_assets.sandbox.messages import Request, Response
from ad_assets.sandbox.world import Profile
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.reports.v3 import LONGEST_REPORT_DAYS
from benchmarks.cache import cached

_render = ReportsV3._file
_COUNTRIES = ("US", "DE", "JP")  # one in each region


def world_of(profiles: int, **size: int) -> World:
    """One login, whose profiles may all use every product and are spread evenly over the regions."""
    world = World(networks=1, profiles=0, logins=1, **size)
    for index in range(profiles):
        world.add_profile(_COUNTRIES[index % len(_COUNTRIES)])
    return world


def ranges(days: list[date]) -> list[tuple[date, date]]:
    """Of the fewest Amazon reports that cover the days."""
    return spans(days, LONGEST_REPORT_DAYS)


class Vendors(Sandbox):
    def __enter__(self) -> Self:
        self._prepared: dict[str, Path] = {}
        self.restated = Path(self.settings()["appsflyer"]["source"]).with_name("restated")
        """While this file exists, the restated reports are served."""
        (self._reports,) = {
            route.handler.__self__  # type: ignore[attr-defined]
            for route in self._server.routes
            if route.name == "amazon.v3.create"
        }
        self._reports._file = self._file
        return super().__enter__()

    def prepare_reports(self, names: Iterable[str], days: list[date]) -> None:
        """For every profile. Any other report is made when it is asked for, which shows as server CPU."""
        orders = {}
        for name in names:
            report = report_types()[name]
            shape = Configuration(report.product, report.type, report.group_by, report.columns, "DAILY", "GZIP_JSON")
            for profile in self.world.profiles:
                for span in ranges(days):
                    order = Order(*span, shape)
                    orders[_key(profile, order)] = name, profile, order

        def make(folder: Path) -> None:
            for key, request in orders.items():
                (folder / key).write_bytes(_render(self._reports, *request, now()))

        folder = cached(f"amazon-{fingerprint(self.world.size, list(orders))}", make)
        self._prepared |= {key: folder / key for key in orders}

    def prepare_restatements(self) -> None:
        """Of the prepared reports: one row in twenty has another cost, or other sales."""

        def make(folder: Path) -> None:
            for key, path in self._prepared.items():
                records = msgspec.json.decode(gzip.decompress(path.read_bytes()))
                for record in Random(key).sample(records, len(records) // 20):
                    money = "cost" if "cost" in record else "sales30d"
                    record[money] = round(record[money] + 0.01, 2)
                (folder / key).write_bytes(gzip.compress(msgspec.json.encode(records), 6))

        self._restatements = cached(f"amazon-restated-{fingerprint(list(map(str, self._prepared.values())))}", make)

    def serve_adx(self, pages: Path, totals: list[dict[str, object]]) -> None:
        """The pages are the answer to every report but that by date alone."""
        routes = self._server.routes
        (usual,) = (route.handler for route in routes if route.name == "adx.rows")

        def page(request: Request) -> Response:
            report = self.adx_reports[request.path["name"].partition("/results/")[0]]
            if report.report_definition.dimensions == ["DATE"]:
                return usual(request)
            content = (pages / str(int(request.query.get("pageToken") or 0))).read_bytes()
            return Response(content, headers={"Content-Encoding": "gzip"})

        routes[:] = [route._replace(handler=page) if route.name == "adx.rows" else route for route in routes]
        self.inject("adx.totals", edit=lambda _: totals)

    def _file(self, table: str, profile: Profile, order: Order, moment: datetime) -> bytes:
        path = self._prepared.get(_key(profile, order))
        if path and self.restated.exists():
            path = self._restatements / path.name
        return path.read_bytes() if path else _render(self._reports, table, profile, order, moment)


def _key(profile: Profile, order: Order) -> str:
    return fingerprint(profile.id, order.start_date, order.end_date, order.configuration)
