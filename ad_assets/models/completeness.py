"""Frames of the days' states. The engine decides them, and nothing is added here."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from ad_assets.engine.feeds import Feed, Frame, Kind
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.status.survey import Survey
from ad_assets.lake.findings import listed
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.models import accounts
from ad_assets.models.inputs import MONEY, AccountKey, Inputs, table_of
from ad_assets.models.recipe import BLANK, Model, Recipe
from ad_assets.models.tables import COVERAGE

_DAYS = pa.schema(
    {"date": pa.date32()}
    | dict.fromkeys(("client", "currency", "waits"), pa.string())
    | dict.fromkeys(("has_spend", "has_revenue", "has_sales", "is_spend_whole"), pa.bool_())
)


class Wait(NamedTuple):
    """An account's day of a feed that is not complete. Without an account it concerns all of the feed's."""

    feed: Feed
    account: str
    state: State
    is_whole: bool
    """An answer for the whole day is stored all the same."""


class Arrivals(NamedTuple):
    """What has arrived of one day for some accounts, and what has not."""

    stored: set[Feed]
    ended: set[Feed]
    """The chosen accounts are switched off in these feeds, so no answer will come."""
    waits: list[Wait]
    lags: dict[str, bool]
    """These models are behind their inputs. Each tells whether it has the day at all."""


Accounts = Collection[AccountKey] | None
"""None stands for all."""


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


def waits(inputs: Inputs, under: Sequence[Model], more_kinds: Sequence[Kind] = (), by_client: bool = False) -> Frame:
    """Says what each day waits for, and which totals it has. `under` are the models that the money comes through."""
    feeds = inputs.feeds(*MONEY, *more_kinds)

    def readers() -> dict[tuple[str | None, str], Accounts]:
        """Returns the accounts of each client and its currency."""
        if not by_client:
            return {(None, inputs.currency): inputs.accounts}
        return {(name, client.currency or inputs.currency): client.ids for name, client in inputs.served.items()}

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        whose = fingerprint(
            [(*each, [accounts.may_hold(inputs, f, each[1]) for f in feeds]) for each in readers().items()]
        )
        found: dict[date, list[object]] = {day: [whose, lags] for day, lags in _lags(inputs, under, days).items()}
        for survey in inputs.surveys(feed.table for feed in feeds):
            for day, summary in survey.summaries(days).items():
                is_complete = all(state.complete for state in summary.states)
                if summary.is_stored or not is_complete:
                    found[day].append((survey.table.name, (is_complete and not by_client) or summary.fingerprint))
        return found

    def rows(days: Sequence[date]) -> pa.Table:
        chosen = readers()
        found = zip(chosen, arrivals(inputs, feeds, under, days, list(chosen.values())), strict=True)
        return table_of(
            ((day, *reader, *_in_words(inputs, of_day)) for reader, by_day in found for day, of_day in by_day.items()),
            _DAYS,
        )

    return Frame("days", fingerprints, rows, [feed.table for feed in feeds])


def arrivals(
    inputs: Inputs, feeds: Sequence[Feed], under: Sequence[Model], days: Sequence[date], choices: Sequence[Accounts]
) -> list[dict[date, Arrivals]]:
    """Returns each day's arrivals for each choice of accounts."""
    lags = _lags(inputs, under, days)
    found = [{day: Arrivals(set(), set(), [], lags[day]) for day in days} for _ in choices]
    for survey in inputs.surveys(feed.table for feed in feeds):
        by_account: dict[str, list[DayStatus]] = defaultdict(list)
        for status in survey.statuses(days):
            by_account[status.account].append(status)
        for feed in (feed for feed in feeds if feed.table is survey.table):
            for chosen, by_day in zip(choices, found, strict=True):
                is_theirs = accounts.may_hold(inputs, feed, chosen)
                for status in _selected(inputs, survey, by_account, chosen, is_theirs):
                    arrived, entry = by_day[status.day], status.entry
                    if entry and is_theirs and arrived.lags.get(feed.kind, True):
                        arrived.stored.add(feed)
                    if status.state is State.ENDED and chosen is not None and is_theirs:
                        arrived.ended.add(feed)
                    if not status.state.complete:
                        arrived.waits.append(
                            Wait(feed, status.account, status.state, bool(entry and not entry.partial))
                        )
    return found


def _lags(inputs: Inputs, models: Sequence[Model], days: Sequence[date]) -> dict[date, dict[str, bool]]:
    """Returns the tables that are behind their inputs, and whether they have the day at all. One may have failed."""
    lags: dict[date, dict[str, bool]] = {day: {} for day in days}
    for model in models:
        made = inputs.lake.ledgers(model.table, days, damaged={})
        for day, input_hash in Recipe(model, inputs.as_stored).input_hashes(days).items():
            if input_hash != (made[day][""].input_hash if day in made else BLANK):
                lags[day][model.table.short_name] = day in made
    return lags


def _selected(
    inputs: Inputs, survey: Survey, by_account: Mapping[str, list[DayStatus]], chosen: Accounts, is_theirs: bool
) -> Iterator[DayStatus]:
    """A status without an account, or for accounts that are not known yet, concerns all of its source's."""
    source = survey.table.source
    own = None if chosen is None else {account for name, account in chosen if name == source}

    def is_anothers(account: str) -> bool:
        """An account without a client may be a chosen one in another spelling."""
        return (source, account) in inputs.clients and account not in (own or ())

    for account, statuses in by_account.items() if own is None or own else ():
        policy = survey.policies.get(account)
        if not account or (policy and policy.placeholder):
            for status in statuses:
                awaited = policy.only_awaited(status.day, status.entry) if own and policy and status.entry else ()
                # What is due may be the first rows of the chosen accounts.
                is_others = (
                    all(map(is_anothers, awaited)) if awaited else not is_theirs and status.state is not State.DUE
                )
                yield status._replace(account="", state=State.STORED if is_others else status.state)
        elif own is None or account in own:
            yield from statuses


def _in_words(inputs: Inputs, arrived: Arrivals) -> tuple:
    """Returns the end of a row of `_DAYS`."""
    awaited: dict[tuple[str, State], set[str]] = defaultdict(set)
    for feed, account, state, _ in arrived.waits:
        awaited[inputs.owners[feed.table].label, state].add(account or feed.table.short_name)
    words = [f"{label} {listed(sorted(ids), ', ')} ({state})" for (label, state), ids in sorted(awaited.items())]
    words += [f"ads.{name} ({State.DUE})" for name in arrived.lags]
    spend, revenue = ([feed for feed in arrived.stored if feed.kind == kind] for kind in MONEY)
    has_source = bool(spend or revenue or arrived.ended)
    waiting = "; ".join(words) or (None if has_source else "a source that has this day")
    is_whole = all(wait.is_whole for wait in arrived.waits if wait.feed.kind == "spend") and arrived.lags.get(
        "spend", True
    )
    has_sales = any("sales" in feed.given for feed in spend)
    return waiting, bool(spend), bool(revenue), has_sales, is_whole and has_source
