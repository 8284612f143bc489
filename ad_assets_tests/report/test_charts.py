from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from ad_assets.report.charts import Axis
from ad_assets.report.words import tick

UNITS = {"bn": "e9", "m": "e6", "k": "e3", "\N{MINUS SIGN}": "-"}


@given(st.lists(st.none() | st.decimals(-(10**12), 10**12, places=6)))
def test_an_axis_holds_zero_and_every_amount_under_a_few_exact_labels(amounts):
    axis = Axis.around(amounts)
    assert 0 in axis.ticks and 2 <= len(axis.ticks) <= 6
    assert all(0 <= axis.percent(amount) <= 100 for amount in amounts if amount is not None)
    for value in axis.ticks:
        label = tick(value)
        for unit, meaning in UNITS.items():
            label = label.replace(unit, meaning)
        assert Decimal(label) == value
