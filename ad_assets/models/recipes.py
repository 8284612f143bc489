"""What the report page called before it moved to `Models.compute`."""

from types import SimpleNamespace
from typing import Any

from ad_assets.models.queries import macros

__all__ = ["macros"]


def for_report(models: Any) -> Any:
    return SimpleNamespace(
        currency=models.inputs.currency,
        feeds=[feed.table.name for feed in models.feeds if feed.kind in ("spend", "revenue")],
        compute=lambda table, days, profile: models.compute(table, days, profile and [("amazon", profile)]),
    )
