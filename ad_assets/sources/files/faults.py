"""The days for which files that can be read still give no sure figure."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

_KEY = ["date", "account_id", "network", "campaign", "currency"]
_VALUES = [*_KEY, "amount"]


def overlaps(rows: pa.Table) -> Iterator[tuple[date, str]]:
    """Finds two files with a row for the same thing, as an edited copy or two overlapping exports have."""
    files = rows.group_by(_KEY, use_threads=False).aggregate([("file", "min"), ("file", "max")])
    for row in files.filter(pc.not_equal(files["file_min"], files["file_max"])).to_pylist():
        message = (
            f"{row['file_min']} and {row['file_max']} both have rows for the same day, account, network and campaign, "
            "which may be the same money twice. Delete those of one file, or, if both count, put them in one file."
        )
        yield row["date"], message


def vanished(orphans: pa.Table, rows: pa.Table, new_days: list[date]) -> Iterator[tuple[date, str]]:
    """Yields each day that waits for a file that is gone, and the file's name.

    `orphans` are the stored rows of such files. Such a file was renamed, merged or split if other files have most of
    its rows, and those speak for the days that they have. Otherwise it may also have had rows for the days that are not
    stored yet.
    """
    if not orphans.num_rows:
        return
    holders = dict(zip(_tuples(rows, _VALUES), rows["file"].to_pylist(), strict=True))
    present = set(_tuples(rows, ["file", "date"]))
    for name in orphans["file"].unique().to_pylist():
        own = orphans.filter(pc.equal(orphans["file"], name))
        found = [holders[row] for row in _tuples(own, _VALUES) if row in holders]
        successors = set(found) if 2 * len(found) > own.num_rows else set()
        for day in own["date"].unique().to_pylist() + ([] if successors else new_days):
            if not any((successor, day) in present for successor in successors):
                yield day, name


def _tuples(rows: pa.Table, names: list[str]) -> Iterator[tuple]:
    return zip(*(rows[name].to_pylist() for name in names), strict=True)
