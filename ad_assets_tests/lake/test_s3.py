"""Buckets on networks that break, and in stores that are not AWS's."""

import io
import random
from pathlib import Path

import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from ad_assets.cli.doctor import try_conditional_puts
from ad_assets.credentials import Credentials
from ad_assets.lake.s3 import Bucket, s3_client
from ad_assets.lake.storage import ABSENT, Changed, Folder, StorageDown
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.project import boto3_client
from ad_assets.sections import S3Settings
from ad_assets_tests.faults.relay import Relay

CONTENT = random.Random(0).randbytes(700 << 10)  # it takes two ranges


def client_of(endpoint, aws=boto3_client):
    return s3_client(S3Settings(endpoint_url=endpoint), Credentials(Path(), list), aws)


def test_a_bucket_and_a_folder_list_one_level_alike(s3_server, tmp_path):
    for storage in (Folder(tmp_path), Bucket(f"s3://{s3_server.new_bucket()}/lake", s3_server.client)):
        for key in ("a/b.csv", "a/b/c.csv", "a/d.csv"):
            storage.put(key, b"")
        assert [file.key for file in storage.list("a/b", deep=False)] == ["a/b.csv"]
        assert (sorted(storage.names("a/")), storage.names("z/")) == (["b", "b.csv", "d.csv"], None)


@pytest.mark.parametrize("broken", [{1}, {2}, {1, 2, 4}, set(range(9))], ids=str)
def test_a_download_that_breaks_off_is_tried_again(s3_server, broken):
    with Relay(int(s3_server.url.rpartition(":")[2])) as relay:
        client, requests = client_of(f"http://127.0.0.1:{relay.port}"), []

        def cut(**_):
            requests.append(len(requests) + 1)
            relay.allow(50_000 if requests[-1] in broken else 1e9)

        client.meta.events.register("before-send.s3.GetObject", cut)
        bucket = Bucket(f"s3://{s3_server.new_bucket()}", lambda: client)
        bucket.put("file", CONTENT)
        if len(broken) > 5:
            with pytest.raises(StorageDown, match=r"file keeps breaking off.*Check the network"):
                bucket.open("file")
        else:
            assert bucket.open("file").file.read() == CONTENT
            assert len(requests) == 2 + len(broken)


def test_a_conditional_put_that_boto3_repeats_after_a_lost_reply_has_succeeded(s3_server):
    client = client_of(s3_server.url)
    client.meta.events.register_first("needs-retry.s3.PutObject", lambda attempts, **_: 0 if attempts == 1 else None)
    bucket = Bucket(f"s3://{s3_server.new_bucket()}", lambda: client)

    tag = bucket.put("file", b"second", expect=bucket.put("file", b"first", expect=ABSENT))
    assert (bucket.open("file").tag, bucket.open("file").file.read()) == (tag, b"second")
    with pytest.raises(Changed):
        bucket.put("file", b"second", expect=ABSENT)


@pytest.mark.parametrize("aws", [boto3_client, dagster_aws_client])
def test_another_store_is_sent_no_optional_checksum(s3_server, aws):
    client, headers = client_of(s3_server.url, aws), set()
    client.meta.events.register("before-send.s3", lambda request, **_: headers.update(map(str.lower, request.headers)))
    bucket = Bucket(f"s3://{s3_server.new_bucket()}", lambda: client)
    bucket.put("file", CONTENT)
    assert bucket.open("file").file.read() == CONTENT
    assert "range" in headers
    assert not [name for name in headers if "checksum" in name or "trailer" in name]


@pytest.mark.parametrize(
    ("call", "right"), [("ListObjectsV2", "ListBucket"), ("GetObject", "GetObject"), ("DeleteObject", "DeleteObject")]
)
def test_doctor_names_the_right_that_is_missing(s3_server, call, right):
    def deny(request, **_):
        body = io.BytesIO(b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
        return AWSResponse(request.url, 403, {}, HTTPResponse(body, preload_content=False))

    client = client_of(s3_server.url)
    client.meta.events.register(f"before-send.s3.{call}", deny)
    with pytest.raises(StorageDown, match=f"Grant these AWS credentials s3:{right}"):
        try_conditional_puts(Bucket(f"s3://{s3_server.new_bucket()}", lambda: client))
