import random
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from ad_assets.engine.states import State
from ad_assets.engine.status.survey import DaySummary, Survey
from ad_assets.sandbox import World
from ad_assets_tests.site import ONE_REPORT


@pytest.fixture
def world():
    return World(networks=1, profiles=2, campaigns=1)


@pytest.mark.parametrize("longest_step", [timedelta(hours=6), timedelta(days=7)])
def test_what_the_planner_remembers_is_what_it_would_find_afresh(site, sandbox, longest_step):
    def needing_work(statuses):
        return {(s.day, s.account, s.state, s.due) for s in statuses if s.due or s.state is State.HELD}

    chance, seen = random.Random(1), set()
    with time_machine.travel(datetime(2027, 1, 28, tzinfo=UTC)) as clock:
        site.configure("adx", days=3, amazon=ONE_REPORT | {"poll_seconds": 0.002, "api": "v3"}).fetch()
        for step in range(40):
            clock.shift(chance.random() * longest_step)
            if step == 10:
                sandbox.inject("amazon.sp_campaigns", edit=lambda rows: [])
            if step == 20:
                sandbox.faults.clear()
                site.change(adx={"time_zone": "AD_EXCHANGE"})
            if step % 9 == 0:
                site.fetch()
            project = site.project
            for table in map(project.table, ("adx.revenue", "amazon.sp_campaigns")):
                survey = Survey(project.groups[table.source], table)
                afresh = list(survey.statuses())
                assert needing_work(survey.open_statuses()) == needing_work(afresh)
                for day, summary in survey.summaries().items():
                    assert summary == DaySummary.of([status for status in afresh if status.day == day]), day
                seen |= {status.state for status in afresh}
    assert seen >= {State.DUE, State.STORED, State.HELD, State.OUTDATED}
