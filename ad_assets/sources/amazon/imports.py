"""Report and export files that were downloaded earlier."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from ad_assets.days import today
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.payloads import unzipped
from ad_assets.engine.source import ImportOptions
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.conform import stamp
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.catalogue import ReportType, report_types
from ad_assets.sources.amazon.entities import SNAPSHOTS, Entity
from ad_assets.sources.amazon.json_array import Records, pieces
from ad_assets.sources.amazon.profiles import Profile
from ad_assets.sources.amazon.report_rows import v3_rows

_CURRENCY = "campaign_budget_currency_code"


def read_import(table: Table, profiles: Mapping[str, Profile], file: ImportFile) -> Iterator[pa.Table]:
    if not table.partitioned:
        raise BadUsage(f"{table.name} holds the current state, which `sync` fetches. It takes no files.")
    options = cast(Any, file.options)
    file.takes(account := profile_id(options))
    if entity := next((entity for entity in SNAPSHOTS.values() if entity.table is table), None):
        return export_file(entity, file.path, options)
    return report_file(report_types()[table.short_name], file.path, options, profiles.get(account))


def profile_id(options: ImportOptions) -> str:
    if not (options.account or "").isdecimal():
        raise BadUsage("Amazon's files do not name their profile. Give its id with --account.")
    return str(options.account)


def report_file(report: ReportType, path: Path, options: ImportOptions, profile: Profile | None) -> Iterator[pa.Table]:
    facts = {"type": "", "api": "import", "run_date": None} | (profile.facts if profile else {})
    for key, given in (("currency", options.currency), ("time_zone", options.time_zone)):
        flag = f"--{key.replace('_', '-')}"
        if given and facts.setdefault(key, given) != given:
            raise Problem(f"{flag} {given} conflicts with the profile's {facts[key]}. Leave the flag out")
        if key not in facts:
            raise Problem(
                f"profile {options.account} is not in amazon.profiles. Run `sync amazon.profiles`, or give {flag}"
            )
    for records in _records(path):
        for rows in v3_rows(report, records, profile_id(options), facts):
            named = set(rows[_CURRENCY].unique().to_pylist()) if _CURRENCY in rows.column_names else set()
            if other := named - {None, facts["currency"]}:
                cure = (
                    f"that of profile {options.account}. Check --account"
                    if profile
                    else "as --currency says. Correct it"
                )
                raise Problem(f"its rows are in {min(other)}, not {facts['currency']}, {cure}")
            _check_grain(report, rows)
            yield rows


def _check_grain(report: ReportType, rows: pa.Table) -> None:
    """Another report's rows would pass for this one's, and make its totals wrong."""

    def fits(candidate: ReportType) -> bool:
        return unknown <= {*candidate.columns, *candidate.unproven}

    finer = {name for other in report_types().values() for name in other.grain}
    unknown = set(rows.column_names) - report.table.by_name.keys()
    if foreign := sorted(unknown & finer):
        likely = [
            other.table.name for other in report_types().values() if other.product == report.product and fits(other)
        ]
        cure = f"Import it as {likely[0]}" if likely else "Check the table's name"
        raise Problem(f"it is another report: {report.table.name} has no {', '.join(foreign)}. {cure}")


def export_file(entity: Entity, path: Path, options: ImportOptions) -> Iterator[pa.Table]:
    if options.day is None or date.fromisoformat(options.day) > today():
        raise BadUsage("An export does not say when it was taken. Give that day, today or earlier, with --date.")
    for records in _records(path):
        for rows in entity.rows(records):
            yield stamp(rows, {"profile_id": profile_id(options), "date": options.day})


def _records(path: Path) -> Iterator[Records]:
    with pa.OSFile(str(path)) as stored, unzipped(stored) as file:
        yield from pieces(file)
