"""Real daily spend and clicks of four online shops: 33 series, with 28 years of days that have money.

Source: Anthony Anderson (2024), Multi-Region Marketing Mix Modelling (MMM) Dataset for Several eCommerce Brands,
Conjura, https://doi.org/10.6084/m9.figshare.25314841.v3, licence CC BY 4.0. Changed: summed by platform, and rounded.
`REAL_SPEND` may name another file with the same columns.
"""

import csv
import gzip
import os
from collections import defaultdict
from datetime import date
from functools import cache
from pathlib import Path

from ad_assets.days import between

ACCOUNTS = 60
"""Rates are scaled to an agency of this size."""


@cache
def all_series():
    """Returns each series as a list of its days' money and clicks. A day without a row has neither."""
    rows = defaultdict(dict)
    with gzip.open(os.environ.get("REAL_SPEND") or Path(__file__).with_name("real_spend.csv.gz"), "rt") as file:
        for row in csv.DictReader(file):
            figures = round(float(row["amount"]), 2), round(float(row["clicks"] or 0))
            rows[row["series"]][date.fromisoformat(row["date"])] = figures
    return {name: [days.get(day, (0, 0)) for day in between(min(days), max(days))] for name, days in rows.items()}


def a_year(count, stretches):
    """Scales what happened in these stretches to a year of 60 accounts that have money on every day."""
    return count * ACCOUNTS * 365 / sum(amount > 0 for stretch in stretches for amount, _ in stretch)
