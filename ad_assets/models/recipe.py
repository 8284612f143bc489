"""A model's declaration, and the computing of its days."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from ad_assets.days import batched
from ad_assets.engine.feeds import Frame, Kind
from ad_assets.lake.lake import Readings
from ad_assets.lake.ledger import fingerprint, row_count
from ad_assets.lake.table import CLIENT_COLUMN, Table
from ad_assets.models.inputs import Inputs
from ad_assets.models.queries import macros, query, union

BLANK = "blank"
"""This is the input hash of a day into which nothing goes, and which so has no rows."""
_ROWS_IN_A_QUERY, _DAYS_IN_A_QUERY = 2_000_000, 366
_ROWS_OF_A_CAMPAIGN = 8
"""Memory goes with the result. A table that is cut by app and network has many more rows than it has campaigns."""

FrameMaker = Callable[[Inputs], Frame]


@dataclass(frozen=True)
class Model:
    """A stored `ads.*` table, and what the SQL file of its name reads."""

    table: Table
    feeds: tuple[Kind, ...] = ()
    """The SQL finds each kind's rows in `KIND_feed`."""
    reads: tuple[Table, ...] = ()
    """These are other `ads.*` tables."""
    frames: tuple[FrameMaker, ...] = ()
    lookups: tuple[FrameMaker, ...] = ()
    """These frames only add to rows. A day without rows does not depend on them."""
    days_read: Callable[[Inputs, Table, Sequence[date]], Iterable[date]] = lambda inputs, table, days: days
    """It returns the days of a table that are read to compute the given ones."""
    builds_on: Table | None = None
    """The SQL finds what this table's SQL makes of the same inputs under that table's short name."""
    applies: Callable[[Inputs], bool] = lambda inputs: True
    """Where it does not, all days are blank."""


class Recipe:
    """A model together with the inputs that it is computed from."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        self.model, self._inputs, self._lake = model, inputs, inputs.lake
        feeds = inputs.feeds(*model.feeds) if model.feeds else []
        self._tables = list(dict.fromkeys([*(t for feed in feeds for t in (feed.table, *feed.reads)), *model.reads]))
        self._frames = [make(inputs) for make in model.frames]
        of_feeds = {frame.name: frame for feed in feeds for frame in feed.frames}
        self._lookups = [*(make(inputs) for make in model.lookups), *of_feeds.values()]
        views = "".join(f"CREATE VIEW {kind}_feed AS {union(kind, feeds)};\n" for kind in model.feeds)
        base = f"WITH {name} AS ({query(name)})\n" if (name := model.builds_on and model.builds_on.short_name) else ""
        self._sql = macros() + views + base + query(model.table.short_name)

    @property
    def made_from(self) -> list[Table]:
        return [*self._tables, *(table for frame in (*self._frames, *self._lookups) for table in frame.tables)]

    def input_hashes(self, days: Sequence[date]) -> dict[date, str]:
        """Returns a fingerprint of all that goes into each day. It reads ledgers, and no rows."""
        if not self.model.applies(self._inputs):
            return dict.fromkeys(days, BLANK)
        parts: dict[date, list[object]] = defaultdict(list)
        with self._lake.reading_once(self.made_from):
            for table in self._tables:
                summaries = self._lake.summaries(table, days)
                for day in self._lake.files(table).keys() & days:
                    # The day is damaged, or has rows.
                    if day not in summaries or summaries[day].currencies or not table.totals:
                        parts[day].append((table.name, day in summaries and summaries[day].digest))
            for frame in (*self._frames, *self._lookups):
                asked = days if frame in self._frames else sorted(parts)
                for day, part in frame.fingerprints(asked).items() if asked else ():
                    parts[day].append((frame.name, part))
        used = {key: value for key, value in self._parameters.items() if f"${key}" in self._sql}
        # Any day's dictionaries may hold the text of other days, so all are written again once an account is forgotten.
        recipe = fingerprint(
            self._sql, used, {each.name: each.forgotten for each in self._inputs.sources if each.forgotten}
        )
        return {day: fingerprint(recipe, parts[day]) if day in parts else BLANK for day in days}

    def batches(self, days: Sequence[date]) -> Iterator[list[date]]:
        """Puts as many days into a query as memory allows, since each query has a cost of its own."""
        rows = Counter[date]()
        for table in self._tables:
            for day, ledger in self._lake.ledgers(table, days, damaged={}).items():
                rows[day] += row_count(ledger) // (_ROWS_OF_A_CAMPAIGN if table.sliced_by else 1)
        return batched({day: rows[day] for day in days}, _ROWS_IN_A_QUERY, _DAYS_IN_A_QUERY)

    def compute(self, days: Sequence[date], known: Readings | None = None) -> pa.Table:
        from ad_assets.lake.query import View, sql  # DuckDB is not needed to find that nothing is due.

        with self._lake.reading_once(self.made_from, known):
            frames = {frame.name: frame.rows(days) for frame in (*self._frames, *self._lookups)}
            views = {table.name: View(table, self._days_with_rows(table, days)) for table in self._tables}
        return sql(self._lake, self._sql, views, self._parameters, frames).select(self.model.table.schema.names)

    @property
    def _parameters(self) -> dict[str, object]:
        inputs = self._inputs
        return {
            "currency": inputs.currency,
            "accounts": None if inputs.accounts is None else [" ".join(key) for key in inputs.accounts],
            "by_client": CLIENT_COLUMN in self.model.table.by_name,
            "gap": inputs.limits.summary_gap,
            "small": inputs.limits.small(inputs.currency),
        }

    def _days_with_rows(self, table: Table, days: Sequence[date]) -> tuple[date, ...]:
        ledgers = self._lake.ledgers(table, set(self.model.days_read(self._inputs, table, days)))
        return tuple(day for day, ledger in ledgers.items() if row_count(ledger))
