"""Any run can be killed or interrupted, and run again."""

import random
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict

import dagster as dg
import duckdb
import pytest

from ad_assets import project
from ad_assets.lake import query
from ad_assets_tests.faults.rounds import scaled, seeds, soak
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import RESTATED_AT_WILL

STEPS = ("adx", "appsflyer", "amazon", "ads")
ENDLESS = "SELECT max(hash(range)) FROM range(100_000_000_000)"


def steps_under_way(scratch):
    """A step has a scratch folder from its first call to the vendor until its last event is recorded."""
    return {path.suffix[1:] for path in scratch.glob("*.*") if path.is_dir()}


def time_the_steps(scene, start):
    scratch, command, seen = scene.site.project.lake.scratch, start("sync"), defaultdict(list)
    while command.running:
        for step in steps_under_way(scratch):
            seen[step].append(time.monotonic())
        time.sleep(0.01)
    command.expect(0)
    return {step: seen[step][-1] - seen[step][0] for step in STEPS}


def signal_in_step(scene, command, number, step, seconds):
    scratch = scene.site.project.lake.scratch
    wait_until(lambda: step in steps_under_way(scratch) or not command.running, 200, 0.01)
    time.sleep(seconds)
    command.send(number)
    return command.wait()


def assert_no_run_is_left_open(scene):
    with scene.site.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())


@pytest.mark.parametrize(
    ("number", "seed", "times"),
    [
        (signal.SIGKILL, 0, 2),
        *(soak(signal.SIGKILL, seed, scaled(20)) for seed in range(1, 1 + scaled(10))),
        *(soak(number, 0, scaled(8)) for number in (signal.SIGINT, signal.SIGTERM)),
    ],
)
def test_a_signal_at_a_random_moment_of_a_step_loses_nothing(scene, start, number, seed, times):
    """In twenty days some figure really falls by over a fifth. A hold would keep the old one, kill or no kill."""
    chance, landed = random.Random(seed), 0
    steps, seconds = chance.sample(STEPS, len(STEPS)), time_the_steps(scene.begin(checks=RESTATED_AT_WILL), start)
    while landed < times:
        step = steps[landed % len(steps)]
        scene.next_day()
        command = start("sync")
        status = signal_in_step(scene, command, number, step, chance.uniform(0, seconds[step]))
        assert status in (0, -number if number == signal.SIGKILL else 130), command.output
        landed += status != 0
        if number != signal.SIGKILL:
            scene.assert_no_scratch()
            assert_no_run_is_left_open(scene)
        scene.assert_recovers(scene.sync)
        assert_no_run_is_left_open(scene)


@pytest.mark.parametrize("seed", seeds(10, quick=0))
def test_a_kill_while_dagsters_home_is_first_made_leaves_it_usable(scene, start, seed):
    home = scene.begin("adx").site.project.settings.home_folder
    command = start("sync")
    wait_until(lambda: any(home.rglob("*.db")), 200, 0.002)
    time.sleep(random.Random(seed).uniform(0, 0.3))
    command.send(signal.SIGKILL)
    command.expect(-signal.SIGKILL)
    scene.assert_recovers(scene.sync)


@pytest.mark.parametrize(
    ("number", "route"),
    [
        (signal.SIGINT, "amazon.v3.download"),
        (signal.SIGTERM, "adx.rows"),
        soak(signal.SIGINT, "adx.token"),
        soak(signal.SIGINT, "adx.runs.get"),
        soak(signal.SIGTERM, "amazon.profiles"),
        soak(signal.SIGINT, "amazon.token"),
        soak(signal.SIGTERM, "amazon.v3.create"),
        soak(signal.SIGINT, "ecb"),
    ],
)
def test_an_interrupt_does_not_wait_for_a_stalled_vendor(scene, start, number, route):
    source = "adx" if route == "ecb" else route.partition(".")[0]
    scene.begin(source, **{source: {"request_timeout_seconds": 600}})
    stall = scene.sandbox.inject(route, effect="stall")
    command = start("sync")
    wait_until(lambda: stall.struck, 200)
    command.send(number)
    assert command.wait(60) == 130, command.output
    scene.assert_no_scratch()
    assert_no_run_is_left_open(scene)
    scene.assert_recovers()


