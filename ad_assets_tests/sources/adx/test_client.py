"""Google's refusals, and dimensions that need the id of a key."""

import pytest

from ad_assets.errors import BadUsage
from ad_assets.sandbox import World

METRICS = ["AD_EXCHANGE_REVENUE"]


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


@pytest.fixture(autouse=True)
def configured(site):
    site.configure(days=3, adx={"check_totals": False})


def test_googles_reasons_are_passed_on(site, sandbox):
    violation = {"field": "report_definition.metrics", "description": "Not in this network.", "reason": "NO_FEATURE"}
    error = {"message": "Request contains an invalid argument.", "details": [{"fieldViolations": [violation]}]}
    sandbox.inject("adx.reports.create", status=400, body={"error": error})
    assert "invalid argument; report_definition.metrics; Not in this network; NO_FEATURE." in site.fetch(fails=True)


def test_a_conflict_over_the_stored_report_is_tried_again(site, sandbox):
    site.fetch()
    conflict = sandbox.inject("adx.reports.patch", status=409, times=2)
    site.fetch(days=site.past_days)
    assert conflict.struck == 2


def test_a_role_without_reports_is_told_so_by_sync_and_doctor(site, sandbox):
    sandbox.inject("adx.reports.run", status=403)
    for said in (site.fetch(fails=True), site.cli("doctor", status=1).stdout):
        assert "does not allow reports" in said
        assert "as a user" not in said


def test_a_numbered_dimension_is_sent_with_its_key(site):
    keyed = {"dimensions": ["CUSTOM_DIMENSION_0_VALUE"], "metrics": METRICS, "key_ids": {"CUSTOM_DIMENSION": [123]}}
    site.change(adx={"reports": {"keyed": keyed}}).fetch("adx.keyed")
    (created,) = site.calls("adx.reports.create")
    assert created.body["reportDefinition"]["customDimensionKeyIds"] == ["123"]
    assert site.value("SELECT count(custom_dimension_0_value) FROM adx.keyed")


@pytest.mark.parametrize(
    ("key_ids", "said"),
    [
        ({}, "EKV_DIMENSION_1 needs the id of its key"),
        ({"EKV_DIMENSION": [1], "CUSTOM_DIMENSION": [1, 2]}, "EKV_DIMENSION_1 needs the id of its key"),
        ({"EKV": [1, 2]}, "key_ids has no EKV"),
    ],
)
def test_a_numbered_dimension_without_its_key_is_refused_in_the_settings(site, key_ids, said):
    keyed = {"dimensions": ["EKV_DIMENSION_1_VALUE"], "metrics": METRICS, "key_ids": key_ids}
    with pytest.raises(BadUsage, match=said):
        site.change(adx={"reports": {"keyed": keyed}}).fetch()
