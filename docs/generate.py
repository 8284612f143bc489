"""Writes the reference pages, settings.md and tables.md, from the code's own declarations."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ad_assets.credentials import SecretReference
from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets.project import Project
from ad_assets.settings import Settings
from ad_assets.sources import registry
from ad_assets.sources.amazon.catalogue import ReportType, report_types, snake_case
from ad_assets.sources.amazon.entities.tables import SNAPSHOTS

NOTICE = "<!-- Written by docs/generate.py. Change that or the code, then run `make docs`. -->"

# It switches every source on: tables.md lists the tables of these settings.
EXAMPLE = """\
start_date = 2026-10-01
lake = "s3://my-bucket/ads"

[postgres]
url = "env:DATABASE_URL"

[adx]
credentials = "file:key.json"
network_codes = ["1234567"]

[appsflyer]
source = "s3://af-bucket/prefix"

[amazon]
logins = ["aws-secret:amazon-ads"]
reports = ["sp_campaigns", "sp_search_terms"]

[files.creators]
path = "costs/*.csv"
kind = "spend"
currency = "USD"
columns = { date = "Day", amount = "Fee", campaign = "Creator" }
"""

SOURCES = {
    "adx": "Switches on [AdX](adx.md): revenue from Google Ad Manager.",
    "appsflyer": "Switches on [AppsFlyer](appsflyer.md): cost from its Cost ETL deliveries.",
    "amazon": "Switches on [Amazon Ads](amazon.md): profiles, portfolios, reports and snapshots.",
    "files": "Fills the table `files.NAME` from [files of your own](files.md).",
}

SETTINGS_INTRO = f"""\
# Settings

The settings are in `ad_assets.toml` in the working folder, or in the file that `AD_ASSETS_CONFIG` names. It is TOML in
UTF-8, and relative paths start at its folder. Put a path with backslashes in single quotes. `ad-assets init` writes the
file, and `ad-assets doctor` tries what it names.

```toml
{EXAMPLE}```

Every section is optional, and a source is on when its section is there. An unknown key or a wrong value stops every
command with exit status 2 and a message that names the key.

## Environment overrides

A variable wins over the file. Its name is `AD_ASSETS_` and the key, with two underscores after each section's name.
Lists are written as JSON.

```sh
export AD_ASSETS_LAKE=s3://other-bucket/ads
export AD_ASSETS_AMAZON__LOOKBACK_DAYS=30
export AD_ASSETS_AMAZON__REGIONS='["EU"]'
```

Variables switch on a section that the file lacks only if they give all its required keys. A misspelt key within a
section that is on is an error; any other unknown variable is ignored.

## Secrets

A key of the type "secret" takes a reference, and refuses the secret itself. It is resolved when it is needed.

| Reference | Reads |
|---|---|
| `env:NAME` | An environment variable |
| `file:PATH` | A file |
| `aws-secret:NAME` | AWS Secrets Manager, by AWS's usual credential chain, in the `region` of `[s3]` if set |"""

TABLES_INTRO = """\
# Tables

A table has one name as a Dagster asset, in `ad-assets sql` and in Postgres. Its files are in
`<lake>/tables/<source>/<table>/`. One with a `date` column has a folder for each day; any other holds current state.

Ids are text, money is in whole currency units, and null is not zero. An answer that lacks a column in **bold** is not
published. Any other column that the vendor left out is null. Postgres adds `loaded_at` and `row_hash`."""

MATRIX_KEY = """\
In the lists by product, ✓ marks a report's columns. Those marked ○ are null unless `[amazon.columns]` asks for them.
A report that is not among the default ones is fetched once `reports` in the [settings](settings.md#amazon) names it."""

_SECRET = get_args(SecretReference)[1]
_SETTING_TYPES = {
    Decimal: "number",
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    date: "date",
    Path: "path",
}
_BOUNDS = {"ge": "from", "gt": "above", "le": "to"}
_COLUMN_TYPES = {
    ColumnType.TEXT: ("text", "Also ids and JSON"),
    ColumnType.COUNT: ("count", "Whole numbers"),
    ColumnType.MONEY: ("money", "Exact to six places"),
    ColumnType.RATIO: ("ratio", "Rates and shares"),
    ColumnType.DATE: ("date", "A calendar day"),
    ColumnType.TIME: ("time", "A moment, in UTC"),
    ColumnType.FLAG: ("flag", "True or false"),
}


def pages() -> dict[str, str]:
    """By file name."""
    return {
        name: "\n\n".join([NOTICE, *blocks]) + "\n"
        for name, blocks in (("settings.md", _settings_page()), ("tables.md", _tables_page()))
    }


def _grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _settings_page() -> Iterator[str]:
    yield SETTINGS_INTRO
    yield from _section(Settings, "", None)
    for name in registry.BUILT_IN:
        section = registry.plugin(name).settings
        named = _model_in(_extra_keys(section))
        yield from _section(named or section, f"{name}.NAME" if named else name, SOURCES[name])


