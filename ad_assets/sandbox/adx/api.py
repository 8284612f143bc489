"""The ten calls of Ad Manager's REST API that reporting needs."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import partial
from operator import itemgetter
from typing import Any

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.adx.auth import GoogleAuth, refuse
from ad_assets.sandbox.adx.definition import SECONDARY_CURRENCY, Definition, Report, parse_report
from ad_assets.sandbox.adx.traffic import Traffic, zone_of
from ad_assets.sandbox.backend import Backend, Job, RateLimit, T
from ad_assets.sandbox.figures import Row, days_between
from ad_assets.sandbox.messages import Request, Response, Route, without_nulls
from ad_assets.sandbox.world import Network

_TYPES = "type.googleapis.com/google.ads.admanager.v1"
_PATCHABLE = ("displayName", "visibility", "reportDefinition")


@dataclass
class _Run:
    name: str
    report: str
    result: str
    dimensions: list[str]
    dates: tuple[date, date]
    job: Job[list[Row]]


class AdManager:
    """The simulated Ad Manager API: networks, stored reports and their runs."""

    def __init__(self, backend: Backend, auth: GoogleAuth) -> None:
        self._backend, self._auth = backend, auth
        self.reports: dict[str, Report] = {}
        self._runs: dict[str, _Run] = {}
        self._results: dict[str, _Run] = {}
        self._ids = itertools.count(4_000_000_001)
        self._rate = RateLimit()
        network = r"networks/(?P<account>\d+)"
        report, run = rf"{network}/reports/\d+", rf"{network}/operations/reports/runs/\d+"
        calls: list[tuple[str, str, str, Callable[[Request, Network], Any]]] = [
            ("networks.get", "GET", network, lambda _, found: _network_record(found)),
            ("reports.create", "POST", f"{network}/reports", self._create),
            ("reports.list", "GET", f"{network}/reports", self._list),
            ("reports.get", "GET", f"(?P<name>{report})", lambda request, _: _named(self.reports, request)),
            ("reports.patch", "PATCH", f"(?P<name>{report})", self._patch),
            ("reports.run", "POST", f"(?P<name>{report}):run", self._run),
            ("runs.get", "GET", f"(?P<name>{run})", self._poll),
            ("runs.cancel", "POST", f"(?P<name>{run}):cancel", self._cancel),
            ("rows", "GET", rf"(?P<name>{report}/results/\d+):fetchRows", self._fetch_rows),
        ]
        self.routes = [Route("adx.networks.list", "GET", "/v1/networks", self._list_networks)] + [
            Route(f"adx.{name}", method, f"/v1/{pattern}", partial(self._call, name, handler))
            for name, method, pattern, handler in calls
        ]

    def _call(self, name: str, handler: Callable[[Request, Network], Any], request: Request) -> Response:
        self._auth.check(request, writes=name in ("reports.create", "reports.patch", "runs.cancel"))
        network = next((found for found in self._networks() if found.code == request.account), None)
        if network is None:
            raise refuse(401, "The user is not active in this network.", "AUTH_ERROR_AUTHENTICATION_FAILED")
        if not self._rate.allows(network.code, self._backend.behaviour.requests_per_second):
            raise refuse(429, "The network's quota of requests is used up.")
        return Response(handler(request, network))

    def _networks(self) -> list[Network]:
        unknown = self._backend.behaviour.unknown_networks
        return [network for network in self._backend.world.networks if network.code not in unknown]

    def _list_networks(self, request: Request) -> Response:
        self._auth.check(request, writes=False)
        networks, token = self._page(request, self._networks(), "networks")
        records = [_network_record(network) for network in networks]
        return Response(without_nulls({"networks": records or None, "nextPageToken": token}))

    def _create(self, request: Request, network: Network) -> Report:
        report = parse_report(request.body, network)
        report.report_id = str(next(self._ids))
        report.name = f"networks/{network.code}/reports/{report.report_id}"
        report.create_time = report.update_time = clock.timestamp(clock.now())
        report.locale = "en-US"
        self.reports[report.name] = report
        return report

    def _list(self, request: Request, network: Network) -> Row:
        text = request.query.get("filter", "")
        wanted = re.fullmatch(r'\s*display(?:Name|_name)\s*=\s*"([^"]*)"\s*', text or 'displayName="*"')
        if not wanted:
            raise refuse(400, "The filter cannot be parsed, or is not simulated.", "PARSE_ERROR_UNPARSABLE")
        pattern = re.sub(r"[\[?]", r"[\g<0>]", wanted[1])  # Only * is a wildcard.
        found = [
            report
            for name, report in self.reports.items()
            if name.startswith(f"networks/{network.code}/") and fnmatchcase(report.display_name, pattern)
        ]
        reports, token = self._page(request, found, network.code + text)
        size = len(found) if "totalSize" in request.query.get("fields", "") else None
        return without_nulls({"reports": reports or None, "nextPageToken": token, "totalSize": size})

    def _patch(self, request: Request, network: Network) -> Report:
        merged = msgspec.to_builtins(_named(self.reports, request))
        mask = re.sub(r"_(.)", lambda match: match[1].upper(), request.query.get("updateMask", ""))
        for path in mask.split(","):
            top, _, inner = path.partition(".")
            if top not in _PATCHABLE or not isinstance(request.body, dict) or top not in request.body:
                raise refuse(400, f"updateMask names a field that was not sent or cannot change: '{path}'")
            if not inner:
                merged[top] = request.body[top]
            elif top == "reportDefinition" and inner in request.body[top]:
                merged[top][inner] = request.body[top][inner]
            else:
                raise refuse(400, f"updateMask names a field that was not sent: '{path}'")
        report = parse_report(merged, network)
        report.update_time = clock.timestamp(clock.now())
        self.reports[report.name] = report
        return report

    def _run(self, request: Request, network: Network) -> Row:
        report = _named(self.reports, request)
        if request.body:
            raise refuse(400, "A run takes no arguments: its dates are the stored report's.")
        definition = report.report_definition
        dates = definition.dates(network)
        run = _Run(
            name=f"networks/{network.code}/operations/reports/runs/{next(self._ids)}",
            report=report.name,
            result=f"{report.name}/results/{next(self._ids)}",
            dimensions=definition.dimensions,
            dates=dates,
            job=self._backend.job(request, [network.code], partial(self._rows, network, definition, dates)),
        )
        self._runs[run.name] = self._results[run.result] = run
        return _operation(run)

    def _rows(self, network: Network, definition: Definition, dates: tuple[date, date], moment: datetime) -> list[Row]:
        if network.code in self._backend.behaviour.empty_networks:
            return []
        zone, currency = zone_of(network, definition.time_zone_source), definition.currency_code
        days = days_between(*dates)
        traffic = Traffic(self._backend.world, network, days, zone, currency or network.currency, moment)
        rows = traffic.rows(definition.dimensions, definition.metrics)
        for sort in reversed(definition.sorts):
            rows.sort(key=itemgetter(*sort.field.values()), reverse=sort.descending)
        table = "adx.totals" if definition.dimensions == ["DATE"] else "adx.revenue"
        return self._backend.faults.edit(table, network.code, rows)

    def _poll(self, request: Request, network: Network) -> Row:
        run = _named(self._runs, request)
        operation, state = _operation(run), run.job.state
        if state in ("PENDING", "PROCESSING"):
            return operation if state == "PENDING" else operation | {"done": False}
        operation["metadata"]["percentComplete"] = 100
        if state == "FAILED":
            code, message = (1, "The run was cancelled.") if run.job.cancelled else (13, "Internal error.")
            return operation | {"done": True, "error": {"code": code, "message": message}}
        response = {"@type": f"{_TYPES}.RunReportResponse", "reportResult": run.result}
        return operation | {"done": True, "response": response}

    def _cancel(self, request: Request, network: Network) -> Row:
        job = _named(self._runs, request).job
        job.cancelled |= job.running
        return {}

    def _fetch_rows(self, request: Request, network: Network) -> Row:
        run = _named(self._results, request)
        if run.job.state != "COMPLETED":
            raise refuse(404, f"{run.result} was not found.")
        rows, token = self._page(request, run.job.result, run.result, usual=1000, most=10_000)
        page = {
            "rows": [_row_record(row, run.dimensions) for row in rows] or None,
            "runTime": clock.timestamp(run.job.finished),
            "nextPageToken": token,
        }
        if not request.query.get("pageToken"):
            first, last = ({"year": day.year, "month": day.month, "day": day.day} for day in run.dates)
            count = len(run.job.result) or None
            return without_nulls(page | {"dateRanges": [{"startDate": first, "endDate": last}], "totalRowCount": count})
        return without_nulls(page)

    def _page(
        self, request: Request, items: Sequence[T], listing: str, usual: int = 50, most: int = 1000
    ) -> tuple[Sequence[T], str | None]:
        size, skip = request.query.get("pageSize", "0"), request.query.get("skip", "0")
        if not (size.isdecimal() and skip.isdecimal()):
            raise refuse(400, "pageSize and skip must be whole numbers, and not negative.")
        items = items[int(skip) :] if int(skip) else items
        token = request.query.get("pageToken")
        return self._backend.page(request, items, min(int(size) or usual, most), token, listing, refuse)


def _named(resources: dict[str, T], request: Request) -> T:
    name = request.path["name"]
    if name not in resources:
        raise refuse(404, f"{name} was not found.")
    return resources[name]


def _network_record(network: Network) -> Row:
    secondary = [SECONDARY_CURRENCY] if network.currency != SECONDARY_CURRENCY else None
    return without_nulls(
        {
            "name": f"networks/{network.code}",
            "displayName": network.name,
            "networkCode": network.code,
            "propertyCode": f"ca-pub-{network.code:0>16}",
            "timeZone": network.time_zone,
            "currencyCode": network.currency,
            "secondaryCurrencyCodes": secondary,
            "effectiveRootAdUnit": f"networks/{network.code}/adUnits/{network.code}",
            "networkId": network.code[-6:],
        }
    )


def _operation(run: _Run) -> Row:
    return {"name": run.name, "metadata": {"@type": f"{_TYPES}.RunReportMetadata", "report": run.report}}


def _row_record(row: Row, dimensions: list[str]) -> Row:
    metrics = [_value(value) for name, value in row.items() if name not in dimensions]
    return {
        "dimensionValues": [_value(row[name]) for name in dimensions if name in row],
        "metricValueGroups": [{"primaryValues": metrics}],
    }


def _value(value: Any) -> Row:
    """Returns a value as protobuf writes it in JSON."""
    match value:
        case str():
            return {"stringValue": value}
        case int():
            return {"intValue": str(value)}
        case None:
            return {}
        case float() if not math.isfinite(value):
            return {"doubleValue": str(Decimal(value))}
        case float() if value.is_integer():
            return {"doubleValue": int(value)}
        case [int(), *_]:
            return {"intListValue": {"values": [str(item) for item in value]}}
        case [*_]:
            return {"stringListValue": {"values": value}}
    return {"doubleValue": value}
