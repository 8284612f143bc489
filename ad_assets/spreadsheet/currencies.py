"""The signs and codes that stand beside amounts."""

import re
from collections.abc import Set

_DOLLARS_AND_PESOS = "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL JMD TTD BSD BBD BMD BND FJD NAD XCD"
# What a sign can stand for. One that is not listed says nothing.
_SIGNS = {
    **{"$": _DOLLARS_AND_PESOS, "¥": "JPY CNY", "￥": "JPY CNY", "円": "JPY", "KR": "SEK NOK DKK ISK"},
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₪": "ILS", "₫": "VND", "₱": "PHP", "฿": "THB"},
    **{"₺": "TRY", "TL": "TRY", "₴": "UAH", "₽": "RUB", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF", "LEI": "RON"},
    **{"RP": "IDR", "RM": "MYR", "R$": "BRL", "US$": "USD", "CA$": "CAD", "CDN$": "CAD", "A$": "AUD", "NZ$": "NZD"},
    **{"HK$": "HKD", "MX$": "MXN", "NT$": "TWD", "S$": "SGD", "CN¥": "CNY", "JP¥": "JPY", "E£": "EGP", "R": "ZAR"},
    **{"RS": "INR PKR LKR NPR", "د.إ": "AED", "ر.س": "SAR", "ج.م": "EGP"},
}
# A full stop after letters is theirs, as in Rs.50. One after a symbol starts the decimals, as in $.50.
CURRENCY = r"(?:[A-Z]{0,3}[$£¥￥円₠-₿฿]|(?:[A-Z]{3}|[Kk]r|zł|Kč|Ft|lei|Rp|RM|Rs|TL|R|د\.إ|ر\.س|ج\.م)\.?)"


def currencies_of(text: str) -> Set[str]:
    """The codes that a sign, a code or `Euro (EUR)` can mean."""
    text = text.strip().upper().removesuffix(".")
    if text in _SIGNS:
        return set(_SIGNS[text].split())
    found = re.fullmatch(r"([A-Z]{3})(?: ?\(.*\))?|.*\(([A-Z]{3})\)", text)
    return {found[1] or found[2]} if found else set()
