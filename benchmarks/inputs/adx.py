"""One network's revenue, as the API's pages and as an exported file."""

import gzip
import json
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ad_assets.days import now
from benchmarks.cache import cached

_PAGE_ROWS = 10_000
_DEVICES = ("Smartphone", "Desktop", "Tablet", "Connected TV")
_UNITS_OF_A_SITE = 40
_ROW = (
    '{"dimensionValues":[{"intValue":"%s"},{"stringValue":"%s"},{"stringValue":"%s"},{"intValue":"%d"},'
    '{"stringValue":"%s"}],"metricValueGroups":[{"primaryValues":[{"intValue":"%d"},{"intValue":"%d"},'
    '{"doubleValue":%r}]}]}'
)


def pages(days: list[date], rows: int) -> Path:
    """Gzipped answers to `fetchRows`, each named by its page token. The first is `0`."""

    def make(folder: Path) -> None:
        table = _revenue(days, rows)
        first, last = ({"year": d.year, "month": d.month, "day": d.day} for d in (days[0], days[-1]))
        for start in range(0, rows, _PAGE_ROWS):
            page: dict[str, object] = {"runTime": f"{now():%Y-%m-%dT%H:%M:%SZ}"}
            if start == 0:
                page |= {"dateRanges": [{"startDate": first, "endDate": last}], "totalRowCount": rows}
            if start + _PAGE_ROWS < rows:
                page["nextPageToken"] = str(start + _PAGE_ROWS)
            columns = table.slice(start, _PAGE_ROWS).to_pydict().values()
            records = ",".join(
                _ROW % (day.replace("-", ""), *rest, micros / 1e6) for day, *rest, micros in zip(*columns, strict=True)
            )
            text = f'{{"rows":[{records}],{json.dumps(page)[1:]}'
            (folder / str(start)).write_bytes(gzip.compress(text.encode(), 4))

    return cached(f"adx-pages-{days[0]}-{len(days)}x{rows}", make)


def totals(days: list[date], rows: int) -> list[dict[str, object]]:
    """The same revenue by date alone, as the sandbox's rows."""
    names = ("Column.AD_EXCHANGE_REVENUE", "Column.AD_EXCHANGE_IMPRESSIONS")
    sums = _revenue(days, rows).group_by("Dimension.DATE").aggregate([(name, "sum") for name in names])
    return [
        {"DATE": int(day.replace("-", "")), "AD_EXCHANGE_REVENUE": micros / 1e6, "AD_EXCHANGE_IMPRESSIONS": shown}
        for day, micros, shown in zip(*sums.to_pydict().values(), strict=True)
    ]


def export(days: list[date], rows: int) -> Path:
    def make(folder: Path) -> None:
        csv.write_csv(_revenue(days, rows), folder / "revenue.csv")

    return cached(f"adx-export-{days[0]}-{len(days)}x{rows}", make) / "revenue.csv"


def _revenue(days: list[date], rows: int) -> pa.Table:
    """In order of day, site, ad unit and device, under the headers of a CSV dump. Revenue is in micros."""
    random = np.random.default_rng(1)
    day, slot = np.divmod(np.arange(rows), -(-rows // len(days)))
    unit, device = np.divmod(slot, len(_DEVICES))
    impressions = random.lognormal(5, 2, rows).astype(np.int64) + 1
    sites = [f"www.site{index}.example" for index in range(unit.max() // _UNITS_OF_A_SITE + 1)]
    units = [f"article_inline_300x250_{index}" for index in range(unit.max() + 1)]
    return pa.table(
        {
            "Dimension.DATE": pa.array(map(str, days)).take(day),
            "Dimension.SITE_NAME": pa.array(sites).take(unit // _UNITS_OF_A_SITE),
            "Dimension.DEVICE_CATEGORY_NAME": pa.array(_DEVICES).take(device),
            "Dimension.AD_UNIT_ID": 21_700_000_000 + unit * 37,
            "Dimension.AD_UNIT_NAME": pa.array(units).take(unit),
            "Column.AD_EXCHANGE_CLICKS": random.binomial(impressions, 0.004),
            "Column.AD_EXCHANGE_IMPRESSIONS": impressions,
            "Column.AD_EXCHANGE_REVENUE": impressions * random.integers(300, 6000, rows),
        }
    )
