"""Ad Manager's dimensions and metrics. The list is taken from google-ads-admanager 0.10.7 (Apache-2.0)."""

import csv
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

KEY_ID_LISTS = {
    "CUSTOM_DIMENSION": "customDimensionKeyIds",
    "EKV_DIMENSION": "ekvDimensionKeyIds",
    "CMS_METADATA_DIMENSION": "cmsMetadataDimensionKeyIds",
    "LINE_ITEM_CUSTOM_FIELD": "lineItemCustomFieldIds",
    "ORDER_CUSTOM_FIELD": "orderCustomFieldIds",
    "CREATIVE_CUSTOM_FIELD": "creativeCustomFieldIds",
}
"""These are the families of numbered dimensions, and the list in a report's definition that says which key each number
is.
"""
_NUMBERED = re.compile(rf"({'|'.join(KEY_ID_LISTS)})_(\d+)_")
_OVERLAPPING = re.compile("KEY_VALUES_(ID|NAME)|PLACEMENT_|TARGETING_|YIELD_GROUP_")


class ReportField(NamedTuple):
    """A dimension or a metric."""

    kind: str
    name: str
    data_format: str
    ui_label: str


@cache
def report_fields() -> dict[tuple[str, str], ReportField]:
    """By kind ("dimension" or "metric") and name."""
    _, *rows = csv.reader(files(__package__).joinpath("fields.csv").read_text("utf-8").splitlines())
    return {(row[0], row[1]): ReportField(*row) for row in rows}


def numbered(dimension: str) -> tuple[str, int] | None:
    """Returns the family and the number of a dimension such as CUSTOM_DIMENSION_0_VALUE."""
    match = _NUMBERED.match(dimension)
    return (match[1], int(match[2])) if match else None


def overlaps(dimension: str) -> bool:
    """Tells whether one impression can have several rows under it."""
    return bool(_OVERLAPPING.match(dimension))
