from typing import Literal

from pydantic import Field

from ad_assets.engine.source import Context, Source, SourceSettings
from ad_assets.sections import Place, S3Settings


class AppsFlyerSettings(SourceSettings):
    location: Place = Field(
        alias="source",
        description="The folder or `s3://` prefix that holds `cost_etl/v1/`, `t=cost_etl_*/` or both. Only read.",
    )
    s3: S3Settings | None = Field(None, description="The keys of `[s3]`, for a bucket in another account.")
    spend_report: Literal["cost_channel", "cost_geo", "cost_summary"] = Field(
        "cost_channel",
        description="The one report that feeds `ads.spend`. They overlap, so never more than one.",
    )
    amazon_media_sources: list[str] = Field(
        ["amazondsp_int", "amazon_int", "amazon", "amazon ads", "amazon_ads"],
        description="Left out of `ads.spend` on days for which Amazon's own figures are stored. Any letter case.",
    )

    def source(self, context: Context) -> Source:
        from ad_assets.sources.appsflyer.source import AppsFlyer

        return AppsFlyer(self, context)
