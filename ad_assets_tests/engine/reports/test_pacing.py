from hypothesis import given
from hypothesis import strategies as st

from ad_assets.engine.reports.pacing import PacedQueue, Polling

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


def throttled_queue(retry_after):
    queue = PacedQueue(POLL_SECONDS)
    for place in range(10):
        queue.push(place, place=place)
    queue.throttled(now=100, sent_at=100, retry_after=retry_after)
    return queue


def leaving_at(queue, now):
    left = []
    while queue.next_at() <= now:
        left.append(queue.pop(now, lambda _: True))
    return left


def test_each_place_that_comes_free_lets_one_call_through_a_throttled_queue():
    queue = throttled_queue(retry_after=0)
    assert leaving_at(queue, 100) == []
    queue.let_one_pass()
    queue.let_one_pass()
    assert leaving_at(queue, 100) == [0, 1]


def test_a_free_place_does_not_cut_short_a_wait_that_the_vendor_asked_for():
    queue = throttled_queue(retry_after=60)
    queue.let_one_pass()
    assert leaving_at(queue, 159) == []
    assert leaving_at(queue, 160) == [0]
