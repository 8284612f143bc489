"""Which files a `path` stands for."""

import re
import time
from functools import cached_property

from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.lake.storage import Listed, Storage
from ad_assets.sources.files.settings import FileTableSettings

LARGEST_FILE = 256 << 20
REST_SECONDS, _MOST_WAITS = 2, 5
_WILDCARDS = {"**/": "(.+/)?", "**": ".+", "*": "[^/]*", "?": "[^/]"}
# Editors, browsers and systems leave these beside a file: locks, backups, unfinished downloads and markers.
_LITTER = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|(Thumbs\.db|desktop\.ini|_SUCCESS)$)|(~|\.(bak|tmp|part|crdownload))$", re.IGNORECASE
)


class MatchingFiles:
    """The files that a section's `path` matches, each named by its path below the last folder without a wildcard."""

    def __init__(self, settings: FileTableSettings, context: Context) -> None:
        self._settings, self._context = settings, context

    def at_rest(self) -> dict[str, Listed]:
        """Returns them by name. A file that is being saved is cut short, so this waits while any has just changed."""
        for _ in range(_MOST_WAITS):
            files = self._listed()
            youngest = min((abs(time.time() - file.modified) for file in files.values()), default=REST_SECONDS)
            if youngest >= REST_SECONDS:
                return files
            time.sleep(REST_SECONDS - youngest)
            if self._listed() == files:
                return files
        raise Problem(f"A file of {self._settings.path} keeps changing. Try again when it has been saved.")

    def _listed(self) -> dict[str, Listed]:
        storage, pattern = self._place
        parts = re.split(r"(\*\*/?|[*?])", pattern)
        wanted = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.IGNORECASE)
        # The archive holds copies of these very files.
        ours = tuple(f"{self._context.lake.storage.url}/{folder}/" for folder in ("raw", "state", "tables"))
        return {
            file.key: file
            for file in storage.list("", deep="/" in pattern or "**" in pattern)
            if wanted.fullmatch(file.key)
            and not _LITTER.search(file.key)
            and not f"{storage.url}/{file.key}".startswith(ours)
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
