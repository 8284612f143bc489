"""Frames of the days' states. The engine decides them, and nothing is added here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.engine.feeds import Feed, Frame, Kind
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.status.survey import Survey
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table
from ad_assets.models.inputs import MONEY, Inputs, table_of
from ad_assets.models.recipe import BLANK, Model, Recipe
from ad_assets.models.tables import COVERAGE

_DAYS = pa.schema(
    {"date": pa.date32(), "waits": pa.string()} | dict.fromkeys(("has_spend", "has_revenue", "has_sales"), pa.bool_())
)


def statuses(inputs: Inputs) -> Frame:
    """Returns the rows of `ads.coverage`."""

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found: dict[date, list[object]] = defaultdict(list)
        for survey in inputs.surveys(inputs.owners):
            for day, summary in survey.summaries(days).items():
                if summary.states:
                    found[day].append((survey.table.name, summary.fingerprint))
        return found

    def row(table: Table, status: DayStatus) -> tuple:
        entry, state = status.entry, status.state
        stored = (entry.rows, entry.fetched_at, entry.first_stored_at) if entry else (None, None, None)
        why = (state.complete, None if state is State.STORED else status.reason or state.meaning)
        return status.day, table.name, status.account, state.value, *stored, status.settled, table.source, *why

    def rows(days: Sequence[date]) -> pa.Table:
        surveys = inputs.surveys(inputs.owners)
        return table_of(
            (row(each.table, status) for each in surveys for status in each.statuses(days)), COVERAGE.schema
        )

    return Frame("statuses", fingerprints, rows, list(inputs.owners))


def waits(inputs: Inputs, under: Sequence[Model], more_kinds: Sequence[Kind] = ()) -> Frame:
    """Says what each day waits for, and which totals it has. `under` are the models that the money comes through."""
    feeds = inputs.feeds(*MONEY, *more_kinds)

    def surveys() -> dict[Table, Survey]:
        return {survey.table: survey for survey in inputs.surveys(feed.table for feed in feeds)}

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found: dict[date, list[object]] = {day: [lags] for day, lags in _lags(inputs, under, days).items()}
        for table, survey in surveys().items():
            for day, summary in survey.summaries(days).items():
                is_complete = all(state.complete for state in summary.states)
                if summary.is_stored or not is_complete:
                    found[day].append((table.name, is_complete or summary.fingerprint))
        return found

    def rows(days: Sequence[date]) -> pa.Table:
        by_day: dict[date, list[tuple[Feed, DayStatus]]] = {day: [] for day in days}
        by_table, lags = surveys(), _lags(inputs, under, days)
        for feed in (feed for feed in feeds if feed.table in by_table):
            for status in _selected(inputs, by_table[feed.table], days):
                by_day[status.day].append((feed, status))
        return table_of(((day, *_standing(inputs, by_day[day], lags[day])) for day in days), _DAYS)

    return Frame("days", fingerprints, rows, [feed.table for feed in feeds])


def _lags(inputs: Inputs, models: Sequence[Model], days: Sequence[date]) -> dict[date, dict[str, bool]]:
    """Returns the tables that are behind their inputs, and whether they have the day at all. One may have failed."""
    lags: dict[date, dict[str, bool]] = {day: {} for day in days}
    for model in models:
        made = inputs.lake.ledgers(model.table, days, damaged={})
        for day, input_hash in Recipe(model, inputs.as_stored).input_hashes(days).items():
            if input_hash != (made[day][""].input_hash if day in made else BLANK):
                lags[day][model.table.short_name] = day in made
    return lags


def _selected(inputs: Inputs, survey: Survey, days: Sequence[date]) -> Iterator[DayStatus]:
    """A status without an account, or for accounts that are not known yet, concerns all of its source's."""
    source, chosen = survey.table.source, inputs.accounts
    unknown = {account for account, policy in survey.policies.items() if policy.placeholder}
    # An account without a client may be a chosen one in another spelling.
    others = inputs.clients.keys() - set(chosen or ())
    if chosen is None or any(name == source for name, _ in chosen):
        for status in survey.statuses(days):
            if status.account in ("", *unknown):
                policy, entry = survey.policies.get(status.account), status.entry
                awaited = policy.only_awaited(status.day, entry) if chosen is not None and policy and entry else ()
                is_others = awaited and all((source, each) in others for each in awaited)
                yield status._replace(account="", state=State.STORED if is_others else status.state)
            elif chosen is None or (source, status.account) in chosen:
                yield status


def _standing(inputs: Inputs, found: list[tuple[Feed, DayStatus]], lags: dict[str, bool]) -> tuple:
    """Returns a row of `_DAYS`, without the date."""
    awaited: dict[tuple[str, State], set[str]] = defaultdict(set)
    for feed, status in found:
        if not status.state.complete:
            awaited[inputs.owners[feed.table].label, status.state].add(status.account or feed.table.short_name)
    words = [f"{label} {listed(sorted(ids), ', ')} ({state})" for (label, state), ids in sorted(awaited.items())]
    words += [f"ads.{name} ({State.DUE})" for name in lags]
    stored = {feed for feed, status in found if status.entry and lags.get(feed.kind, True)}
    spend, revenue = ([feed for feed in stored if feed.kind == kind] for kind in MONEY)
    waiting = "; ".join(words) or (None if spend or revenue else "a source that has this day")
    return waiting, bool(spend), bool(revenue), any("sales" in feed.given for feed in spend)
