"""Lets hours of waiting for reports pass at once, while all real work still takes its turn."""

import math
from contextlib import closing
from queue import Queue

from ad_assets.engine.reports.loop import ReportLoop


def skip_waits(monkeypatch, clock):
    """The clock jumps to the loop's next call whenever no call, download or publishing is under way."""

    class SkippingLoop(ReportLoop):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self._events, self._under_way = Queue(), 0

        def run(self, jobs):
            with closing(super().run(jobs)) as events:
                for event in events:
                    yield event
                    self._events.task_done()

        def _start(self, *arguments):
            self._under_way += 1
            super()._start(*arguments)

        def _settle_next(self, longest_wait):
            if self._under_way:
                self._under_way -= 1
                self._results.get()()
            elif self._events.unfinished_tasks:
                super()._settle_next(0.002)
            else:
                calls = (queue.next_at() for lane in self._lanes.values() for queue in lane.open_queues())
                clock.shift(max(min(min(calls, default=math.inf) - self._clock(), 600), 0.001))

    monkeypatch.setattr("ad_assets.sources.amazon.rounds.ReportLoop", SkippingLoop)
    monkeypatch.setattr("ad_assets.sources.amazon.reports.v1.quota.Quota.wait_turn", lambda _: None)
