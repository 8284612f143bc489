import pytest

from ad_assets.sandbox import World

pytest.register_assert_rewrite("ad_assets_tests.faults.scene")

from ad_assets_tests.faults.scene import Scene  # noqa: E402


@pytest.fixture
def world():
    return World(profiles=2, logins=1)


@pytest.fixture
def scene(clock, site, database):
    return Scene(site, clock)
