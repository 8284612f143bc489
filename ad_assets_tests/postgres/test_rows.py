"""Only the rows that differ are written."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.postgres import replica, rows
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.postgres.shop import FIRST, SALES, SECOND, publish

PLACES = [(day, account) for day in (FIRST, SECOND) for account in "12"]
answers = st.dictionaries(st.sampled_from(PLACES), st.lists(st.integers(0, 2), max_size=5), min_size=1)


def held(database):
    """By the place and the transaction of each row."""
    found = query(database, "SELECT ctid::text || xmin, date, account, units FROM shop.sales")
    return {version: tuple(row) for version, *row in found}


@pytest.mark.parametrize("days_are_large", [False, True])
@settings(max_examples=25)
@given(answers)
def test_rows_that_stay_are_not_written_again_twins_included(
    postgres, database, lake, monkeypatch, days_are_large, answer
):
    if days_are_large:
        monkeypatch.setattr(replica, "_ROWS_TOGETHER", 1)
        monkeypatch.setattr(rows, "_ROWS_IN_MEMORY", 1)
    postgres.replicate([SALES], [])
    before = held(database)
    wanted = Counter(row for row in before.values() if row[:2] not in answer)
    for (day, account), units in answer.items():
        publish(lake, day, account, accepted=True, units=units)
        wanted.update((day, account, each) for each in units)
    postgres.replicate([SALES], [])

    after = held(database)
    assert Counter(after.values()) == wanted
    assert Counter(after[version] for version in after.keys() - before.keys()) == wanted - Counter(before.values())


def test_rows_from_before_the_hashes_are_replaced_and_a_users_unique_index_is_no_obstacle(postgres, database, lake):
    publish(lake, name=["a", "b"], units=[1, 2])
    postgres.replicate([SALES], [])
    query(database, "ALTER TABLE shop.sales DROP row_hash; CREATE UNIQUE INDEX ON shop.sales (date, name)")
    for units in ([1, 3], [1, 4]):
        publish(lake, name=["a", "b"], units=units)
        postgres.replicate([SALES], [])
        assert query(database, "SELECT units FROM shop.sales ORDER BY name") == [(each,) for each in units]
