"""Which class serves which section of the settings."""

from pkgutil import resolve_name

from ad_assets.engine.group import Context
from ad_assets.engine.source import Source, SourceSettings

_BUILT_IN = {
    "adx": "ad_assets.sources.adx.source:Adx",
    "appsflyer": "ad_assets.sources.appsflyer.source:AppsFlyer",
    "amazon": "ad_assets.sources.amazon.source:Amazon",
}


def open_source(name: str, section: SourceSettings, context: Context) -> Source:
    return resolve_name(_BUILT_IN[name])(section, context)
