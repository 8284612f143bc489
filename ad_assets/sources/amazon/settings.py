"""The `[amazon]` section."""

from difflib import get_close_matches
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from ad_assets.credentials import SecretReference
from ad_assets.engine.reports.job import ApiSettings
from ad_assets.sections import Section
from ad_assets.sources.amazon.catalogue import ReportType, report_types, snake_case

Region = Literal["NA", "EU", "FE"]
Snapshot = Literal["campaigns", "ad_groups", "ads", "targets"]


def _check_name(name: str, known: list[str], what: str) -> None:
    if name not in known:
        similar = " or ".join(get_close_matches(name, known)) or f"one of {', '.join(known)}"
        raise ValueError(f"{name} is not {what}. Try {similar}")


def _expand(names: list[str]) -> list[str]:
    groups = {
        "all": list(report_types()),
        "default": [name for name, r in report_types().items() if r.default],
    }
    for name in names:
        _check_name(name, [*groups, *report_types()], "a report")
    return list(dict.fromkeys(report for name in names for report in groups.get(name, [name])))


def _is_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"{name} is not a time zone. Write one such as Europe/Paris")
    return name


Reports = Annotated[list[str], AfterValidator(_expand)]


class ProfileSettings(Section):
    """The section `[amazon.profiles.ID]`."""

    enabled: bool = Field(True, description="With `false`, nothing is fetched for the profile.")
    reports: Reports | None = Field(None, description="In place of those of `[amazon]`.")
    snapshots: list[Snapshot] | None = Field(None, description="In place of those of `[amazon]`.")
    currency: Annotated[str, StringConstraints(pattern=r"^[A-Z]{3}$")] | None = Field(
        None, description="For a profile whose currency Amazon does not state."
    )
    time_zone: Annotated[str, AfterValidator(_is_zone)] | None = Field(
        None, description="For a profile whose time zone Amazon does not state, or states by an unknown name."
    )


class AmazonSettings(ApiSettings):
    """The section `[amazon]`."""

    logins: list[SecretReference] = Field(
        min_length=1, description="Each is JSON with `client_id`, `client_secret` and `refresh_token`."
    )
    regions: list[Region] = Field(["NA", "EU", "FE"], min_length=1, description="Where to look for profiles.")
    reports: Reports = Field(
        ["default"],
        validate_default=True,
        description="The [reports](tables.md#reports) to fetch, named without `amazon.`, such as `sp_campaigns`. "
        "`default` stands for the usual 22, and `all` for all 33.",
    )
    snapshots: list[Snapshot] = Field(["campaigns", "ad_groups", "ads", "targets"], description="Taken once a day.")
    columns: dict[str, list[str]] = Field(
        {}, description="By report: the only columns to ask for, beside its ids, cost and console figures."
    )
    lookback_days: int = Field(60, ge=1, le=730, description="How far back the weekly re-read goes.")
    api: Literal["auto", "v3", "v1"] = Field("auto", description="`auto` is v3 wherever it can serve, else v1.")
    v1_reports_per_day: int = Field(100, ge=1, description="Reporting v1's quota for each client id.")
    profiles: dict[Annotated[str, StringConstraints(pattern=r"^[0-9]+$")], ProfileSettings] = Field(
        {}, description="Choices for single profiles and DSP advertisers, by id."
    )
    new_profiles: Literal["fetch", "ignore"] = Field(
        "fetch", description="With `ignore`, nothing is fetched for a profile that `[amazon.profiles]` does not name."
    )
    endpoint: str | None = Field(None, description="A base URL in place of Amazon's. It may contain `{region}`.")
    token_url: str = Field("https://api.amazon.com/auth/o2/token", description="Its tokens work in all regions.")
    consent_url: str = Field("https://www.amazon.com/ap/oa", description="Where `init` sends you to give consent.")

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, list[str]]) -> dict[str, list[str]]:
        columns = {
            report: [snake_case(name) if "_" not in name else name for name in names]
            for report, names in columns.items()
        }
        for report, names in columns.items():
            _check_name(report, list(report_types()), "a report")
            for name in names:
                _check_name(name, list(report_types()[report].table.by_name), f"a column of {report}")
        return columns

    def columns_of(self, report: ReportType) -> list[str]:
        return report.requested(self.columns.get(report.name))

    def of_profile(self, profile_id: str) -> tuple[list[str], list[Snapshot]] | None:
        """Returns its reports and snapshots, or None if it is switched off."""
        own = self.profiles.get(profile_id) or ProfileSettings(enabled=self.new_profiles == "fetch")
        chosen = self.reports if own.reports is None else own.reports
        reports = [name for name in chosen if self.api != "v3" or report_types()[name].api != "v1"]
        return (reports, self.snapshots if own.snapshots is None else own.snapshots) if own.enabled else None
