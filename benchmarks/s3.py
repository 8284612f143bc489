"""As much of S3 as the lake uses, with a delay on each request.

moto sorts the whole bucket for every listing, which at two years of files would be most of what is timed.
"""

import bisect
import itertools
import re
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

LATENCY_SECONDS = 0.02
_PAGE_KEYS = 1000


class _Object(NamedTuple):
    content: bytes | Path
    tag: str
    modified: str


class _Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


class S3(ThreadingHTTPServer):
    """Every bucket exists. A key here begins with its bucket."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        self._objects: dict[str, _Object] = {}
        self._keys: list[str] = []  # sorted
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def mount(self, folder: Path, bucket: str) -> None:
        """Serves the folder's files as they are. Writes never reach them."""
        for path in filter(Path.is_file, folder.rglob("*")):
            self._store(f"{bucket}/{path.relative_to(folder)}", path, path.stat().st_mtime)

    def answer(self, method: str, target: str, headers: Any, body: bytes) -> _Answer:
        path, _, query = target.partition("?")
        key = unquote(path).strip("/")
        with self._lock:
            self.requests += 1
            if "/" not in key:
                return self._list(key, dict(parse_qsl(query)))
            found = self._objects.get(key)
            if not found and (method == "GET" or headers["If-Match"]):
                return _error(404, "NoSuchKey")
            if found and (headers["If-None-Match"] == "*" or headers["If-Match"] not in (None, found.tag)):
                return _error(412, "PreconditionFailed")
            if method == "PUT":
                return _Answer(200, b"", (("ETag", self._store(key, body, time.time()).tag),))
            if found and method == "GET":
                return _read(found, headers["Range"])
            if found:
                del self._objects[key], self._keys[bisect.bisect_left(self._keys, key)]
            return _Answer(204)

    def _store(self, key: str, content: bytes | Path, modified: float) -> _Object:
        if key not in self._objects:
            bisect.insort(self._keys, key)
        moment = f"{datetime.fromtimestamp(modified, UTC):%Y-%m-%dT%H:%M:%S.000Z}"
        self._objects[key] = _Object(content, f'"{uuid.uuid4().hex}"', moment)
        return self._objects[key]

    def _list(self, bucket: str, query: dict[str, str]) -> _Answer:
        prefix = query.get("prefix", "")
        start = bisect.bisect_left(self._keys, f"{bucket}/{query.get('continuation-token', prefix)}")
        end = bisect.bisect_left(self._keys, f"{bucket}/{prefix}\U0010ffff")

        def entry(position: int) -> str:
            key = self._keys[position].removeprefix(f"{bucket}/")
            slash = key.find("/", len(prefix)) if query.get("delimiter") else -1
            return key if slash < 0 else key[: slash + 1]

        distinct = (name for name, _ in itertools.groupby(map(entry, range(start, end))))
        page = [self._entry(bucket, name) for name in itertools.islice(distinct, _PAGE_KEYS)]
        following = next(distinct, None)
        page.append(f"<IsTruncated>{str(bool(following)).lower()}</IsTruncated>")
        page += [f"<NextContinuationToken>{escape(following)}</NextContinuationToken>"] if following else []
        return _Answer(200, f"<ListBucketResult>{''.join(page)}</ListBucketResult>".encode())

    def _entry(self, bucket: str, name: str) -> str:
        if not (found := self._objects.get(f"{bucket}/{name}")):
            return f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>"
        return (
            f"<Contents><Key>{escape(name)}</Key><ETag>{found.tag}</ETag><Size>{_size(found)}</Size>"
            f"<LastModified>{found.modified}</LastModified></Contents>"
        )


def _size(found: _Object) -> int:
    return len(found.content) if isinstance(found.content, bytes) else found.content.stat().st_size


def _read(found: _Object, wanted: str | None) -> _Answer:
    content = found.content if isinstance(found.content, bytes) else found.content.read_bytes()
    if not (span := re.fullmatch(r"bytes=(\d*)-(\d*)", wanted or "")):
        return _Answer(200, content, (("ETag", found.tag),))
    size = len(content)
    first = int(span[1]) if span[1] else max(0, size - int(span[2]))
    last = min(int(span[2]), size - 1) if span[1] and span[2] else size - 1
    if first > last:
        return _error(416, "InvalidRange")
    headers = ("ETag", found.tag), ("Content-Range", f"bytes {first}-{last}/{size}")
    return _Answer(206, content[first : last + 1], headers)


def _error(status: int, code: str) -> _Answer:
    return _Answer(status, f"<Error><Code>{code}</Code></Error>".encode())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: S3

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing."""

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(LATENCY_SECONDS)
        answer = self.server.answer(self.command, self.path, self.headers, body)
        self.send_response(answer.status)
        for name, value in (*answer.headers, ("Content-Length", str(len(answer.body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_PUT = do_DELETE = _serve
