"""Frames of the accounts, and of the clients and apps that the settings give them to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.days import today
from ad_assets.engine.feeds import AccountDetails, Feed, Frame
from ad_assets.engine.states import State
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.models.inputs import MONEY, AccountKey, Inputs, table_of
from ad_assets.models.settings import spellings
from ad_assets.models.tables import ACCOUNTS, COVERAGE, REVENUE, SPEND

_LABELS = pa.schema(dict.fromkeys(("source", "account_id", "account_name", "client"), pa.string()))
_APPS = pa.schema(dict.fromkeys(("source", "id", "app"), pa.string()))
_SEEN = ["source", "account_id", "original_currency"]


def labels(inputs: Inputs) -> Frame:
    """Returns the name and the client of each account that has either."""

    def rows() -> Iterator[tuple]:
        names = {key: each.account_name for key, each in details(inputs).items() if each.account_name}
        clients = inputs.clients
        return ((*key, names.get(key), clients.get(key)) for key in sorted(names | clients))

    return _same_every_day("accounts", rows, _LABELS, _listings(inputs))


def apps(inputs: Inputs) -> Frame:
    """Returns the app of each spelling of each id."""

    def rows() -> Iterator[tuple]:
        own = ((source, each, name) for name, app in inputs.settings.apps.items() for source, each in app.ids)
        found = {(source, spelling): name for source, each, name in own for spelling in spellings(each)}
        return ((*key, found[key]) for key in sorted(found))

    return _same_every_day("apps", rows, _APPS)


def standings(inputs: Inputs) -> Frame:
    """Returns the rows of `ads.accounts`."""

    def rows() -> Iterator[tuple]:
        known, clients, states = details(inputs), inputs.clients, _states(inputs)
        currencies = _seen(inputs, SPEND) | _seen(inputs, REVENUE)
        forgotten = {(source.name, account) for source in inputs.sources for account in ("", *source.forgotten)}
        for key in sorted({*known, *currencies, *states} - forgotten):
            own, found = known.get(key, AccountDetails(key[1])), states[key] | states[key[0], ""]
            state = next((state for state in State if state in found), State.ENDED)
            yield key[0], *own._replace(currency=own.currency or currencies.get(key)), clients.get(key), state.value

    tables = [*_listings(inputs), COVERAGE, SPEND, REVENUE]
    return _same_every_day("standings", rows, ACCOUNTS.schema, tables)


def details(inputs: Inputs) -> dict[AccountKey, AccountDetails]:
    return {(source.name, each.account_id): each for source in inputs.sources for each in source.account_details()}


def with_money(inputs: Inputs) -> set[AccountKey]:
    """Returns the accounts that have rows in `ads.spend` or `ads.revenue` on any day."""
    return {*_seen(inputs, SPEND), *_seen(inputs, REVENUE)}


def may_hold(inputs: Inputs, feed: Feed, chosen: Collection[AccountKey] | None) -> bool:
    """Tells whether a feed may have money of these accounts.

    Where a source has several tables that all accounts share, such as sheets, those with an account's rows are its own.
    """
    if chosen is None:
        return True
    own = {account for source, account in chosen if source == feed.source}
    shared = [each for each in inputs.feeds(*MONEY) if each.source == feed.source and not each.table.account]
    if not own or feed not in shared or len(shared) == 1:
        return bool(own)
    owners = {each: inputs.lake.once(_owners, inputs.lake, each.table) for each in shared}
    is_known = own <= set().union(*owners.values())
    return not is_known or not owners[feed] or not own.isdisjoint(owners[feed])


def _owners(lake: Lake, table: Table) -> set[str]:
    """Returns the accounts that have rows in a table which is not kept by account."""
    return {name or table.short_name for (name,) in _distinct(lake, table, [table.owner or "account_id"])}


def _same_every_day(
    name: str, rows: Callable[[], Iterable[tuple]], schema: pa.Schema, tables: Sequence[Table] = ()
) -> Frame:
    return Frame(
        name, lambda days: dict.fromkeys(days, fingerprint(*rows())), lambda _: table_of(rows(), schema), tables
    )


def _listings(inputs: Inputs) -> list[Table]:
    """A source that stores its accounts' names does so in a table of current state."""
    return [table for source in inputs.sources for table in source.declared_tables() if not table.partitioned]


def _states(inputs: Inputs) -> dict[AccountKey, set[State]]:
    """Returns the states that need attention, and `stored` for an account that is still fetched."""
    states: dict[AccountKey, set[State]] = defaultdict(set)
    for survey in inputs.surveys(feed.table for feed in inputs.feeds(*MONEY)):
        source, unknown = survey.table.source, {name for name, policy in survey.policies.items() if policy.placeholder}
        found = [(s.account, s.state) for s in survey.open_statuses() if s.state.needs_attention]
        found += [(s.account, State.STORED) for s in survey.statuses([today()]) if s.state is not State.ENDED]
        for account, state in found:
            if account not in unknown:
                states[source, account].add(state)
    return states


def _seen(inputs: Inputs, table: Table) -> dict[AccountKey, str | None]:
    """Returns the accounts that have rows, with their latest currency."""
    return {(source, account): currency for source, account, currency in _distinct(inputs.lake, table, _SEEN)}


def _distinct(lake: Lake, table: Table, columns: list[str]) -> Iterator[tuple]:
    """Yields the values that these columns have on each day, in order. Each file is read once on this machine."""

    def of_file(file: DayFile) -> list[tuple]:
        batches = (rows for rows in file.batches(columns=columns) if rows.num_columns == len(columns))
        distinct = (rows.select(columns).group_by(columns, use_threads=False).aggregate([]) for rows in batches)
        return sorted({tuple(row.values()) for rows in distinct for row in rows.to_pylist()}, key=str)

    def read(days: list[date]) -> dict[date, list[tuple]]:
        return lake.of_files(table, days, of_file, damaged={})

    tags = {day: summary.digest for day, summary in lake.summaries(table).items() if summary.currencies}
    return (values for found in lake.derived(table, "accounts", list[tuple], tags, read).values() for values in found)
