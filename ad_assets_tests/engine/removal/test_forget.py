import random
import shutil
import signal
import time

import pytest

from ad_assets.days import DAY, today
from ad_assets.engine.removal import accounts
from ad_assets.sandbox import World
from ad_assets_tests.engine.removal.traces import traces
from ad_assets_tests.faults.rounds import soak
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.site import ago

TABLES = {"adx.revenue": "network_code", "amazon.sp_campaigns": "profile_id", "appsflyer.cost_channel": "app_id"}
WORDS = ["Kelp Holdings", "Kelp crisps", "Kelp Media", "Tiny Tycoon | Installs"]


@pytest.fixture
def world():
    """The client has one marketplace of an advertiser account whose other one stays."""
    world = World(networks=2, profiles=2, logins=1, apps=2, geos=1, campaigns=1, portfolios=1)
    world.profiles[1].name, world.networks[1].name = "Kelp Holdings", "Kelp Media"
    for campaign in world.profiles[1].campaigns:
        campaign.name = "Kelp crisps"
    return world


@pytest.fixture
def ids(world):
    return {"amazon": [world.profiles[1].id], "adx": [world.networks[1].code], "appsflyer": [world.apps[1].id]}


def load(site, clock, ids, **more):
    """Two days' syncs, so that there is a history, with v1's shared reports and v3's own."""
    amazon = {"reports": ["sp_campaigns"], "snapshots": ["campaigns"], "api": "v1"}
    clients = {"kelp": {"name": "Kelp Holdings", **ids}}
    site.configure(
        "adx", "appsflyer", days=2, amazon=amazon, clients=clients, postgres={"url": "env:DATABASE_URL"}, **more
    )
    site.sandbox.deliver(today(), reports=["cost_channel"])
    site.fetch()
    clock.shift(DAY)
    site.sandbox.deliver(today(), reports=["cost_channel"])
    site.change(amazon={"api": "auto"}).cli("sync")


def others(site, ids):
    gone = ", ".join(f"'{each}'" for of_source in ids.values() for each in of_source)
    queries = [f"FROM {name} WHERE {column} NOT IN ({gone})" for name, column in TABLES.items()]
    queries += [
        f"FROM ads.restatements WHERE account_id NOT IN ('', {gone})",
        f"FROM ads.spend WHERE account_id NOT IN ({gone})",
    ]
    return [site.sql(f"{query} ORDER BY ALL") for query in queries]


def assert_gone(site, postgres_server, database):
    assert traces(site, WORDS) == []
    dump = postgres_server.dump(database)
    assert [line for line in dump.splitlines() if any(word in line for word in [*WORDS, "kelp"])] == []


@pytest.mark.parametrize("on_s3", [False, soak(True)])
def test_no_byte_of_a_client_is_left_after_a_failed_attempt_a_sync_and_a_rebuild(
    site, clock, ids, postgres_server, database, monkeypatch, request, on_s3
):
    load(site, clock, ids, **request.getfixturevalue("s3_server").lake_settings() if on_s3 else {})
    site.cli("close", "2027-01", "--allow-incomplete", "--output", site.folder / "close.xlsx")
    kept, before = others(site, ids), traces(site, WORDS)
    assert all(kept) and {"raw", "tables", "state"} <= {key.partition("/")[0] for key in before}
    site.cli("forget", "--client", "kelp", "--dry-run")
    assert "--yes" in site.cli("forget", "--client", "kelp", status=2).stderr
    assert traces(site, WORDS) == before

    with monkeypatch.context() as midway:
        midway.setattr(accounts, "rewrite_day", lambda *_, **__: signal.default_int_handler(2, None))
        site.cli("forget", "--client", "kelp", "--yes", status=130)
    receipt = site.cli("forget", "--client", "kelp", "--yes").stdout

    assert site.settings["appsflyer"]["source"] in receipt
    assert others(site, ids) == kept
    assert_gone(site, postgres_server, database)
    assert_level(database, site.project.lake, map(site.project.table, [*TABLES, "ads.spend", "ads.daily"]))
    for listed in site.project.lake.storage.list("tables/"):
        site.project.lake.storage.delete(listed.key)
    site.cli("rebuild")
    assert others(site, ids) == kept
    clock.shift(DAY)
    site.sandbox.deliver(today(), reports=["cost_channel"])
    site.change(amazon={"api": "v1"}).cli("sync")
    assert_gone(site, postgres_server, database)
    assert site.value(f"SELECT complete FROM ads.daily WHERE date = '{ago(2)}'")


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(8))
def test_a_killed_forget_is_finished_by_running_it_again(site, clock, ids, postgres_server, database, start, seed):
    load(site, clock, ids)
    kept, command = others(site, ids), start("forget", "--client", "kelp", "--yes")
    while command.running and not (site.lake / "raw/forgotten.json").exists():
        time.sleep(0.005)
    time.sleep(random.Random(seed).uniform(0, 1.5) ** 2)
    command.send(signal.SIGKILL)
    command.wait()
    site.cli("forget", "--client", "kelp", "--yes")

    assert others(site, ids) == kept
    assert_gone(site, postgres_server, database)


