"""Runs that race each other, and queries that race a run."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from ad_assets.days import today
from ad_assets.lake.query import View, sql
from ad_assets_tests.faults.rounds import seeds, soak
from ad_assets_tests.site import ago


@pytest.mark.parametrize(
    ("any_lake", "sources"),
    [("folder", ["amazon"]), soak("s3", ["amazon"]), soak("folder", []), soak("s3", [])],
    indirect=["any_lake"],
    ids=["folder-amazon", "s3-amazon", "folder-all", "s3-all"],
)
def test_three_syncs_of_the_same_days_all_succeed(scene, start, any_lake, sources):
    scene.begin(*sources, **any_lake)
    for command in [start("sync", "--from", scene.site.settings["start_date"]) for _ in range(3)]:
        command.expect(0)
    scene.assert_true()
    scene.assert_recovers(scene.sync)


@pytest.mark.parametrize("seed", seeds(3, quick=0))
def test_three_syncs_of_overlapping_days_all_succeed(scene, start, seed):
    """They share one stored report at Google, whose dates each of them changes."""
    scene.begin("adx")
    scene.sandbox.behaviour.latency_seconds = random.Random(seed).uniform(0, 0.2)
    for command in [start("sync", "--from", ago(days)) for days in (1, 2, 3)]:
        command.expect(0)
    scene.assert_recovers(scene.sync)


@pytest.mark.parametrize("any_lake", ["folder", "s3"], indirect=True)
def test_runs_for_different_accounts_keep_each_others_rows(scene, any_lake):
    scene.begin("adx", **any_lake)
    with ThreadPoolExecutor() as pool:
        codes = scene.site.settings["adx"]["network_codes"]
        list(pool.map(lambda code: scene.site.fetch(accounts=[code]), codes))
    scene.assert_true()


@pytest.mark.parametrize(
    ("any_lake", "rewrites"), [("folder", 4), soak("folder", 60), soak("s3", 30)], indirect=["any_lake"]
)
def test_a_query_sees_whole_days_while_their_files_are_replaced(scene, any_lake, rewrites):
    name = "appsflyer.cost_geo"
    scene.begin("appsflyer", **any_lake).site.fetch()
    project, days, whole, seen = scene.site.project, [ago(1), today()], set(), Counter()

    def note_the_truth():
        for day in days:
            totals = scene.sandbox.truth(name, day).values()
            whole.add((day, sum(t.rows for t in totals), sum(t.sums["cost"] for t in totals)))

    def rewrite():
        for number in range(2, 2 + rewrites):
            scene.sandbox.deliver(today(), number, reports=["cost_geo"])
            note_the_truth()
            scene.site.fetch(name)

    note_the_truth()
    views = {name: View(project.table(name), days)}
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(rewrite)
        while not writer.done():
            rows = sql(project.lake, f"SELECT date, count(*), sum(cost) FROM {name} GROUP BY date", views)
            assert rows.num_rows == len(days)
            seen.update(tuple(row.values()) for row in rows.to_pylist())
        writer.result()
    assert seen and seen.keys() <= whole
