"""Which field each column of an Ad Manager export holds, in the spellings of SOAP and of the UI."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ad_assets.engine.imports.sheets import squash
from ad_assets.sources.adx.fields import ReportField
from ad_assets.spreadsheet import CURRENCY, fold


@dataclass(frozen=True)
class Heading:
    """What a header says about its column."""

    micros: bool = False
    pacific: bool = False


# SOAP names that differ from REST's by more than the prefixes that `_rest_name` removes.
_RENAMED = {
    "DATE_PT": "DATE",
    "SITE_NAME": "SITE",
    "COUNTRY_CRITERIA_ID": "COUNTRY_ID",
    "AD_EXCHANGE_DEVICE_CATEGORY": "DEVICE_CATEGORY_NAME",
    "AD_EXCHANGE_DFP_AD_UNIT": "AD_UNIT_NAME",
    "AD_EXCHANGE_DFP_AD_UNIT_ID": "AD_UNIT_ID",
    "AD_EXCHANGE_SITE_NAME": "SITE",
    "AD_EXCHANGE_ESTIMATED_REVENUE": "AD_EXCHANGE_REVENUE",
    "AD_EXCHANGE_AD_REQUESTS": "AD_EXCHANGE_TOTAL_REQUESTS",
}
_PORTUGUESE = {
    "DATE": "Data",
    "DEVICE_CATEGORY_NAME": "Categoria do dispositivo",
    "AD_UNIT_ID": "ID do bloco de anúncios",
    "AD_UNIT_NAME": "Bloco de anúncios",
    "AD_EXCHANGE_CLICKS": "Cliques do Ad Exchange",
    "AD_EXCHANGE_IMPRESSIONS": "Impressões do Ad Exchange",
    "AD_EXCHANGE_REVENUE": "Receita do Ad Exchange",
}
_SOAP = re.compile(r"(dimension|column) (.+)")
_REPEATING = re.compile(
    r"(dimension )?(ad exchange )?"
    r"(key ?values?|custom criteria|custom targeting value|placements?|targeting|yield group"
    r"|(advertiser|order|line item) labels?|audience segment"
    r"|chaves? valor|segmentacao|grupo de rendimento)"
    r"( ?(ids?|names?|set|status|type|value|all|targeted|billable))*"
)
_WITH_CURRENCY = re.compile(rf"(.+)\(\s*({CURRENCY})\s*\)", re.IGNORECASE)


class Vocabulary:
    """The headers under which Ad Manager exports a table's columns."""

    def __init__(self, fields: Mapping[str, ReportField]) -> None:
        self._by_name = {field.name: column for column, field in fields.items()}
        self._money = {column for column, field in fields.items() if field.data_format == "MONEY"}
        self._by_label = {
            squash(label): column
            for column, field in fields.items()
            for label in (field.name, field.ui_label, _PORTUGUESE.get(field.name))
            if label
        }

    def column(self, header: str) -> str | None:
        if soap := _SOAP.fullmatch(fold(header)):
            return self._by_name.get(_rest_name(soap[1], soap[2].upper().replace(" ", "_")))
        signed = _WITH_CURRENCY.fullmatch(header)
        if signed and (column := self._by_label.get(squash(signed[1]))) in self._money:
            return column
        return self._by_label.get(squash(header))


def heading(header: str) -> Heading:
    soap = _SOAP.fullmatch(fold(header))
    return Heading(micros=bool(soap) or fold(header).endswith("micros"), pacific=bool(soap and soap[2] == "date pt"))


def repeats_impressions(header: str) -> bool:
    """Tells whether one impression can have several rows under this dimension."""
    return bool(_REPEATING.fullmatch(fold(header)))


def is_added_id(header: str, headers: Sequence[str]) -> bool:
    """Tells whether Ad Manager put this id column beside a name column without being asked."""
    found = re.fullmatch(r"(.+?)( criteria)? id", fold(header))
    return bool(found and {found[1], f"{found[1]} name"} & set(map(fold, headers)))


def _rest_name(kind: str, soap_name: str) -> str:
    if soap_name in _RENAMED:
        return _RENAMED[soap_name]
    if kind == "dimension":
        return soap_name.removeprefix("AD_EXCHANGE_")  # Before 2023, AdX had dimensions of its own.
    return soap_name.replace("AD_EXCHANGE_LINE_ITEM_LEVEL_", "AD_EXCHANGE_")
