"""Reads Amazon files that the user already has: the API's own JSON, the console's reports, and other tools' tables."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from ad_assets.days import today
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.sheets import squash
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import unzipped
from ad_assets.lake.conform import stamp
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.json_array import Records, chunks
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import ReportType, report_types, snake_case
from ad_assets.sources.amazon.entities.tables import SNAPSHOTS, Entity
from ad_assets.sources.amazon.imports.columns import PROFILE_HEADERS, check_report
from ad_assets.sources.amazon.imports.profiles import CURRENCY_COLUMN, given_profile, profile_facts
from ad_assets.sources.amazon.imports.tables import table_rows
from ad_assets.sources.amazon.reports.rows import V3Rows
from ad_assets.spreadsheet import SheetFile


def read_import(table: Table, profiles: Mapping[str, Profile], file: ImportFile) -> Iterator[pa.Table]:
    if not table.partitioned:
        raise BadUsage(f"{table.name} holds the current state, which `sync` fetches. It takes no files.")
    if entity := next((entity for entity in SNAPSHOTS.values() if entity.table is table), None):
        return _export_rows(entity, file)
    if (report := report_types().get(table.short_name)) is None:
        raise BadUsage(f"{table.name} takes no imported files.")
    is_served = file.written_in == 1 or _is_as_served(report, file)
    return _served_rows(report, profiles, file) if is_served else table_rows(report, profiles, file)


def _is_as_served(report: ReportType, file: ImportFile) -> bool:
    """Tells whether the file is one JSON array under v3's own names, which is read just as an answer of the API is."""
    keys = SheetFile(file.path, file.name).first_keys_of_array()
    respelt = {squash(name) for name in report.table.by_name} | PROFILE_HEADERS
    others = {squash(key) for key in keys - {*report.columns, *report.unproven}}
    return keys >= set(report.required) - {"date"} and not others & respelt and not file.options.columns


def _served_rows(report: ReportType, profiles: Mapping[str, Profile], file: ImportFile) -> Iterator[pa.Table]:
    if not file.takes(profile_id := given_profile(file)):
        return
    facts = profile_facts(file, profile_id, profiles)
    for records in _records(file):
        for rows in V3Rows(report, records, profile_id, facts):
            if file.written_in == 1 and "cost" in rows.column_names:  # The first release took an empty cost for none.
                cost = rows["cost"].fill_null(pa.scalar("0").cast(rows["cost"].type))
                rows = rows.set_column(rows.column_names.index("cost"), "cost", cost)
            if not file.is_archived:
                _check_keys(report, set(rows.column_names) - report.table.by_name.keys())
            named = rows[CURRENCY_COLUMN].unique().drop_null() if CURRENCY_COLUMN in rows.column_names else ()
            profile_facts(file, profile_id, profiles, [code.as_py() for code in named])
            yield rows


def _check_keys(report: ReportType, unknown: set[str]) -> None:
    if set(map(squash, unknown)) & PROFILE_HEADERS:
        raise Problem("only some of its rows name their profile. Name it in every row, or in none")
    check_report(report, {snake_case(name): name for name in unknown})


def _export_rows(entity: Entity, file: ImportFile) -> Iterator[pa.Table]:
    profile_id, day = given_profile(file), file.options.day
    if day is None or day > str(today()):
        raise BadUsage("An export does not say when it was taken. Give that day, today or earlier, with --date.")
    for records in _records(file) if file.takes(profile_id) else ():
        for rows in entity.rows(records):
            yield stamp(rows, {"profile_id": profile_id, "date": day})


def _records(file: ImportFile) -> Iterator[Records]:
    with pa.OSFile(str(file.path)) as stored, unzipped(stored) as content:
        yield from chunks(content)
