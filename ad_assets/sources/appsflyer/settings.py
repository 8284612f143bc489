"""The `[appsflyer]` section."""

from typing import Annotated, Literal

from pydantic import Field

from ad_assets.engine.source import SourceSettings
from ad_assets.sections import Place, S3Settings


class AppsFlyerSettings(SourceSettings):
    """Where the deliveries arrive, and which of their reports is counted."""

    location: Place | Annotated[list[Place], Field(min_length=1)] = Field(
        alias="source",
        description="The folder or `s3://` prefix that holds the deliveries, at most three folders down, or a list of "
        "such places. Only read.",
    )
    s3: S3Settings | None = Field(None, description="The keys of `[s3]`, for a bucket in another account.")
    spend_report: Literal["cost_channel", "cost_geo", "cost_summary"] = Field(
        "cost_channel",
        description="The one report that feeds `ads.spend`. They overlap, so never more than one.",
    )
    amazon_media_sources: list[str] = Field(
        ["amazondsp_int", "amazon_int", "amazon", "amazon ads", "amazon_ads"],
        description="Left out of `ads.spend` where [Amazon has it](finance.md#money-is-counted-once). Any letter case.",
    )
    amazon_cost: Literal["amazon", "appsflyer"] | None = Field(
        None,
        description="Whose figure is right where AppsFlyer has clearly more of Amazon's cost than Amazon's tables.",
    )

    @property
    def locations(self) -> list[str]:
        return [self.location] if isinstance(self.location, str) else self.location
