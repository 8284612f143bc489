"""AdX, as the registry knows it."""

from ad_assets.sources.adx.init import ask
from ad_assets.sources.adx.settings import AdxSettings
from ad_assets.sources.adx.source import Adx
from ad_assets.sources.plugin import Plugin

PLUGIN = Plugin(Adx, AdxSettings, ask, flags=("--adx-key", "--network"))
