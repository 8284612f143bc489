import pytest

from ad_assets.sandbox import World
from ad_assets_tests.orchestration.deployment import START, at


@pytest.fixture
def world():
    """A US and a German profile, and one network in New York."""
    return World(networks=1, profiles=2, logins=1, apps=1, geos=1)


@pytest.fixture
def moment():
    """At noon in UTC, the same day has begun in every zone of that world."""
    return at(START, 12)
