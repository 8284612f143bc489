"""fx_rates.sql against a search of every route."""

import math
import random
from datetime import date, timedelta
from importlib.resources import files
from itertools import pairwise, permutations
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pytest

CODES = ["AED", "EUR", "GBP", "JPY", "SAR", "USD"]
DAYS = [date(2026, 11, 1) + timedelta(days=number) for number in range(16)]
QUERY = files("ad_assets.models").joinpath("sql", "fx_rates.sql").read_text("utf-8")


class Quotation(NamedTuple):
    date: date
    base: str
    quote: str
    rate: float
    priority: int
    origin: str


def step(quotations, day, base, quote):
    usable = [q for q in quotations if {q.base, q.quote} == {base, quote} and 0 <= (day - q.date).days <= 7]
    best = min(usable, key=lambda q: (q.priority, day - q.date, q.base != base), default=None)
    return best and (best if best.base == base else best._replace(rate=1 / best.rate))


def reference(quotations, day, base, quote):
    if base == quote:
        return 1, day, None
    others = [code for code in CODES if code not in (base, quote)]
    paths = sorted((base, *by, quote) for stops in range(3) for by in permutations(others, stops))
    routes = [[step(quotations, day, *pair) for pair in pairwise(path)] for path in paths]

    def merit(route):
        priorities = [q.priority for q in route]
        return max(priorities), len(route), sum(priorities), day - min(q.date for q in route)

    best = min(filter(all, routes), key=merit, default=None)
    if best is None:
        return None, None, None
    return math.prod(q.rate for q in best), min(q.date for q in best), ", ".join(sorted({q.origin for q in best}))


@pytest.mark.parametrize("seed", range(20))
def test_random_quotations_are_routed_as_the_reference_routes_them(seed):
    chance = random.Random(seed)
    keys = {(chance.choice(DAYS), *chance.sample(CODES, 2), chance.randrange(3)) for _ in range(4 + 3 * seed)}
    quotations = [
        Quotation(day, base, quote, 10 ** chance.uniform(-2, 2), priority, f"{priority}.csv")
        for day, base, quote, priority in sorted(keys)
    ]
    currency = chance.choice(CODES)
    with duckdb.connect() as db:
        db.register("quotations", pa.Table.from_pylist([q._asdict() for q in quotations]))
        db.register("needed", pa.Table.from_pylist([{"date": d, "currency": c} for d in DAYS for c in CODES]))
        rows = db.execute(QUERY, {"currency": currency}).fetchall()
    assert len(rows) == len(DAYS) * len(CODES)
    for day, base, quote, *found in rows:
        rate, *provenance = reference(quotations, day, base, currency)
        assert [quote, *found] == [currency, rate and pytest.approx(rate, rel=1e-12), *provenance]
