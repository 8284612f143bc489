"""Storage in an S3 bucket, and the client that reaches it."""

import io
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from botocore import exceptions
from botocore.exceptions import BotoCoreError, ClientError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential
from urllib3.exceptions import HTTPError

from ad_assets.credentials import Credentials, scrub
from ad_assets.lake.storage import ABSENT, Changed, Listed, Opened, RandomAccess, StorageDown
from ad_assets.sections import S3Settings

_TAIL = 512 << 10  # One request brings a Parquet footer, or all of a small file.
_LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}
_KEYS = ("aws_access_key_id", "aws_secret_access_key")
_BROKEN_BODY = (
    exceptions.ResponseStreamingError,
    exceptions.IncompleteReadError,
    exceptions.ReadTimeoutError,
    HTTPError,
)


class _BrokenDownload(Exception):
    """The body broke off after the headers had come. botocore retries only up to the headers."""


def s3_client(settings: S3Settings, credentials: Credentials, aws: Callable[..., Any]) -> Any:
    """`aws` is called like `boto3.client`."""
    options = {"endpoint_url": settings.endpoint_url, "region_name": settings.region}
    if settings.credentials:
        keys = credentials.fields(settings.credentials, *_KEYS)
        options |= {key: keys.get(key) for key in (*_KEYS, "aws_session_token")}
    client = aws("s3", **{key: value for key, value in options.items() if value})
    if not client.meta.endpoint_url.endswith(".amazonaws.com"):
        # Other stores refuse boto3's optional checksums, or answer a range with that of the whole object.
        # This is set on the finished client, since dagster-aws takes no Config.
        client.meta.config.request_checksum_calculation = "when_required"
        client.meta.config.response_checksum_validation = "when_required"
    return client


class Bucket:
    """Storage under a prefix of a bucket."""

    def __init__(self, url: str, connect: Callable[[], Any]) -> None:
        self.url = url.rstrip("/")
        self._bucket, _, self._prefix = f"{self.url}/".removeprefix("s3://").partition("/")
        self._connect, self._connecting = cache(connect), threading.Lock()

    @property
    def _client(self) -> Any:
        with self._connecting:
            try:
                return self._connect()
            except ValueError as error:
                raise StorageDown(f"{self.url}: {error}. Write the endpoint with http:// or https://.") from None

    def list(self, prefix: str, deep: bool = True) -> list[Listed]:
        depth = {} if deep else {"Delimiter": "/"}
        with self._explained(prefix, "ListBucket"):
            pages = self._client.get_paginator("list_objects_v2")
            return [
                Listed(item["Key"].removeprefix(self._prefix), item["ETag"], item["LastModified"].timestamp())
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix, **depth)
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            ]

    def list_named(self, folder: str, name: str) -> Sequence[Listed]:
        return self.list(folder)

    def names(self, folder: str = "") -> Sequence[str] | None:
        """Returns at most a thousand names. A bucket knows no empty folder but its root."""
        prefix = self._prefix + folder
        with self._explained(folder, "ListBucket"):
            page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=prefix, Delimiter="/")
        keys = [item.get("Prefix") or item["Key"] for item in page.get("CommonPrefixes", []) + page.get("Contents", [])]
        names = [name for key in keys if (name := key.removeprefix(prefix).rstrip("/"))]
        return names if keys or not folder else None

    def open(self, key: str) -> Opened | None:
        # Without the right to list, S3 answers 403 for a file that is merely absent.
        with self._explained(key, "GetObject and s3:ListBucket"):
            try:
                tail, answer = self._download(key, Range=f"bytes=-{_TAIL}")
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                if _code(error) != "InvalidRange":  # An empty file has no last bytes.
                    raise
                tail, answer = self._download(key)
        tag = answer["ETag"]
        size = int(answer.get("ContentRange", f"/{len(tail)}").rpartition("/")[2])
        if size == len(tail):
            return Opened(pa.BufferReader(tail), tag)

        def read(start: int, end: int) -> bytes:
            if start >= (tail_start := size - len(tail)):
                return tail[start - tail_start : end - tail_start]
            with self._explained(key, "GetObject"):
                return self._download(key, Range=f"bytes={start}-{end - 1}", IfMatch=tag)[0]

        return Opened(pa.PythonFile(RandomAccess(read, size), "r"), tag)

    def put(self, key: str, content: Path | bytes, expect: str | None = None) -> str:
        condition = {} if expect is None else {"IfNoneMatch": "*"} if expect == ABSENT else {"IfMatch": expect}
        mark = uuid.uuid4().hex
        # It is one PutObject, since a multipart upload does not honour the condition everywhere.
        try:
            with (
                self._explained(key, "PutObject"),
                io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as body,
            ):
                return self._client.put_object(**self._address(key), Body=body, Metadata={"put": mark}, **condition)[
                    "ETag"
                ]
        except Changed:
            # If the reply to a put is lost, boto3 repeats it, and it then fails its own condition.
            with self._explained(key, "GetObject"):
                found = self._download(key, Range="bytes=0-0")[1]
            if found["Metadata"].get("put") != mark:
                raise
            return found["ETag"]

    def delete(self, key: str) -> None:
        with self._explained(key, "DeleteObject"):
            self._client.delete_object(**self._address(key))

    def remove_folder(self, folder: str) -> None:
        """A bucket has no folders apart from its files."""

    def clear_leftovers(self) -> None:
        """A put is one request, which leaves nothing behind."""

    @retry(
        retry=retry_if_exception_type(_BrokenDownload),
        stop=stop_after_attempt(5),
        wait=wait_random_exponential(0.1),
        reraise=True,
    )
    def _download(self, key: str, **options: str) -> tuple[bytes, dict[str, Any]]:
        answer = self._client.get_object(**self._address(key), **options)
        try:
            return answer["Body"].read(), answer
        except _BROKEN_BODY as error:
            raise _BrokenDownload(f"the download of {key} keeps breaking off ({type(error).__name__})") from None

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _explained(self, key: str, right: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, HTTPError, _BrokenDownload) as error:
            if isinstance(error, ClientError) and _code(error) in _LOST_RACE:
                raise Changed(key) from None
            raise StorageDown(f"{self.url}: {scrub(error).rstrip('.')}. {_cure(error, right)}.") from None


def _cure(error: Exception, right: str) -> str:
    from ad_assets.http import network_cure  # A run that goes well need not import requests.

    if cure := network_cure(error):
        return cure
    if isinstance(error, ClientError) and _code(error) == "AccessDenied":
        return f"Grant these AWS credentials s3:{right}"
    if isinstance(error, _BrokenDownload | exceptions.HTTPClientError):
        return "Check the network, and try again"
    return "Check the bucket's name, the endpoint and the AWS credentials"


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
