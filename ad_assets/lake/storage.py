"""Named files with compare-and-swap: the narrow interface under the lake, and its form in a folder."""

import io
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa
from filelock import FileLock

from ad_assets.errors import Problem

ABSENT = ""
"""This is the tag of a file that does not exist."""


class Changed(Problem):
    """The error for a file that is no longer the one that the caller saw."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} was replaced or removed while it was in use. Try again.")


class StorageDown(Problem):
    """The error for a disk or a service that fails. It says nothing about any file's content."""


class Listed(NamedTuple):
    """A file in a listing. Its tag changes with each write."""

    key: str
    tag: str
    modified: float


class Opened(NamedTuple):
    """A file that is open for reading."""

    file: pa.NativeFile
    """It reads one version of the file throughout, or raises `Changed`."""
    tag: str


class Storage(Protocol):
    """A folder or a bucket."""

    @property
    def url(self) -> str: ...

    def list(self, prefix: str, deep: bool = True) -> list[Listed]:
        """Lists every file whose key starts with the prefix, which may end in the middle of a name.

        Without `deep`, sub-folders are left out.
        """

    def list_named(self, folder: str, name: str) -> Sequence[Listed]:
        """Lists at least the files of this name in the folder and in those directly under it."""

    def names(self, folder: str = "") -> Sequence[str] | None:
        """Lists what lies directly in a folder, such as "a/b/". It returns None if there is no such folder."""

    def open(self, key: str) -> Opened | None: ...

    def put(self, key: str, content: Path | bytes, expect: str | None = None) -> str:
        """Stores all or nothing and returns the new tag. Raises `Changed` if the old one is not `expect`.

        A path may be moved rather than copied.
        """

    def delete(self, key: str) -> None: ...

    def remove_folder(self, folder: str) -> None:
        """Removes what is left of a folder whose files were deleted."""

    def clear_leftovers(self) -> None:
        """Removes what killed writers were about to store."""


class RandomAccess(io.RawIOBase):
    """A file with a position of its own, over a function that reads from a start to an end."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self.size = read, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        self._position = end = self.size if size < 0 else min(start + size, self.size)
        return self._read(start, end) if end > start else b""


def cure_for(error: Exception, otherwise: str) -> str:
    return "Raise the limit of open files (ulimit -n)" if "Too many open files" in str(error) else otherwise


def _tag(stat: os.stat_result) -> str:
    return f"{stat.st_mtime_ns:x}-{stat.st_size:x}"


@lru_cache(256)
def _lock(path: str) -> FileLock:
    """Making a lock costs more than taking it. Each thread that takes it holds it on its own."""
    return FileLock(path, poll_interval=0.002)


@dataclass(frozen=True)
class Folder:
    """Storage in a local folder."""

    root: Path

    @property
    def url(self) -> str:
        return str(self.root)

    def list(self, prefix: str, deep: bool = True) -> list[Listed]:
        with self._explained():
            return sorted(self._walk(prefix[: prefix.rfind("/") + 1], prefix, deep))

    def list_named(self, folder: str, name: str) -> Sequence[Listed]:
        """It opens no sub-folder, which makes it three times as fast as `list`."""
        found, root = [], self.url
        with self._explained(), suppress(FileNotFoundError):
            for each in sorted(os.listdir(f"{root}/{folder}")):  # noqa: PTH208
                key = folder + (name if each == name else f"{each}/{name}")
                try:
                    stat = os.stat(f"{root}/{key}")  # noqa: PTH116
                except (FileNotFoundError, NotADirectoryError):
                    continue
                found.append(Listed(key, _tag(stat), stat.st_mtime))
        return found

    def names(self, folder: str = "") -> Sequence[str] | None:
        with self._explained():
            place = self.root / folder
            return sorted(p.name for p in place.iterdir() if not p.name.startswith(".")) if place.is_dir() else None

    def open(self, key: str) -> Opened | None:
        with self._explained():
            try:
                file = pa.OSFile(f"{self.root}/{key}")
            except FileNotFoundError:
                return None
            return Opened(file, _tag(os.fstat(file.fileno())))

    def put(self, key: str, content: Path | bytes, expect: str | None = None) -> str:
        target = self.root / key
        # The file is written outside the table's folder, so that no reader counts it. The lock guards the name as
        # well, so what a killed run leaves here is overwritten later and never piles up.
        pending = self.root / ".locks" / str(zlib.crc32(key.encode()) % 64)
        with self._explained():
            pending.parent.mkdir(parents=True, exist_ok=True)
            with _lock(f"{pending}.lock"):
                if expect is not None and expect != (_tag(target.stat()) if target.exists() else ABSENT):
                    raise Changed(key)
                if isinstance(content, bytes):
                    pending.write_bytes(content)
                else:
                    shutil.move(content, pending)
                # The file system's own stamps are too coarse to tell two quick writes apart.
                os.utime(pending, ns=(time.time_ns(),) * 2)
                with pending.open("r+b") as file:
                    os.fsync(file.fileno())
                target.parent.mkdir(parents=True, exist_ok=True)
                return _tag(pending.replace(target).stat())

    def delete(self, key: str) -> None:
        with self._explained():
            (self.root / key).unlink(missing_ok=True)

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(self.root / folder, ignore_errors=True)

    def clear_leftovers(self) -> None:
        with self._explained():
            for lock in (self.root / ".locks").glob("*.lock"):
                with FileLock(lock):
                    lock.with_suffix("").unlink(missing_ok=True)

    def _walk(self, folder: str, prefix: str, deep: bool) -> Iterator[Listed]:
        try:
            entries = [*os.scandir(f"{self.root}/{folder}")]
        except FileNotFoundError:
            return
        for entry in entries:
            key = folder + entry.name
            if not key.startswith(prefix):
                continue
            if entry.is_dir():
                yield from self._walk(f"{key}/", prefix, deep) if deep else ()
                continue
            try:
                stat = entry.stat()
            except FileNotFoundError:
                continue
            yield Listed(key, _tag(stat), stat.st_mtime)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cure = cure_for(error, "Check the folder's rights and free space")
            raise StorageDown(f"{self.root}: {error}. {cure}.") from None