def test_an_account_comes_back_only_when_it_is_asked_for(site, world):
    code = world.networks[1].code
    site.configure("adx", days=2).fetch()
    assert f"Did you mean {code}" in site.cli("forget", "--account", code[:-1], "--yes", status=2).stderr
    site.cli("forget", "--account", code, "--yes")
    site.fetch(days=[ago(2)])
    assert site.sql("SELECT DISTINCT network_code FROM adx.revenue") == [{"network_code": world.networks[0].code}]

    site.cli("forget", "--account", f"adx:{code}", "--allow-again")
    site.fetch()
    site.assert_true("adx.revenue")


def test_an_account_of_another_source_with_the_same_id_stays(site, world, database):
    code = world.networks[0].code = world.profiles[0].id
    amazon = {"reports": ["sp_campaigns"], "snapshots": []}
    site.configure("adx", days=1, amazon=amazon, postgres={"url": "env:DATABASE_URL"}).fetch()
    schemas = query(database, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'amazon%' ORDER BY 1")
    rows = site.sql("FROM amazon.sp_campaigns ORDER BY ALL")
    assert any(name.endswith(code) for (name,) in schemas)

    assert f"adx:{code} or amazon:{code}" in site.cli("forget", "--account", code, "--yes", status=2).stderr
    site.cli("forget", "--account", f"adx:{code}", "--yes")
    assert query(database, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'amazon%' ORDER BY 1") == schemas
    assert site.sql("FROM amazon.sp_campaigns ORDER BY ALL") == rows != []
    assert site.sql(f"FROM adx.revenue WHERE network_code = '{code}'") == []


@pytest.mark.parametrize("key", ["raw/closes/replaced/2026-12.parquet", "raw/state/disputed/adx.json"])
def test_a_folder_of_the_archive_does_not_pass_for_a_source(site, key):
    storage = site.configure("adx").project.lake.storage
    storage.put(key, b"{}")

    assert "The lake has nothing of" in site.cli("forget", "--table", key.split("/")[1], "--yes", status=2).stderr
    assert storage.list(key)


@pytest.mark.soak
def test_a_forgotten_import_leaves_the_days_as_they_were(site, world, database):
    def stored():
        project = site.project
        assert_level(database, project.lake, [project.table("adx.revenue"), project.table("ads.daily")])
        queries = (
            "FROM adx.revenue",
            "FROM ads.revenue",
            "FROM ads.daily",
            "FROM ads.restatements WHERE table_name = 'adx.revenue'",
        )
        ledgers = project.lake.ledgers(project.table("adx.revenue"))
        return [site.sql(f"{query} ORDER BY ALL") for query in queries], ledgers

    network = world.networks[0]
    site.configure("adx", days=2, postgres={"url": "env:DATABASE_URL"}).cli("sync")
    before = stored()
    export = site.folder / "export.csv"
    export.write_text(f"Date,Site,Ad Exchange revenue\n{ago(3)},kelp.example,4000\n{ago(2)},kelp.example,4500\n")
    flags = ("--account", network.code, "--currency", network.currency, "--time-zone", network.time_zone, "--replace")
    site.cli("import", "adx.revenue", export, *flags)
    assert site.value("SELECT sum(revenue) FROM adx.revenue WHERE site = 'kelp.example'") == 8500
    (line,) = [line for line in site.cli("import", "--list").stdout.splitlines() if "export.csv" in line]

    site.cli("forget", "--import", line.split()[0], "--yes")
    assert stored() == before
    assert traces(site, ["kelp.example"]) == []
    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild")
    assert stored() == before
