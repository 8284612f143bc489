import random
from datetime import UTC, datetime, timedelta

import time_machine

from ad_assets.engine.states import State
from ad_assets.engine.survey import Survey
from ad_assets_tests.site import ONE_REPORT


def test_what_the_planner_remembers_is_what_it_would_find_afresh(site, sandbox):
    def needing_work(cells):
        return {
            (cell.day, cell.account, cell.state, cell.due) for cell in cells if cell.due or cell.state is State.HELD
        }

    chance, seen = random.Random(1), set()
    with time_machine.travel(datetime(2027, 1, 28, tzinfo=UTC)) as clock:
        site.configure("adx", days=3, amazon=ONE_REPORT | {"poll_seconds": 0.002}).fetch()
        for step in range(60):
            clock.shift(timedelta(hours=chance.uniform(0, 6)))
            if step == 20:
                sandbox.inject("amazon.sp_campaigns", edit=lambda rows: [])
            if step == 40:
                sandbox.faults.clear()
                site.change(adx={"time_zone": "AD_EXCHANGE"})
            if step % 9 == 0:
                site.fetch()
            project = site.project
            for table in map(project.table, ("adx.revenue", "amazon.sp_campaigns")):
                source = project.sources[table.source]
                afresh = needing_work(Survey(source, table).statuses())
                assert needing_work(Survey(source, table).open_statuses()) == afresh
                seen |= {state for _, _, state, _ in afresh}
    assert seen >= {State.DUE, State.STORED, State.HELD, State.OUTDATED}
