import pytest
import time_machine

from ad_assets_tests.models.books import TUESDAY_EVENING


@pytest.fixture
def clock():
    with time_machine.travel(TUESDAY_EVENING, tick=True) as traveller:
        yield traveller
