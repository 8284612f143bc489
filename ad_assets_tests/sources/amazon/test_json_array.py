import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.lake.conform import Rejected
from ad_assets.sources.amazon.api import json_array
from ad_assets.sources.amazon.api.records import objects

tricky_text = st.text(st.sampled_from('},{]["\\ a\n'), max_size=8)
records = st.lists(
    st.dictionaries(
        tricky_text,
        st.integers() | tricky_text | st.lists(st.dictionaries(tricky_text, tricky_text, max_size=2), max_size=3),
        max_size=3,
    ),
    max_size=12,
)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(json_array, "_CHUNK", 24)


def read(text):
    return [record for chunk in json_array.chunks(io.BytesIO(text)) for record in objects(chunk)]


@given(records, st.sampled_from([None, 1]))
def test_pieces_hold_the_arrays_records_however_it_is_spaced(array, indent):
    assert read(json.dumps(array, indent=indent).encode()) == array


@given(records, st.data())
def test_an_array_cut_anywhere_is_noticed(array, data):
    text = json.dumps(array).encode()
    with pytest.raises(Rejected):
        read(text[: data.draw(st.integers(0, len(text) - 1))])
