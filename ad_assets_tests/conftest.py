import os
import re
import signal
from contextlib import nullcontext
from datetime import date

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from ad_assets.sandbox import Sandbox, World
from ad_assets_tests import servers
from ad_assets_tests.command import Command
from ad_assets_tests.site import NOON, Site

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated_environment():
    """No test sees the developer's settings or AWS account, and none leaves a variable behind."""
    before = dict(os.environ)
    for name in [name for name in os.environ if re.match(r"(?i)AD_ASSETS_|AWS_|DAGSTER_|PG|.*_PROXY$", name)]:
        del os.environ[name]
    os.environ.update(servers.AWS_ENVIRONMENT | {"DAGSTER_DISABLE_TELEMETRY": "1"})
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def moment():
    return NOON


@pytest.fixture(autouse=True)
def clock(request, moment):
    """No result depends on the day or the hour at which the tests run."""
    with nullcontext() if request.node.get_closest_marker("real_clock") else time_machine.travel(moment) as traveller:
        yield traveller


@pytest.fixture
def world():
    return World()


@pytest.fixture
def sandbox(tmp_path, world, clock, isolated_environment):
    with Sandbox(tmp_path / "vendors", world) as running:
        os.environ.update(running.environment)
        if clock is None:
            running.behaviour.v3_last_day = date.max
        yield running


@pytest.fixture
def site(tmp_path, sandbox):
    return Site(tmp_path / "site", sandbox)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, **limits):
        started.append(Command(tmp_path, arguments, **limits))
        return started[-1]

    yield start
    for command in started:
        command.send(signal.SIGKILL)


@pytest.fixture(scope="session")
def postgres_server():
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def database(postgres_server):
    """The URL of a new database, also in DATABASE_URL."""
    os.environ["DATABASE_URL"] = url = postgres_server.new_database()
    return url


@pytest.fixture(scope="session")
def s3_server():
    with servers.S3() as server:
        yield server


@pytest.fixture(params=["folder", "s3"])
def any_lake(request):
    """Settings for a lake of each kind."""
    return request.getfixturevalue("s3_server").lake_settings() if request.param == "s3" else {}
