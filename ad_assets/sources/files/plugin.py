"""The files source, as the registry knows it."""

from ad_assets.sources.files.settings import FilesSettings
from ad_assets.sources.files.source import Files
from ad_assets.sources.plugin import Plugin

PLUGIN = Plugin(Files, FilesSettings)
