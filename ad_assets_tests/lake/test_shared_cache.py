"""A new home starts from the lake's copy of the cache, and shows what it would have shown without."""

import shutil

import msgspec
import pytest
from isal import isal_zlib

from ad_assets.days import DAY
from ad_assets.lake import shared_cache
from ad_assets.lake.lake import Lake
from ad_assets.sandbox import World
from ad_assets_tests.site import ago


@pytest.fixture
def world():
    return World(networks=2)


@pytest.fixture(autouse=True)
def small_lakes_too(monkeypatch):
    monkeypatch.setattr(shared_cache, "FEWEST_DERIVED", 1)


def status_in_a_new_home(site):
    """Returns the output, and the days of `adx.revenue` whose files were opened."""
    shutil.rmtree(site.project.settings.home_folder)
    opened, open_day = set(), Lake.open
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Lake, "open", lambda lake, table, day: opened.add((table.name, day)) or open_day(lake, table, day)
        )
        output = site.cli("status", "adx").stdout
    return output, {day for name, day in opened if name == "adx.revenue"}


def words_in_the_copy(site):
    entries = msgspec.msgpack.decode((site.lake / "cache").read_bytes())
    return b"".join(isal_zlib.decompress(entry) for name, entry in entries.items() if " " in name).decode()


def test_a_new_home_opens_no_old_file_unless_the_copy_is_damaged(site):
    site.configure("adx", days=45).cli("sync")
    output, opened = status_in_a_new_home(site)
    assert min(opened) > ago(40)  # The notices look at the last five weeks.

    sound = (site.lake / "cache").read_bytes()
    for damaged in (sound[:-9], sound[:100] + bytes(each ^ (n % 97 == 0) for n, each in enumerate(sound[100:]))):
        (site.lake / "cache").write_bytes(damaged)
        again, opened = status_in_a_new_home(site)
        assert again == output
        assert ago(45) in opened


def test_an_old_copy_hides_no_change(site, clock):
    site.configure("adx", days=5).cli("sync")
    old = (site.lake / "cache").read_bytes()
    clock.shift(DAY)
    site.cli("sync")
    (site.lake / "cache").unlink()
    expected, _ = status_in_a_new_home(site)

    (site.lake / "cache").write_bytes(old)

    assert status_in_a_new_home(site)[0] == expected


def test_a_home_that_remembers_a_forgotten_account_does_not_bring_it_back(site, world, clock):
    gone, kept = (network.code for network in world.networks)
    site.configure("adx", days=2).cli("sync")
    cache = site.project.settings.home_folder / "ledgers.sqlite"
    of_another_machine, old_copy = cache.read_bytes(), (site.lake / "cache").read_bytes()
    assert gone in words_in_the_copy(site)

    site.cli("forget", "--account", gone, "--yes")
    assert not (site.lake / "cache").exists()

    cache.write_bytes(of_another_machine)
    (site.lake / "cache").write_bytes(old_copy)  # as a run leaves it that raced with `forget`, and was killed
    clock.shift(DAY)
    site.cli("sync")
    assert kept in words_in_the_copy(site)
    assert gone not in words_in_the_copy(site)
