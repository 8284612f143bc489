"""How AppsFlyer counts in the `ads.*` tables."""

from collections.abc import Iterator

from ad_assets.engine.feeds import Feed, sql_text
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.appsflyer.tables import GEO, TABLES

_COST = {"account_id": "app_id", "network": "media_source", "spend": "cost"}
_WHEN_LARGER = (
    "AppsFlyer has {amount} more of Amazon's cost than Amazon's own tables, for {days}. Those days are not complete. "
    'In [appsflyer], set amazon_cost = "amazon" or "appsflyer" to say whose figure is right. If it is other money, '
    "take its media source out of amazon_media_sources."
)
# `amazon_int` is the integration's older id.
_DSP = "lower(media_source) LIKE '%dsp%' OR lower(media_source) = 'amazon_int'"
_TITLES = {
    "amazon_int": "Amazon DSP",
    "amazondsp_int": "Amazon DSP",
    "applovin_int": "AppLovin",
    "googleadwords_int": "Google Ads",
    "ironsource_int": "ironSource",
    "snapchat_int": "Snapchat",
    "tiktokglobal_int": "TikTok",
    "unityads_int": "Unity Ads",
}


def appsflyer_feeds(settings: AppsFlyerSettings, by_app: bool) -> Iterator[Feed]:
    """Its reports overlap, so only one is counted."""
    report = next(table for table in TABLES if table.short_name == settings.spend_report)
    names = ", ".join(sql_text(name.lower()) for name in settings.amazon_media_sources) or "NULL"
    copy_of = f"CASE WHEN lower(media_source) IN ({names}) THEN if({_DSP}, 'Amazon DSP', 'Amazon sponsored ads') END"
    trust = {None: "NULL", "amazon": "'original'", "appsflyer": "'copy'"}[settings.amazon_cost]
    columns = _COST | {"campaign_name": "campaign", "copy_of": copy_of, "trust": trust}
    yield Feed("spend", report, columns, network_title=_title, when_larger=_WHEN_LARGER)
    if by_app:
        yield Feed("app_spend", GEO, _COST | {"country": "geo"})


def _title(media_source: str) -> str:
    """The ending `_int` only says that the network is integrated with AppsFlyer."""
    name = media_source.removesuffix("_int")
    return _TITLES.get(media_source, name if name == media_source else name.replace("_", " ").capitalize())
