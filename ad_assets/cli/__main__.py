"""Lets `python -m ad_assets.cli` stand in for the `ad-assets` command."""

from ad_assets.cli import main

main()
