"""Opens a user's file, whose kind is told by its content and not by its name."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError

from ad_assets.errors import Problem
from ad_assets.spreadsheet.delimited import read_delimited
from ad_assets.spreadsheet.records import json_records, read_json, read_parquet
from ad_assets.spreadsheet.sheet import Hints, Layout, Sheet
from ad_assets.spreadsheet.workbook import read_workbook

# This bounds what is held in memory once unpacked: some ten million rows of CSV, or a full worksheet.
MAX_BYTES = 2**30
ROWS_AT_ONCE = 50_000

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")')
_DAMAGE = (EOFError, OSError, zipfile.BadZipFile, csv.Error, pa.ArrowInvalid, CalamineError, ParseError, zlib.error)


@dataclass(frozen=True)
class SheetFile:
    """A file's table, which can be read part by part, and more than once."""

    path: Path
    name: str
    """Errors call the file by this name."""
    hints: Hints = field(default_factory=Hints)

    def parts(self, layout: Layout) -> Iterator[Sheet]:
        """Yields at least one. Those of a tab come together."""
        name, rows = self.name, ROWS_AT_ONCE
        with self._explained():
            with self.open() as stream:
                start = stream.read(4096)
            if start.startswith(b"PK\x03\x04"):
                with open_zip(payload := self.whole(), name) as archive:
                    yield from read_workbook(payload, archive, name, layout, self.hints, rows)
            elif start.startswith(b"PAR1"):
                with self.open() as stream:
                    yield from read_parquet(stream if stream.seekable() else pa.BufferReader(self.whole()), name, rows)
            elif _JSON.match(start):
                with self.open() as stream:
                    yield from read_json(stream, name, rows)
            else:
                yield from read_delimited(self.open, name, layout, self.hints, rows)

    def first_keys_of_array(self) -> set[str]:
        """Returns the first record's keys, if the file is one JSON array."""
        with self._explained():
            with self.open() as stream:
                found = _JSON.match(stream.read(4096))
            with self.open() as stream:
                return set(next(json_records(stream, self.name), ())) if found and b"[" in found[0] else set()

    def open(self) -> pa.NativeFile:
        """Opens the file, and unpacks it if it is gzipped."""
        try:
            with self.path.open("rb") as file:
                zipped = file.read(2) == b"\x1f\x8b"
        except OSError as error:
            raise Problem(f"{self.name} cannot be read: {error.strerror}. Check the path and its rights.") from error
        return pa.input_stream(self.path, "gzip" if zipped else None)

    def whole(self) -> bytes:
        with self._explained(), self.open() as stream:
            _check_size(self.path.stat().st_size, self.name)
            payload = io.BytesIO()
            while block := stream.read(8 << 20):
                _check_size(payload.tell() + len(block), self.name)
                payload.write(block)
        return payload.getvalue()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            hint = f", or name its encoding, as in {spell('encoding', 'cp1252')}" if (spell := self.hints.spell) else ""
            raise Problem(
                f"{self.name} is neither {self.hints.encoding or 'UTF-8'} text nor an XLSX workbook. "
                f"Save it as 'CSV UTF-8' or XLSX{hint}."
            ) from error
        except LookupError as error:
            if type(error) is not LookupError:
                raise
            raise Problem(f"{self.name} cannot be read: {error}. Name one such as cp1252 or shift_jis.") from error
        except _DAMAGE as error:
            raise Problem(
                f"{self.name} is damaged, or is not CSV, XLSX, JSON or Parquet ({error}). Download or save it again; "
                "if it is a zip archive, unpack it."
            ) from error


def open_zip(payload: bytes, name: str) -> zipfile.ZipFile:
    """Returns the archive, unless it would unpack to more than the limit."""
    archive = zipfile.ZipFile(io.BytesIO(payload))
    _check_size(sum(member.file_size for member in archive.infolist()), name)
    return archive


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise Problem(
            f"{name} holds more than {MAX_BYTES // 2**20:,} MiB once unpacked, which is the limit. "
            "Split it into shorter date ranges."
        )
