"""The quotations that the settings name, the user's files and the European Central Bank's, and the built-in pegs."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import DAY, now
from ad_assets.engine.group import Context
from ad_assets.engine.reports.calls import patiently
from ad_assets.errors import Problem, Transient
from ad_assets.lake.ledger import fingerprint
from ad_assets.models.rate_files import RATES, read_ecb_zip, read_rates_csv

ECB = "ecb"
GOOD_FOR = 7 * DAY
PEGS = (
    (date(1997, 11, 30), "USD", "AED", 3.6725),
    (date(1986, 6, 30), "USD", "SAR", 3.75),
    (date(2001, 7, 9), "USD", "QAR", 3.64),
    (date(2001, 12, 31), "USD", "BHD", 0.376),
    (date(1986, 12, 31), "OMR", "USD", 2.6008),
    (date(1995, 10, 31), "USD", "JOD", 0.709),
    (date(1999, 1, 1), "EUR", "XAF", 655.957),
    (date(1999, 1, 1), "EUR", "XOF", 655.957),
)
"""Each peg has the day from which it serves, and its fixed rate. The bank quotes none of these."""
_ARCHIVED = "raw/ecb/eurofxref-hist.zip"  # Each edition holds all earlier ones, so one copy is enough.
_ASK_AGAIN_AFTER = timedelta(hours=3)
_QUOTATIONS = pa.schema([*RATES, ("priority", pa.int64()), ("origin", pa.string())])


class Rates:
    """The exchange rates of all origins. Each origin is read once."""

    def __init__(self, context: Context, origins: Sequence[str], ecb_url: str, asks_bank: bool = False) -> None:
        self._context, self._origins, self._ecb_url, self._asks_bank = context, origins, ecb_url, asks_bank
        self._fingerprints: dict[date, str] = {}

    def live(self) -> "Rates":
        """Returns the rates with the bank's file as it is now, in place of the archived one."""
        return Rates(self._context, self._origins, self._ecb_url, asks_bank=True)

    def download(self) -> None:
        """Fetches and archives the bank's file, unless the archived copy is recent."""
        lake = self._context.lake
        if ECB not in self._origins or lake.read_only:
            return
        fetched_at = lake.state(ECB, datetime).get(self._ecb_url)
        if fetched_at and abs(now() - fetched_at) < _ASK_AGAIN_AFTER and lake.storage.list(_ARCHIVED):
            return
        payload = patiently(self._get, poll_seconds=0.1)
        if read_ecb_zip(payload).num_rows < self._archived().num_rows:
            raise Problem("The ECB's file has fewer rates than the archived one, which stays. Try again later.")
        lake.storage.put(_ARCHIVED, payload)
        lake.update_state(ECB, datetime, lambda _: {self._ecb_url: now()})
        vars(self).pop("_quoted", None)
        self._fingerprints.clear()

    def quotations(self, days: Sequence[date]) -> pa.Table:
        """Returns all quotations that can bear on these days.

        A peg comes last, so that a user's file can overrule it.
        """
        if not days:
            return _QUOTATIONS.empty_table()
        pegged = [
            dict(zip(_QUOTATIONS.names, (day, *peg, len(self._origins), "peg"), strict=True))
            for day in set(days)
            for since, *peg in PEGS
            if since <= day
        ]
        quoted = self._between(min(days) - GOOD_FOR, max(days))
        return pa.concat_tables([quoted, pa.Table.from_pylist(pegged, _QUOTATIONS)])

    def fingerprints(self, day: date) -> list[str]:
        """Returns the fingerprints of all quotations that can bear on the day."""
        week = [day - back * DAY for back in range(GOOD_FOR.days + 1)]
        for each in week:
            if each not in self._fingerprints:
                quoted = self._between(each, each).drop_columns("date").to_pydict()
                self._fingerprints[each] = fingerprint(quoted, PEGS)
        return [self._fingerprints[each] for each in week]

    def diagnose(self) -> list[tuple[str, Callable[[], str]]]:
        def newest(origin: str) -> str:
            rates = self.live()._read(origin)
            return f"{rates.num_rows} rates, the newest of {pc.max(rates['date'])}"

        return [(f"Exchange rates {origin}", partial(newest, origin)) for origin in self._origins]

    @cached_property
    def _quoted(self) -> tuple[pa.Table, np.ndarray]:
        """These are the quotations in the order of their days, and those days."""
        tables = [_QUOTATIONS.empty_table()]
        for priority, origin in enumerate(self._origins):
            rates = self._read(origin)
            for name, value in (("priority", priority), ("origin", origin)):
                rates = rates.append_column(name, pa.repeat(value, rates.num_rows))
            tables.append(rates)
        quoted = pa.concat_tables(tables).sort_by("date").combine_chunks()
        return quoted, quoted["date"].to_numpy()

    def _between(self, first: date, last: date) -> pa.Table:
        quoted, days = self._quoted
        start, end = days.searchsorted([np.datetime64(first), np.datetime64(last + DAY)])
        return quoted.slice(start, end - start)

    def _read(self, origin: str) -> pa.Table:
        if origin != ECB:
            return read_rates_csv(self._context.credentials.root / origin)
        return read_ecb_zip(self._get()) if self._asks_bank else self._archived()

    def _archived(self) -> pa.Table:
        opened = self._context.lake.storage.open(_ARCHIVED)
        return read_ecb_zip(opened.file.read()) if opened else RATES.empty_table()

    def _get(self) -> bytes:
        from ad_assets import http

        failure = f"The ECB's rates cannot be fetched from {self._ecb_url}: it"
        status, _, payload = http.Client(failure, timeout=8, setting="ecb_url").send("GET", self._ecb_url)
        if status != 200:
            raise Transient(f"{failure} answers with status {status}.")
        return payload
