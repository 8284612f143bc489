import runpy
import tomllib

import pytest

from ad_assets.project import Project
from ad_assets.settings import Settings
from ad_assets.sources.registry import BUILT_IN
from ad_assets_tests.docs.pages import DOCS, code_blocks


@pytest.fixture
def example():
    (block,) = code_blocks(DOCS / "settings.md", "toml")
    return Settings(**tomllib.loads(block))


def test_the_generated_pages_are_fresh():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()

    stale = [name for name, text in pages.items() if (DOCS / name).read_text("utf-8") != text]
    assert not stale, "Run `make docs`."


def test_the_example_switches_every_source_on(example):
    assert tuple(example.sections) == BUILT_IN, "Add the source to EXAMPLE in docs/generate.py."


def test_every_table_and_column_is_listed(example):
    page = (DOCS / "tables.md").read_text("utf-8")
    tables = [table for group in Project.open(example).groups.values() for table in group.tables]
    names = {name for table in tables for name in (table.name, *table.by_name)}

    assert {name for name in names if f"`{name}`" not in page} == set()
