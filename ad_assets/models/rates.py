"""The quotations that the settings name: the user's files, and the European Central Bank's."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import DAY, now
from ad_assets.engine.calls import Transient, patiently
from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.models.rate_files import RATES, read_ecb_zip, read_rates_csv

ECB = "ecb"
GOOD_FOR = 7 * DAY
_ARCHIVED = "raw/ecb/eurofxref-hist.zip"  # each edition holds all earlier ones, so one copy is enough
_ASK_AGAIN_AFTER = timedelta(hours=3)
_LARGEST_FILE = 50 << 20
_QUOTATIONS = pa.schema([*RATES, ("priority", pa.int64()), ("origin", pa.string())])


class Rates:
    def __init__(self, context: Context, origins: Sequence[str], ecb_url: str) -> None:
        self._context, self._origins, self._ecb_url = context, origins, ecb_url

    def download(self) -> None:
        """Unless the archived copy is recent."""
        lake = self._context.lake
        if ECB not in self._origins:
            return
        fetched_at = lake.state(ECB, datetime).get(self._ecb_url)
        if fetched_at and now() - fetched_at < _ASK_AGAIN_AFTER and lake.storage.list(_ARCHIVED):
            return
        payload = patiently(self._get, poll_seconds=0.1)
        if read_ecb_zip(payload).num_rows < self._archived().num_rows:
            raise Problem("The ECB's file has fewer rates than the archived one, which stays. Try again later.")
        lake.storage.put(_ARCHIVED, payload)
        lake.update_state(ECB, datetime, lambda _: {self._ecb_url: now()})

    @cached_property
    def quotations(self) -> pa.Table:
        first = self._context.start_date - GOOD_FOR
        tables = [_QUOTATIONS.empty_table()]
        for priority, origin in enumerate(self._origins):
            rates = self._read(origin)
            rates = rates.filter(pc.greater_equal(rates["date"], first))
            for name, value in (("priority", priority), ("origin", origin)):
                rates = rates.append_column(name, pa.repeat(value, rates.num_rows))
            tables.append(rates)
        return pa.concat_tables(tables)

    @cached_property
    def _by_day(self) -> dict[date, str]:
        days: dict[date, list[tuple]] = {}
        for day, *quotation in zip(*self.quotations.to_pydict().values(), strict=True):
            days.setdefault(day, []).append(tuple(quotation))
        return {day: fingerprint(sorted(quotations)) for day, quotations in days.items()}

    def fingerprints(self, day: date) -> list[str | None]:
        """Of all quotations that can bear on the day."""
        return [self._by_day.get(day - back * DAY) for back in range(GOOD_FOR.days + 1)]

    def diagnose(self) -> list[tuple[str, Callable[[], str]]]:
        def newest(origin: str) -> str:
            rates = read_ecb_zip(self._get()) if origin == ECB else self._read(origin)
            return f"{rates.num_rows} rates, the newest of {pc.max(rates['date'])}"

        return [(f"Exchange rates {origin}", partial(newest, origin)) for origin in self._origins]

    def _read(self, origin: str) -> pa.Table:
        return self._archived() if origin == ECB else read_rates_csv(self._context.credentials.root / origin)

    def _archived(self) -> pa.Table:
        opened = self._context.lake.storage.open(_ARCHIVED)
        return read_ecb_zip(opened.file.read()) if opened else RATES.empty_table()

    def _get(self) -> bytes:
        import requests
        from urllib3.exceptions import HTTPError

        try:
            with requests.get(self._ecb_url, timeout=8, stream=True) as response:
                response.raise_for_status()
                return response.raw.read(_LARGEST_FILE, decode_content=True)
        except (requests.RequestException, HTTPError) as error:
            raise Transient(
                f"The ECB's rates cannot be fetched from {self._ecb_url} ({type(error).__name__})."
            ) from None
