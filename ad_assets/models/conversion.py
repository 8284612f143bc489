"""The frames of exchange rates, and the words for those that are missing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.days import describe, spans
from ad_assets.engine.feeds import Frame
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.ledger import fingerprint
from ad_assets.models.inputs import MONEY, Inputs, table_of
from ad_assets.models.queries import query
from ad_assets.models.tables import FX_RATES

_NEEDED = pa.schema({"date": pa.date32(), "currency": pa.string()})


def needed(inputs: Inputs) -> Frame:
    """Returns the currencies that have money on each day."""

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found: dict[date, list[object]] = defaultdict(list)
        for day, code in inputs.currencies(days):
            found[day].append((code, code == inputs.currency or inputs.rates.fingerprints(day)))
        return found

    tables = [feed.table for feed in inputs.feeds(*MONEY)]
    return Frame("needed", fingerprints, lambda days: table_of(inputs.currencies(days), _NEEDED), tables)


def quotations(inputs: Inputs) -> Frame:
    """Returns the quotations. Those that matter are in the fingerprints of `needed`."""
    return Frame("quotations", lambda _: {}, inputs.rates.quotations)


def rates(inputs: Inputs) -> Frame:
    """Computes the rows of `ads.fx_rates` afresh, which is quicker than reading a file for each day."""

    def rows(days: Sequence[date]) -> pa.Table:
        if (key := fingerprint(*needed(inputs).fingerprints(days).items())) not in inputs.routed:
            inputs.routed[key] = route(inputs, inputs.currencies(days))
        return inputs.routed[key]

    return Frame("rates", needed(inputs).fingerprints, rows, [FX_RATES])


def route(inputs: Inputs, wanted: Sequence[tuple[date, str]]) -> pa.Table:
    """Returns the rates for these days and currencies."""
    from ad_assets.lake.query import sql

    foreign = [day for day, code in wanted if code != inputs.currency]
    frames = {"needed": table_of(wanted, _NEEDED), "quotations": inputs.rates.quotations(foreign)}
    return sql(inputs.lake, query("fx_rates"), {}, {"currency": inputs.currency}, frames)


def stored_gaps(inputs: Inputs) -> list[str]:
    """Returns a sentence for each currency in which some money has no rate in `ads.fx_rates`."""
    lake = inputs.lake

    def of_file(file: DayFile) -> list[str]:
        return [row["base"] or "" for rows in file.batches() for row in rows.to_pylist() if row["rate"] is None]

    def read(days: list[date]) -> dict[date, list[str]]:
        return lake.of_files(FX_RATES, days, of_file, damaged={})

    tags = {day: summary.digest for day, summary in lake.summaries(FX_RATES).items()}
    lacking = {day: codes for day, codes in lake.derived(FX_RATES, "gaps", list[str], tags, read).items() if codes}
    gaps = [
        (day, code)
        for feed in (inputs.feeds(*MONEY) if lacking else ())
        for day, ledger in lake.ledgers(feed.table, lacking, damaged={}).items()
        for code in lacking[day]
        if any(any(entry.totals.get(code, {}).values()) for entry in ledger.values())
    ]
    return explain_gaps(gaps, inputs.currency)


def explain_gaps(gaps: Iterable[tuple[date, str]], currency: str) -> list[str]:
    by_code: dict[str, set[date]] = defaultdict(set)
    for day, code in gaps:
        by_code[code].add(day)
    return [
        f"No rate from {code or 'an unnamed currency'} to {currency} for "
        f"{describe(days) if len(spans(days)) <= 3 else f'{len(days)} days up to {max(days)}'}, so those amounts and "
        "their totals are null. Add a CSV file with date,base,quote,rate to `fx_rates` in the settings."
        for code, days in sorted(by_code.items())
    ]
