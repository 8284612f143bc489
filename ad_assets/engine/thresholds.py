"""The `[checks]` section: how far figures may differ before a day is held or doubted."""

from pydantic import Field

from ad_assets.sections import Section

# About how many units make a dollar. Only "small" depends on it, so the order of magnitude will do.
_UNITS = {
    5: "BRL CNY DKK GTQ HKD MAD PEN PLN QAR RON AED SAR ILS MYR BOB",
    20: "CZK EGP MXN NOK SEK THB TRY TWD UAH UYU ZAR GHS PHP DOP",
    100: "BDT DZD INR ISK JPY KES LKR NPR PKR RSD RUB HUF JMD",
    1000: "ARS CLP COP CRC IQD KRW KZT MMK MNT NGN TZS UGX XAF XOF",
    10000: "IDR IRR KHR LAK LBP PYG UZS VND",
}
_UNITS_IN_A_DOLLAR = {code: units for units, codes in _UNITS.items() for code in codes.split()}


class Thresholds(Section):
    """The limits of the `continuity` and `matches_summary` checks."""

    small_amount: float = Field(
        20, ge=0, description="Less money in a day is not judged. In dollars, or about as much in any currency."
    )
    largest_fall: float = Field(
        0.5, gt=0, le=1, description="A newer answer that loses more than this share of a day's money is held."
    )
    largest_leap: float = Field(
        20, gt=1, description="A day with more than this many times the usual money is held or doubtful."
    )
    summary_gap: float = Field(
        0.05,
        ge=0,
        description="The share by which two reports of the same money may differ. Figures move between them.",
    )
    delivery_gap: float = Field(0.01, ge=0, description="The same for two reports of one delivery.")

    def small(self, slice_name: str) -> float:
        """In the currency with which the slice's name ends."""
        return self.small_amount * _UNITS_IN_A_DOLLAR.get(slice_name[-3:], 1)
