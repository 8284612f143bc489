from decimal import ROUND_HALF_UP, Decimal

from hypothesis import given
from hypothesis import strategies as st

from ad_assets.close.cents import CENT, apportion, rounded

AMOUNTS = st.decimals(-1000, 1000, places=3) | st.decimals(-(10**11), 10**11, places=6)
BY_PATH = st.dictionaries(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.integers(0, 5)), AMOUNTS)


@given(BY_PATH, AMOUNTS)
def test_shares_add_up_and_no_line_or_subtotal_is_a_cent_out(amounts, opening):
    exact = sum(amounts.values(), Decimal(0))
    for total in (None, rounded(opening + exact) - rounded(opening)):
        shares = apportion(amounts, total)
        assert shares.keys() == amounts.keys() and all(share % CENT == 0 for share in shares.values())
        for prefix in {path[:length] for path in amounts for length in range(4)}:
            assert abs(sum(shares[p] - amounts[p] for p in amounts if p[: len(prefix)] == prefix)) < CENT
        assert total in (None, sum(shares.values()))
    if exact > 0:
        assert sum(apportion(amounts).values()) == exact.quantize(CENT, ROUND_HALF_UP)


def test_the_spare_cent_goes_to_the_largest_remainder():
    amounts = {("a",): Decimal("0.333"), ("b",): Decimal("0.334"), ("c",): Decimal("0.333")}
    assert apportion(amounts) == {("a",): Decimal("0.33"), ("b",): Decimal("0.34"), ("c",): Decimal("0.33")}
