"""A damaged file is named, never read as figures, and cured by `rebuild`."""

import random
import shutil

import pyarrow.parquet as pq
import pytest

from ad_assets.errors import Problem
from ad_assets.lake.query import View, sql
from ad_assets_tests.faults.rounds import scaled, soak
from ad_assets_tests.site import ago


def flip(path, position, mask=0x10):
    content = bytearray(path.read_bytes())
    content[position] ^= mask
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


def spoil_page(path):
    """One bit of the money, which leaves the page well-formed."""
    group = pq.read_metadata(path).row_group(0)
    columns = (group.column(index) for index in range(group.num_columns))
    money = next(column for column in columns if column.path_in_schema in ("revenue", "cost"))
    flip(path, money.data_page_offset + money.total_compressed_size - 3)


def file_of(scene, name):
    folder = scene.site.lake / "tables" / name.replace(".", "/")
    return (folder / f"date={ago(1)}" if scene.site.project.table(name).partitioned else folder) / "data.parquet"


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("adx.revenue", spoil_page),
        ("amazon.profiles", cut),
        soak("adx.revenue", cut),
        soak("amazon.sp_campaigns", cut),
        soak("amazon.sp_campaigns", spoil_page),
        soak("appsflyer.cost_channel", cut),
        soak("appsflyer.cost_channel", spoil_page),
        soak("ads.revenue", cut),
        soak("ads.revenue", spoil_page),
    ],
)
def test_a_damaged_file_is_named_and_rebuilt_without_the_vendors(scene, name, damage):
    scene.begin("adx" if name.startswith("ads") else name.partition(".")[0]).sync()
    damage(path := file_of(scene, name))
    said = scene.site.cli("sql", f"FROM {name}", status=1).stderr
    assert str(path) in said and "rebuild" in said
    scene.sandbox.requests.clear()
    scene.site.cli("rebuild")
    assert not scene.sandbox.requests
    scene.assert_true()
    assert scene.site.sql(f"FROM {name}")


def test_a_damaged_footer_stops_only_its_own_day(scene):
    scene.begin("adx")
    cut(path := file_of(scene, "adx.revenue"))
    assert str(path) in scene.site.fetch(fails=True)
    assert scene.site.days_in("adx.revenue", "failed") == [ago(1)]
    scene.site.cli("rebuild", "adx")
    scene.assert_recovers()


@pytest.mark.parametrize("flips", [soak(scaled(300))])
def test_no_flipped_bit_changes_a_figure_unnoticed(scene, flips):
    scene.begin("adx").site.fetch()
    project, path, chance = scene.site.project, file_of(scene, "adx.revenue"), random.Random(1)
    views = {"adx.revenue": View(project.table("adx.revenue"), [ago(1)])}
    sound, rows, unnoticed = path.read_bytes(), sql(project.lake, "FROM adx.revenue", views), []
    for position in chance.sample(range(len(sound)), flips):
        flip(path, position, 1 << chance.randrange(8))
        try:
            unnoticed += [position] if sql(project.lake, "FROM adx.revenue", views) != rows else []
        except Problem as problem:
            assert str(path) in str(problem)
        path.write_bytes(sound)
    assert not unnoticed


def test_damaged_working_state_is_learnt_again(scene):
    scene.begin()
    for path in [*(scene.site.lake / "state").rglob("*.json"), *scene.site.folder.rglob("ledgers.sqlite")]:
        path.write_bytes(b"\xff" * 200)
    scene.assert_recovers()


def test_a_damaged_archive_is_named_and_the_stored_days_stay(scene):
    scene.begin("adx").site.fetch()
    newest = max((scene.site.lake / "raw/adx/revenue").glob("2*"))
    for path in newest.glob("*.gz"):
        cut(path)
    assert str(newest.relative_to(scene.site.lake)) in scene.site.cli("rebuild", "adx").stderr
    scene.assert_true()


@pytest.mark.soak
def test_deleted_tables_come_back_from_the_archive(scene):
    scene.begin().sync()
    shutil.rmtree(scene.site.lake / "tables")
    scene.site.cli("rebuild")
    scene.assert_true()
    scene.assert_recovers(scene.sync)
