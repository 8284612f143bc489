"""Amazon Ads, as the registry knows it."""

from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.amazon.setup.consent import renew
from ad_assets.sources.amazon.setup.init import ask
from ad_assets.sources.amazon.source import Amazon
from ad_assets.sources.plugin import Plugin

PLUGIN = Plugin(Amazon, AmazonSettings, ask, ("--amazon-login", "--profile", "--report", "--snapshot"), renew)
