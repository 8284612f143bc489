"""Storage in an S3 bucket."""

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from ad_assets.credentials import scrub
from ad_assets.lake.storage import ABSENT, Changed, Listed, Opened, RandomAccess, StorageDown

_TAIL = 512 << 10  # one request brings a Parquet footer, or all of a small file
_LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class Bucket:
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

    def list(self, prefix: str) -> list[Listed]:
        with self._explained(prefix):
            pages = self._client.get_paginator("list_objects_v2")
            return [
                Listed(item["Key"].removeprefix(self._prefix), item["ETag"], item["LastModified"].timestamp())
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix)
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            ]

    def names(self) -> Sequence[str]:
        with self._explained(""):
            page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/")
        keys = [item.get("Prefix") or item["Key"] for item in page.get("CommonPrefixes", []) + page.get("Contents", [])]
        return [name for key in keys if (name := key.removeprefix(self._prefix).rstrip("/"))]

    def open(self, key: str) -> Opened | None:
        with self._explained(key):
            try:
                answer = self._client.get_object(**self._address(key), Range=f"bytes=-{_TAIL}")
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                if _code(error) != "InvalidRange":  # an empty file has no last bytes
                    raise
                answer = self._client.get_object(**self._address(key))
            tail, tag = answer["Body"].read(), answer["ETag"]
        size = int(answer.get("ContentRange", f"/{len(tail)}").rpartition("/")[2])
        if size == len(tail):
            return Opened(pa.BufferReader(tail), tag)

        def read(start: int, end: int) -> bytes:
            if start >= (tail_start := size - len(tail)):
                return tail[start - tail_start : end - tail_start]
            with self._explained(key):
                part = self._client.get_object(**self._address(key), Range=f"bytes={start}-{end - 1}", IfMatch=tag)
                return part["Body"].read()

        return Opened(pa.PythonFile(RandomAccess(read, size), "r"), tag)

    def put(self, key: str, content: Path | bytes, expect: str | None = None) -> str:
        condition = {} if expect is None else {"IfNoneMatch": "*"} if expect == ABSENT else {"IfMatch": expect}
        # One PutObject: a multipart upload does not honour the condition everywhere.
        with (
            self._explained(key),
            io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as body,
        ):
            return self._client.put_object(**self._address(key), Body=body, **condition)["ETag"]

    def delete(self, key: str) -> None:
        with self._explained(key):
            self._client.delete_object(**self._address(key))

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, HTTPError) as error:
            if isinstance(error, ClientError) and _code(error) in _LOST_RACE:
                raise Changed(key) from None
            raise StorageDown(
                f"{self.url}: {scrub(error)}. Check the bucket's name, the endpoint and the AWS credentials."
            ) from None


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
