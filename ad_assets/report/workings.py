"""What only the operator's page shows: the restatements, and the state of each account's days."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple, Self

import pyarrow as pa

from ad_assets.engine.states import State
from ad_assets.models.inputs import AccountKey
from ad_assets.report.selection import Row, Selection, query_text

_MEASURES = {"spend": "spend", "revenue": "ad_revenue", "sales": "attributed_sales"}
_WORST_FIRST = [state.value for state in State]


class Stretch(NamedTuple):
    """Days of one account that are in one state."""

    state: State
    days: list[date]
    reason: str
    """This is the reason on the first of them."""


@dataclass
class Workings:
    """A reason may quote a vendor's error, or amounts of a file that all clients share."""

    restatements: list[Row]
    stretches: dict[AccountKey, list[Stretch]]
    """Each has consecutive days."""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        return cls(_restatements(selection), _stretches(selection))

    @property
    def states(self) -> list[State]:
        shown = {stretch.state for found in self.stretches.values() for stretch in found}
        return [state for state in reversed(State) if state in shown]

    @property
    def troubles(self) -> list[tuple[AccountKey, Stretch]]:
        """These are an account's days in each state that needs attention, consecutive or not."""
        found: dict[tuple[AccountKey, State], Stretch] = {}
        for account, stretches in self.stretches.items():
            for state, days, reason in stretches:
                if state.needs_attention:
                    found.setdefault((account, state), Stretch(state, [], reason)).days.extend(days)
        return [(account, stretch) for (account, _), stretch in found.items()]


def _restatements(selection: Selection) -> list[Row]:
    labels = selection.project.models.labels
    metrics = [
        {"table_name": feed.table.name, "source": feed.source, "label": labels[feed.source]}
        | {"metric": feed.column(column), "measure": measure}
        for feed in selection.feeds
        for column, measure in _MEASURES.items()
        if column in feed.given
    ]
    rows = selection.query(query_text("restatements"), metrics=pa.Table.from_pylist(metrics)).to_pylist()
    daily = {row["date"]: row for row in selection.daily}
    return [row | {"latest": daily[row["date"]][row["measure"]]} for row in rows]


def _stretches(selection: Selection) -> dict[AccountKey, list[Stretch]]:
    """An account may have several tables. Its day shows the worst state among them."""
    worst: dict[AccountKey, dict[date, Row]] = defaultdict(dict)
    for row in selection.query(query_text("coverage"), {"worst_first": _WORST_FIRST}).to_pylist():
        worst[row["source"], row["account_id"]][row["date"]] = row

    def of_account(rows: dict[date, Row]) -> list[Stretch]:
        runs = groupby(selection.days, lambda day: State(rows[day]["state"]) if day in rows else State.MISSING)
        found = ((state, list(run)) for state, run in runs)
        return [Stretch(state, days, rows.get(days[0], {}).get("reason") or "") for state, days in found]

    return {account: of_account(rows) for account, rows in worst.items()}
