"""The command `dbt-sources` describes the tables in Postgres for dbt."""

import sys

import yaml

from ad_assets.postgres.dbt import dbt_sources
from ad_assets.project import Project


def print_dbt_sources() -> None:
    tables = [table for group in Project.open().groups.values() for table in group.tables]
    yaml.safe_dump(dbt_sources(tables), sys.stdout, sort_keys=False, width=120)
