"""The built-in tables, and those of the user's own reports."""

import dataclasses
import re
from dataclasses import dataclass, replace

from ad_assets.lake.table import EXTRA, Column, ColumnType, Table
from ad_assets.sources.adx.fields import ReportField, overlaps, report_fields
from ad_assets.sources.adx.settings import AdxReportSettings

_KINDS = {
    "INTEGER": ColumnType.COUNT,
    "MONEY": ColumnType.MONEY,
    "DATE": ColumnType.DATE,
}
_NOT_A_SUM = re.compile("ECPM|CPM|CPC|AVERAGE|_PER_")
_IMPRESSIONS = "AD_EXCHANGE_IMPRESSIONS"
_LONGEST_COLUMN_NAME = 63  # This is Postgres's limit.


@dataclass(frozen=True)
class Report:
    """A table, and the Ad Manager fields that fill it."""

    table: Table
    fields: dict[str, ReportField]
    """This maps each column to its field, in the order of a row's values."""
    key_id_lists: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    only_for_checks: tuple[str, ...] = ()
    """A day that was stored without these metrics is not outdated."""

    def names(self, kind: str) -> list[str]:
        return [field.name for field in self.fields.values() if field.kind == kind]


def revenue_report() -> Report:
    dimensions = {
        "site": "SITE",
        "device_category": "DEVICE_CATEGORY_NAME",
        "ad_unit_id": "AD_UNIT_ID",
        "ad_unit_name": "AD_UNIT_NAME",
    }
    metrics = {name: f"AD_EXCHANGE_{name.upper()}" for name in ("clicks", "impressions", "revenue")}
    description = "Google's estimate of Ad Exchange revenue, by site, device category and ad unit."
    return _report("revenue", description, dimensions, metrics)


def totals_report() -> Report:
    description = "Ad Exchange revenue by day alone: Google's own total, which `adx.revenue` is checked against."
    report = _report("totals", description, {}, {"revenue": "AD_EXCHANGE_REVENUE", "impressions": _IMPRESSIONS})
    return replace(report, only_for_checks=(_IMPRESSIONS,))


def app_report() -> Report:
    dimensions = {"app_id": "MOBILE_APP_ID", "site": "SITE", "country_code": "COUNTRY_CODE"}
    metrics = {name: f"AD_EXCHANGE_{name.upper()}" for name in ("impressions", "revenue")}
    description = "The same money as `adx.revenue`, by app, site and country. It is fetched when `[apps]` is set."
    return _report("app_revenue", description, dimensions, metrics)


def own_report(name: str, settings: AdxReportSettings) -> Report:
    def by_column(names: list[str]) -> dict[str, str]:
        return {name.lower()[:_LONGEST_COLUMN_NAME]: name for name in names}

    description = f"The Ad Manager report that `[adx.reports.{name}]` defines."
    if any(map(overlaps, settings.dimensions)):
        description += " One impression can have several rows in it, so its sums are more than the day's."
    report = _report(name, description, by_column(settings.dimensions), by_column(settings.metrics))
    return replace(report, key_id_lists=settings.key_id_lists)


def _report(name: str, description: str, dimensions: dict[str, str], metrics: dict[str, str]) -> Report:
    fields = {column: report_fields()["dimension", field] for column, field in {"date": "DATE", **dimensions}.items()}
    fields |= {column: report_fields()["metric", field] for column, field in metrics.items()}
    totals = tuple(
        column
        for column in metrics
        if fields[column].data_format == "MONEY" and not _NOT_A_SUM.search(fields[column].name)
    )
    _, *reported = (
        Column(column, _kind(field), f"{field.ui_label or column} (`{field.name}`).", required=column in totals)
        for column, field in fields.items()
    )
    columns = (
        Column("date", ColumnType.DATE, "The day, in `time_zone`.", required=True),
        Column("network_code", ColumnType.TEXT, "The Ad Manager network.", required=True),
        *reported,
        Column("currency", ColumnType.TEXT, "Of all money in the row.", required=True),
        Column("time_zone", ColumnType.TEXT, "The zone in which `date` begins and ends.", required=True),
        EXTRA,
    )
    # Another kind of revenue is not paid for these impressions.
    is_exchange = bool(totals) and metrics[totals[0]] == "AD_EXCHANGE_REVENUE"
    traffic = next((column for column in metrics if metrics[column] == _IMPRESSIONS and is_exchange), "")
    table = Table(f"adx.{name}", description, columns, account="network_code", totals=totals, traffic=traffic)
    return Report(table, fields)


def _kind(field: ReportField) -> ColumnType:
    if field.kind == "dimension" and field.name != "DATE":
        return ColumnType.TEXT  # Any dimension may say "(Not applicable)".
    return _KINDS.get(field.data_format, ColumnType.RATIO)
