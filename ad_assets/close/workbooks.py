"""What finance's workbooks hold: that of a close, and that of the changes since."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.close.changes import CAUSES, Changes
from ad_assets.close.lines import ACCOUNT, MEASURES, ORIGINALS, in_cents, query, subtotals
from ad_assets.close.sheets import Block, Tab, to_xlsx
from ad_assets.days import describe
from ad_assets.lake.lake import Lake

_ACCOUNT = {"client": "Client", "source": "Source", "account_name": "Account", "account_id": "Account id"}
_CAMPAIGN = _ACCOUNT | {
    "network": "Network",
    "ad_product": "Ad product",
    "portfolio": "Portfolio",
    "campaign_name": "Campaign",
    "campaign_id": "Campaign id",
    "site": "Site",
}
_RATE = {
    "date": "Day",
    "original_currency": "Currency",
    "rate": "Rate",
    "rate_date": "Rate of",
    "rate_origin": "Origin",
}
_BILLED = {"original_currency": "Currency"} | ORIGINALS
CHANGE = CAUSES | {"change": "Change"}
CHANGE_IN_TOTAL = {"measure": "Figure", "closed": "At the close", **CHANGE, "latest": "Now"}


def of_close(lake: Lake, title: str, closed: pa.Table) -> bytes:
    currency = closed["currency"][0].as_py()
    amounts, summed = {measure: f"{name} ({currency})" for measure, name in MEASURES.items()}, list(MEASURES)
    detail = in_cents(query(lake, "detail", closed=closed), ACCOUNT)
    for line in detail:
        if line["account_id"] is None:  # A forgotten account's own amounts went with its names.
            line.update(dict.fromkeys(_BILLED))
    summary = [Block(_ACCOUNT | _BILLED | amounts, subtotals(detail, ACCOUNT, [*MEASURES, *ORIGINALS]), summed)]
    if len(clients := subtotals(detail, ["client"], MEASURES)) > 1:
        named = [line | {"client": line["client"] or "No client"} for line in clients]
        summary.insert(0, Block(_ACCOUNT | amounts, named, summed))
    notes = [
        title,
        *_circumstances(closed),
        "Each day is in its account's own time zone, and is converted at that day's rate: see Rates.",
        "Lines are rounded so that they add up to the exact total. Each is less than 0.01 from its exact amount.",
    ]
    by_day = in_cents(query(lake, "rates", closed=closed))
    return to_xlsx(
        [
            Tab("Summary", summary, notes),
            Tab("Detail", [Block(_CAMPAIGN | _BILLED | amounts, detail, summed)]),
            Tab("Rates", [Block(_RATE | ORIGINALS | amounts, by_day, summed)]),
        ]
    )


def of_changes(title: str, closed: pa.Table, changes: Changes) -> bytes:
    summary = Tab("Summary", [Block(CHANGE_IN_TOTAL, changes.totals)], [title, *_circumstances(closed)])
    # Each measure gets a sheet, since spend and revenue have no common total.
    by_measure = {name: [line for line in changes.lines if line["measure"] == name] for name in MEASURES.values()}
    detail = [
        Tab(name, [Block(_CAMPAIGN | CHANGE, lines, list(CHANGE))]) for name, lines in by_measure.items() if lines
    ]
    return to_xlsx([summary, *detail])


def _circumstances(closed: pa.Table) -> Iterable[str]:
    moments = ", ".join(f"{moment:%Y-%m-%d %H:%M}" for moment in sorted(closed["closed_at"].unique().to_pylist()))
    yield f"Closed on {moments} UTC. Amounts are in {closed['currency'][0]}."
    if closed["account_id"].null_count:
        yield "Accounts that were forgotten since still count in the totals, without their names."
    if incomplete := closed.filter(~pc.field("complete"))["date"].unique().to_pylist():
        yield f"Incomplete at the close: {describe(incomplete)}."
