"""Our own side fails in mid-run: Postgres, S3 or the disk."""

import math
import os
import random
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from ad_assets_tests.faults.relay import Relay
from ad_assets_tests.faults.rounds import seeds, soak


def sources_for(seed):
    return ("adx",) if seed == 0 else ()  # the quick round takes one, and the soak all


def break_midway(scene, relay, seed):
    """Somewhere within the traffic that the same work took on the day before."""
    relay.allow(math.inf)
    scene.site.fetch()
    scene.next_day()
    relay.allow(relay.carried * random.Random(seed).uniform(0.1, 0.9))
    said = scene.sync(status=1)
    relay.allow(math.inf)
    return said


@pytest.mark.parametrize("seed", seeds(10))
def test_postgres_gone_midway_catches_up_without_the_vendors(scene, postgres_server, database, seed):
    with Relay(postgres_server.port) as relay:
        os.environ["RELAYED_URL"] = database.replace(f":{postgres_server.port}/", f":{relay.port}/")
        scene.begin(*sources_for(seed), postgres={"url": "env:RELAYED_URL"})
        assert "Postgres is unreachable" in break_midway(scene, relay, seed)
        scene.sandbox.requests.clear()
        scene.assert_recovers(scene.sync)
    assert not scene.sandbox.calls("adx.reports.run") + scene.sandbox.calls("amazon.v3.create")


@pytest.mark.parametrize("seed", seeds(6, quick=0))
def test_s3_gone_midway_is_named_and_loses_nothing(scene, s3_server, seed):
    with Relay(urlsplit(s3_server.url).port) as relay:
        os.environ["AWS_MAX_ATTEMPTS"] = "1"
        lake = s3_server.lake_settings() | {"s3": {"endpoint_url": f"http://127.0.0.1:{relay.port}"}}
        scene.begin(*sources_for(seed), **lake)
        assert lake["lake"] in break_midway(scene, relay, seed)
        scene.assert_recovers(scene.sync)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("Only root can mount a small disk. The test with a limit on file size stands in.")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize(
    ("place", "room"),
    [
        ("lake", 12 << 10),
        *(soak("lake", kib << 10) for kib in (0, 40, 80)),
        *(soak("home", kib << 10) for kib in (0, 100, 400, 800)),
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(scene, start, small_disk, place, room):
    scene.begin(**{place: str(small_disk / place)})
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
    said = start("sync").expect(1)
    assert str(small_disk) in said and "space" in said
    filler.unlink()
    scene.assert_recovers(scene.sync)


@pytest.mark.parametrize("largest_file", [8 << 10, soak(100 << 10)])
def test_files_that_cannot_grow_fail_the_run_and_lose_nothing(scene, start, largest_file):
    scene.begin("adx")
    assert "space" in start("sync", largest_file=largest_file).expect(1)
    scene.assert_recovers(scene.sync)
