from hypothesis import given
from hypothesis import strategies as st

from ad_assets.sources.pacing import Polling

POLL_SECONDS = 5


def wait_for(polling, seconds):
    """Returns the calls that it took, and how late the report was noticed."""
    age, last_unready, calls = polling.first_wait(), 0, 1
    while age < seconds:
        age, last_unready, calls = age + polling.next_wait(age), age, calls + 1
    polling.ready(age, last_unready)
    return calls, age - seconds


def test_reports_that_take_alike_need_few_calls_after_the_first():
    polling = Polling(POLL_SECONDS)
    calls = [wait_for(polling, 62)[0] for _ in range(20)]
    assert calls == [13] + [2] * 19


@given(st.lists(st.floats(0, 3 * 3600), max_size=20))
def test_no_report_is_noticed_later_than_the_longest_pause(durations):
    polling = Polling(POLL_SECONDS)
    assert all(wait_for(polling, seconds)[1] <= 30 * POLL_SECONDS for seconds in durations)


def test_the_first_wait_shrinks_again_after_a_slow_spell():
    polling = Polling(POLL_SECONDS)
    for seconds in [3600] * 10 + [1] * 40:
        wait_for(polling, seconds)
    assert polling.first_wait() == POLL_SECONDS
