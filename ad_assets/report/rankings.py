"""The page's top tens, under names that a client knows."""

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.models.settings import spellings
from ad_assets.models.tables import PROFIT
from ad_assets.report.selection import Row, Selection, query_text

_RANKINGS = ("campaigns", "networks", "sites", "products", "search_terms")


def rankings(selection: Selection) -> dict[str, list[Row]]:
    found = {name: _top(selection, name) for name in _RANKINGS}
    labels, apps = selection.project.models.labels, selection.project.settings.apps
    titles = {feed.source: feed.network_title for feed in selection.feeds}
    app_of = {(source, each): name for name, app in apps.items() for source, own in app.ids for each in spellings(own)}

    def network(row: Row) -> str:
        source: str = row["source"]
        return labels.get(source, source) if row["network"] == source else titles.get(source, str)(row["network"])

    for row in found["networks"]:
        row["name"] = network(row)
    for row in found["campaigns"]:
        app = app_of.get((row["source"], row["account_id"].lower()))
        row["detail"] = " · ".join(dict.fromkeys(filter(None, [network(row), _title(app) if app else row["detail"]])))
    return found


def profit_by_app(selection: Selection) -> list[Row]:
    """Only complete days count: while an app's spend is missing, all its revenue would pass for profit."""
    if not (apps := list(selection.project.settings.apps)):
        return []
    rows = selection.compute(PROFIT)
    incomplete = {*rows.filter(~pc.field("complete"))["date"].to_pylist()}
    incomplete |= {row["date"] for row in selection.daily if not row["complete"]}
    parameters = {"apps": apps, "days": len(selection.days) - len(incomplete)}
    found = _top(selection, "apps", parameters, profit=rows.filter(pc.field("complete")))
    return [row | {"name": _title(row["name"]) if row["name"] else "Not matched to an app"} for row in found]


def _title(name: str) -> str:
    return name.replace("_", " ").title()


def _top(selection: Selection, name: str, parameters: Row | None = None, **frames: pa.Table) -> list[Row]:
    return selection.query(
        f"WITH candidates AS ({query_text(name)}) {query_text('top')}", parameters, **frames
    ).to_pylist()
