import pytest

from ad_assets.errors import Problem
from ad_assets.sandbox import SECRET_MARKER, WEBHOOK_VARIABLE
from ad_assets_tests.orchestration.deployment import Deployment, without
from ad_assets_tests.site import ONE_REPORT, ago

ALERTS = {"webhook": f"env:{WEBHOOK_VARIABLE}"}
CAMPAIGNS = "amazon.sp_campaigns"


def told_by(dagster, sensor):
    messages = dagster.site.sandbox.messages
    before = len(messages)
    dagster.tick(sensor)
    return [message["text"] for message in messages[before:]]


def refuse_adx(sandbox, message="No."):
    sandbox.inject("adx.reports.*", status=403, body={"error": {"code": 403, "message": message}})


def test_a_failure_is_told_once_and_again_only_after_a_success(site, sandbox):
    dagster = Deployment(site.configure("adx", alerts=ALERTS, days=2))
    refuse_adx(sandbox, "Ask <!channel> & <https://example.invalid|us>.")
    dagster.materialize(["adx.revenue"], ago(2))
    (text,) = told_by(dagster, "failure_alerts")
    assert "adx.revenue" in text and "&lt;!channel&gt; &amp;" in text and "<" not in text
    assert not told_by(dagster, "failure_alerts")
    dagster.materialize(["adx.revenue"], ago(2), ago(1))
    assert not told_by(dagster, "failure_alerts")

    faults = [*sandbox.faults]
    sandbox.faults.clear()
    dagster.materialize(["adx.revenue"], ago(2))
    assert not told_by(dagster, "failure_alerts")
    sandbox.faults += faults
    dagster.materialize(["adx.revenue"], ago(2))
    assert len(told_by(dagster, "failure_alerts")) == 1


@pytest.mark.parametrize("fault", [{"status": 500}, {"effect": "drop"}])
def test_a_dead_webhook_fails_the_tick_and_loses_no_message(site, sandbox, fault):
    dagster = Deployment(site.configure("adx", alerts=ALERTS, days=1))
    refuse_adx(sandbox)
    dagster.tick_and_run("adx_gaps")
    sandbox.inject("webhook", times=1, **fault)
    with pytest.raises(Problem, match="webhook") as raised:
        dagster.tick("failure_alerts")
    assert SECRET_MARKER not in str(raised.getrepr(style="native"))
    assert len(told_by(dagster, "failure_alerts")) == 1


def test_a_lake_that_is_out_of_reach_is_told(site):
    dagster = Deployment(site.configure("adx", alerts=ALERTS, days=1))
    site.lake.write_text("a file in the folder's place")
    assert not dagster.materialize(["adx.revenue"], ago(1)).success
    (text,) = told_by(dagster, "failure_alerts")
    assert str(site.lake) in text


def test_a_held_day_is_told_once(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, alerts=ALERTS, days=2))
    site.fetch()
    assert not told_by(dagster, "day_alerts")
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    site.fetch(days=[ago(2), ago(1)])
    (text,) = told_by(dagster, "day_alerts")
    assert "Held" in text and str(ago(2)) in text and str(ago(1)) not in text
    assert not told_by(dagster, "day_alerts")


def test_a_gap_that_is_about_to_expire_is_told_once_if_it_does_not_heal(site, sandbox):
    # Amazon keeps this report for 95 days, and a day is about to expire in its last seven.
    dagster = Deployment(site.configure(amazon=ONE_REPORT | {"api": "v3"}, alerts=ALERTS, days=90))
    site.fetch("amazon.profiles")
    assert not told_by(dagster, "day_alerts")
    (text,) = told_by(dagster, "day_alerts")
    assert "About to expire" in text and f"{ago(90)} to {ago(88)}" in text
    assert not told_by(dagster, "day_alerts")
