import signal
from datetime import UTC, datetime

import pytest
import time_machine

from ad_assets.sandbox import World

pytest.register_assert_rewrite("ad_assets_tests.faults.scene")

from ad_assets_tests.faults.command import Command  # noqa: E402
from ad_assets_tests.faults.scene import Scene  # noqa: E402

FAR_FROM_ANY_MIDNIGHT = datetime(2027, 1, 12, 12, tzinfo=UTC)


@pytest.fixture
def world():
    return World(profiles=2, logins=1)


@pytest.fixture
def clock():
    with time_machine.travel(FAR_FROM_ANY_MIDNIGHT) as traveller:
        yield traveller


@pytest.fixture
def scene(clock, site, database):
    return Scene(site, clock)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, **limits):
        started.append(Command(tmp_path, arguments, **limits))
        return started[-1]

    yield start
    for command in started:
        command.send(signal.SIGKILL)
