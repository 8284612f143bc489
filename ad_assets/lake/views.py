"""Views: tables that are a query over others, and Postgres schemas that show one account or client its own rows."""

from dataclasses import dataclass

from ad_assets.lake.table import Table

CLIENT_COLUMN = "client"


@dataclass(frozen=True)
class ViewSchema:
    """A Postgres schema of views. Without `account` or `clients` they show all rows, and the prefix is its name."""

    prefix: str
    views: dict[str, Table]
    account: str = ""
    """The views show this account's rows, and the schema is named after it and the label."""
    label: str = ""
    clients: tuple[str, ...] | None = None
    """It stands for one schema `prefix__NAME` for each client. That of a client who is left out shows no rows."""
