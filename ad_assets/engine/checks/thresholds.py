"""The `[checks]` section: how far figures may differ before a day is held or doubted."""

from pydantic import Field

from ad_assets.engine.checks.figures import currency_of
from ad_assets.lake.table import Table
from ad_assets.sections import Section

# This is about how many units make a dollar. Only "small" depends on it, so the order of magnitude will do.
_UNITS = {
    5: "BRL CNY DKK GTQ HKD MAD PEN PLN QAR RON AED SAR ILS MYR BOB",
    20: "CZK EGP MXN NOK SEK THB TRY TWD UAH UYU ZAR GHS PHP DOP",
    100: "BDT DZD INR ISK JPY KES LKR NPR PKR RSD RUB HUF JMD",
    1000: "ARS CLP COP CRC IQD KRW KZT MMK MNT NGN TZS UGX XAF XOF",
    10000: "IDR IRR KHR LAK LBP PYG UZS VND",
}
_UNITS_IN_A_DOLLAR = {code: units for units, codes in _UNITS.items() for code in codes.split()}
_ANY = 1e18  # JSON has no infinity.
_TRIFLE = 1 / 20  # Rounding and a few invalid clicks come to this share of a small amount.
_FALL_OF_A_SLICE, _RISE_OF_A_SLICE = 0.5, 1


class Thresholds(Section):
    """The limits of the four rules."""

    small_amount: float = Field(
        20, ge=0, description="Less money in a day is not judged. In dollars, or about as much in any currency."
    )
    summary_gap: float = Field(
        0.05, ge=0, description="Tie-out: the share by which two reports of the same money may differ."
    )
    delivery_gap: float = Field(0.01, ge=0, description="Tie-out: the same for two reports of one delivery.")
    largest_fall: float = Field(
        0.2, gt=0, le=1, description="Stability: the share that a finished day may lose. An app at a network: half."
    )
    largest_rise: float = Field(
        0.25,
        gt=0,
        description="Stability: the share that a day may gain after three days. An app at a network may double.",
    )
    price_factor: float = Field(
        3, gt=1, description="Price: how many times higher or lower than in the week before money and price may be."
    )
    largest_leap: float = Field(
        20, gt=1, description="Price: how many times higher the money may be where there are no traffic figures."
    )

    def small(self, name: str) -> float:
        """Returns the small amount in the currency with which the slice's name ends."""
        return self.small_amount * _UNITS_IN_A_DOLLAR.get(name[-3:], 1)

    def across_bases(self) -> "Thresholds":
        """Returns the limits for an answer that counts the day another way than the stored one."""
        return self.model_copy(update={"largest_fall": max(self.largest_fall, _FALL_OF_A_SLICE), "largest_rise": _ANY})

    def differ(self, table: Table, name: str, one: float, other: float) -> bool:
        """Tells whether two amounts are too far apart to be the same money."""
        if one == other:
            return False
        share, small = self.delivery_gap if table.is_delivered else self.summary_gap, self.small(name)
        lower, higher = sorted((abs(one), abs(other)))
        return higher >= small and abs(one - other) > max(share * lower, _TRIFLE * small)

    def stable_range(self, name: str, amount: float) -> tuple[float, float]:
        """Returns how far this amount may fall and rise. A move among small amounts does not count."""
        fall, rise, small = self.largest_fall, self.largest_rise, self.small(name)
        if name != currency_of(name):
            fall, rise = max(fall, _FALL_OF_A_SLICE), max(rise, _RISE_OF_A_SLICE)
        lowest = amount * (1 - fall) if amount >= small else -_ANY
        return lowest, min(max(amount + abs(amount) * rise, small), _ANY)
