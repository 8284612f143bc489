import html
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.days import DAY
from ad_assets.errors import Problem
from ad_assets.orchestration import webhook
from ad_assets.sandbox import SECRET_MARKER, WEBHOOK_VARIABLE
from ad_assets.sandbox.sandbox import HEARTBEAT_VARIABLE
from ad_assets_tests.orchestration.deployment import Deployment, times, without
from ad_assets_tests.site import ONE_REPORT, ago

ALERTS = {"webhook": f"env:{WEBHOOK_VARIABLE}"}
CAMPAIGNS = "amazon.sp_campaigns"


def told_by(dagster, sensor):
    messages = dagster.site.sandbox.messages
    before = len(messages)
    dagster.tick(sensor)
    return [message["text"] for message in messages[before:]]


def told_by_sync(site, status=0):
    before = len(site.sandbox.messages)
    site.cli("sync", status=status)
    return [message["text"] for message in site.sandbox.messages[before:]]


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


@pytest.mark.parametrize("fault", [{"status": 500}, {"effect": "drop"}, {"status": 302, "headers": {"Location": "/"}}])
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


def test_held_money_is_told_once_with_both_amounts_and_a_command_that_settles_it(site, sandbox):
    reports = {"reports": ["sp_campaigns", "sb_campaigns"]}
    dagster = Deployment(site.configure(amazon=ONE_REPORT | reports, alerts=ALERTS, days=4))
    assert not told_by_sync(site)
    profile, days = sandbox.world.profiles[0].id, [ago(3), ago(2)]
    sandbox.inject("amazon.s?_campaigns", account=profile, edit=times(100, *days))
    site.fetch(days=days)
    (text,) = told_by(dagster, "day_alerts")
    assert f"Needs you (held): {CAMPAIGNS}, amazon.sb_campaigns; account {profile}; {ago(3)} to {ago(2)}." in text
    for cost in (sandbox.truth(CAMPAIGNS, day)[profile].sums["cost"] for day in days):
        assert f"{cost:,.2f}" in text and f"{100 * cost:,.2f}" in text
    assert not told_by_sync(site) and not told_by(dagster, "day_alerts")

    (command,) = re.findall(r"vendor is right, run `ad-assets (.*)`", text)
    site.cli(*shlex.split(command))
    assert not site.days_in(CAMPAIGNS, "held") and not site.days_in("amazon.sb_campaigns", "held")


def test_sync_tells_of_a_lost_account_once_however_long_it_stays_so(site, sandbox, clock):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, alerts=ALERTS, days=1))
    site.fetch()
    gone = sandbox.world.profiles.pop()
    clock.shift(DAY)
    (text,) = told_by_sync(site)
    assert text.count("Needs you (lost)") == 1 and gone.id in text
    clock.shift(DAY)
    assert not told_by_sync(site) and not told_by(dagster, "day_alerts")


def test_undelivered_days_and_a_missing_rate_are_told(site, sandbox, clock):
    site.configure("adx", "appsflyer", alerts=ALERTS, days=3, currency="XAF", fx_rates=[])
    text = "".join(told_by_sync(site))
    assert "(undelivered)" in text and str(ago(3)) in text and "XAF" in text
    clock.shift(DAY)
    assert "XAF" not in "".join(told_by_sync(site))


def test_a_failed_sync_is_told_once_whichever_home_or_daemon_meets_it(site, sandbox):
    dagster = Deployment(site.configure("adx", alerts=ALERTS, days=1))
    refuse_adx(sandbox)
    sandbox.inject("webhook", times=1, status=500)
    assert "webhook" in site.cli("sync", status=1).stderr
    (text,) = told_by_sync(site, status=1)
    assert "adx.revenue" in text
    assert not told_by(dagster, "failure_alerts")
    assert not told_by_sync(site.change(home="another"), status=1)


