"""Ad Manager exports that the user already has, as rows of a table."""

from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.source import ImportOptions
from ad_assets.sources.adx.exports import ExportField, read_export
from ad_assets.sources.adx.rows import stamped
from ad_assets.sources.adx.tables import Report
from ad_assets.spreadsheet import Hints


def read_file(
    report: Report, network_codes: list[str], path: Path, name: str, options: ImportOptions
) -> tuple[str, list[pa.Table]]:
    fields = report.fields
    only_network = network_codes[0] if len(network_codes) == 1 else None
    export = read_export(
        path,
        [ExportField(f.name, f.ui_label, f.data_format, report.table.by_name[c].required) for c, f in fields.items()],
        name=name,
        account=options.account or None,
        only_network=only_network,
        currency=options.currency,
        time_zone=options.time_zone,
        hints=Hints(cast(Any, options.date_order), cast(Any, options.decimal_mark)),
    )
    columns = {field.name: column for column, field in fields.items()}
    rows = export.rows.rename_columns([columns.get(name, name) for name in export.rows.column_names])
    return export.account, [stamped(rows, export.account, export.currency, export.time_zone)]


def read_import(report: Report, network_codes: list[str], file: ImportFile) -> list[pa.Table]:
    account, rows = read_file(report, network_codes, file.path, file.name, cast(Any, file.options))
    return rows if file.takes(account) else []
