"""What a command that deletes must know first: that the files which it keeps or rewrites are sound."""

from collections.abc import Callable, Collection, Iterable
from datetime import date
from pathlib import Path

from ad_assets.engine.events import Answer
from ad_assets.engine.rebuild import archived_answers, damaged_files
from ad_assets.engine.run import Run, Trial
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Reviews
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry
from ad_assets.lake.table import Table

Wanted = Callable[[Manifest], bool]


def check_sound(lake: Lake, tables: Iterable[Table], first: date = date.min, last: date = date.max) -> None:
    with lake.reading_once(tables := list(tables)):
        for table in tables:
            for damage in damaged_files(lake, table, first, last).values():
                raise Problem(f"Nothing was changed. {damage}")


def offer_archived(
    run: Run, source: Source, table: Table, days: Collection[date], wanted: Wanted, reviews: Reviews | None = None
) -> None:
    """Does what `rebuild` does, with only some of the archived answers."""
    events = archived_answers(run, source, table, min(days), max(days), reviews)
    run_stages(run, [table], (each for each in events if not isinstance(each, Answer) or wanted(each.manifest)))


def restorable(
    source: Source, table: Table, days: Collection[date], scratch: Path, wanted: Wanted, reviews: Reviews | None = None
) -> dict[tuple[date, str], Entry]:
    """Reads these answers, writes nothing, and returns the best sound one for each day and account."""
    run = Run(source, scratch, observer=(trial := Trial()), dry_run=True)
    offer_archived(run, source, table, days, wanted, reviews)
    return {(day, account): published.offers[account] for (day, account), published in trial.days.items()}
