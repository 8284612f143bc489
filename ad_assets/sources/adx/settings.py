"""The `[adx]` section."""

from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from ad_assets.credentials import SecretReference
from ad_assets.engine.reports.job import ApiSettings
from ad_assets.sections import Section
from ad_assets.sources.adx.fields import KEY_ID_LISTS, numbered, report_fields

_Id = Annotated[str, StringConstraints(pattern=r"^[0-9]+$")]


class AdxReportSettings(Section):
    """A report of the user's own."""

    dimensions: list[str] = Field([], description="Ad Manager's names, such as `COUNTRY_CODE`. `DATE` is implied.")
    metrics: list[str] = Field(min_length=1, description="Such as `AD_EXCHANGE_REVENUE`.")
    key_ids: dict[str, list[_Id]] = Field(
        {},
        description="With `{ CUSTOM_DIMENSION = [123] }`, `CUSTOM_DIMENSION_0_VALUE` shows key 123.",
    )

    @property
    def key_id_lists(self) -> dict[str, list[str]]:
        """These are the lists as a report's definition names them."""
        return {KEY_ID_LISTS[family]: ids for family, ids in self.key_ids.items()}

    @field_validator("dimensions", "metrics")
    @classmethod
    def _known(cls, names: list[str], info: ValidationInfo) -> list[str]:
        kind = str(info.field_name).removesuffix("s")
        known = [name for of_kind, name in report_fields() if of_kind == kind]
        names = [name.upper() for name in names]
        for name in set(names) - set(known):
            similar = " or ".join(get_close_matches(name, known)) or "a name in Ad Manager's REST reference"
            raise ValueError(f"{name} is not a {kind} of historical reports. Try {similar}")
        return [name for name in dict.fromkeys(names) if name != "DATE"]

    @model_validator(mode="after")
    def _has_key_ids(self) -> Self:
        for family in self.key_ids.keys() - KEY_ID_LISTS.keys():
            raise ValueError(f"key_ids has no {family}. Use {', '.join(KEY_ID_LISTS)}")
        for family, number in filter(None, map(numbered, self.dimensions)):
            if number >= len(self.key_ids.get(family, [])):
                ids = ", ".join(f"<id of key {each}>" for each in range(number + 1))
                raise ValueError(f"{family}_{number} needs the id of its key. Add key_ids = {{ {family} = [{ids}] }}")
        return self


class AdxSettings(ApiSettings):
    """The `[adx]` section."""

    credentials: SecretReference = Field(description="A service account's JSON key.")
    network_codes: list[_Id] = Field(min_length=1, description="The numbers in `admanager.google.com/<code>`.")
    time_zone: Literal["PUBLISHER", "AD_EXCHANGE"] = Field(
        "PUBLISHER", description="The network's own zone, or Pacific Time."
    )
    lookback_days: int = Field(7, ge=1, le=1095, description="How many days up to yesterday are read again daily.")
    reports: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,49}$")], AdxReportSettings] = Field(
        {}, description="Further tables, by name."
    )
    check_totals: bool = Field(True, description="Also fetch `adx.totals`, and check the revenue against it.")
    expanded_compatibility: bool = Field(False, description="Ad Manager's option that lets more fields go together.")
    endpoint: str = Field("https://admanager.googleapis.com", description="The API's base URL.")

    @field_validator("reports")
    @classmethod
    def _not_built_in(cls, reports: dict[str, AdxReportSettings]) -> dict[str, AdxReportSettings]:
        if "revenue" in reports:
            raise ValueError("adx.revenue is built in. Give your report another name")
        return reports
