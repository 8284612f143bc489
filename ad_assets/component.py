"""ad_assets as a component of a `dg` project."""

import dagster as dg
from pydantic import Field

from ad_assets import build_definitions


class AdAssetsComponent(dg.Component, dg.Model, dg.Resolvable):
    """Advertising spend and revenue as checked daily partitions, with their sensors and schedules."""

    settings: str = Field("ad_assets.toml", description="The settings file, from the project's root folder.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.project_root / self.settings)
