"""The `matches_summary` check: one delivery's detail and summary should hold the same cost."""

import re
from decimal import Decimal

from ad_assets.engine.continuity import listed, slices
from ad_assets.engine.publisher import Loader
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Severity
from ad_assets.lake.table import Check
from ad_assets.sources.appsflyer.tables import CHANNEL, GEO, SUMMARY

# AppsFlyer promises no equality, and each report is rounded on its own.
_CENT, _SHARE = Decimal("0.01"), Decimal("0.001")


def compare_with_summary(loader: Loader) -> None:
    """For the days of which either side was just published, since they can arrive in any order."""
    touched, lake = loader.touched, loader.lake
    details = {table: touched.get(table, set()) | touched.get(SUMMARY, set()) for table in (CHANNEL, GEO)}
    for day in sorted(set().union(*details.values())):
        summary = lake.open(SUMMARY, day)
        if summary is None:
            continue
        expected = slices(summary)
        for table in (table for table, days in details.items() if day in days):
            detail = lake.open(table, day)
            if detail is None or _delivery(detail) != _delivery(summary):
                continue
            found = slices(detail)
            pairs = {name: (found.get(name, Decimal()), expected.get(name, Decimal())) for name in found | expected}
            gaps = [
                f"{name} has {own:.2f} against {summed:.2f}"
                for name, (own, summed) in sorted(pairs.items())
                if abs(own - summed) > max(_CENT, abs(summed) * _SHARE)
            ]
            if gaps:
                message = f"{detail.ledger[''].origin} disagrees with its summary: {listed(gaps)}."
                for side in (table, SUMMARY):
                    loader.report(Severity.WARNING, message, side, days=[day], check=Check.MATCHES_SUMMARY)


def _delivery(file: DayFile) -> list[str]:
    return re.findall(r"dt=[^/]+/[bv]=\d+", file.ledger[""].origin)
