"""Our own Dagster home stays small and can be erased. A host's is left alone."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import dagster as dg
import pytest

from ad_assets.days import DAY, between
from ad_assets.orchestration import retention
from ad_assets.orchestration.instance import erase_history, open_instance, prepare_home
from ad_assets.orchestration.names import asset_key
from ad_assets.orchestration.storage import EVENTS, HomeEventLog
from ad_assets.sandbox import World
from ad_assets_tests.orchestration.deployment import QUIET, Deployment, spoil, without
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS = "amazon.sp_campaigns"
NAME = "Acme Winter Sale"
FIRST_YAML = "# Written once by ad_assets, and yours to change.\ntelemetry:\n  enabled: false\n"


def home_of(site):
    return site.project.settings.home_folder


def count_events(site):
    with closing(sqlite3.connect(home_of(site) / EVENTS)) as database:
        return database.execute("SELECT count(*) FROM event_logs").fetchone()[0]


def files_with(site, text):
    return [path.name for path in home_of(site).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def run_in_stock_home(site, step, yaml=None):
    """Leaves a materialization with a preview, as version 0.1 did."""
    home_of(site).mkdir(exist_ok=True)
    if yaml:
        (home_of(site) / "dagster.yaml").write_text(yaml)

    @dg.op(name=step)
    def record(context):
        context.log.info(f"Fetched {NAME}")
        metadata = {"origin": "raw/amazon", "preview": [{"campaign_name": NAME}]}
        context.log_event(dg.AssetMaterialization(asset_key(CAMPAIGNS), partition=str(ago(1)), metadata=metadata))

    with site.instance() as instance:
        job = dg.GraphDefinition(f"{step}_job", node_defs=[record]).to_job()
        return job.execute_in_process(QUIET, instance).run_id


def shown(dagster):
    """Worked out afresh, not from Dagster's cache."""
    dagster.instance.wipe_asset_cached_status([asset_key(CAMPAIGNS)])
    return dagster.days(CAMPAIGNS), [dagster.checks(CAMPAIGNS, check) for check in ("header", "continuity")]


@pytest.mark.parametrize("limit", ["age", "size"])
def test_pruning_leaves_each_days_colour_figures_and_checks(site, sandbox, clock, monkeypatch, limit):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=3))
    first = dagster.materialize([CAMPAIGNS], ago(3), ago(0))
    dagster.materialize([CAMPAIGNS], ago(3), ago(0))
    sandbox.inject(CAMPAIGNS, edit=spoil(ago(1)))
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    dagster.materialize([CAMPAIGNS], ago(2), ago(1))
    day, (colours, checks), events = ago(3), shown(dagster), count_events(site)
    figures = dagster.metadata(CAMPAIGNS, day)
    assert colours["red"] == [ago(1)] and checks[1]["failed"] == [ago(2)]

    if limit == "age":
        clock.shift(31 * DAY)
    else:
        monkeypatch.setattr(retention, "KEPT_EVENTS", 5)
    with open_instance(site.project):
        pass
    after, checks_after = shown(dagster)
    assert ({colour: after[colour] for colour in colours}, checks_after) == (colours, checks)
    assert dagster.metadata(CAMPAIGNS, day) == figures
    assert count_events(site) < events / 3
    assert not dagster.instance.has_run(first.run_id)


def test_erasing_leaves_no_name_in_an_old_home_and_the_next_sync_restores_the_record(site, sandbox):
    site.configure(amazon=ONE_REPORT, days=2).fetch()
    run_in_stock_home(site, "ad_assets_amazon_sync", FIRST_YAML)
    dagster = Deployment(site)
    assert isinstance(dagster.instance.event_log_storage, HomeEventLog)
    assert dagster.days(CAMPAIGNS)["green"] == [ago(1)]

    def name_for_a_count(rows):
        for row in rows:
            row["clicks"] = NAME

    sandbox.inject(CAMPAIGNS, edit=name_for_a_count)
    assert NAME in site.cli("sync", CAMPAIGNS, "--from", ago(2), "--to", ago(2), status=1).stderr
    assert files_with(site, NAME)
    for _ in range(2):
        with open_instance(site.project) as instance:
            assert erase_history(instance)
        assert not files_with(site, NAME)

    sandbox.faults.clear()
    site.cli("sync", CAMPAIGNS)
    days = between(ago(2), ago(0))
    assert shown(dagster) == ({"green": days}, [{"succeeded": days}] * 2)


