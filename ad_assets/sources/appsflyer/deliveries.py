"""Finds the complete deliveries, in both of AppsFlyer's layouts."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

from ad_assets.days import DAY, now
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
    re.compile(rf"(.*/)?(?P<report>{'|'.join(_LOCKER)})/{_DT}/v=(?P<number>\d{{1,6}})(?=/)"),
    re.compile(rf"(.*/)?cost_etl/v1/{_DT}/b=(?P<number>\d{{1,6}})/(?P<report>{'|'.join(_LEGACY)})(?=/)"),
)
_MARKER = "_SUCCESS"
_DEEPEST, _MOST_FOLDERS = 3, 500
_CURE = "Set [appsflyer] source to the folder that holds cost_etl/v1/ or t=cost_etl_geo/ and its siblings."
_RECENT_OFFSETS, _REPROCESSED_OFFSETS = range(7), (14, 29, 88)
_WITNESS_WITHIN = timedelta(hours=1)


@dataclass(eq=False)
class Delivery:
    """One report's folder for one delivery, complete with its marker."""

    storage: Storage
    origin: str
    """This is its name in the tables and in the index."""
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
    """Returns the days that a delivery should speak for. Sources disagree on whether the summary has the old three."""
    offsets = [*_RECENT_OFFSETS, *(() if table == SUMMARY.name else _REPROCESSED_OFFSETS)]
    return [dt - offset * DAY for offset in offsets]


def reprocessed(dt: date) -> list[date]:
    return [dt - offset * DAY for offset in _REPROCESSED_OFFSETS]


def find(places: Sequence[Storage], months: Sequence[str]) -> list[Delivery]:
    """Returns the deliveries of these months, the newest first. A month is written "2027-01", and "" stands for all."""
    found = []
    for storage in places:
        prefixes = [f"{root}/dt={month}" for root in _roots(storage) for month in months]
        files = (file for files in side_by_side(storage.list, prefixes).values() for file in files)
        found += _complete(storage, files, "" if storage is places[0] else f"{storage.url}/")
    return sorted(found, key=lambda delivery: delivery.version, reverse=True)


def is_early(delivery: Delivery, newest_witness: Delivery | None) -> bool:
    """Tells whether the reports against which it is checked are likely on their way. They come minutes apart."""
    if newest_witness is None or abs(now() - delivery.marked_at) >= _WITNESS_WITHIN:
        return False
    return (delivery.dt - DAY, 0) <= (newest_witness.dt, newest_witness.number) < (delivery.dt, delivery.number)


def unchanged(delivery: Delivery) -> bool:
    again = _complete(delivery.storage, delivery.storage.list(f"{delivery.folder}/"))
    return [each.contents for each in again] == [delivery.contents]


def _roots(storage: Storage) -> list[str]:
    """Returns the folders that hold `dt=` folders. After a move to Data Locker they lie at different depths."""
    folders, roots, top = [""], [], storage.names()
    for _ in range(_DEEPEST + 1):
        if len(folders) > _MOST_FOLDERS:
            raise Problem(f"{storage.url} has over {_MOST_FOLDERS} folders to search. {_CURE}")
        inside = {folder: names or () for folder, names in side_by_side(storage.names, folders).items()}
        roots += [folder + root for folder in folders for root in _ROOTS if root.partition("/")[0] in inside[folder]]
        folders = [f"{folder}{name}/" for folder in folders for name in inside[folder] if _may_hold_reports(name)]
    # A place that is empty may be waiting for its first delivery. One that holds other things is wrong.
    if top is None or (top and not roots):
        found = "does not exist" if top is None else f"is the wrong prefix: it holds {', '.join(top[:5])}"
        raise Problem(f"{storage.url} {found}. {_CURE}")
    return roots


def _may_hold_reports(name: str) -> bool:
    return name != "cost_etl" and not re.search(r"[=.]", name)


def _complete(storage: Storage, files: Iterable[Listed], origin_prefix: str = "") -> list[Delivery]:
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
            with suppress(ValueError):  # There is no such date, so the folder is not AppsFlyer's.
                dt, number = date.fromisoformat(place["dt"]), int(place["number"])
                found.append(Delivery(storage, origin_prefix + folder, table, folder, dt, number, file, own_parts))
        elif not re.search(r"/[_.]|_\$folder\$$", name):
            # This leaves out scratch folders, checksums and Spark's notes.
            own_parts.append(file)
    return found
