"""Ad Manager's dimensions and metrics. The list is taken from google-ads-admanager 0.10.7 (Apache-2.0)."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class ReportField(NamedTuple):
    kind: str
    name: str
    data_format: str
    ui_label: str


@cache
def report_fields() -> dict[tuple[str, str], ReportField]:
    """By kind ("dimension" or "metric") and name."""
    _, *rows = csv.reader(files(__package__).joinpath("fields.csv").read_text("utf-8").splitlines())
    return {(row[0], row[1]): ReportField(*row) for row in rows}
