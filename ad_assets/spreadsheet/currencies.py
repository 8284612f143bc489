"""The signs and codes that stand beside amounts."""

import re
from collections.abc import Set

_DOLLARS_AND_PESOS = "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL JMD TTD BSD BBD BMD BND FJD NAD XCD"
# A sign can stand for these currencies. One that is not listed says nothing.
_SIGNS = {
    **{"$": _DOLLARS_AND_PESOS, "¥": "JPY CNY", "￥": "JPY CNY", "円": "JPY", "KR": "SEK NOK DKK ISK"},
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₪": "ILS", "₫": "VND", "₱": "PHP", "฿": "THB"},
    **{"₺": "TRY", "TL": "TRY", "₴": "UAH", "₽": "RUB", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF", "LEI": "RON"},
    **{"RP": "IDR", "RM": "MYR", "R$": "BRL", "US$": "USD", "CA$": "CAD", "CDN$": "CAD", "A$": "AUD", "NZ$": "NZD"},
    **{"HK$": "HKD", "MX$": "MXN", "NT$": "TWD", "S$": "SGD", "CN¥": "CNY", "JP¥": "JPY", "E£": "EGP", "R": "ZAR"},
    **{"RS": "INR PKR LKR NPR", "د.إ": "AED", "ر.س": "SAR", "ج.م": "EGP"},
}
_SYMBOL = r"[A-Z]{0,3}[$£¥￥円₠-₿฿]"
# A full stop after letters is theirs, as in Rs.50. One after a symbol starts the decimals, as in $.50.
CURRENCY = rf"(?:{_SYMBOL}|(?:[A-Z]{{3}}|[Kk]r|zł|Kč|Ft|lei|Rp|RM|Rs|TL|R|د\.إ|ر\.س|ج\.م)\.?)"


_CODES = (
    "CHF BGN EGP KWD BHD OMR QAR JOD MAD NGN KES GHS BDT KZT GEL RSD PEN BOB PYG CRC GTQ TND DZD IQD UZS TZS UGX "
    + " ".join(_SIGNS.values())
).split()
_CODE = "|".join(_CODES)
_IN_A_LABEL = re.compile(
    rf"(?<![A-Za-z])(?:{_CODE})(?![A-Za-z])|(?<=[_(])(?i:{_CODE})(?=\)|$)|{_SYMBOL}|(?<=\(){CURRENCY}(?=\))"
)


def currencies_of(text: str) -> Set[str]:
    """Returns the codes that a sign, a code or `Euro (EUR)` can mean."""
    text = text.strip().upper().removesuffix(".")
    if text in _SIGNS:
        return set(_SIGNS[text].split())
    found = re.fullmatch(r"([A-Z]{3})(?: ?\(.*\))?|.*\(([A-Z]{3})\)", text)
    return {found[1] or found[2]} if found else set()


def sign_in(label: str) -> str | None:
    """Returns the currency that a header or a cell's format names. `VAT` and `NET` are none."""
    found = (
        each for each in _IN_A_LABEL.findall(label) if each.upper() in _CODES or each.upper().rstrip(".") in _SIGNS
    )
    return next(found, None)
