"""Deliveries of the channel report: 29 columns, ten days each, and rows in no order, as Spark leaves them."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ad_assets.days import DAY, today
from ad_assets.sandbox.appsflyer import WINDOW
from benchmarks.cache import cached

REPORT = "t=cost_etl_channel"
_PART_ROWS, _A_DAY = 1_000_000, 4
_APPS, _NETWORKS, _ADSETS_OF_A_CAMPAIGN, _ADS_OF_AN_ADSET, _SITES_OF_AN_AD = 24, 30, 5, 4, 25


def first_day(count: int) -> date:
    return today() - (-(-count // _A_DAY) + max(WINDOW)) * DAY


def deliveries(count: int, rows: int, window: Sequence[int] = WINDOW) -> Path:
    """Four a day up to yesterday, each of so many rows, for the days that lie `window` days before it."""

    def make(folder: Path) -> None:
        random = np.random.default_rng(1)
        lines = _lines(max(1, rows // len(window)), random)
        order = random.permutation(len(lines) * len(window))
        for number, part in enumerate(np.array_split(order, max(2, -(-rows // _PART_ROWS)))):
            line, offset = np.divmod(part, len(window))
            described = lines.take(line)
            for age, of_the_day in (divmod(index, _A_DAY) for index in range(count)):
                dt = today() - (age + 1) * DAY
                days = _text([str(dt - back * DAY) for back in window], offset)
                columns = dict(zip(described.column_names, described.columns, strict=True))
                path = folder / REPORT / f"dt={dt}" / f"v={of_the_day + 1}" / f"part-{number:05}.snappy.parquet"
                path.parent.mkdir(parents=True, exist_ok=True)
                table = pa.table({"date": days, **columns, **_figures(len(part), random)})
                pq.write_table(table, path, store_schema=False)
        for delivery in folder.glob("*/*/*"):
            (delivery / "_SUCCESS").touch()

    return cached(f"appsflyer-{count}x{rows}-{len(window)}", make)


def _text(values: list[str], indices: np.ndarray, nulls: np.ndarray | None = None) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(indices % len(values), pa.int32(), mask=nulls), values)


def _lines(count: int, random: np.random.Generator) -> pa.Table:
    """What is bought on each day: an ad at a publisher. A few networks have most of the campaigns."""
    ad = np.arange(count) // _SITES_OF_AN_AD
    adset = ad // _ADS_OF_AN_ADSET
    campaign = adset // _ADSETS_OF_A_CAMPAIGN
    app = random.integers(_APPS, size=campaign[-1] + 1)[campaign]
    network = (random.zipf(1.5, campaign[-1] + 1) % _NETWORKS)[campaign]
    site = random.integers(800, size=ad[-1] + 1)[ad] * _SITES_OF_AN_AD + np.arange(count) % _SITES_OF_AN_AD

    def named(pattern: str, indices: np.ndarray) -> pa.Array:
        return _text([pattern.format(index) for index in range(indices.max() + 1)], indices)

    def ids(indices: np.ndarray) -> pa.Array:
        return _text(list(map(str, random.integers(10**16, 10**17, indices.max() + 1))), indices)

    return pa.table(
        {
            "app_id": named("com.pixelharbor.game{}", app),
            "media_source": named("network{}_int", network),
            "currency": _text(["USD", "USD", "EUR"], app).cast(pa.string()).dictionary_encode(),
            "os": _text(["ios", "android"], app),
            "timezone": _text(["UTC", "America/New_York", "Europe/Berlin"], app),
            "original_currency": _text(["USD"], network),
            "channel": _text(["Search", "Video", "Feed", "Stories", "Display"], adset),
            "agency": _text(["brightwave", "northstar"], network, nulls=network % 7 != 3),
            "ad_account": ids(network * _APPS + app),
            "campaign": named("UA | Tier 1 | Payers | ROAS D7 | {:05}", campaign),
            "campaign_id": ids(campaign),
            "adset": named("Lookalike 3% 25-44 {:05}", adset),
            "adset_id": ids(adset),
            "ad": named("gameplay_30s_1080x1920_v{}", ad % 3000),
            "ad_id": ids(ad),
            "site_id": named("pub_{:06x}", site),
        }
    )


def _figures(count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Long-tailed: most rows have few clicks and no install."""
    impressions = random.lognormal(4, 1.8, count).astype(np.int64) + 1
    clicks = (impressions * random.uniform(0, 0.04, count)).astype(np.int64)
    installs = (clicks * random.uniform(0, 0.3, count)).astype(np.int64)
    net = np.round(impressions * random.uniform(0.001, 0.012, count), 5)
    fees = np.round(net * 0.05 * (random.random(count) < 0.1), 5)
    return {
        "cost": np.round(net + fees, 5),
        "original_cost": np.round((net + fees) * 1.08, 5),
        "fees": fees,
        "cost_without_fees": net,
        "impressions": impressions,
        "clicks": clicks,
        "installs": installs,
        "re_attributions": installs // 20,
        "re_engagements": installs // 10,
        "reported_impressions": impressions + impressions // 50,
        "reported_clicks": clicks + clicks // 25,
        "reported_conversions": installs + installs // 10,
    }
