import pytest

from ad_assets_tests.models.books import TUESDAY_EVENING


@pytest.fixture
def moment():
    return TUESDAY_EVENING