def _section(model: type[BaseModel], path: str, description: str | None) -> Iterator[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    inner = {key: found for key, field in fields.items() if (found := _model_in(field.annotation))}
    keys = sorted((key for key in fields if key not in inner), key=lambda key: not fields[key].is_required())
    rows = [_setting(key, fields[key]) for key in keys]
    if by_source := model is not Settings and _extra_keys(model):
        rows.append(("A source's name", _setting_type(get_args(by_source)[1]), "", "Ids of that source."))
    yield f"{'###' if '.' in path.removesuffix('.NAME') else '##'} `[{path}]`" if path else "## Top level"
    if description:
        yield description
    yield _grid(("Key", "Type", "Default", "Meaning"), rows)
    for key, section in inner.items():
        name = f"{key}.NAME" if get_origin(fields[key].annotation) is dict else key
        yield from _section(section, f"{path}.{name}".lstrip("."), fields[key].description)


def _extra_keys(model: type[BaseModel]) -> Any:
    """The annotation of the keys that the user names, if the section has such."""
    return get_type_hints(model).get("__pydantic_extra__") if model.model_config.get("extra") == "allow" else None


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _setting(key: str, field: FieldInfo) -> tuple[str, ...]:
    if field.is_required():
        default = "**required**"
    else:
        default = "" if field.default is None else f"`{json.dumps(field.default, default=str)}`"
    return f"`{key}`", _setting_type(field.annotation, field.metadata), default, field.description or ""


def _setting_type(annotation: Any, rules: Sequence[object] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if _SECRET in rules:
        return "[secret](#secrets)"
    if origin is Annotated:
        return _setting_type(arguments[0], arguments[1:])
    if origin in (Union, UnionType):
        return " or ".join(_setting_type(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        return ", ".join(f"`{json.dumps(each)}`" for each in arguments)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'table'} of {_setting_type(arguments[-1])}"
    bounds = (
        f"{word} {getattr(rule, name)}" for rule in rules for name, word in _BOUNDS.items() if hasattr(rule, name)
    )
    return " ".join((_SETTING_TYPES[annotation], *bounds))


def _tables_page() -> Iterator[str]:
    sources = Project.open(Settings(**tomllib.loads(EXAMPLE))).groups
    yield TABLES_INTRO
    yield "Sources: " + ", ".join(f"[`{name}`](#{name})" for name in sources) + "."
    yield _grid(
        ("Type", "In Arrow", "In Postgres", "Holds"),
        ((name, f"`{kind.arrow}`", f"`{kind.sql}`", holds) for kind, (name, holds) in _COLUMN_TYPES.items()),
    )
    reports = {report.table: report for report in report_types().values()}
    snapshots = [entity.table for entity in SNAPSHOTS.values()]
    for name, source in sources.items():
        yield f"## `{name}`"
        tables = source.declared_tables()
        plain = (table for table in tables if table not in reports and table not in snapshots)
        for _, group in groupby(plain, lambda table: table.columns):
            alike = list(group)
            yield from _table(alike[0]) if len(alike) == 1 else _family(alike)
        if name == "amazon":
            yield from _amazon_reports(list(reports.values()))
            yield "### Snapshots"
            yield from _family(snapshots)


def _table(table: Table) -> Iterator[str]:
    yield f"### `{table.name}`"
    yield table.description
    yield _columns(table.columns)


def _family(tables: Sequence[Table]) -> Iterator[str]:
    shared = _shared(tables)
    yield _grid(("Table", "Holds"), ((f"`{table.name}`", table.description) for table in tables))
    yield "Each has these columns:"
    yield _columns(shared)
    for table in tables:
        if own := [column for column in table.columns if column not in shared]:
            yield f"#### `{table.name}`"
            yield _columns(own)


def _amazon_reports(reports: Sequence[ReportType]) -> Iterator[str]:
    shared = _shared([report.table for report in reports])
    yield "### Reports"
    yield "Every report has these columns:"
    yield _columns(shared)
    yield MATRIX_KEY
    usual_first = sorted(reports, key=lambda report: not report.default)
    for default, product in dict.fromkeys((report.default, report.product) for report in usual_first):
        group = [report for report in reports if (report.default, report.product) == (default, product)]
        yield f"### {product.replace('_', ' ').title().replace('Dsp', 'DSP')}{'' if default else ', off by default'}"
        yield _grid(("Table", "Holds", "Broken down by", "Days in v3"), map(_report, group))
        yield _matrix(group, shared)


def _report(report: ReportType) -> tuple[str, ...]:
    grain = ", ".join(f"`{snake_case(name)}`" for name in report.grain)
    days = "v1 only" if report.api == "v1" else str(report.retention_days)
    return f"`{report.table.name}`", report.table.description, grain, days


def _matrix(reports: Sequence[ReportType], shared: Sequence[Column]) -> str:
    def mark(report: ReportType, column: Column) -> str:
        if column not in report.table.columns:
            return ""
        return "○" if column.name in map(snake_case, report.unproven) else "✓"

    columns = {column for report in reports for column in report.table.columns if column not in shared}
    ordered = sorted(columns, key=lambda column: (not column.required, column.kind is not ColumnType.TEXT, column.name))
    return _grid(
        ("Column", "Type", *(report.name.partition("_")[2].replace("_", " ") for report in reports), "Holds"),
        ((*_named(column), *(mark(report, column) for report in reports), column.description) for column in ordered),
    )


def _shared(tables: Sequence[Table]) -> list[Column]:
    return [column for column in tables[0].columns if all(column in table.columns for table in tables)]


def _columns(columns: Iterable[Column]) -> str:
    return _grid(("Column", "Type", "Holds"), ((*_named(column), column.description) for column in columns))


def _named(column: Column) -> tuple[str, str]:
    return f"**`{column.name}`**" if column.required else f"`{column.name}`", _COLUMN_TYPES[column.kind][0]


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text, "utf-8", newline="\n")
