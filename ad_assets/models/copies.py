"""Tells of days on which one source's copy of another's cost is clearly larger than the original."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from ad_assets.days import describe
from ad_assets.lake.dayfile import DayFile
from ad_assets.models.inputs import Inputs
from ad_assets.models.tables import DAILY


def unmatched_copies(inputs: Inputs) -> Iterator[str]:
    lake, feeds = inputs.lake, [feed for feed in inputs.feeds("spend") if "copy_of" in feed.given]
    if not feeds:
        return

    def of_file(file: DayFile) -> Decimal:
        rows = (row for batch in file.batches(columns=["unmatched"]) for row in batch.to_pylist())
        return Decimal(sum(row.get("unmatched") or 0 for row in rows))

    def read(days: list[date]) -> dict[date, Decimal]:
        """Only an incomplete day can have any."""
        incomplete = [day for day, ledger in lake.ledgers(DAILY, days, damaged={}).items() if ledger[""].partial]
        return dict.fromkeys(days, Decimal()) | lake.of_files(DAILY, incomplete, of_file, damaged={})

    tags = {day: summary.digest for day, summary in lake.summaries(DAILY).items()}
    if days := {day: amount for day, amount in lake.derived(DAILY, "unmatched", Decimal, tags, read).items() if amount}:
        yield feeds[0].when_larger.format(amount=f"{sum(days.values()):,.2f} {inputs.currency}", days=describe(days))
