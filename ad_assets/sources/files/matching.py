"""Which files a `path` stands for."""

import re
from functools import cached_property

from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.lake.storage import Storage
from ad_assets.sources.files.settings import FileTableSettings

LARGEST_FILE = 256 << 20
_WILDCARDS = {"**/": "(.+/)?", "**": ".+", "*": "[^/]*", "?": "[^/]"}
# What editors, browsers and systems leave beside a file: locks, backups, unfinished downloads, markers.
_LITTER = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|(Thumbs\.db|desktop\.ini|_SUCCESS)$)|(~|\.(bak|tmp|part|crdownload))$", re.IGNORECASE
)


class MatchingFiles:
    """The files that a section's `path` matches, each named by its path below the last folder without a wildcard."""

    def __init__(self, settings: FileTableSettings, context: Context) -> None:
        self._settings, self._context = settings, context

    def tags(self) -> dict[str, str]:
        """By name. A file's tag changes when the file does."""
        storage, pattern = self._place
        parts = re.split(r"(\*\*/?|[*?])", pattern)
        wanted = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.IGNORECASE)
        # The archive holds copies of these very files.
        ours = tuple(f"{self._context.lake.storage.url}/{folder}/" for folder in ("raw", "state", "tables"))
        return {
            key: tag
            for key, tag, _ in storage.list("", deep="/" in pattern or "**" in pattern)
            if wanted.fullmatch(key) and not _LITTER.search(key) and not f"{storage.url}/{key}".startswith(ours)
        }

    def content(self, name: str) -> bytes:
        opened = self._place[0].open(name)
        if opened is None:
            raise Problem(f"{name} was removed while it was read. Try again.")
        with opened.file as file:
            if file.size() > LARGEST_FILE:
                raise Problem(f"{name} is over the limit of {LARGEST_FILE >> 20} MiB. Split it, by month for example.")
            return file.read()

    @cached_property
    def _place(self) -> tuple[Storage, str]:
        path, s3 = self._settings.path.replace("\\", "/"), self._settings.s3
        fixed = re.split(r"[*?]", path)[0]
        if fixed == path and "." not in path.rpartition("/")[2].strip("."):
            return self._context.storage(path, s3), "*"
        start = fixed.rfind("/") + 1
        return self._context.storage(path[:start] or ".", s3), path[start:]
