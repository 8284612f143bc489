"""A stored report's definition, and the rules by which Ad Manager accepts one."""

import json
import re
from datetime import date, timedelta
from importlib.resources import files
from typing import Any, Literal

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.adx.auth import refuse
from ad_assets.sandbox.adx.traffic import DIMENSIONS, METRICS, zone_of
from ad_assets.sandbox.messages import Strict
from ad_assets.sandbox.world import Network

SECONDARY_CURRENCY = "USD"
HISTORY_YEARS = 3
MAX_DIMENSIONS = 10
_NUMBERED = re.compile(r"((?:CUSTOM|EKV|CMS_METADATA)_DIMENSION|(?:LINE_ITEM|ORDER|CREATIVE)_CUSTOM_FIELD)_(\d+)_")
# Google's own client sends enums as numbers.
_ENUM_NAMES = json.loads(files(__package__).joinpath("enum_numbers.json").read_text())


class _Day(Strict):
    year: int
    month: int
    day: int


class _FixedRange(Strict):
    start_date: _Day
    end_date: _Day


class _DateRange(Strict, omit_defaults=True):
    fixed: _FixedRange | None = None
    relative: str = ""


class _Sort(Strict):
    field: dict[Literal["dimension", "metric"], str]
    descending: bool = False


class Definition(Strict, omit_defaults=True):
    """The fields, dates, time zone and currency that a stored report asks for."""

    metrics: list[str]
    date_range: _DateRange
    report_type: Literal["HISTORICAL"]
    dimensions: list[str] = msgspec.field(default_factory=list)
    sorts: list[_Sort] = msgspec.field(default_factory=list)
    time_zone_source: Literal["PUBLISHER", "AD_EXCHANGE", "UTC", "PROVIDED"] = "PUBLISHER"
    time_zone: str = ""
    currency_code: str = ""
    expanded_compatibility: bool = False
    custom_dimension_key_ids: tuple[str, ...] = ()
    ekv_dimension_key_ids: tuple[str, ...] = ()
    cms_metadata_dimension_key_ids: tuple[str, ...] = ()
    line_item_custom_field_ids: tuple[str, ...] = ()
    order_custom_field_ids: tuple[str, ...] = ()
    creative_custom_field_ids: tuple[str, ...] = ()

    def dates(self, network: Network) -> tuple[date, date]:
        today = clock.local_date(zone_of(network, self.time_zone_source))
        fixed, relative = self.date_range.fixed, self.date_range.relative
        if bool(fixed) == bool(relative):
            raise refuse(400, "dateRange needs exactly one of fixed and relative.")
        if not fixed:
            return _relative_dates(relative, today)
        try:
            first, last = (date(day.year, day.month, day.day) for day in (fixed.start_date, fixed.end_date))
        except ValueError as error:
            raise refuse(400, f"dateRange: {error}") from None
        if first > last:
            raise refuse(400, "The start date is after the end date.")
        if first < clock.years_before(today, HISTORY_YEARS):
            raise refuse(400, "The start date is more than three years ago.")
        return first, last


class Report(Strict):
    """A report as Ad Manager stores it."""

    report_definition: Definition
    display_name: str = ""
    visibility: Literal["HIDDEN", "VISIBLE"] = "HIDDEN"
    # Google sets these, and ignores them when a client sends them back.
    name: str = ""
    report_id: str = ""
    create_time: str = ""
    update_time: str = ""
    locale: str = ""


def parse_report(body: Any, network: Network) -> Report:
    try:
        report = msgspec.convert(_with_enum_names(body), Report)
    except msgspec.ValidationError as error:
        raise refuse(400, f"Invalid JSON payload received. {error}") from None
    _check(report.report_definition, network)
    return report


def _with_enum_names(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_enum_names(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_enum_names(item, field) for item in value]
    names = _ENUM_NAMES.get(field) or _ENUM_NAMES.get(f"{field}s", {})
    return names.get(str(value), value)


def _check(definition: Definition, network: Network) -> None:
    dimensions, metrics = definition.dimensions, definition.metrics
    for match in filter(None, map(_NUMBERED.match, dimensions)):
        ids = match[1].lower() + ("_key_ids" if match[1].endswith("DIMENSION") else "_ids")
        if int(match[2]) >= len(getattr(definition, ids)):
            raise refuse(400, f"{match.string} needs entry {match[2]} of {ids}.")
    if unknown := (set(dimensions) - DIMENSIONS) | (set(metrics) - METRICS):
        raise refuse(400, f"Invalid value in report_definition, or not simulated: {sorted(unknown)}")
    if not metrics:
        raise refuse(400, "A report needs at least one metric.")
    if definition.currency_code not in ("", network.currency, SECONDARY_CURRENCY):
        raise refuse(400, "currencyCode is neither the network's currency nor a secondary one.")
    fields, source = [*dimensions, *metrics], definition.time_zone_source
    entities = {re.sub("_(ID|NAME|CODE)", "", name) for name in dimensions}
    if (
        len(entities) > MAX_DIMENSIONS
        or len(set(fields)) < len(fields)
        or any(name not in fields for sort in definition.sorts for name in sort.field.values())
        or source in ("UTC", "PROVIDED")
        or definition.time_zone
        or (source == "AD_EXCHANGE" and not all(name.startswith("AD_EXCHANGE_") for name in metrics))
    ):
        raise refuse(400, "The report's fields are not compatible.", "REPORT_ERROR_CONSTRAINTS_INCOMPATIBILITY")
    definition.dates(network)


def _relative_dates(name: str, today: date) -> tuple[date, date]:
    yesterday, month_end = today - timedelta(days=1), today.replace(day=1) - timedelta(days=1)
    ranges = {
        "TODAY": (today, today),
        "YESTERDAY": (yesterday, yesterday),
        "THIS_MONTH_TO_YESTERDAY": (today.replace(day=1), yesterday),
        "LAST_MONTH": (month_end.replace(day=1), month_end),
        "ALL_AVAILABLE": (clock.years_before(today, HISTORY_YEARS), today),
    } | {f"LAST_{days}_DAYS": (today - timedelta(days=days), yesterday) for days in (7, 30, 60, 90)}
    if name not in ranges:
        raise refuse(400, f"Invalid relative date range, or not simulated: {name}")
    return ranges[name]
