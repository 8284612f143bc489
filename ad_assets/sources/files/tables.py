"""The table of a `[files.NAME]` section, and how its money is counted."""

from ad_assets.engine.feeds import Feed
from ad_assets.lake.table import Check, Column, ColumnType, Table
from ad_assets.sources.files.settings import FileTableSettings

COLUMNS = (
    Column("date", ColumnType.DATE, "The day that the row counts for.", required=True),
    Column("account_id", ColumnType.TEXT, "From `columns.account`."),
    Column("network", ColumnType.TEXT, "From `columns.network`."),
    Column("campaign", ColumnType.TEXT, "From `columns.campaign`."),
    Column("impressions", ColumnType.COUNT, "From `columns.impressions`."),
    Column("clicks", ColumnType.COUNT, "From `columns.clicks`."),
    Column("installs", ColumnType.COUNT, "From `columns.installs`."),
    Column("amount", ColumnType.MONEY, "In `currency`.", required=True),
    Column("currency", ColumnType.TEXT, "From `columns.currency`, or else the section's.", required=True),
    Column("file", ColumnType.TEXT, "The file that the row was read from.", provenance=True),
    Column("file_row", ColumnType.COUNT, "Its number there, as a spreadsheet shows it.", provenance=True),
)


def declare(name: str, settings: FileTableSettings) -> Table:
    """It has no `continuity` check: people's costs come in lumps, and their edits are meant."""
    description = f"{settings.kind.capitalize()} that is kept in files."
    checks = (Check.HEADER, Check.ROW_COUNT)
    return Table(f"files.{name}", description, COLUMNS, owner="account_id", totals=("amount",), checks=checks)


def feed(table: Table, settings: FileTableSettings) -> Feed:
    name = f"'{table.short_name}'"
    columns = {"account_id": f"coalesce(account_id, {name})", settings.kind: "amount"}
    if settings.kind == "spend":
        columns |= {"network": f"coalesce(network, {name})", "campaign_id": "campaign", "campaign_name": "campaign"}
    else:
        columns |= {"site": f"coalesce(campaign, network, {name})"}
    return Feed(settings.kind, table, columns)
