"""Dagster: assets, runs and automation. Every name that it adds to a project starts with `ad_assets`."""
