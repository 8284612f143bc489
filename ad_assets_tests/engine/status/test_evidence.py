"""The doubts about a table's days do not depend on what this machine has worked out before."""

import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets import sdk
from ad_assets.days import DAY, between
from ad_assets.engine.status.evidence import evidence_if, evidence_of
from ad_assets.engine.status.survey import Survey
from ad_assets.lake import ledger_cache
from ad_assets_tests.real_spend.vendor import SPEND, Vendor
from ad_assets_tests.site import ago

USUAL, EMPTY, TENFOLD = (100, 100), (0, 0), (1000, 100)
runs = st.lists(st.tuples(st.integers(0, 69), st.integers(1, 40), st.sampled_from([USUAL, EMPTY, TENFOLD])), max_size=4)


@settings(max_examples=15)
@given(runs)
def test_going_on_from_the_end_of_a_month_gives_the_same_as_walking_all_days(changes):
    with tempfile.TemporaryDirectory() as folder:
        vendor = Vendor(Path(folder), [[USUAL] * 70])
        vendor.sync(between(ago(70), ago(60)))
        for start, length, figures in changes:
            days = between(ago(70 - start), ago(1))[:length]
            vendor.figures["0"] |= dict.fromkeys(days, figures)
            vendor.sync(days)
            assert evidence_of(vendor, SPEND).doubts == evidence_if(vendor, SPEND, vendor.lake.ledgers(SPEND)).doubts


def test_a_run_of_doubts_lasts_over_months_and_idle_weekends(tmp_path):
    days = between(ago(100), ago(1))
    stretch = [EMPTY if day.weekday() > 4 else USUAL if day < ago(80) else TENFOLD for day in days]
    (vendor := Vendor(tmp_path, [stretch])).sync()

    doubtful = [each.day for each in vendor.statuses(days) if each.state == "doubtful"]
    assert doubtful == [day for day in days if day >= ago(80) and day.weekday() < 5]


def test_a_policys_own_rule_for_re_reads_is_never_answered_from_a_cache(tmp_path):
    wanted: set[date] = set()

    @dataclass
    class Own(sdk.RollingPolicy):
        def stale(self, day, entry):
            return day in wanted

    vendor = Vendor(tmp_path, [[USUAL] * 10])
    vendor.policies = lambda table: [Own("0")]
    vendor.sync()

    def due():
        return [each.day for each in Survey(vendor, SPEND).open_statuses() if each.due]

    assert due() == []
    wanted.add(ago(9))
    assert due() == [ago(9)]


def test_nothing_that_other_code_has_worked_out_is_used(tmp_path, monkeypatch):
    (vendor := Vendor(tmp_path, [[USUAL] * 5 + [TENFOLD]])).sync()
    monkeypatch.setattr("ad_assets.engine.checks.rules.price", lambda case: ())
    assert list(evidence_of(vendor, SPEND).doubts) == [ago(0) - DAY]

    monkeypatch.setattr(ledger_cache, "_code", lambda: "edited ")
    assert evidence_of(vendor, SPEND).doubts == {}
