"""Which field each column of an Ad Manager export holds, in the spellings of SOAP and of the UI."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ad_assets.spreadsheet import CURRENCY, fold


@dataclass(frozen=True)
class ExportField:
    """A field of the table to fill, as the REST API's reference describes it."""

    rest_name: str
    ui_label: str
    data_format: str
    required: bool = False


@dataclass(frozen=True)
class Heading:
    """What a header says about its column."""

    field: ExportField
    micros: bool = False
    pacific: bool = False
    currency: str | None = None  # a sign or a code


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
_WITH_CURRENCY = re.compile(rf"(.+)\(\s*({CURRENCY})\s*\)", re.IGNORECASE)


class Vocabulary:
    def __init__(self, fields: Sequence[ExportField]) -> None:
        self._by_name = {field.rest_name: field for field in fields}
        self._by_label = {
            fold(label): field
            for field in fields
            for label in (field.rest_name, field.ui_label, _PORTUGUESE.get(field.rest_name))
            if label
        }

    def heading(self, header: str) -> Heading | None:
        if soap := _SOAP.fullmatch(fold(header)):
            name = soap[2].upper().replace(" ", "_")
            field = self._by_name.get(_rest_name(soap[1], name))
            return Heading(field, micros=True, pacific=name == "DATE_PT") if field else None
        if signed := _WITH_CURRENCY.fullmatch(header):
            field = self._by_label.get(fold(signed[1]))
            if field and field.data_format == "MONEY":
                return Heading(field, currency=signed[2])
        field = self._by_label.get(fold(header))
        return Heading(field) if field else None


def is_added_id(header: str, headers: Sequence[str]) -> bool:
    """Whether Ad Manager put this id column beside a name column without being asked."""
    found = re.fullmatch(r"(.+?)( criteria)? id", fold(header))
    return bool(found and {found[1], f"{found[1]} name"} & set(map(fold, headers)))


def _rest_name(kind: str, soap_name: str) -> str:
    if soap_name in _RENAMED:
        return _RENAMED[soap_name]
    if kind == "dimension":
        return soap_name.removeprefix("AD_EXCHANGE_")  # before 2023, AdX had dimensions of its own
    return soap_name.replace("AD_EXCHANGE_LINE_ITEM_LEVEL_", "AD_EXCHANGE_")
