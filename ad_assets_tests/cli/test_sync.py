"""The sandbox's data on its way to S3 and Postgres."""

import json
import os
import uuid

import psycopg
import pytest

import ad_assets
from ad_assets.sandbox import World
from ad_assets_tests.postgres.copies import assert_level, in_lake, in_postgres, query
from ad_assets_tests.site import ONE_REPORT, ago

POSTGRES = {"url": "env:DATABASE_URL"}


def vendor_calls(sandbox):
    return [call.route for call in sandbox.requests]


@pytest.mark.parametrize("world", [World(networks=1, profiles=1, logins=1)])
@pytest.mark.soak
def test_every_table_has_the_same_rows_on_s3_and_in_postgres(site, sandbox, s3_server, database):
    sandbox.deliver(ago(1))
    site.configure("adx", "appsflyer", "amazon", days=2, postgres=POSTGRES, **s3_server.lake_settings())
    site.fetch()
    site.fetch("ads")
    project = site.project
    tables = [table for source in project.groups.values() for table in source.tables if not table.sql]
    filled = [table for table in tables if in_lake(project.lake, table)]
    assert {"amazon.sd_targeting", "appsflyer.cost_geo", "adx.totals", "ads.daily"} <= {table.name for table in filled}
    assert_level(database, project.lake, filled)
    assert not site.lake.exists()


@pytest.mark.soak
def test_sync_sql_and_read_work_with_the_lake_on_s3_and_every_secret_in_secrets_manager(
    site, sandbox, s3_server, database
):
    os.environ["AWS_ENDPOINT_URL_SECRETS_MANAGER"] = s3_server.url
    keys = json.dumps({"aws_access_key_id": "LAKE", "aws_secret_access_key": "secret-of-the-lake"})
    adx_key = os.environ.pop(sandbox.settings()["adx"]["credentials"].removeprefix("env:"))
    site.configure(days=3, adx={"credentials": s3_server.new_secret(adx_key)}, **s3_server.lake_settings())
    site.change(postgres={"url": s3_server.new_secret(database)}, s3={"credentials": s3_server.new_secret(keys)})
    site.cli("sync")
    site.assert_true("adx.revenue")
    truth = sum(totals.sums["revenue"] for totals in sandbox.truth("adx.revenue", ago(2)).values())
    assert ad_assets.read("adx.revenue", ago(2), ago(2))["revenue"].sum() == pytest.approx(float(truth))
    assert query(database, "SELECT sum(revenue) FROM adx.revenue WHERE date = %s", [ago(2)]) == [(truth,)]
    assert "Nothing is due" in site.cli("sync").stderr


def test_appsflyers_bucket_is_only_read_and_only_with_its_own_keys(site, sandbox, s3_server, tmp_path):
    sandbox.deliver(ago(1))
    bucket = s3_server.new_bucket()
    s3_server.upload(tmp_path / "vendors/appsflyer", bucket, "exports")
    os.environ["THEIRS"] = json.dumps({"aws_access_key_id": "THEIRS", "aws_secret_access_key": "their-key"})
    own_keys = {"endpoint_url": s3_server.url, "credentials": "env:THEIRS"}
    appsflyer = {"source": f"s3://{bucket}/exports", "s3": own_keys}
    site.configure(days=3, appsflyer=appsflyer, **s3_server.lake_settings())
    with s3_server.recording() as requests:
        site.fetch()
    site.assert_true("appsflyer.cost_geo")
    assert {(each.method, each.key_id) for each in requests if each.bucket == bucket} == {("GET", "THEIRS")}
    assert {each.key_id for each in requests if each.bucket != bucket} == {"testing"}


def test_while_postgres_is_down_the_lake_is_published_and_the_next_run_asks_no_vendor(
    site, sandbox, postgres_server, database
):
    site.configure("adx", days=3, postgres=POSTGRES)
    postgres_server.stop()
    try:
        failed = site.cli("sync", status=1)
    finally:
        postgres_server.start()
    assert "Postgres is unreachable" in failed.stderr
    site.assert_true("adx.revenue")
    sandbox.requests.clear()
    site.cli("sync")
    project = site.project
    assert_level(database, project.lake, map(project.table, ["adx.revenue", "ads.revenue", "ads.daily"]))
    assert vendor_calls(sandbox) == []


def test_restatement_reaches_postgres(site, sandbox, database):
    site.configure(
        days=3, amazon=ONE_REPORT, postgres=POSTGRES, checks={"largest_fall": 1, "price_factor": 10**6}
    ).fetch()
    sandbox.inject("amazon.sp_campaigns", edit=lambda rows: [row | {"cost": 1.5} for row in rows])
    site.fetch("amazon.sp_campaigns", days=[ago(2)])
    site.fetch("ads")
    assert query(database, "SELECT DISTINCT cost FROM amazon.sp_campaigns WHERE date = %s", [ago(2)]) == [(1.5,)]
    restatements = site.project.table("ads.restatements")
    assert in_postgres(database, restatements) == in_lake(site.project.lake, restatements) != {}


