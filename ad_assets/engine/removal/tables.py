"""Finds and removes whole tables by their folders, so that it needs no settings that declare them."""

from collections.abc import Collection

from ad_assets.lake.lake import Lake
from ad_assets.threads import side_by_side

_PLACES = ("tables", "raw")


def stored_tables(lake: Lake, source: str) -> dict[str, list[str]]:
    """Returns the keys of all that the lake holds of a source, by table."""
    found: dict[str, list[str]] = {}
    for listed in (listed for place in _PLACES for listed in lake.storage.list(f"{place}/{source}/")):
        _, _, table, *rest = listed.key.split("/")
        if rest:
            found.setdefault(f"{source}.{table}", []).append(listed.key)
    return found


def remove_tables(lake: Lake, source: str, names: Collection[str]) -> int:
    """The archive goes first, so that no rebuild brings back half of a table. Returns the number of files."""
    keys = [key for name, keys in stored_tables(lake, source).items() if name in names for key in keys]
    for place in reversed(_PLACES):
        side_by_side(lake.storage.delete, [key for key in keys if key.startswith(place)])
    for name in names:
        for place in _PLACES:
            lake.storage.remove_folder(f"{place}/{name.replace('.', '/')}/")
    return len(keys)
