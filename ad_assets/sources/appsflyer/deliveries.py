"""Finds the complete deliveries, in both of AppsFlyer's layouts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property

from ad_assets.days import DAY
from ad_assets.errors import Problem
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.lake.storage import Listed, Storage
from ad_assets.lake.table import Table
from ad_assets.sources.appsflyer.tables import ALL_COST, CHANNEL, GEO, SUMMARY
from ad_assets.threads import side_by_side

_LOCKER = {
    "t=cost_etl_channel": CHANNEL,
    "t=cost_etl_geo": GEO,
    "t=cost_etl_summary": SUMMARY,
    "t=cost_etl_all_cost_geo": ALL_COST,
}
_LEGACY = {
    "channel": CHANNEL,
    "geo": GEO,
    "summary": SUMMARY,
    "summary-file": SUMMARY,
    "all-cost/geo": ALL_COST,
    "all-cost": ALL_COST,
}
_ROOTS = ("cost_etl/v1", *_LOCKER)
_DT = r"dt=(?P<dt>\d{4}-\d\d-\d\d)"
_LAYOUTS = (
    re.compile(rf"(?P<report>{'|'.join(_LOCKER)})/{_DT}/v=(?P<number>\d{{1,6}})(?=/)"),
    re.compile(rf"cost_etl/v1/{_DT}/b=(?P<number>\d{{1,6}})/(?P<report>{'|'.join(_LEGACY)})(?=/)"),
)
_MARKER = "_SUCCESS"
_RECENT_OFFSETS, _REPROCESSED_OFFSETS = range(7), (14, 29, 88)


@dataclass(eq=False)
class Delivery:
    table: Table
    folder: str
    dt: date
    number: int
    marker: Listed
    parts: list[Listed]

    @property
    def marked_at(self) -> datetime:
        return datetime.fromtimestamp(self.marker.modified, UTC)

    @cached_property
    def version(self) -> str:
        return version(Rank.VENDOR, datetime.combine(self.dt, time(), UTC), self.number, self.marked_at)

    @cached_property
    def contents(self) -> str:
        return fingerprint(self.marker, self.parts)


def window(table: str, dt: date) -> list[date]:
    """The days that a delivery should speak for. Sources disagree on whether the summary has the old three."""
    offsets = [*_RECENT_OFFSETS, *(() if table == SUMMARY.name else _REPROCESSED_OFFSETS)]
    return [dt - offset * DAY for offset in offsets]


def find(storage: Storage, months: Iterable[str]) -> list[Delivery]:
    """Those of these months ("2027-01", or "" for all), newest first."""
    prefixes = [f"{root}/dt={month}" for month in months for root in _ROOTS]
    found = _complete(file for files in side_by_side(storage.list, prefixes).values() for file in files)
    return sorted(found, key=lambda delivery: delivery.version, reverse=True)


def check_prefix(storage: Storage) -> None:
    """A place that is empty may be waiting for its first delivery. One that holds other things is wrong."""
    names = storage.names()
    if names is None or (names and {root.partition("/")[0] for root in _ROOTS}.isdisjoint(names)):
        found = "does not exist" if names is None else f"is the wrong prefix: it holds {', '.join(names[:5])}"
        raise Problem(
            f"{storage.url} {found}. Set [appsflyer] source to the folder that directly holds "
            "cost_etl/v1/ or t=cost_etl_geo/ and its siblings."
        )


def unchanged(storage: Storage, delivery: Delivery) -> bool:
    return [again.contents for again in _complete(storage.list(f"{delivery.folder}/"))] == [delivery.contents]


def _complete(files: Iterable[Listed]) -> list[Delivery]:
    parts: dict[str, list[Listed]] = {}
    found = []
    for file in files:
        place = _LAYOUTS[0].match(file.key) or _LAYOUTS[1].match(file.key)
        if place is None:
            continue
        folder, name = place[0], file.key[place.end() :]
        own_parts = parts.setdefault(folder, [])
        if name == f"/{_MARKER}":
            table = (_LOCKER | _LEGACY)[place["report"]]
            with suppress(ValueError):  # no such date, so not a folder of AppsFlyer's
                found.append(
                    Delivery(table, folder, date.fromisoformat(place["dt"]), int(place["number"]), file, own_parts)
                )
        elif not re.search(r"/[_.]|_\$folder\$$", name):  # scratch folders, checksums and Spark's notes
            own_parts.append(file)
    return found
