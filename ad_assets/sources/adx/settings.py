from difflib import get_close_matches
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from ad_assets.credentials import SecretReference
from ad_assets.engine.jobs import ApiSettings
from ad_assets.sections import Section
from ad_assets.sources.adx.fields import report_fields


class AdxReportSettings(Section):
    """A report of the user's own."""

    dimensions: list[str] = Field([], description="Ad Manager's names, such as `COUNTRY_CODE`. `DATE` is implied.")
    metrics: list[str] = Field(min_length=1, description="Such as `AD_EXCHANGE_REVENUE`.")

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


class AdxSettings(ApiSettings):
    """The `[adx]` section."""

    credentials: SecretReference = Field(description="A service account's JSON key.")
    network_codes: list[Annotated[str, StringConstraints(pattern=r"^[0-9]+$")]] = Field(
        min_length=1, description="The numbers in `admanager.google.com/<code>`."
    )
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
