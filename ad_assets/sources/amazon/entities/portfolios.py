"""Each campaign's portfolio on each day, from the nearest snapshot. The API's reports do not have it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, partial
from itertools import groupby

import pyarrow as pa

from ad_assets.days import CURRENT
from ad_assets.engine.feeds import Frame
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.amazon.entities.tables import PORTFOLIOS, SNAPSHOTS

PORTFOLIO = "Portfolio name"
"""The console's rows keep this column in `extra`."""
PORTFOLIO_OF_CAMPAIGN = f"""coalesce(
    if(api = 'import', nullif(nullif(extra ->> '{PORTFOLIO}', 'No Portfolio'), 'Not grouped'), NULL),
    (
        SELECT max(portfolio) FROM amazon_portfolios AS known
        WHERE known.profile_id = {{report}}.profile_id AND known.campaign_id = {{report}}.campaign_id
            AND {{report}}.date BETWEEN first_day AND last_day
    )
)"""
_SNAPSHOT = SNAPSHOTS["campaigns"].table
_ROWS = pa.schema(
    dict.fromkeys(("profile_id", "campaign_id", "portfolio"), pa.string())
    | dict.fromkeys(("first_day", "last_day"), pa.date32())
)
Members = dict[str, dict[str, str | None]]
"""This has each campaign's portfolio id, by profile and then by campaign."""
Version = tuple[str, date]
"""This is a fingerprint of a profile's members and their portfolios' names, and the first snapshot that has them so."""


def portfolios(lake: Lake) -> Frame:
    def marks(days: list[date]) -> dict[date, str]:
        found: dict[date, list[object]] = {day: [] for day in days}
        for profile, nearest in _nearest(lake, days):
            for day, versions in zip(days, nearest, strict=True):
                found[day].append((profile, [mark for mark, _ in versions]))
        return {day: fingerprint(of_day) for day, of_day in found.items()}

    def fingerprints(days: Sequence[date]) -> dict[date, str]:
        tag = fingerprint([list(lake.files(table).values()) for table in (_SNAPSHOT, PORTFOLIOS.table)])
        return lake.derived(_SNAPSHOT, "portfolios", str, dict.fromkeys(days, tag), marks)

    return Frame("amazon_portfolios", fingerprints, partial(_rows, lake), [_SNAPSHOT, PORTFOLIOS.table])


def _rows(lake: Lake, days: Sequence[date]) -> pa.Table:
    """Days that have the same snapshots share their rows."""
    names, rows = _names(lake), []
    members = cache(lambda day: lake.of_files(_SNAPSHOT, [day], _members).get(day, {}))
    for profile, nearest in _nearest(lake, days):
        for versions, alike in groupby(zip(days, nearest, strict=True), lambda pair: pair[1]):
            span = [day for day, _ in alike]
            # A campaign that is younger than the nearer snapshot is in the other.
            campaigns = {c: p for _, day in reversed(versions) for c, p in members(day).get(profile, {}).items()}
            rows += [
                (profile, c, names.get((profile, p)) or p, min(span), max(span)) for c, p in campaigns.items() if p
            ]
    return pa.Table.from_pylist([dict(zip(_ROWS.names, row, strict=True)) for row in rows], _ROWS)


def _nearest(lake: Lake, days: Sequence[date]) -> Iterator[tuple[str, list[list[Version]]]]:
    """Yields for each profile and day the snapshots on either side of it, the nearer first."""
    for profile, by_day in _versions(lake).items():
        taken, nearest = list(by_day), []
        for day in days:
            after = bisect_right(taken, day)
            around = sorted(taken[max(after - 1, 0) : after + 1], key=lambda each: abs(each - day))
            nearest.append(list(dict.fromkeys(by_day[each] for each in around)))
        yield profile, nearest


def _versions(lake: Lake) -> dict[str, dict[date, Version]]:
    """Only the members and the names count, so that a change of a budget or a bid recomputes no day."""

    def summary(file: DayFile) -> dict[str, tuple[str, list[str]]]:
        return {p: (fingerprint(own), sorted(filter(None, set(own.values())))) for p, own in _members(file).items()}

    def read(days: list[date]) -> dict[date, dict[str, tuple[str, list[str]]]]:
        return lake.of_files(_SNAPSHOT, days, summary, damaged={})

    tags = {day: file.tag for day, file in lake.files(_SNAPSHOT).items()}
    names, first_days = _names(lake), dict[tuple[str, str], Version]()
    versions: dict[str, dict[date, Version]] = defaultdict(dict)
    for day, by_profile in lake.derived(_SNAPSHOT, "members", dict[str, tuple[str, list[str]]], tags, read).items():
        for profile, (members, ids) in by_profile.items():
            if (profile, members) not in first_days:
                first_days[profile, members] = fingerprint(members, [names.get((profile, each)) for each in ids]), day
            versions[profile][day] = first_days[profile, members]
    return dict(sorted(versions.items()))


def _members(file: DayFile) -> Members:
    members: Members = defaultdict(dict)
    for rows in file.batches(columns=["campaign_id", "portfolio_id"]):
        for row in rows.to_pylist():
            members[row["profile_id"]][row["campaign_id"]] = row["portfolio_id"]
    return members


def _names(lake: Lake) -> dict[tuple[str, str], str | None]:
    def read(file: DayFile) -> dict[tuple[str, str], str | None]:
        rows = (row for rows in file.batches(columns=["portfolio_id", "name"]) for row in rows.to_pylist())
        return {(row["profile_id"], row["portfolio_id"]): row["name"] for row in rows}

    return lake.of_files(PORTFOLIOS.table, [CURRENT], read, damaged={}).get(CURRENT, {})
