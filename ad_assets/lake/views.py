"""The declaration of a Postgres schema that shows one account's rows alone."""

from dataclasses import dataclass

from ad_assets.lake.table import Table


@dataclass(frozen=True)
class ViewSchema:
    prefix: str
    views: dict[str, Table]
    account: str = ""
    """Without one, the views show all rows and the prefix is the schema's whole name."""
    label: str = ""
