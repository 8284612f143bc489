"""What is beyond the stated limits is refused by name, within a cap on memory."""

import gzip
import json
import re

import pytest

from ad_assets.engine.reports import calls
from ad_assets_tests.faults.rounds import soak

MIB = 1 << 20
MEMORY_CAP = 800 * MIB


def bomb(start, filler=b" "):
    """Two GiB, once unpacked."""
    return gzip.compress(start) + gzip.compress(filler * (8 * MIB // len(filler))) * 256


def nested(depth):
    return b'[{"campaignId": ' + b"[" * depth + b"]" * depth + b"}]"


def ever_new_keys(count):
    return json.dumps([{"campaignId": "1", f"key{index}": 1} for index in range(count)]).encode()


ZIPPED = {"Content-Encoding": "gzip"}
CASES = {
    "endless record": ("amazon.v3.download", lambda: bomb(b'[{"a": "', b"x"), {}, "16 MiB"),
    "endless blanks": ("amazon.exports.download", lambda: bomb(b"["), {}, "16 MiB"),
    "huge download": (
        "amazon.v3.download",
        lambda: bytes(2 * MIB),
        {"Content-Length": str(6 << 30)},
        "5 GiB",
    ),
    "deep file": ("amazon.v3.download", lambda: gzip.compress(nested(100_000)), {}, "recursion|nest"),
    "deep answer": ("adx.rows", lambda: b'{"rows": ' + nested(100_000) + b"}", {}, "recursion|nest"),
    "endless columns": (
        "amazon.exports.download",
        lambda: gzip.compress(ever_new_keys(20_000)),
        {},
        "columns",
    ),
    "huge answer from Amazon": ("amazon.v3.status", lambda: bomb(b"{"), ZIPPED, "MiB"),
    "huge answer from Google": ("adx.rows", lambda: bomb(b"{"), ZIPPED, "Google"),
}


@pytest.mark.parametrize("case", [case if case == "endless record" else soak(case) for case in CASES])
def test_an_answer_beyond_the_limits_is_refused_within_the_memory_cap(scene, start, case):
    route, body, headers, limit = CASES[case]
    source = route.partition(".")[0]
    scene.begin(source, **{source: {"poll_seconds": 0.002}})
    scene.sandbox.inject(route, status=200, body=body(), headers=headers)
    said = start("sync", most_memory=MEMORY_CAP).expect(1)
    assert re.search(limit, said), said
    scene.assert_recovers()


def test_pages_that_never_end_are_refused_at_the_limit(scene, monkeypatch):
    scene.begin("adx")
    monkeypatch.setattr(calls, "MOST_PAGES", 5)
    scene.sandbox.inject("adx.rows", effect="empty_page")
    assert "over 5 pages" in scene.site.fetch(fails=True)
    scene.assert_recovers()