INTERRUPTED_IN_CLOSE = """
import sys
from sqlalchemy.engine.default import DefaultDialect
from ad_assets.cli import main

def interrupt_once(*_):
    DefaultDialect.do_close = close
    raise KeyboardInterrupt

close, DefaultDialect.do_close = DefaultDialect.do_close, interrupt_once
sys.argv = ["ad-assets", "sync"]
main()
"""


@pytest.mark.real_clock
def test_an_interrupt_that_a_library_logs_prints_no_traceback(site):
    site.configure("adx")
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_IN_CLOSE], cwd=site.folder, capture_output=True, text=True)

    assert done.returncode == 130, done.stderr
    assert "Traceback" not in done.stderr


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_within_a_query_does_not_pass_for_its_error(site, monkeypatch, ctrl_c):
    site.configure("adx").fetch()
    glob, sent = query._Snapshot.glob, []

    def interrupt_once(*arguments, **options):
        if not sent:
            sent.append(signal.SIGINT)
            time.sleep(0.2)  # until the main thread waits; the next test is about the moments before
            ctrl_c()
            time.sleep(0.2)
        return glob(*arguments, **options)

    monkeypatch.setattr(query._Snapshot, "glob", interrupt_once)
    site.cli("sql", "FROM adx.revenue", status=130)


@pytest.mark.parametrize("head_start", [0, 0.3])
def test_an_interrupt_while_a_querys_thread_starts_stops_the_query(site, monkeypatch, head_start):
    lake, start, threads = site.configure("adx").project.lake, threading.Thread.start, []

    def start_interrupted(thread):
        threads.append(thread)
        if head_start:
            start(thread)
            time.sleep(head_start)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "start", start_interrupted)
        query.sql(lake, ENDLESS, {})
    if not head_start:
        threads[0].start()
    wait_until(lambda: not threads[0].is_alive(), 60)


def test_an_interrupt_while_duckdb_decodes_an_import_does_not_pass_for_its_error(site, monkeypatch, ctrl_c):
    def decode_slowly(*_):
        with duckdb.connect(config={"threads": 1}) as connection:
            threading.Timer(0.5, ctrl_c).start()
            connection.sql(ENDLESS).fetchall()

    monkeypatch.setattr("ad_assets.sources.adx.imports.read_import", decode_slowly)
    (file := site.folder / "report.csv").touch()
    site.configure("adx").cli("import", "adx.revenue", file, status=130)


@pytest.mark.parametrize(
    ("module", "name", "command"), [(query, "_select", ("sql", "FROM adx.revenue")), (project, "sync", ("sync",))]
)
def test_an_error_that_an_interrupt_caused_counts_as_the_interrupt(site, monkeypatch, module, name, command):
    def release_unlocked_lock(*_, **__):
        try:
            raise KeyboardInterrupt
        finally:
            threading.Lock().release()

    monkeypatch.setattr(module, name, release_unlocked_lock)
    site.configure("adx").cli(*command, status=130)


def test_an_interrupt_while_dagster_ends_a_run_leaves_it_not_open(site, monkeypatch):
    handle = dg.DagsterInstance.handle_new_event

    def interrupt_at_the_end(instance, event, **options):
        if event.dagster_event_type is dg.DagsterEventType.RUN_SUCCESS:
            raise KeyboardInterrupt
        handle(instance, event, **options)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", interrupt_at_the_end)
    site.configure("adx").cli("sync", status=130)
    with site.instance() as instance:
        assert [run.is_finished for run in instance.get_runs()] == [True]
