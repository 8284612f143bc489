"""Why days are incomplete, in a few lines. A client is told less than the operator."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date

from ad_assets.days import today
from ad_assets.engine.states import Standing, State
from ad_assets.lake.findings import listed
from ad_assets.models.completeness import Wait
from ad_assets.models.inputs import AccountKey
from ad_assets.report.sums import DailySums
from ad_assets.report.words import periods

_TODAY = "Today is not over yet."


def for_client(sums: DailySums) -> list[str]:
    """A state's name would mean nothing to a client."""
    days: dict[str, list[date]] = defaultdict(list)
    for row, waits in _incomplete(sums):
        if any(wait.state is State.EXPIRED for wait in waits):
            days["Some figures are no longer available, and are not in the totals"].append(row["date"])
        elif row["date"] != today():
            days["Some figures are still to come, or are being checked"].append(row["date"])
    return [*(f"{periods(found)}: {text}." for text, found in days.items()), *_today(sums)]


def for_operator(sums: DailySums, names: Mapping[AccountKey, str]) -> list[str]:
    """Gives one line to each source and state."""
    days: dict[tuple[str, State | None], set[date]] = defaultdict(set)
    accounts: dict[tuple[str, State | None], set[str]] = defaultdict(set)
    labels = sums.selection.project.models.labels
    for row, waits in _incomplete(sums):
        if not waits:
            days[row["waiting_for"], None].add(row["date"])
        for feed, account, state, _ in waits:
            if row["date"] != today() or state.standing is not Standing.WAITING:
                days[labels[feed.source], state].add(row["date"])
                accounts[labels[feed.source], state].update(filter(None, [names.get((feed.source, account), account)]))

    def cause(subject: str, state: State | None) -> str:
        whose = listed(sorted(accounts[subject, state]), ", ")
        if state is State.EXPIRED:
            return f"too old for {subject} to serve" + (f", for {whose}" if whose else "")
        return " ".join(filter(None, ["waiting for", subject, whose, state and f"({state})"]))

    return [*(f"{periods(found)}: {cause(*key)}." for key, found in days.items()), *_today(sums)]


def _incomplete(sums: DailySums) -> Iterator[tuple[dict, list[Wait]]]:
    return ((row, sums.arrivals[row["date"]].waits) for row in sums.selection.daily if not row["complete"])


def _today(sums: DailySums) -> list[str]:
    return [_TODAY for row, _ in _incomplete(sums) if row["date"] == today()]
