"""A v1 report holds several marketplaces and ad products. Each row goes to its own table and profile."""

from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.lake.conform import Rejected, convert
from ad_assets.lake.table import Check, Column, ColumnType
from ad_assets.sources.amazon.api.json_array import Records
from ad_assets.sources.amazon.api.profiles import DSP
from ad_assets.sources.amazon.api.records import FIGURE, TEXT, flat_rows
from ad_assets.sources.amazon.catalogue import ReportType, report_types
from ad_assets.sources.amazon.reports.rows import Facts, table_rows
from ad_assets.sources.amazon.reports.v1.fields import (
    CURRENCY,
    ENTITY,
    PRODUCT,
    TIME_ZONE,
    is_number,
    query_fields,
    v1_fields,
)


def is_finer(report: ReportType, fields: Collection[str]) -> bool:
    """Tells whether another table of the same answer cuts the rows further than this one does."""

    def grain(of: ReportType) -> set[str]:
        return set(query_fields(of, of.grain))

    others = (other for other in report_types().values() if other.family == report.family)
    return any(field in fields for other in others for field in grain(other) - grain(report))


def v1_rows(report: ReportType, chunks: Iterable[Records], facts: Facts) -> Iterator[pa.Table]:
    """Where the answer `is_finer`, it needs all of its chunks at once."""
    asked = facts["fields"]
    types = {field: FIGURE if is_number(field) else TEXT for field in asked}
    required = [v1_fields(report, 14)[name] for name in report.required]
    batches: Iterable[pa.Table] = (
        _of_product(report, rows, facts) for chunk in chunks for rows in flat_rows(chunk, types, required) if len(rows)
    )
    if is_finer(report, asked):
        batches = _summed(report, batches)
    for rows in batches:
        for profile_id, own, profile in (_by_advertiser if report.family == DSP else _by_profile)(rows, facts):
            fields = v1_fields(report, report.window(profile["type"]))
            columns = {name: own[field] for name, field in fields.items() if field in own.column_names}
            columns |= {name: own[name] for name in own.column_names if name not in asked}
            yield table_rows(report, columns, profile_id, {**facts, **profile})


def _of_product(report: ReportType, rows: pa.Table, facts: Facts) -> pa.Table:
    if len(facts.get("products", ())) <= 1:
        return rows
    # Rows have "Sponsored Brands" where the request has SPONSORED_BRANDS.
    products = {name: name.upper().replace(" ", "_").replace("_TV", "_TELEVISION") for name in _values(rows, PRODUCT)}
    if strangers := [name for name, product in products.items() if product not in facts["products"]]:
        raise Rejected(Check.HEADER, f"it has rows of the ad product {strangers[0][:80]!r}, which was not asked for")
    own = [name for name, product in products.items() if product == report.product]
    return rows.filter(pc.is_in(rows[PRODUCT], pa.array(own, pa.string())))


def _by_profile(rows: pa.Table, facts: Facts) -> Iterator[tuple[str, pa.Table, Facts]]:
    """Tells the rows apart by entity alone, since an account's id may be spelled otherwise in a row than in the
    request.
    """
    if strangers := _values(rows, ENTITY) - set(facts["entities"]):
        raise Rejected(Check.HEADER, f"it has rows of {min(strangers)[:80]}, which none of its accounts lists")
    if len({profile["entity"] for profile in facts["profiles"].values()}) < len(facts["profiles"]):
        raise Rejected(Check.HEADER, f"two of its profiles have the same {ENTITY}, which should tell their rows apart")
    for profile_id, profile in facts["profiles"].items():
        own = rows.filter(pc.equal(rows[ENTITY], profile["entity"]))
        if CURRENCY in own.column_names and set(own[CURRENCY].drop_null().unique().to_pylist()) - {profile["currency"]}:
            raise Rejected(Check.HEADER, f"rows of profile {profile_id} are not in its currency, {profile['currency']}")
        yield profile_id, own, profile


def _by_advertiser(rows: pa.Table, facts: Facts) -> Iterator[tuple[str, pa.Table, Facts]]:
    """A DSP report is for one advertiser, whose currency and time zone only the rows are sure to name."""
    [(advertiser_id, advertiser)] = facts["profiles"].items()
    zones = rows[TIME_ZONE].drop_null()[:1].to_pylist() if TIME_ZONE in rows.column_names else []
    for currency in sorted(_values(rows, CURRENCY)):
        stated = {"currency": currency, "time_zone": zones[0] if zones else advertiser["time_zone"]}
        yield advertiser_id, rows.filter(pc.equal(rows[CURRENCY], currency)), advertiser | stated


def _values(rows: pa.Table, field: str) -> set[str]:
    if field not in rows.column_names or rows[field].null_count:
        raise Rejected(Check.HEADER, f"a row lacks {field}, which says where it belongs")
    return set(rows[field].unique().to_pylist())


def _summed(report: ReportType, batches: Iterable[pa.Table]) -> list[pa.Table]:
    """Sums the rows to the table's own grain. All metrics of the tables that need this can be added up."""
    wanted, exact = query_fields(report, report.columns), []
    for rows in batches:
        columns = {name: rows[name] for name in wanted if name in rows.column_names}
        for name in [name for name in columns if name.startswith("metric.")]:
            columns[name] = convert(Column(name, ColumnType.MONEY, ""), rows[name])
        exact.append(pa.table(columns))
    if not exact:
        return []
    rows = pa.concat_tables(exact, promote_options="default")
    metrics = [name for name in rows.column_names if name.startswith("metric.")]
    keys = [name for name in rows.column_names if name not in metrics]
    sums = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in metrics])
    return [sums.rename_columns({f"{name}_sum": name for name in metrics})]
