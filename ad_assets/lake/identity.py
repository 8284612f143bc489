"""The lake's id, by which Postgres knows whose copy it is. It moves with the lake, and outlives `state/`."""

import uuid

from ad_assets.lake.lake import retry_on_change
from ad_assets.lake.storage import ABSENT, Storage

_KEY = "id"


def read_id(storage: Storage) -> str | None:
    """Returns None until a writer has needed an id."""
    opened = storage.open(_KEY)
    return opened.file.read().decode(errors="replace").strip() if opened else None


@retry_on_change
def ensure_id(storage: Storage) -> str:
    if (lake_id := read_id(storage)) is None:
        lake_id = uuid.uuid4().hex
        storage.put(_KEY, f"{lake_id}\n".encode(), expect=ABSENT)
    return lake_id
