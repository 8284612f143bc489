"""What Dagster shows beside the result of a check."""

from collections.abc import Iterator, Sequence

import dagster as dg

from ad_assets.engine.checks.figures import SEPARATOR, as_floats, in_words
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.status.describe import accounts_in_words, mark_of
from ad_assets.engine.status.outcomes import Outcome
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration.names import named

_MOST_LINES = 20
_LINES = dg.TableSchema(
    [dg.TableColumn("of"), *(dg.TableColumn(name, "float") for name in ("stored", "newer", "change"))]
)
Metadata = dict[str, dg.MetadataValue]


def of_a_pass(outcome: Outcome, check: Check) -> Metadata:
    is_tie_out = check is Check.MATCHES_SUMMARY and outcome.table.account
    return _texts(compared=f"{outcome.compared} of {len(outcome.ledger)} accounts") if is_tie_out else {}


def of_a_wait(waiting_for: str) -> Metadata:
    return _texts(waiting_for=waiting_for)


def of_a_failure(outcome: Outcome, check: Check, complaints: Sequence[str]) -> Metadata:
    """A held day also gets its totals, a line for each amount, and the run config that settles it."""
    table = outcome.table
    held = [s for s in outcome.statuses if s.state is State.HELD and any(each.rule.check is check for each in s.doubts)]
    if not held or not table.money:
        return _texts(cause=listed(complaints, "\n"))
    first, lines = held[0], sorted(_lines(table, held), key=lambda line: -abs(line["change"]))[:_MOST_LINES]
    assert first.entry
    stored, newer = (in_words(as_floats(of(table.money))) for of in (first.entry.amounts, first.entry.newest_amounts))
    whose = f" of {accounts_in_words([first.account])}" if first.account else ""
    mark = mark_of([(table, first)])
    accepted = "accept_empty: true" if first.entry.is_newest_empty else f'accept_figures: true, shown: "{mark}"'
    return {
        **_texts(total=f"The day's {table.money}{whose} is {stored} as stored, and {newer} in the newer answer."),
        "amounts": dg.MetadataValue.table([dg.TableRecord(line) for line in lines], _LINES),
        "run config if the vendor is right": dg.MetadataValue.text(_config(table, first, accepted)),
        "run config if the stored rows are right": dg.MetadataValue.text(_config(table, first, "keep_stored: true")),
        **_texts(cause=listed(complaints, "\n")),
    }


def gap(outcome: Outcome) -> list[str]:
    """Says what a day lacks that Dagster shows as materialized."""
    lines = []
    for state in dict.fromkeys(status.state for status in outcome.awaited):
        whose = accounts_in_words(status.account for status in outcome.awaited if status.state is state)
        lines.append(f"No figures{whose and f' for {whose}'} ({state}), which is not the same as zero. {state.meaning}")
    return lines


def _lines(table: Table, held: Sequence[DayStatus]) -> Iterator[dict]:
    for status in held:
        assert status.entry
        stored, newer = status.entry.amounts(table.money), status.entry.newest_amounts(table.money)
        for name in sorted(stored.keys() | newer.keys()):
            was, now = (round(float(each.get(name, 0)), 2) for each in (stored, newer))
            if was != now:
                subject = SEPARATOR.join(filter(None, [status.account, name]))
                yield {"of": subject, "stored": was, "newer": now, "change": round(now - was, 2)}


def _config(table: Table, status: DayStatus, word: str) -> str:
    """It is for the launchpad, with this day as the partition."""
    account = f'accounts: ["{status.account}"], ' if status.account else ""
    return f"ops: {{{named(table.source, 'sync')}: {{config: {{{account}{word}}}}}}}"


def _texts(**texts: str) -> Metadata:
    return {label: dg.MetadataValue.text(text) for label, text in texts.items()}
