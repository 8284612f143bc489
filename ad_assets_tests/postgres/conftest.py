import pytest

from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Folder
from ad_assets.postgres.replica import Postgres


@pytest.fixture
def lake(tmp_path):
    return Lake(Folder(tmp_path / "lake"), tmp_path / "home")


@pytest.fixture
def postgres(database, lake):
    return Postgres(lambda: database, lake)
