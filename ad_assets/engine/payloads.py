"""Reading archived files, gzipped or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from typing import IO

import pyarrow as pa
from isal import igzip, isal_zlib

from ad_assets.lake.conform import Rejected
from ad_assets.lake.table import Check

_GZIP = b"\x1f\x8b"


@contextmanager
def unzipped(file: pa.NativeFile) -> Iterator[IO[bytes]]:
    zipped = file.read_at(2, 0) == _GZIP
    file.seek(0)
    buffered = pa.BufferedInputStream(file, min(file.size() + 1, 8 << 20))
    try:
        yield igzip.open(buffered) if zipped else buffered
    except (EOFError, BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise Rejected(Check.ROW_COUNT, f"the file is cut short or corrupt ({error})") from None
