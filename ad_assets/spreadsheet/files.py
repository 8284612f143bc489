"""Open a user's file, whose kind is told by its content and not by its name."""

import csv
import io
import zipfile
from pathlib import Path

import pyarrow as pa
from isal import igzip, isal_zlib
from python_calamine import CalamineError

from ad_assets.errors import Problem
from ad_assets.spreadsheet.delimited import read_delimited
from ad_assets.spreadsheet.layout import Knows
from ad_assets.spreadsheet.sheet import Sheet
from ad_assets.spreadsheet.workbook import read_workbook

MAX_BYTES = 2**30  # also once unpacked: some ten million rows of CSV, or a full worksheet

_DAMAGE: tuple[type[Exception], ...] = (
    *(EOFError, OSError, zipfile.BadZipFile, csv.Error, pa.ArrowInvalid, CalamineError),
    isal_zlib.error,  # type: ignore[assignment]  # its stub calls the class an instance
)


def read_sheet(path: Path, name: str, knows: Knows) -> Sheet:
    """Read the table under the row with the most labels that `knows` accepts. Errors call the file `name`."""
    try:
        _check_size(path.stat().st_size, name)
        payload = path.read_bytes()
    except OSError as error:
        raise Problem(f"{name} cannot be read: {error.strerror}. Check the path and its rights.") from error
    try:
        if payload.startswith(b"\x1f\x8b"):
            payload = igzip.open(io.BytesIO(payload)).read(MAX_BYTES + 1)
            _check_size(len(payload), name)
        if payload.startswith(b"PK\x03\x04"):
            with open_zip(payload, name):
                return read_workbook(payload, name, knows)
        return read_delimited(payload, name, knows)
    except UnicodeDecodeError as error:
        raise Problem(
            f"{name} is neither UTF-8 text nor an XLSX workbook. Open it in a spreadsheet and save it as "
            "'CSV UTF-8' or XLSX."
        ) from error
    except _DAMAGE as error:
        raise Problem(
            f"{name} is damaged, or is not CSV, gzipped CSV or XLSX ({error}). Download or save it again; "
            "if it is a zip archive, unpack it."
        ) from error


def open_zip(payload: bytes, name: str) -> zipfile.ZipFile:
    """The archive, unless it would unpack to more than the limit."""
    archive = zipfile.ZipFile(io.BytesIO(payload))
    _check_size(sum(member.file_size for member in archive.infolist()), name)
    return archive


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise Problem(
            f"{name} holds more than {MAX_BYTES // 2**20:,} MiB once unpacked, which is the limit. "
            "Split it into shorter date ranges."
        )
