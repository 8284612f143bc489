"""Postgres as a cloud runs it: no superuser, logins that take turns, few connections, and clients who log in."""

import os
import re
import uuid
from datetime import timedelta
from pathlib import Path

import pytest

from ad_assets.postgres.replica import Postgres
from ad_assets.sandbox import World
from ad_assets_tests.models.books import catch_up
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.postgres.shop import FIRST, RETURNS, SALES, WIDER, publish
from ad_assets_tests.servers import POSTGRES_PASSWORD
from ad_assets_tests.site import ONE_REPORT

MANUAL = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/postgres.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture
def world():
    return World(profiles=2)


@pytest.fixture
def suffix():
    """Roles belong to the whole server, which other tests use too."""
    return uuid.uuid4().hex[:8]


def login(database, role, options=""):
    query(database, f"CREATE ROLE {role} LOGIN PASSWORD 'change-me' {options}")
    return as_role(database, role)


def as_role(database, role):
    return database.replace(f"postgres:{POSTGRES_PASSWORD}", f"{role}:change-me")


def test_an_admin_serves_a_client_as_the_manual_says_and_the_client_learns_of_no_other(site, sandbox, database, suffix):
    admin = login(database, f"admin_{suffix}", "CREATEROLE")
    query(database, f"ALTER DATABASE {database.rpartition('/')[2]} OWNER TO admin_{suffix}")

    def follow(words):
        (block,) = [each for each in MANUAL if words in each]
        block = re.sub(r"\b(ad_assets|analyst|bi_7f3a)\b", rf"\1_{suffix}", block)
        query(admin, block.replace("analytics", database.rpartition("/")[2]))

    follow("CREATE ROLE ad_assets")
    os.environ["DATABASE_URL"] = as_role(database, f"ad_assets_{suffix}")
    own, other = sandbox.world.profiles
    clients = {"acme": {"amazon": [own.id], "postgres_role": f"bi_7f3a_{suffix}"}, "rival": {"amazon": [other.id]}}
    catch_up(site.configure(days=1, amazon=ONE_REPORT, clients=clients, postgres={"url": "env:DATABASE_URL"}))
    query(database, "ALTER TABLE ads.spend ADD our_margin numeric DEFAULT 0.3")
    site.change(postgres={"named_schemas": False}).cli("sync", "ads")
    login(admin, f"analyst_{suffix}")
    follow("TO analyst")
    follow("TO bi_7f3a")

    client = as_role(database, f"bi_7f3a_{suffix}")
    assert query(client, "SELECT DISTINCT account_id FROM client.spend") == [(own.id,)]
    assert query(client, "SELECT DISTINCT client FROM client.client_daily") == [("acme",)]
    assert query(login(database, f"tom_{suffix}", f"IN ROLE bi_7f3a_{suffix}"), "TABLE client.spend")
    assert not query(client, "SELECT FROM information_schema.columns WHERE column_name = 'our_margin'")
    catalogue = "SELECT nspname::text FROM pg_namespace UNION ALL SELECT definition FROM pg_views"
    assert not re.search(f"rival|{other.id}", str(query(client, catalogue)))

    del clients["acme"]["postgres_role"]
    site.change(clients=clients).cli("sync", "ads")
    assert query(client, "TABLE client.spend") == []


@pytest.mark.parametrize("first", [0, 1])
def test_logins_that_take_turns_share_the_copy(database, lake, suffix, first):
    name = f"loader_{suffix}"
    urls = [login(database, name), login(database, f"{name}_clone", f"IN ROLE {name}")]
    query(database, f"GRANT CREATE ON DATABASE {database.rpartition('/')[2]} TO {name}")
    publish(lake, table=RETURNS, units=[2])
    for turn, tables in enumerate(([SALES], [WIDER, RETURNS], [SALES, RETURNS]), first):
        publish(lake, FIRST + timedelta(turn), units=[turn])
        assert Postgres(lambda url=urls[turn % 2]: url, lake).replicate(tables, []) == []
    assert_level(database, lake, [SALES, RETURNS])
    assert query(database, "SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'shop'") == [(name,)]


@pytest.mark.parametrize("limit", [1, 2])
def test_a_role_with_few_connections_copies_everything(database, lake, suffix, limit, monkeypatch):
    monkeypatch.setattr("ad_assets.postgres.replica._DAYS_TOGETHER", 1)
    url = login(database, f"loader_{suffix}", f"CONNECTION LIMIT {limit}")
    query(database, f"GRANT CREATE ON DATABASE {database.rpartition('/')[2]} TO loader_{suffix}")
    for number in range(9):
        publish(lake, FIRST + timedelta(number), units=[number])
    assert Postgres(lambda: url, lake).replicate([SALES], []) == []
    assert_level(database, lake, [SALES])
