"""The Postgres schemas that show each profile its own rows, named as the Mitto plugin names them."""

from collections.abc import Iterable

from ad_assets.lake.table import Table, ViewSchema
from ad_assets.sources.amazon.api.profiles import PROFILES, Profile
from ad_assets.sources.amazon.catalogue import PRODUCTS

_PREFIX = "amazon_advertising"


def view_schemas(profiles: Iterable[tuple[Profile, list[Table]]]) -> list[ViewSchema]:
    return [
        ViewSchema(_PREFIX, {"profiles": PROFILES}),
        *(
            ViewSchema(
                _PREFIX,
                {_view_name(table): table for table in tables},
                profile.profile_id,
                profile.account_name or "",
            )
            for profile, tables in profiles
        ),
    ]


def _view_name(table: Table) -> str:
    product, _, report = table.short_name.partition("_")
    return f"{PRODUCTS[product].lower()}_report__{report}" if product in PRODUCTS else table.short_name
