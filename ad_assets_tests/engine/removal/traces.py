"""Searches every byte that the product has written, also inside gzip, Parquet and the cache."""

import gzip
import re
import sqlite3
import zlib
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq


def traces(site, words):
    """The files of the lake and the home that hold any of the words."""
    pattern, project = re.compile(b"|".join(re.escape(word.encode()) for word in words)), site.project
    storage = project.lake.storage
    files = {listed.key: storage.open(listed.key).file.read() for listed in storage.list("")}
    home = project.settings.home_folder
    files |= {str(path): path.read_bytes() for path in home.rglob("*") if path.is_file()}
    if (cache := home / "ledgers.sqlite").exists():
        with closing(sqlite3.connect(cache)) as connection:
            files["cache"] = b"".join(
                zlib.decompress(each) for (each,) in connection.execute("SELECT content FROM derived")
            )
    return sorted(key for key, content in files.items() if pattern.search(content + _unpacked(content)))


def _unpacked(content):
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    if not content[:4] == content[-4:] == b"PAR1":
        return b""
    # With the dictionaries, whose values may belong to no row.
    names = pq.read_schema(pa.BufferReader(content)).names
    chunks = [
        c for column in pq.read_table(pa.BufferReader(content), read_dictionary=names).columns for c in column.chunks
    ]
    return repr([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in chunks]).encode()