def test_a_sync_that_cannot_open_its_home_is_told_once(site):
    site.configure("adx", alerts=ALERTS, days=1, home="a file")
    (site.folder / "a file").touch()
    (text,) = told_by_sync(site, status=1)
    assert "a file" in text
    assert not told_by_sync(site, status=1)


def test_what_does_not_fit_is_told_the_next_time(site, sandbox, monkeypatch):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, alerts=ALERTS, days=2))
    site.fetch()
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    site.fetch(days=[ago(2)])
    monkeypatch.setitem(webhook.SERVICES, "slack", webhook.SERVICES["slack"]._replace(longest=640))
    monkeypatch.setattr(webhook, "MOST_MESSAGES", 1)
    (first,), (second,), third = (told_by(dagster, "day_alerts") for _ in range(3))
    assert "1 more will follow" in first and not third
    assert [(profile.id in first) + (profile.id in second) for profile in sandbox.world.profiles] == [1, 1]


@given(st.lists(st.tuples(st.text("ab<&\n", min_size=1, max_size=5), st.integers(1, 900)), max_size=12))
def test_a_paragraph_counts_as_told_only_when_all_of_it_has_been_posted(parts):
    paragraphs = [f"[{text * count}]" for text, count in parts]
    messages = list(webhook.messages(webhook.SERVICES["slack"], paragraphs))
    posted, told = [text for text, _ in messages], [position for _, ended in messages for position in ended]
    assert told == list(range(len(told))) and bool(told) == bool(paragraphs)
    assert all(len(text) <= 3000 for text in posted)
    arrived = "".join(html.unescape(text.removeprefix("ad_assets: ")) for text in posted)
    assert all(paragraphs[position] in arrived for position in told)


def test_discord_and_teams_get_messages_that_they_post(site, sandbox):
    long = "See [here](https://example.invalid) @everyone <@1>. " * 60
    list(webhook.send(site.configure("adx", alerts=ALERTS | {"service": "discord"}).project, [long]))
    first, second = sandbox.messages
    assert len(first["content"]) <= 2000 and first["allowed_mentions"] == {"parse": []}
    assert r"See \[here](https://example.invalid) @everyone \<@1>." in second["content"]

    list(webhook.send(site.change(alerts={"service": "teams"}).project, ["One\n[two](x)"]))
    (attachment,) = sandbox.messages[-1]["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert [line["inlines"][0]["text"] for line in attachment["content"]["body"]] == ["ad_assets: One", "[two](x)"]
    hosts = (
        "discord.com",
        "prod-1.westus.logic.azure.com:443",
        "a.environment.api.powerplatform.com",
        "notdiscord.com",
    )
    assert [webhook.service_of(f"https://{host}/x") for host in hosts] == ["discord", "teams", "teams", "slack"]


def test_the_heartbeat_is_called_only_while_nothing_is_behind(site, sandbox, clock):
    dagster = Deployment(site.configure("adx", alerts={"heartbeat": f"env:{HEARTBEAT_VARIABLE}"}, days=1))

    def beats():
        dagster.tick("heartbeat")
        return len(sandbox.calls("heartbeat"))

    assert beats() == 0
    site.cli("sync")
    assert beats() == 2
    clock.shift(4 * DAY)
    refuse_adx(sandbox)
    site.cli("sync", status=1)
    assert beats() == 2


def test_a_gap_that_is_about_to_expire_is_told_once_if_it_does_not_heal(site, sandbox):
    # Amazon keeps this report for 95 days, and a day is about to expire in its last seven.
    dagster = Deployment(site.configure(amazon=ONE_REPORT | {"api": "v3"}, alerts=ALERTS, days=90))
    site.fetch("amazon.profiles")
    assert not told_by(dagster, "day_alerts")
    (text,) = told_by(dagster, "day_alerts")
    assert "(about to expire)" in text and f"{ago(90)} to {ago(88)}" in text
    assert not told_by(dagster, "day_alerts")