@pytest.mark.parametrize("yaml", [None, FIRST_YAML, "telemetry: {enabled: false}\n"])
def test_a_hosts_instance_is_neither_changed_nor_pruned(site, clock, yaml):
    site.configure("adx", days=1)
    os.environ["DAGSTER_HOME"] = str(site.folder / "theirs")
    run_id = run_in_stock_home(site, "their_step", yaml)
    clock.shift(99 * DAY)
    with open_instance(site.project) as instance:
        assert not isinstance(instance.event_log_storage, HomeEventLog)
        assert not erase_history(instance)
        assert any(NAME in entry.user_message for entry in instance.all_logs(run_id))


def test_our_home_is_a_hosts_once_the_host_has_run_in_it(site, clock):
    dagster = Deployment(site.configure("adx", days=1))

    @dg.asset
    def theirs() -> None:
        pass

    runs = [dg.materialize([theirs], QUIET, dagster.instance).run_id for _ in range(2)]
    clock.shift(99 * DAY)
    with open_instance(site.project) as instance:
        assert all(map(instance.has_run, runs)) and not erase_history(instance)


@pytest.mark.parametrize("folder", ["Q4%20ads", "why?"])
def test_a_home_may_have_any_name(site, folder):
    site.configure("adx", days=0, home=f"{folder}/home").cli("sync", "adx")
    assert Deployment(site).days("adx.revenue") == {"green": [ago(0)]}
    assert {path.name for path in site.folder.iterdir()} == {"ad_assets.toml", "lake", folder}


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("world", [World(networks=1, profiles=60, apps=1, geos=1)])
def test_two_years_of_sixty_profiles_would_fit_in_a_gigabyte(site, clock, monkeypatch):
    """It measures one report over some days, and scales that to all tables. `pytest -s` prints the rates."""
    groups = site.configure("adx", "appsflyer", "amazon").project.groups.values()
    tables = sum(table.partitioned and not table.sql for group in groups for table in group.tables)
    site.configure(amazon=ONE_REPORT, days=31).cli("sync", CAMPAIGNS)

    def size(pattern):
        for path in home_of(site).rglob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                database.execute("VACUUM")
        return sum(path.stat().st_size for path in home_of(site).rglob(pattern))

    first, events, days = size("*.db"), count_events(site), 3
    for _ in range(3 * days):  # the profiles' days close at different hours
        clock.shift(DAY / 3)
        site.cli("sync", CAMPAIGNS)
    grown, events = size("*.db") - first, count_events(site) - events
    recent = grown / events * (retention.KEPT_EVENTS + events / days * tables)
    monkeypatch.setattr(retention, "KEPT_EVENTS", 0)
    retention.prune(home_of(site))
    with closing(sqlite3.connect(home_of(site) / EVENTS)) as database:
        query = """
            SELECT (SELECT sum(length(event)) FROM event_logs WHERE asset_key = ?1),
                (SELECT sum(length(evaluation_event)) FROM asset_check_executions WHERE asset_key = ?1)
        """
        text = sum(database.execute(query, [asset_key(CAMPAIGNS).to_string()]).fetchone())
    with closing(sqlite3.connect(home_of(site) / "ledgers.sqlite")) as database:
        query = "SELECT sum(length(content)) FROM derived WHERE place LIKE ?"
        (cached,) = database.execute(query, [f"%/{CAMPAIGNS}"]).fetchone()
    stored = len(site.project.lake.files(site.project.table(CAMPAIGNS)))
    standing, cache = 1.5 * text / stored, 1.5 * cached / stored  # pages and indexes add half
    total = recent + (standing + cache) * tables * 730
    print(f"{tables} tables, {events / days:.0f} events a day of {grown / events:.0f} B; for a table's day")
    print(f"{standing:.0f} B in Dagster and {cache:.0f} B of cache; {recent / 1e6:.0f} MB recent, {total / 1e6:.0f} MB")
    assert total < 1e9


_INTERRUPTED_WHILE_CLOSING = """
import contextlib, dagster
with dagster.DagsterInstance.get().event_log_storage.index_connection() as connection:
    engine = connection.engine
def interrupt(_):
    raise KeyboardInterrupt
engine.dialect.do_close = interrupt
with contextlib.suppress(KeyboardInterrupt):
    engine.dispose()
    print("No interrupt came.")
"""


def test_dagsters_own_processes_print_no_traceback_for_an_interrupt_while_a_connection_closes(tmp_path):
    prepare_home(tmp_path)
    environment = os.environ | {"DAGSTER_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", _INTERRUPTED_WHILE_CLOSING], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
