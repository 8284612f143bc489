"""How AdX counts in the `ads.*` tables."""

from collections.abc import Iterable, Iterator

from ad_assets.engine.feeds import Feed
from ad_assets.lake.table import Table


def adx_feeds(tables: Iterable[Table]) -> Iterator[Feed]:
    for table in tables:
        if table.short_name == "revenue":
            yield Feed("revenue", table, note="AdX's revenue is Google's estimate, not its payment.")
        # A report of the user's own may have taken the name.
        if table.short_name == "app_revenue" and "app_id" in table.by_name:
            app_id = "CASE WHEN app_id NOT LIKE '(%)' THEN app_id END"  # A site has (Not applicable) for its app.
            yield Feed("app_revenue", table, {"app_id": app_id, "country": "country_code"})
