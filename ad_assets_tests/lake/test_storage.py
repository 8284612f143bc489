"""One suite for both kinds of storage, and what can go wrong with S3 alone."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from ad_assets.lake.lake import Lake
from ad_assets.lake.s3 import Bucket
from ad_assets.lake.storage import ABSENT, Changed, Folder, StorageDown
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets_tests.servers import free_port

LARGE = random.Random(1).randbytes(3 << 20)


@pytest.fixture(params=["folder", "s3", "s3 without a prefix"])
def storage(request, tmp_path):
    if request.param == "folder":
        return Folder(tmp_path / "lake")
    server = request.getfixturevalue("s3_server")
    url = f"s3://{server.new_bucket()}" + ("/a prefix/lake/" if request.param == "s3" else "")
    return Bucket(url, lambda: dagster_aws_client("s3", endpoint_url=server.url))


def keys(storage, prefix):
    return [listed.key for listed in storage.list(prefix)]


@pytest.mark.parametrize("content", [b"", b"x", LARGE[: 512 << 10], LARGE], ids=len)
def test_file_reads_back_under_the_tag_that_put_and_list_give(storage, content, tmp_path):
    key = "t=a+b/é %20.bin"
    (path := tmp_path / "content").write_bytes(content)
    tag = storage.put(key, path)
    opened = storage.open(key)
    assert (opened.file.read(), opened.tag) == (content, tag)
    assert [(listed.key, listed.tag) for listed in storage.list("t=")] == [(key, tag)]


def test_large_file_is_read_by_ranges(storage):
    storage.put("large", LARGE)
    file, tail = storage.open("large").file, len(LARGE) - (512 << 10)
    assert file.size() == len(LARGE)
    for start, length in [(0, 1), (1000, 1 << 20), (tail - 1, 2), (tail, 5), (len(LARGE) - 3, 10)]:
        assert file.read_at(length, start) == LARGE[start : start + length]


def test_open_file_never_mixes_two_versions(storage):
    storage.put("large", LARGE)
    file = storage.open("large").file
    storage.put("large", LARGE[::-1])
    if isinstance(storage, Folder):
        assert file.read() == LARGE
    else:
        with pytest.raises(Changed):
            file.read()


def test_missing_file_is_none_and_deleting_it_is_no_error(storage):
    storage.put("a/b", b"1")
    for _ in range(2):
        storage.delete("a/b")
    assert storage.open("a/b") is None
    assert keys(storage, "a/") == []


def test_listing_takes_a_prefix_that_ends_within_a_name(storage):
    for key in ("dt=2026-02-01/b", "dt=2026-01-31/x/a", "dt=2026-01-01/a", "other/a"):
        storage.put(key, b"")
    assert keys(storage, "dt=2026-01") == ["dt=2026-01-01/a", "dt=2026-01-31/x/a"]
    assert {"dt=2026-02-01", "other"} <= set(storage.names())


def test_conditional_put_needs_the_current_tag(storage):
    first = storage.put("key", b"1", expect=ABSENT)
    second = storage.put("key", b"2", expect=first)
    for key, stale in [("key", ABSENT), ("key", first), ("missing", second)]:
        with pytest.raises(Changed):
            storage.put(key, b"3", expect=stale)
    assert storage.open("key").file.read() == b"2"


def test_racing_puts_have_one_winner(storage):
    start, tag = Barrier(4), ABSENT

    def race(content):
        start.wait()
        try:
            return storage.put("key", content, expect=tag), content
        except Changed:
            return None

    with ThreadPoolExecutor(4) as pool:
        for lap in range(5):
            ((tag, content),) = list(filter(None, pool.map(race, [bytes([lap, n]) for n in range(4)])))
            assert storage.open("key").file.read() == content


def test_racing_updates_of_the_state_lose_nothing(storage, tmp_path):
    lake = Lake(storage, tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: lake.update_state("s", int, lambda state: state | {str(n): n}), range(12)))
    assert lake.state("s", int) == {str(n): n for n in range(12)}


def test_what_is_held_while_planning_hides_nothing_from_other_threads_or_afterwards(storage, tmp_path):
    lake, other_run = Lake(storage, tmp_path), Lake(storage, tmp_path)
    with lake.reading_once([]), ThreadPoolExecutor(1) as pool:
        assert lake.state("s", int) == {}
        other_run.update_state("s", int, lambda _: {"theirs": 1})
        assert lake.state("s", int) == {}
        assert pool.submit(lake.state, "s", int).result() == {"theirs": 1}

        lake.update_state("s", int, lambda state: state | {"ours": 2})
        assert lake.state("s", int) == {"theirs": 1, "ours": 2}
        other_run.update_state("s", int, lambda _: {"theirs": 3})
    assert lake.state("s", int) == {"theirs": 3}


def test_listing_goes_on_past_the_first_page_and_skips_folder_markers(s3_server):
    bucket, client = s3_server.new_bucket(), s3_server.client()
    client.meta.events.register("provide-client-params.s3.ListObjectsV2", three_a_page)
    names = [f"files/{number}" for number in range(10)]
    for name in ["files/", *names]:
        client.put_object(Bucket=bucket, Key=f"lake/{name}")
    client.put_object(Bucket=bucket, Key="lakeside/files/0")
    assert keys(Bucket(f"s3://{bucket}/lake", lambda: client), "") == names


def three_a_page(params, **_):
    params["MaxKeys"] = 3


def test_missing_bucket_is_not_taken_for_an_empty_one(s3_server):
    bucket = Bucket("s3://no-such-bucket/lake", s3_server.client)
    for call in (bucket.list, bucket.open, bucket.delete, lambda key: bucket.put(key, b"", expect=ABSENT)):
        with pytest.raises(StorageDown, match=r"s3://no-such-bucket/lake.*does not exist.*Check"):
            call("key")


@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:{port}", "127.0.0.1:{port}"])
def test_wrong_endpoint_is_explained(endpoint):
    options = {"endpoint_url": endpoint.format(port=free_port()), "max_attempts": 0}
    with pytest.raises(StorageDown, match="the endpoint"):
        Bucket("s3://bucket", lambda: dagster_aws_client("s3", **options)).list("")
