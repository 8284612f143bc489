"""AppsFlyer, as the registry knows it."""

from ad_assets.sources.appsflyer.init import ask
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.appsflyer.source import AppsFlyer
from ad_assets.sources.plugin import Plugin

PLUGIN = Plugin(AppsFlyer, AppsFlyerSettings, ask, flags=("--appsflyer",))