def test_role_granted_one_profiles_schema_sees_that_client_alone_also_after_a_rename(site, sandbox, database):
    profile = sandbox.world.profiles[0]
    profile.name = "Max Technology"
    amazon = {"reports": ["sp_ad_groups"], "snapshots": ["campaigns"]}
    site.configure(days=3, amazon=amazon, postgres=POSTGRES).fetch()
    schema, role = f"amazon_advertising__max_technology_{profile.id}", f"client_{uuid.uuid4().hex}"
    query(database, f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA {schema} TO {role}")
    query(database, f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}")
    profile.name = "Minimal Technology"
    site.fetch()

    views = {}
    for name, view in query(database, "SELECT schemaname, viewname FROM pg_views WHERE schemaname ^@ 'amaz'"):
        views.setdefault(name, set()).add(view)
    assert views.pop("amazon_advertising") == {"profiles"}
    assert len(views) == len(sandbox.world.profiles)
    assert views[schema] == {"sponsored_products_report__ad_groups", "portfolios", "campaigns_snapshot"}
    assert ("Minimal Technology",) in query(database, "SELECT account_name FROM amazon_advertising.profiles")
    with psycopg.connect(database, autocommit=True) as client:
        client.execute(f"SET ROLE {role}")
        for view in views.pop(schema):
            seen = client.execute(f"SELECT DISTINCT profile_id FROM {schema}.{view}").fetchall()
            assert seen == [(str(profile.id),)]
        others = [f"{name}.portfolios" for name in views]
        for other in ["amazon.sp_ad_groups", "amazon_advertising.profiles", "ad_assets.schemas", *others]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                client.execute(f"TABLE {other}")


@pytest.mark.soak
def test_users_own_table_fails_sync_and_doctor_and_keeps_its_rows_while_the_rest_is_copied(site, database):
    query(database, f"CREATE SCHEMA adx; CREATE TABLE adx.revenue AS SELECT date '{ago(2)}' AS date, 42 AS revenue")
    site.configure("adx", days=3, postgres=POSTGRES)
    cause = "Postgres holds adx.revenue that ad_assets did not make"
    assert cause in site.cli("doctor", status=1).stdout
    for _ in range(2):  # also when nothing is due
        assert cause in site.cli("sync", status=1).stderr
    assert query(database, "TABLE adx.revenue") == [(ago(2), 42)]
    project = site.project
    assert_level(database, project.lake, [project.table("ads.revenue")])


def test_a_sync_ends_with_one_line_for_each_account_and_its_cost_once(site, sandbox):
    site.configure(days=2, amazon={"reports": ["sp_campaigns", "sp_ad_groups", "sd_campaigns"], "snapshots": []})
    lines = site.cli("sync").stdout.splitlines()[2:]

    assert len(lines) == len(sandbox.world.profiles)
    for profile in sandbox.world.profiles:
        truths = [
            sandbox.truth(f"amazon.{product}_campaigns", ago(back)) for product in ("sp", "sd") for back in range(3)
        ]
        cost = sum(truth[profile.id].sums["cost"] for truth in truths if profile.id in truth)
        (line,) = [line for line in lines if f"{profile.id} {profile.name}" in line]
        assert f"spend {cost:,.2f} {profile.currency}" in line

    (line,) = site.cli("sync", "amazon.sp_campaigns", "--from", ago(2), "--account", profile.id).stdout.splitlines()[2:]
    assert profile.id in line


def test_a_networks_line_has_its_revenue(site, sandbox):
    printed = site.configure("adx", days=1).cli("sync").stdout
    for network in sandbox.world.networks:
        revenue = sum(sandbox.truth("adx.revenue", ago(back))[network.code].sums["revenue"] for back in (0, 1))
        assert f"revenue {revenue:,.2f} {network.currency}" in printed


def test_the_sheets_line_keeps_spend_and_revenue_apart_and_sums_the_days_that_it_names(site):
    files = {}
    for kind, amount in (("spend", 70), ("revenue", 900)):
        (site.folder / f"{kind}.csv").write_text(f"Day,Sum\n{ago(3)},{amount}\n{ago(2)},{amount}\n{ago(1)},{amount}")
        columns = {"date": "Day", "amount": "Sum"}
        files[kind] = {"path": f"{kind}.csv", "kind": kind, "currency": "USD", "columns": columns}
    assert "spend 210.00 USD; revenue 2,700.00 USD" in site.configure(files=files, days=3).cli("sync").stdout

    (site.folder / "spend.csv").write_text(f"Day,Sum\n{ago(3)},70\n{ago(2)},75\n{ago(1)},70")
    assert "spend 75.00 USD; revenue 900.00 USD" in site.cli("sync", "--from", ago(2), "--to", ago(2)).stdout
